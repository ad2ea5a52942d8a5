import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, assert_same_estimates, command, design_of, run, write

import simstudy
from simstudy import InputError, figures
from simstudy._store.writer import Writer
from simstudy.quantifiers import MS, SCS, TAC, Sweep

GAPS = {"_target_": SCS, "min_gap": {"each": [0.1, 0.25]}}
CODE = """
    import numpy as np
    from simstudy.quantifiers import Sweep

    class Quantile(Sweep):
        def __init__(self, level=0.5, **options):
            super().__init__(**options)
            self.level = level

        def combine(self, curve):
            return np.quantile(curve.adjusted[curve.gap > 0.25], self.level)
"""


class Quantile(Sweep):
    def __init__(self, level=0.5, **options):
        super().__init__(**options)
        if not isinstance(level, dict) and not 0 <= level <= 1:
            raise ValueError("level must be a share")
        self.level = level

    def combine(self, curve):
        return np.quantile(curve.adjusted[curve.gap > 0.25], self.level)


class Forgetful(Quantile):
    def __init__(self, **options):
        super().__init__()


def echo(val_pos, val_neg, test, values=0, width=0, pos_a=0):
    return np.sum(values)


def line(panel, label):
    return next(artist for artist in panel.lines if artist.get_label() == label)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    quantifiers = {
        "TAC": TAC(),
        "MS": {"_target_": MS, "min_gap": [0.3, 0.1, 0.25]},
        "SCS": GAPS | {"bandwidth": {"each": ["plugin", 0.05]}},
    }
    return run(tmp_path_factory.mktemp("tuned"), quantifiers=quantifiers, theory=True)


def test_options_make_their_grid_and_become_coordinates(tuned):
    for summary in (tuned.summary, simstudy.open_study(tuned.folder).summary):
        assert summary.quantifier.values.tolist() == [
            "TAC",
            *(f"MS min_gap={gap}" for gap in (0.3, 0.1, 0.25)),
            *(f"SCS min_gap={gap} bandwidth={width}" for gap in (0.1, 0.25) for width in ("plugin", 0.05)),
        ]
        assert summary.base_label.values.tolist() == ["TAC"] + 3 * ["MS"] + 4 * ["SCS"]
        np.testing.assert_array_equal(summary.min_gap, [np.nan, 0.3, 0.1, 0.25, 0.1, 0.1, 0.25, 0.25])
        assert summary.bandwidth.values.tolist() == 4 * [""] + 2 * ["plugin", "0.05"]
        assert summary.attrs["baseline"] == "MS min_gap=0.25"
    assert {"base_label", "min_gap"} <= set(pd.read_csv(tuned.folder / "summary.csv"))
    assert simstudy.predict_study(quantifiers={"SCS": GAPS}, prevalence=0.5).min_gap.values.tolist() == [0.1, 0.25]


def test_a_variant_equals_the_quantifier_with_that_value(tuned, tmp_path):
    alone = {"SCS min_gap=0.1 bandwidth=0.05": SCS(min_gap=0.1, bandwidth=0.05), "MS min_gap=0.25": MS()}
    assert_same_estimates(run(tmp_path, quantifiers=alone), tuned)


def test_the_stored_config_gives_the_same_study(tuned):
    written = yaml.safe_load((tuned.folder / "config.yaml").read_text(encoding="utf-8"))["quantifiers"]
    assert written["MS"] == {"_target_": "simstudy.quantifiers.MS", "min_gap": {"each": [0.3, 0.1, 0.25]}}
    assert list(design_of(quantifiers=written).quantifiers) == tuned.summary.quantifier.values.tolist()


@pytest.mark.slow
def test_further_values_compute_only_themselves(tmp_path):
    run(tmp_path, quantifiers={"TAC": TAC(), "SCS": GAPS})
    more = {"TAC": TAC(), "SCS": GAPS | {"min_gap": {"each": np.arange(1, 4) * 0.1}}}
    with mock.patch.object(Writer, "write", autospec=True, side_effect=Writer.write) as stored:
        study = run(tmp_path, quantifiers=more)
    computed = sum((own.status > 0).sum(axis=(0, 2)) for call in stored.call_args_list for own in call.args[1:])
    assert computed.tolist() == [0, 0, 0, 80, 80]
    assert study.summary.min_gap.values[1:].tolist() == [0.1, 0.2, 0.3]
    assert study.estimates.quantifier.values.tolist() == ["TAC", *(f"SCS min_gap={x}" for x in (0.1, 0.25, 0.2, 0.3))]
    assert (study.estimates.status > 0).all()


def test_a_plugin_gets_a_plain_list_whole(tmp_path):
    entries = {
        "whole": {"_target_": echo, "values": [0.1, 0.2]},
        "own": {"_target_": echo, "values": {"each": [0.5, [2, 3]]}},
    }
    found = run(tmp_path, quantifiers=entries).estimates.estimate.mean("replication").isel(prevalence=0).squeeze()
    assert found.to_series().to_dict() == pytest.approx({"whole": 0.3, "own values=0.5": 0.5, "own values=[2,3]": 5})


def test_a_sweeps_inherited_options_are_stored_and_guarded(tmp_path):
    mine = Quantile({"each": [0.4, 0.5]}, rates="kernel")
    study = run(tmp_path, quantifiers={"MS": MS(rates="kernel"), "mine": mine})
    estimates = study.estimates.estimate
    np.testing.assert_allclose(estimates.sel(quantifier="mine level=0.5"), estimates.sel(quantifier="MS"), atol=1e-9)
    stored = json.loads(study.summary.attrs["quantifier_options"])["mine level=0.4"]
    assert {"level": 0.4, "rates": "kernel", "thresholds": "test"}.items() <= stored.items()
    with pytest.raises(InputError, match='rates: stored "kernel", requested "empirical"'):
        run(tmp_path, quantifiers={"mine": Quantile({"each": [0.4]})})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"_target_": SCS, "min_gap": {"each": []}}, r"min_gap has each=\[\]"),
        ({"_target_": SCS, "min_gap": []}, r"min_gap has each=\[\]"),
        ({"_target_": SCS, "min_gap": {"each": 0.1}}, "min_gap has each=0.1"),
        ({"_target_": echo, "values": {"each": [5, 5.0]}}, "values=.* repeats 5"),
        ({"_target_": SCS, "min_gap": [0.3, 0.1 * 3]}, "repeats 0.3"),
        ({"_target_": SCS, "mingap": {"each": [0.1]}}, "Did you mean 'min_gap'"),
        ({"_target_": Quantile, "rate": {"each": ["kernel"]}}, "Did you mean 'rates'"),
        ({"_target_": SCS, "min_gap": {"each": [0.1, 2]}}, "min_gap=2 is not allowed"),
        ({"_target_": Quantile, "level": {"each": [0.1, 2]}}, "level=2.*level must be a share"),
        ({"_target_": Quantile, "rates": ["kernel", "beta"]}, "write {each: "),
        ({"_target_": echo, "width": {"each": [1, 2]}}, "'width' cannot vary"),
        ({"_target_": echo, "pos_a": {"each": [1, 2]}}, "'pos_a' cannot vary"),
        ({"_target_": echo, "values": {"each": ["a\nb"]}}, "cannot be part of a label"),
        ({"_target_": echo, "values": {"each": list(range(201))}}, "limit of 200"),
        ({"_target_": Forgetful, "min_gap": {"each": [0.3]}}, "min_gap does not reach Sweep"),
        ({"_target_": Sweep}, "lacks combine"),
    ],
)
def test_bad_input_is_refused_by_name(entry, message, tmp_path):
    with pytest.raises(InputError, match=f"quantifiers.mine: .*{message}"):
        run(tmp_path / "out", quantifiers={"mine": entry})
    assert not (tmp_path / "out").exists()


def test_a_label_that_a_variant_would_get_is_refused():
    with pytest.raises(InputError, match=r"'SCS min_gap=0\.1' twice"):
        design_of(quantifiers={"SCS min_gap=0.1": MS(), "SCS": GAPS})


def test_curves_take_an_option_as_their_axis(tuned):
    (panel,) = figures.curves(tuned, "mse", "min_gap", prevalence=0.7, bandwidth=0.05).axes
    mse = tuned.summary.mse.sel(prevalence=0.7).squeeze().to_series()
    for label, gaps, sources in [
        ("MS", [0.1, 0.25, 0.3], "MS min_gap={}"),
        ("SCS bandwidth=0.05", [0.1, 0.25], "SCS min_gap={} bandwidth=0.05"),
        ("TAC", [0.1, 0.25, 0.3], "TAC"),
    ]:
        assert line(panel, label).get_xydata().tolist() == [[gap, mse[sources.format(gap)]] for gap in gaps]
    assert not line(panel, "TAC").get_marker()
    assert "SCS bandwidth=plugin" not in [artist.get_label() for artist in panel.lines]


def test_two_options_span_a_surface(tuned):
    panel, _ = figures.surface(tuned, "bias", "min_gap", "bandwidth", facets=[], quantifiers="SCS").axes
    expected = tuned.summary.bias.sel(prevalence=0.2).squeeze().values[4:].reshape(2, 2).T[::-1]  # numbers come first
    np.testing.assert_array_equal(panel.collections[0].get_array(), expected)
    with pytest.raises(InputError, match="bandwidth varies for none of TAC"):
        figures.curves(tuned, x="bandwidth", quantifiers=["TAC"])


def test_tables_take_an_option_for_their_columns(tuned):
    table = figures.table(tuned, by="min_gap", bandwidth="plugin")
    mse = tuned.summary.overall_mse.to_series()
    assert table.columns[:3] == ["min_gap = 0.1", "min_gap = 0.25", "min_gap = 0.3"]
    values = {label: [entry.value for entry in row[:3]] for label, row in table.rows.items()}
    assert values.pop("TAC") == [mse["TAC"]] * 3
    assert values.pop("MS") == [mse[f"MS min_gap={gap}"] for gap in (0.1, 0.25, 0.3)]
    assert values["SCS bandwidth=plugin"][:2] == [mse[f"SCS min_gap={gap} bandwidth=plugin"] for gap in (0.1, 0.25)]
    assert table.rows["SCS bandwidth=plugin"][2].text == ""


def with_ends(val_pos, val_neg, test, reach=0.1):
    return 0.25, 0.25 - reach, 0.25 + reach


@pytest.mark.slow
def test_a_function_may_return_its_own_interval(tmp_path):
    entries = {"own": {"_target_": with_ends, "reach": {"each": [0.1, 0.5, -1]}}}
    with pytest.warns(UserWarning, match=r"reach=-1 failed .*Return \(low, high\)"):
        summary = run(tmp_path / "with", quantifiers=entries, intervals=0.95).summary.squeeze()
    assert summary.coverage.values.tolist() == [[1, 1, 0], [0, 1, 0]]
    np.testing.assert_allclose(summary.width[:, :2], [[0.2, 0.75]] * 2)
    with pytest.warns(UserWarning, match="own: every value of reach gave the same results"):
        assert (run(tmp_path / "without", quantifiers=entries).estimates.estimate == 0.25).all()


@pytest.mark.slow
def test_quantify_tells_a_function_its_level_or_says_that_it_cannot(tmp_path):
    write(tmp_path / "conf" / "ends.py", "def ends(pos, neg, test, level=0.9):\n    return 0.1, 0, level\n")
    files = [f"{key}={ROOT}/tests/cases/clean_{name}.csv" for key, name in (("validation", "val"), ("test", "test"))]
    keys = ["quantifiers={told:{_target_:ends.ends,level:'${intervals}'},not:{_target_:ends.ends}}", "level=0.5"]
    done = command("--config-dir", "conf", *files, *keys, "output=out.csv", module="simstudy.quantify", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert rows.high.tolist() == [0.5, 0.9]
    assert rows.note.str.contains("another level").tolist() == [False, True]


@pytest.mark.slow
def test_a_sweep_of_runs_on_worker_processes(tmp_path):
    write(tmp_path / "conf" / "mine.py", CODE)
    keys = ["quantifiers=[MS]", "quantifiers.Q={_target_:mine.Quantile,level:{each:[0.4,0.5]}}", "replications=30"]
    keys += ["seed=1,2", "cluster=processes", "theory=false", "figures.include=[curves]", "output=out"]
    done = command("-m", "--config-dir", "conf", *keys, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("out/*/*/*mse_by_level.*"))) == 2 * 5
    cube = simstudy.combine_studies(tmp_path / "out")
    np.testing.assert_array_equal(cube.level.sel(quantifier=["MS", "Q level=0.4"]), [np.nan, 0.4])
    np.testing.assert_allclose(cube.mse.sel(quantifier="Q level=0.5"), cube.mse.sel(quantifier="MS"))


@pytest.mark.slow
def test_a_set_in_quantifys_command_may_refer_to_its_other_keys(tmp_path):
    files = [f"{key}={ROOT}/tests/cases/clean_{name}.csv" for key, name in (("validation", "val"), ("test", "test"))]
    keys = ["quantifiers={CC:{_target_:simstudy.quantifiers.CC,threshold:'${seed}'}}", "seed=2", "resamples=0"]
    done = command(*files, *keys, "output=out.csv", module="simstudy.quantify", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert pd.read_csv(tmp_path / "out.csv").estimate.tolist() == [0]
