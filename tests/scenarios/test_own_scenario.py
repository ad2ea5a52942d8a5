"""A user's function as the scenario, with a truth that varies by replication."""

import inspect
import shutil

import numpy as np
import pytest
import xarray as xr
from helpers import assert_same_estimates, command, design_of, draws, interrupted, run, simulated, write

import simstudy
from simstudy import InputError, figures, quantifiers
from simstudy._config.reserved_names import check_name
from simstudy._scenarios.streams import generator
from simstudy.quantifiers._common.status import Status

SOURCE = """
import numpy as np

def tilted(rng, *, prevalence, n_test, n_val, val_prevalence, slope):
    labels, positive = rng.random(n_val) < val_prevalence, rng.random(n_test) < prevalence
    validation, test = rng.beta(2 + 2 * labels, 4 - 2 * labels), rng.beta(2 + (2 + slope) * positive, 4 - 2 * positive)
    return validation, labels, test, positive.mean()
"""
OWN = {}
exec(SOURCE, OWN)
tilted = OWN["tilted"]
FIRST_STATE = generator(0, "scenario", 0).bit_generator.state["state"]


@pytest.fixture
def folder(tmp_path, own_modules):
    write(tmp_path / "conf" / "mine.py", SOURCE)
    write(tmp_path / "conf" / "scenario" / "tilted.yaml", "_target_: mine.tilted\nslope: [0, 2]")
    return tmp_path / "conf"


def test_errors_are_measured_from_each_replications_truth(tmp_path):
    study = run(tmp_path, scenario={"_target_": tilted, "slope": [0, 1.5]}, intervals=0.9, quantifiers=["TAC"])
    cube, summary = study.estimates.load(), study.summary
    assert cube.truth.dims == (*summary.truth.dims, "replication")
    assert (cube.truth.std("replication") > 0.03).all()
    errors = cube.estimate.clip(0, 1) - cube.truth
    covered = (cube.low.clip(0, 1) <= cube.truth) & (cube.truth <= cube.high.clip(0, 1))
    relative = abs(errors) * (1 / (cube.truth + 0.01) + 1 / (1.01 - cube.truth)) / 2
    for name, terms in {
        "bias": errors,
        "mse": errors**2,
        "rae": relative,
        "coverage": covered,
        "truth": cube.truth,
    }.items():
        xr.testing.assert_allclose(summary[name], terms.mean("replication").transpose(*summary[name].dims))
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "estimates.zarr").truth.load(), cube.truth)
    assert "auc" not in summary.coords
    assert figures.zip_plot(study).axes


@pytest.mark.slow
def test_growth_interruptions_damage_and_replay_agree(tmp_path, folder):
    keys = {"config_dir": folder, "scenario": "tilted"}
    whole = keys | {
        "scenario.slope": [0, 0.5, 2],
        "round_to": [0, 0.1],
        "quantifiers": ["CC", "CS"],
        "replications": 70,
    }
    fresh = run(tmp_path / "fresh", **whole, **{"cluster.workers": 1})
    run(tmp_path / "grown", **keys, round_to=0.1, prevalence=0.7, quantifiers=["CS"], replications=9)
    interrupted(tmp_path / "grown", **whole)
    assert_same_estimates(fresh, run(tmp_path / "grown", **whole))

    chunk = next((tmp_path / "grown" / "estimates.zarr" / "truth").glob("c.*"))
    for damage in (chunk.unlink, lambda: chunk.write_bytes(b"damaged")):
        damage()
        assert (simstudy.open_study(tmp_path / "grown").estimates.status == 0).any()
        assert_same_estimates(fresh, run(tmp_path / "grown", **whole))

    study, cell = simstudy.open_study(tmp_path / "grown", trust=True), {"prevalence": 0.2, "slope": 0.5, "round_to": 0}
    again, stored = study.replay(41, **cell), study.estimates.sel(cell).sel(quantifier="CS", replication=41)
    estimate = quantifiers.CS().estimate_batch(again.val_pos[None], again.val_neg[None], again.test[None])
    assert (estimate, again.truth) == (stored.estimate.values.item(), stored.truth.values.item())

    write(folder / "mine.py", SOURCE.replace("positive.mean()", "prevalence"))
    with pytest.raises(InputError, match=r"scenario \(code\)"):
        run(tmp_path / "grown", **whole)
    assert simstudy.open_study(tmp_path / "grown", trust=True).replay(41, **cell).truth == again.truth  # by its copy
    shutil.copy(folder / "mine.py", tmp_path / "grown" / "plugins")
    with pytest.raises(InputError, match="has changed"):
        simstudy.open_study(tmp_path / "grown", trust=True).replay(41, **cell)


def test_a_change_that_the_hash_cannot_see_is_caught_by_the_truth(tmp_path):
    file = write(tmp_path / "factor.txt", "1")

    def reading(rng, **keys):
        *samples, truth = tilted(rng, **keys, slope=0)
        return *samples, truth * float(file.read_text(encoding="utf-8"))

    run(tmp_path / "out", scenario=reading, replications=5)
    write(file, "0.5")
    with pytest.raises(InputError, match="for a truth of"):
        run(tmp_path / "out", scenario=reading, replications=6)


def test_a_scenario_that_does_not_repeat_itself_never_mixes_truths(tmp_path):
    def unseeded(rng, **keys):
        return tilted(np.random.default_rng(), **keys, slope=0)

    run(tmp_path, scenario=unseeded, quantifiers=["CC"])
    with pytest.warns(UserWarning, match="randomness of its own"), pytest.raises(InputError, match="another truth"):
        run(tmp_path, scenario=unseeded, quantifiers=["CC", "TAC"])


def test_the_generator_depends_on_seed_and_replication_alone_and_keys_arrive_as_written():
    seen = []

    def noting(rng, *, prevalence, n_test, n_val, val_prevalence, size, twice, kind):
        seen.append((size, twice, kind, rng.random()))
        return np.arange(n_val), np.arange(n_val) % 2, np.zeros(n_test), prevalence

    scenario = {"_target_": noting, "size": [2, 2.5], "twice": {"tie": "size", "scale": 2}, "kind": ["a", "b"]}
    simulated(scenario=scenario, prevalence=[0.1, 0.2], temperature=[1, 2], quantifiers=["CC"], replications=3)
    assert len(seen) == 2 * 2 * 3
    assert len({number for *_, number in seen}) == 3
    assert {repr(keys) for *keys, _ in seen} == {"[2, 4, ['a', 'b']]", "[2.5, 5, ['a', 'b']]"}


def test_temperature_and_rounding_apply():
    scenario = {"_target_": tilted, "slope": 0}
    plain, coarse = draws(scenario=scenario).test, draws(scenario=scenario, temperature=0.5, round_to=0.1).test
    np.testing.assert_array_equal(coarse, (plain**2 / (plain**2 + (1 - plain) ** 2)).round(1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda v, y, t, p: 1 / 0, "ZeroDivisionError"),
        (lambda v, y, t, p: (v, y, t), "returned 3 values"),
        (lambda v, y, t, p: None, "returned a NoneType"),
        (lambda v, y, t, p: (v, y[1:], t, p), "val_labels has shape (99,)"),
        (lambda v, y, t, p: (v, y, np.c_[t, t], p), "test_scores has shape (50, 2)"),
        (lambda v, y, t, p: (v, y + 1, t, p), "val_labels holds [1.0, 2.0]"),
        (lambda v, y, t, p: (v, y.astype(str), t, p), "val_labels holds values such as"),
        (lambda v, y, t, p: (v * np.nan, y, t, p), "val_scores holds NaN"),
        (lambda v, y, t, p: (v, y, np.ma.masked_less(t, 2), p), "test_scores holds NaN, or a masked"),
        (lambda v, y, t, p: (v, y, t, 1.2), "truth is 1.2"),
        (lambda v, y, t, p: (v, y, t, np.nan), "truth is nan"),
        (lambda v, y, t, p: (v, y, t, t > 0.5), "truth is an array"),
    ],
)
@pytest.mark.slow
def test_a_bad_return_fails_its_replication_alone(spoil, message):
    def sometimes(rng, **keys):
        good = tilted(rng, **keys, slope=0)
        return spoil(*good) if rng.random() < 0.3 else good

    settings = {"n_val": 100, "n_test": 50, "prevalence": 0.3, "quantifiers": ["CC", "PCC"], "replications": 20}
    outcome, clean = (
        simulated(scenario=sometimes, **settings),
        simulated(scenario={"_target_": tilted, "slope": 0}, **settings),
    )
    failed = outcome.status == Status.FAILED
    assert 0 < failed.mean() < 1
    np.testing.assert_array_equal(outcome.values[0][~failed], clean.values[0][~failed])
    assert message in outcome.failures["The scenario"]["message"]


def test_failures_are_stored_counted_and_replayed(tmp_path):
    def sometimes(rng, **keys):
        return tilted(rng, **keys, slope=[0][rng.integers(2)])

    with pytest.warns(UserWarning, match="The scenario failed with IndexError"):
        study = run(tmp_path, scenario=sometimes, prevalence=0.3, quantifiers=["CC"])
    failed = np.flatnonzero(study.estimates.status.squeeze() == Status.FAILED)
    assert study.complete
    assert 0 < study.summary.n_undefined.item() == len(failed) < 40
    assert study.summary.truth.item() == pytest.approx(study.estimates.truth.mean().values.item())
    with pytest.raises(IndexError):
        study.replay(failed[0])


@pytest.mark.parametrize(
    ("keys", "settings", "message"),
    [
        ({"mse": 1}, {}, "scenario.mse: the name 'mse' is reserved"),
        ({"temperature": 1}, {}, "Set temperature at the top level"),
        ({"slop": 1}, {}, "Unknown key 'slop'. Did you mean 'slope'"),
        ({"slope": [1, "steep"]}, {}, "scenario.slope='steep' is not a finite number"),
        ({"_target_": len}, {}, "must take \\(rng, \\*, prevalence"),
        ({}, {"label_noise": 0.1}, "label_noise cannot be applied"),
        ({}, {"drift_neg": 0.1}, "drift_neg cannot be applied"),
        ({}, {"val_sampling": "binomial"}, "val_sampling cannot be applied"),
        ({}, {"family": "beta"}, "family belongs to scenario=scores"),
        ({}, {"quantifiers": ["Mixed"]}, "Mixed needs a base sample"),
    ],
)
def test_bad_keys_are_refused_by_name(keys, settings, message):
    with pytest.raises(InputError, match=message):
        design_of(scenario={"_target_": tilted, "slope": 0} | keys, **settings)


def mostly_in_unit(rng, *, prevalence, n_test, n_val, val_prevalence, first_is):
    """Scores of 0.25, and in some replications one of 2."""
    is_first = rng.bit_generator.state["state"] == FIRST_STATE
    is_inside = first_is == "inside" if is_first else rng.random() < 0.5
    test = np.r_[np.full(n_test - 1, 0.25), 0.25 if is_inside else 2]
    return np.linspace(0, 1, n_val), np.arange(n_val) % 2, test, prevalence


@pytest.mark.parametrize(
    ("keys", "tempered", "some_fail"),
    [
        ({"first_is": "outside"}, 0.5, False),
        ({"first_is": "inside", "support": "real"}, 0.5, False),
        ({"first_is": "inside"}, 0.1, True),
    ],
)
def test_a_temperature_has_one_formula_in_all_replications(keys, tempered, some_fail):
    design = design_of(scenario={"_target_": mostly_in_unit, **keys}, temperature=0.5, prevalence=0.2)
    sampler, cells = design.scenario.sampler(0), [design.grid.cell([0] * len(design.grid))]
    made = [own for start in (0, 1, 11) for own in sampler.batches(cells, range(start, start + 10), False)]
    failed = [own for own in made if hasattr(own, "error")]
    least = np.concatenate([own.batch.test[:, 0] for own in made if hasattr(own, "batch")])
    np.testing.assert_allclose(least, tempered)
    assert bool(failed) == some_fail
    assert all("scenario.support=real" in str(own.error) for own in failed)


def test_the_support_is_kept_with_the_folder(tmp_path, folder):
    keys = {"config_dir": folder, "scenario": "tilted", "temperature": 0.5, "prevalence": 0.2, "quantifiers": ["CC"]}
    run(tmp_path / "out", **keys, **{"scenario.support": "real"})
    assert simstudy.open_study(tmp_path / "out", trust=True).replay(0, slope=0).test.max() > 1
    with pytest.raises(
        InputError, match=r'scenario.support: stored "real", requested null\n.*restore these settings\.'
    ):
        run(tmp_path / "out", **keys)


def test_replay_warns_if_the_scenario_ignores_its_generator(tmp_path):
    def unseeded(rng, **keys):
        return tilted(np.random.default_rng(), **keys, slope=0)

    study = run(tmp_path, scenario={"_target_": unseeded}, quantifiers=["CC"], replications=2)
    with pytest.warns(UserWarning, match="not the scores behind the stored estimates"):
        study.replay(0, prevalence=0.2)


def test_each_keyword_of_a_studys_figures_is_reserved():
    for function in (figures.surface, figures.curves, figures.wins, figures.table, figures.theory_curves):
        for name in inspect.signature(function).parameters.keys() - {"where"}:
            with pytest.raises(InputError, match="reserved"):
                check_name(name, name)


def test_a_users_own_group_named_scenario_still_sets_any_key(tmp_path, own_modules):
    write(tmp_path / "scenario" / "hard.yaml", "# @package _global_\nn_test: 7")
    write(tmp_path / "experiment" / "own.yaml", "defaults:\n  - /scenario: hard\nn_val: 8")
    assert design_of(config_dir=tmp_path, experiment="smoke", scenario="hard").grid["n_test"] == (7,)
    assert design_of(config_dir=tmp_path, experiment="own").grid["n_test"] == (7,)


@pytest.mark.slow
def test_worker_processes_give_the_same_numbers_and_the_stored_config_runs_again(tmp_path, folder):
    keys = ["--config-dir", "conf", "scenario=tilted", "replications=60", "n_val=100", "prevalence=[0.2,0.6]"]
    for more in (["output=threads", "figures.paper=true"], ["output=processes", "cluster=processes", "figures=false"]):
        done = command(*keys, *more, cwd=tmp_path)
        assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    assert_same_estimates(tmp_path / "threads", tmp_path / "processes")
    assert "mine.tilted" in (tmp_path / "threads" / "report.html").read_text(encoding="utf-8")
    again = ["--config-dir", "../processes", "--config-name", "config", "cluster=threads", "output=../again"]
    assert command(*again, cwd=folder).returncode == 0
    assert_same_estimates(tmp_path / "threads", tmp_path / "again")
