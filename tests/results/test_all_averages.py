"""The averages over every set of factors, against `figures.table`, which summarises each one's cells on their own."""

import itertools

import numpy as np
import pytest
from helpers import feature_table, run, slow
from sklearn.naive_bayes import GaussianNB

import simstudy
from simstudy import figures
from simstudy._measures.registry import measures_in
from simstudy._results import marginal_totals
from simstudy._results.all_averages import averages_of
from simstudy._results.combined_runs import CombinedRuns
from simstudy.figures._view import summary_of, varying
from simstudy.quantifiers import CC, MS, TAC


def too_high(estimate, truth):
    return np.maximum(estimate - truth, 0)


def assert_as_in_tables(study, source=None):
    """Fix each factor at its last value or average over it, in all combinations, and do the same with the classes."""
    source = source or study
    summary, factors = source.summary, varying(summary_of(source))
    measures = [own for own in measures_in(summary).values() if own.name != "n_undefined"]
    averages, dims = averages_of(source, measures, factors), [*factors, *({"category"} & set(summary.dims))]
    alone = averages_of(source, [measures_in(summary)["mae"]], factors)["mae"]
    np.testing.assert_allclose(alone.errors, averages["mae"].errors, rtol=1e-5)
    for is_fixed in itertools.product([False, True], repeat=len(dims)):
        where = {name: summary[name].values.tolist()[-1] for name in itertools.compress(dims, is_fixed)}
        has_signs = "category" in where or not {"classes", "mixed_classes"} & summary.attrs.keys()
        shown = [
            own for own in measures if (own.per_class or "category" not in where) and (has_signs or not own.signed)
        ]
        if where.keys() >= set(factors):  # one cell, of which only the mean over the classes is an average
            shown = [own for own in shown if own.per_class and len(where) < len(dims)]
        frame = figures.table(study, [own.name for own in shown], **where).to_frame() if shown else None
        for own in shown:
            values, errors, _ = averages[own.name]
            place = (slice(None), *(-2 if fixed else -1 for fixed in is_fixed[: values.ndim - 1]))
            rows = frame[frame.measure == own.name]
            np.testing.assert_allclose(values[place], rows.value, rtol=1e-9, atol=1e-15, err_msg=f"{own.name} {where}")
            np.testing.assert_allclose(errors[place], rows.mcse, rtol=1e-5, atol=1e-12, err_msg=f"{own.name} {where}")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The second has no estimate in some cells, and the baseline lacks some."""
    quantifiers = {"MS": MS(min_gap=0.45), "picky": MS(min_gap=0.8), "TAC": TAC()}
    keys = {"n_test": [30, 60], "family.pos.a": [2.5, 12], "measures": {"too_high": too_high}, "rank_by": "mae"}
    return run(tmp_path_factory.mktemp("averaged"), quantifiers=quantifiers, baseline="MS", replications=45, **keys)


def test_two_classes_with_undefined_estimates_and_a_users_loss(study, monkeypatch):
    assert study.summary.mse.isnull().any() and study.summary.n_undefined.sel(quantifier="MS").any()
    monkeypatch.setattr(marginal_totals, "_HELD_VALUES", 15_000)  # a few replications at a time
    assert_as_in_tables(study)


@pytest.mark.parametrize(
    "keys",
    [
        {"scenario": "gaussian", "prevalence": ["uniform", "equal"], "quantifiers": ["CC", "PACC"]},
        {"quantifiers": ["CC", "TAC"], "intervals": 0.9, "replications": 3},
        slow({"quantifiers": ["MS", "TAC"], "control_variates": True, "replications": 2500, "theory": True}),
        slow(
            {"scenario": "gaussian", "prevalence": "equal", "n_val": [60, 90], "intervals": 0.9, "quantifiers": ["ACC"]}
        ),
    ],
)
def test_other_kinds_of_study(tmp_path, keys):
    assert_as_in_tables(run(tmp_path, n_test=[30, 60], **keys))


def test_a_benchmark_whose_datasets_are_independent(tmp_path):
    scenario = {"datasets": {"two": feature_table(2), "three": feature_table(3)}, "test_sets": 4, "cv": 2}
    scenario["classifiers"] = {"NB": GaussianNB(), "smooth": GaussianNB(var_smoothing=1)}
    keys = {f"scenario.{key}": value for key, value in scenario.items()} | {"prevalence": "uniform", "replications": 3}
    assert_as_in_tables(run(tmp_path, "benchmark", quantifiers=["CC", "PACC"], n_test=20, **keys))


@pytest.mark.parametrize("seeds", [slow((1, 1)), slow((1, 2))])
def test_runs_that_were_combined(tmp_path, seeds):
    """One cell lacks a quantifier, so no average has it."""
    folders = [tmp_path / "first", tmp_path / "second", tmp_path / "third"]
    for folder, seed, n_test in zip(folders, seeds, ([30], [60, 90]), strict=False):
        run(folder, quantifiers={"CC": CC(), "TAC": TAC()}, baseline="TAC", n_test=n_test, seed=seed)
    run(folders[2], quantifiers={"TAC": TAC()}, n_test=45, seed=seeds[0])
    cube = simstudy.combine_studies(folders)
    assert_as_in_tables(cube, CombinedRuns(cube))


def test_runs_with_other_classes(tmp_path):
    folders = [run(tmp_path / "two", quantifiers=["CC", "PACC"], baseline="PACC").folder]
    folders.append(
        run(tmp_path / "three", quantifiers=["CC", "PACC"], scenario="gaussian", prevalence="uniform").folder
    )
    source = CombinedRuns(simstudy.combine_studies(folders))
    averages = averages_of(source, [measures_in(source.summary)["variance"]], varying(source.summary))
    np.testing.assert_allclose(
        averages["variance"].errors[:, -1, -1, -1], source.summary.overall_variance_mcse, rtol=1e-5
    )


def test_past_the_limit_only_the_cells_have_errors(study, monkeypatch):
    monkeypatch.setattr(marginal_totals, "MOST_READ", 100)
    values, errors, _ = averages_of(study, [measures_in(study.summary)["mse"]], varying(study.summary))["mse"]
    assert values[-1, -1, -1, -1] == pytest.approx(study.summary.overall_mse.values[-1])
    assert np.isnan(errors[:, -1]).all()
    assert np.isfinite(errors[-1, :-1, :-1, :-1]).all()


def test_averaged_curves_have_the_tables_values_and_errors(study):
    (panel,) = figures.curves(study, "mse", "prevalence", quantifiers=["TAC"], average=True, facets=[], n_test=60).axes
    frame = (
        figures.table(study, "mse", by="prevalence", quantifiers=["TAC"], n_test=60).to_frame().dropna(subset="mcse")
    )
    np.testing.assert_allclose(panel.lines[0].get_ydata(), frame.value)
    band = panel.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(
        np.unique(band), np.sort(np.r_[frame.value - 1.96 * frame.mcse, frame.value + 1.96 * frame.mcse])
    )
    (panel,) = figures.curves(study, "mse", "prevalence", quantifiers=["picky"], average=True, facets=[]).axes
    entries = figures.table(study, "mse", by="prevalence").rows["picky"][:2]
    assert [line.get_ydata().tolist() for line in panel.lines] == [
        pytest.approx([own.value for own in entries])
    ] * 2  # crossed
    assert "upper bound" in figures.curves(study.summary, average=True, facets=[]).caption
