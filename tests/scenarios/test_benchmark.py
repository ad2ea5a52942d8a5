import os
import shutil
import sys
import types
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import assert_same_estimates, design_of, in_process, interrupted, labelled, run, write
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import Bunch

import simstudy
from simstudy import InputError, figures, multiclass, quantifiers
from simstudy._engine import computing
from simstudy._engine.computing import Computing, DataNeeded, Task
from simstudy._measures.comparison import charged_losses
from simstudy._measures.random_shares import variance_over_splits
from simstudy._results.study import reader_of
from simstudy._store.work_units import WorkUnit

BAYES = {"NB": {"_target_": "sklearn.naive_bayes.GaussianNB"}}
LABELS = ["CC", "PACC", "MS"]


def table_of(seed, classes=2, rows=240):
    X, y = make_classification(
        rows, 4, n_informative=4, n_redundant=0, n_classes=classes, class_sep=1.5, random_state=seed
    )
    return pd.DataFrame(X).add_prefix("x").assign(label=y if classes == 2 else np.array(list("abcdef"))[y])


MIXED = {"two": table_of(0), "three": table_of(1, 3), "four": table_of(2, 4)}


def settings_of(datasets, classifiers=BAYES, test_sets=6, scenario=(), **more):
    keys = {"datasets": datasets, "classifiers": classifiers, "test_sets": test_sets, "cv": 3, **dict(scenario)}
    return {"experiment": "benchmark", "scenario": keys, "quantifiers": LABELS, "n_test": 20, "replications": 3} | more


def benchmark(folder, datasets, **more):
    return run(folder, **settings_of(datasets, **more))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return benchmark(
        tmp_path_factory.mktemp("mixed"), MIXED, replications=5, intervals=0.9, quantifiers=["CC", "PACC", "SLD"]
    )


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    datasets = {f"d{seed}": table_of(seed) for seed in range(8)}
    more = {"prevalence": [0, 0.3, 0.9], "timing": True, "quantifiers": ["CC", "PACC", "TAC"], "baseline": "TAC"}
    return benchmark(tmp_path_factory.mktemp("binary"), datasets, **more)


class Spy(ClassifierMixin, BaseEstimator):
    """Its score gives away the item, whose number is the first feature."""

    fits: list = []  # noqa: RUF012

    def __init__(self, power=1):
        self.power = power

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.fits.append(X[:, 0].astype(int))
        return self

    def predict_proba(self, X):
        return np.c_[1 - X[:, 0] / 1000, X[:, 0] / 1000]


def numbered(rows=200):
    return pd.DataFrame({"item": np.arange(rows)[::-1], "label": np.arange(rows) < 80})


def items_of(scores):
    return set((1000 * np.ravel(scores)).round().astype(int).tolist())


def test_no_test_item_reaches_training_or_tuning(tmp_path):
    calls = []

    def spy(val_pos, val_neg, test, option=0):
        calls.append((items_of(np.r_[val_pos, val_neg]), items_of(test), len(test)))
        return 0.5

    Spy.fits.clear()
    classifiers = {"spy": {"_target_": Spy, "power": {"tune": [1, 2]}}}
    tuned = {"spy": {"_target_": spy, "option": {"tune": [0, 1]}}}
    study = benchmark(
        tmp_path, {"items": numbered()}, classifiers=classifiers, quantifiers=tuned, replications=1, test_sets=40
    )
    assert len(Spy.fits) == 2 * 3  # each setting, in each fold
    trained_on = set(np.concatenate(Spy.fits).tolist())
    tested = set().union(*(test for _, test, size in calls if size == 20))
    tuned_on = set().union(*(labelled | test for labelled, test, size in calls if size != 20))
    assert (len(trained_on), len(tested)) == (140, 60)
    assert tested.isdisjoint(trained_on)
    assert tuned_on == trained_on
    assert items_of(study.replay(0, test_set=3).test) <= tested


def test_each_split_is_trained_once_for_all_cells_and_quantifiers(tmp_path):
    Spy.fits.clear()
    benchmark(tmp_path, {"items": numbered()}, classifiers={"spy": Spy()}, prevalence=[0.1, 0.5], n_test=[10, 20])
    assert len(Spy.fits) == 3 * 3
    assert len({tuple(sorted(np.unique(np.concatenate(Spy.fits[first : first + 3])))) for first in (0, 3, 6)}) == 3


def test_items_repeat_only_where_they_must_and_the_results_say_so(tmp_path):
    study = benchmark(tmp_path, {"items": numbered()}, classifiers={"spy": Spy()}, prevalence=[0.4, 1], n_test=50)
    assert len(items_of(study.replay(0, prevalence=0.4).test)) == 50
    _, uses = np.unique(study.replay(0, prevalence=1).test, return_counts=True)
    assert (len(uses), set(uses)) == (24, {2, 3})
    assert "items (24)" in study.summary.attrs["draws_note"]


def test_the_library_gives_the_stored_estimates_of_a_replay(mixed):
    frame = mixed.to_frame(quantifiers=["PACC"], test_set=4).query("replication == 2").set_index("dataset")
    draws = mixed.replay(2, dataset="two", test_set=4)
    of_two = quantifiers.PACC().fit_scores(*labelled(draws.val_pos, draws.val_neg)).aggregate(draws.test)
    assert frame.loc["two", ["category", "estimate", "truth"]].tolist() == [1, pytest.approx(of_two), draws.truth]
    draws = mixed.replay(2, dataset="three", test_set=4)
    assert frame.category["three"].tolist() == ["a", "b", "c"]
    assert frame.truth["three"].tolist() == draws.truth.tolist()
    expected = multiclass.PACC().fit_scores(draws.val_scores, draws.val_labels).aggregate(draws.test)
    assert frame.estimate["three"].tolist() == pytest.approx(expected)


def by_split(study, *others):
    frame = study.to_frame().assign(ae=lambda own: own.error.abs())
    return frame.groupby([*others, "quantifier", "replication"], observed=True).ae.mean()


def test_the_split_is_the_unit_of_the_errors(mixed):
    summary, splits = mixed.summary.squeeze(), by_split(mixed, "dataset")
    groups = splits.groupby(["dataset", "quantifier"], observed=True)
    for (dataset, label), mean in groups.mean().items():
        cell = summary.sel(dataset=dataset, quantifier=label)
        assert (cell.mae, cell.mae_mcse) == pytest.approx((mean, groups.sem()[dataset, label]))
    independent = np.sqrt((groups.sem() ** 2).groupby("quantifier", observed=True).sum()) / 3
    assert summary.overall_mae_mcse.values == pytest.approx(independent.values)
    assert (summary.n_ok == 30).all()
    assert mixed.complete
    assert summary.n_classes.values.tolist() == [2, 3, 4]
    assert summary.bias.notnull().all("quantifier").values.tolist() == [True, False, False]


def test_the_other_measures_are_those_of_all_test_sets(binary):
    errors = binary.to_frame(dataset="d1", prevalence=0.3, quantifiers=["PACC"]).error
    cell = binary.summary.sel(dataset="d1", prevalence=0.3, quantifier="PACC").squeeze()
    expected = {"bias": errors.mean(), "median_ae": errors.abs().median(), "truth": 0.3}
    assert {name: cell[name].item() for name in expected} == pytest.approx(expected)
    # The prevalences of one dataset share its splits.
    table = figures.table(binary, "mae", by="dataset").to_frame().query("measure == 'mae'")
    expected = by_split(binary, "dataset").groupby(["quantifier", "dataset"], observed=True).sem()
    assert table.mcse.tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize("answered", [1, 2])
def test_a_paired_error_comes_from_the_splits_in_which_both_have_estimates(tmp_path, answered):
    keys = {"datasets": {"d": table_of(0)}, "replications": 4, "prevalence": 0.3}
    first = benchmark(tmp_path / "first", **keys)
    means = [first.replay(split).val_pos.mean() for split in range(4)]
    limit = np.mean(sorted(means)[answered - 1 : answered + 1])

    def seldom(val_pos, val_neg, test):
        return test.mean() if val_pos.mean() < limit else np.nan

    study = benchmark(tmp_path / "second", quantifiers={"CC": quantifiers.CC(), "B": seldom}, baseline="B", **keys)
    splits = by_split(study).unstack(0).dropna()
    assert len(splits) == answered
    expected = pytest.approx((splits.CC - splits.B).sem(), nan_ok=True)
    cell = study.summary.sel(quantifier="CC").squeeze()
    assert cell.mae_diff_mcse.item() == expected
    assert cell.overall_mae_diff_mcse.item() == expected


def test_the_variance_adds_that_of_the_mean_over_the_splits(binary):
    frame = binary.to_frame(dataset="d1", prevalence=0.3, quantifiers=["PACC"])
    cell = binary.summary.sel(dataset="d1", prevalence=0.3, quantifier="PACC").squeeze()
    of_mean = frame.error.groupby(frame.replication).mean().sem() ** 2
    assert cell.variance.item() == pytest.approx(frame.error.var(ddof=0) + of_mean)


@pytest.mark.parametrize("classes", [1, 3])
def test_the_variance_is_unbiased_with_three_splits_and_random_shares(classes):
    """Each split has a slope of its own on the shares, which is most of the error."""
    rng, found, true = np.random.default_rng(0), [], []
    for _ in range(1000):
        shares = rng.dirichlet(np.ones(max(classes, 2)), (50, 3))[..., :classes]
        noise = shares * rng.normal(size=(1, 3, classes)) + 0.1 * rng.normal(size=shares.shape)
        found.append(variance_over_splits(0.5 - shares + noise, shares).mean())
        true.append((shares**2).mean() + 0.01)
    assert np.mean(found) == pytest.approx(np.mean(true), abs=4 * stats.sem(found))
    assert 4 * stats.sem(found) < np.mean(true) / 6  # the plain variance lacks a third


def test_the_tests_across_datasets_are_scipys(binary):
    means = binary.summary.mae.mean(["prevalence", "n_test", "classifier"]).to_pandas()
    tests = binary.tests("mae", over="dataset")
    assert tests[["first", "second"]].values.tolist() == [["CC", "PACC"], ["CC", "TAC"], ["PACC", "TAC"]]
    assert tests.p.tolist() == [stats.wilcoxon(means[a], means[b]).pvalue for a, b in tests.values[:, :2]]
    assert tests.difference[0] == pytest.approx((means.CC - means.PACC).mean())
    assert tests.p_holm.min() == min(3 * tests.p.min(), 1)
    assert tests.attrs["friedman_p"] == pytest.approx(stats.friedmanchisquare(*means.values.T).pvalue)
    shown = figures.p_value_table(binary).to_frame()
    assert sorted(shown.value) == sorted(tests.p_holm)

    ranks = means.rank(axis=1).mean()
    lines = figures.table(binary, "mae", by="dataset").to_markdown().replace("*", "").splitlines()
    assert lines[0].startswith("| Dataset (MAE") and lines[0].endswith("| CC | PACC | TAC |")
    assert lines[10] == f"| Mean rank | {' | '.join(f'{rank:.2f}' for rank in ranks)} |"
    drawn = figures.mean_ranks(binary, "mae", over="dataset").axes[0].lines
    assert [line.get_xdata()[0] for line in drawn if line.get_label() == "mean rank"] == sorted(ranks)


def test_a_single_split_gives_no_errors_and_no_size_of_the_bias(tmp_path):
    study = benchmark(tmp_path, {"two": MIXED["two"]}, replications=1, test_sets=20)
    assert study.summary.mae.notnull().all()
    assert study.summary[["abs_bias", "mae_mcse", "overall_mae_mcse"]].to_dataarray().isnull().all()
    table = figures.table(study, ["mae", "ties"])
    assert "A single one gives no Monte Carlo errors" in table.caption
    assert table.to_frame().query("measure == 'ties'").value.tolist() == [0, 0]


def test_a_users_loss_is_charged_by_each_datasets_classes(tmp_path):
    def shy(validation, labels, test):
        return np.nan

    def absolute(estimate, truth):
        return np.abs(estimate - truth).reshape(len(truth), -1).mean(axis=1)

    own = {"CC": quantifiers.CC(), "shy": shy}
    summary = benchmark(tmp_path, MIXED, quantifiers=own, measures={"absolute": absolute}, replications=2).summary
    assert charged_losses(summary, "absolute").sel(quantifier="shy").values.ravel() == pytest.approx([1, 2 / 3, 1 / 2])
    xr.testing.assert_allclose(charged_losses(summary, "absolute"), charged_losses(summary, "mae"))


def test_too_few_datasets_have_no_power(mixed):
    with pytest.warns(UserWarning, match="With 3 datasets, the tests have no power.*at least 7"):
        mixed.tests()
    assert "no power" in figures.mean_ranks(mixed, over="dataset").caption


def test_the_figures_show_the_estimates(binary):
    frame = binary.to_frame(dataset="d2", quantifiers=["CC"]).groupby("truth").estimate.mean()
    line = figures.diagonal(binary, dataset="d2").axes[0].lines[0]
    assert np.c_[line.get_data()] == pytest.approx(np.c_[frame.index, frame])
    points = figures.error_by_time(binary).axes[0].containers
    expected = binary.summary[["overall_seconds", "overall_mae"]].to_dataframe().values
    assert np.array([own[0].get_xydata()[0] for own in points]) == pytest.approx(expected)


def test_a_dataset_with_more_classes_joins_and_only_it_is_computed(tmp_path, mixed):
    more = {"intervals": 0.9, "quantifiers": ["CC", "PACC", "SLD"], "replications": 5}
    for names in (["two"], ["three"], ["four", "two", "three"]):
        with mock.patch.object(Computing, "__call__", autospec=True, side_effect=Computing.__call__) as computed:
            study = benchmark(tmp_path, {name: MIXED[name] for name in names}, **more)
        datasets = reader_of(study).stored.grid["dataset"]
        assert {datasets[unit.cells[0, 2]] for call in computed.call_args_list for unit in call.args[1]} == {names[0]}
    xr.testing.assert_equal(study.estimates.load(), mixed.estimates.load())
    xr.testing.assert_equal(study.summary.mae.sel(dataset=list(MIXED)), mixed.summary.mae)
    assert benchmark(tmp_path, {"two": MIXED["two"]}, **more).summary.bias.notnull().all()


def test_estimates_do_not_depend_on_growth_parts_or_interruptions(tmp_path):
    datasets = {"a": table_of(3), "b": table_of(4)}
    forest = {"_target_": "sklearn.ensemble.ExtraTreesClassifier", "n_estimators": 2, "max_depth": {"tune": [1, 4]}}
    whole = settings_of(datasets, BAYES | {"forest": forest}, prevalence=[0.2, 0.6], replications=2)
    expected = run(tmp_path / "whole", **whole)
    interrupted(tmp_path / "stopped", **whole)
    benchmark(tmp_path / "grown", {"b": datasets["b"]}, test_sets=2, prevalence=0.6, quantifiers=["MS"], replications=1)
    for part in (2, 0):
        run(tmp_path / "parts", **whole, parts=3, part=part)
    for name in ("stopped", "grown", "parts"):
        found = run(tmp_path / name, **whole, **{"cluster.workers": 2})
        assert_same_estimates(expected, found)
        xr.testing.assert_equal(found.summary, expected.summary)
        pd.testing.assert_frame_equal(found.choices(), expected.choices())


@pytest.mark.slow
def test_worker_processes_give_the_same(tmp_path, mixed):
    more = {"intervals": 0.9, "quantifiers": ["CC", "PACC", "SLD"], "replications": 5, "cluster": "processes"}
    xr.testing.assert_equal(benchmark(tmp_path, MIXED, **more).summary, mixed.summary)
    assert_same_estimates(mixed, tmp_path)


def test_a_worker_without_the_folder_asks_for_one_dataset(mixed, tmp_path):
    design = design_of(**settings_of(MIXED, intervals=0.9, quantifiers=["CC"]))
    here, elsewhere = Computing(design, mixed.folder / "staging"), Computing(design, tmp_path / "gone" / "staging")
    units = [WorkUnit(np.array([[0, 0, 1, 0, 2]]), np.ones((1, 1), bool), range(1, 2))]
    needed = elsewhere.elsewhere(Task(units, {}))
    assert needed == DataNeeded(design.scenario.datasets["three"].paths)
    (outcome,) = elsewhere.elsewhere(Task(units, {name: here.read_data(name) for name in needed.names})).unstored
    stored = mixed.estimates.estimate.sel(dataset="three", test_set=2, quantifier="CC", replication=1)
    np.testing.assert_array_equal(outcome.values[0].ravel(), stored.values.ravel())
    assert not hasattr(computing._SENT, "data")


def test_each_quantifier_picks_its_own_setting_of_the_classifier(tmp_path):
    logistic = {"_target_": "sklearn.linear_model.LogisticRegression"}
    classifiers = {
        "tuned": logistic | {"C": {"tune": [1e-4, 10]}},
        "weak": logistic | {"C": 1e-4},
        "strong": logistic | {"C": 10},
    }

    def likes_flat_scores(val_pos, val_neg, test):
        return (test.mean() - val_neg.mean()) / (val_pos.mean() - val_neg.mean()) + 3 * val_pos.std()

    own = {"PCC": quantifiers.PCC(), "flat": likes_flat_scores}
    study = benchmark(tmp_path, {"a": table_of(0)}, classifiers=classifiers, quantifiers=own, replications=2)
    choices = study.choices()
    assert choices.groupby("quantifier").value.agg(set).to_dict() == {"PCC": {10}, "flat": {1e-4}}
    assert set(choices.option) == {"classifier.C"}
    estimates = study.estimates.estimate
    for label, classifier in (("PCC", "strong"), ("flat", "weak")):
        np.testing.assert_array_equal(*estimates.sel(quantifier=label, classifier=["tuned", classifier]).squeeze())
        np.testing.assert_array_equal(
            *(study.replay(1, classifier=name, quantifier=label).test for name in ("tuned", classifier))
        )


def test_on_many_classes_a_binary_quantifier_takes_its_namesake_or_each_class_in_turn(tmp_path):
    pairs = {
        "ACC": (quantifiers.TAC(), multiclass.ACC()),
        "MS": (quantifiers.MS(), multiclass.OneVsRest(quantifiers.MS())),
        "cut": (quantifiers.CC(threshold=0.3), multiclass.OneVsRest(quantifiers.CC(threshold=0.3))),
        "tuned namesake": tuple(own.Tuned(own.KDEy(), {"bandwidth": [0.1, 0.3]}) for own in (quantifiers, multiclass)),
        "tuned": (
            quantifiers.Tuned(quantifiers.MS(), {"min_gap": [0.1, 0.4]}),
            multiclass.Tuned(multiclass.OneVsRest(quantifiers.MS()), {"quantifier__min_gap": [0.1, 0.4]}),
        ),
    }
    own = {f"{name} {place}": quantifier for name, pair in pairs.items() for place, quantifier in enumerate(pair)}
    estimates = benchmark(tmp_path, MIXED, quantifiers=own, replications=1).estimates.estimate.load()
    for name in pairs:
        first, second = (estimates.sel(quantifier=f"{name} {place}", dataset=["three", "four"]) for place in (0, 1))
        np.testing.assert_array_equal(first, second)
        assert first.notnull().any()
    of_two = estimates.sel(dataset="two", category=0)
    np.testing.assert_allclose(of_two.sel(quantifier="ACC 0").clip(0, 1), of_two.sel(quantifier="ACC 1"), atol=1e-9)


def test_margins_are_cut_at_zero(tmp_path):
    ridge = {"ridge": {"_target_": "sklearn.linear_model.RidgeClassifier"}}
    study = benchmark(tmp_path, MIXED, classifiers=ridge, quantifiers=["CC", "PCC"], replications=1)
    stored = study.estimates.estimate.sel(dataset="two", quantifier="CC", test_set=0, category=0).values.item()
    assert stored == (study.replay(0, dataset="two").test >= 0).mean()
    assert study.summary.n_ok.sum(["dataset"]).values.ravel().tolist() == [18, 0]


class FailsOnThree(GaussianNB):
    def fit(self, X, y):
        if len(set(y)) == 3:
            raise RuntimeError("three classes")
        return super().fit(X, y)


def test_a_classifier_that_fails_loses_only_its_cells_of_that_dataset(tmp_path):
    with pytest.warns(UserWarning, match="three classes(.|\n)*dataset='three', classifier='fails'"):
        study = benchmark(tmp_path, MIXED, classifiers=BAYES | {"fails": FailsOnThree()}, quantifiers=["CC", "PACC"])
    assert study.summary.mae.notnull().all("quantifier").squeeze().values.tolist() == [[1, 1], [1, 0], [1, 1]]
    assert figures.table(study, "mae", by="dataset").to_frame().value.notnull().all()


ODD_NAME = "2 &b" if os.name == "nt" else "2 <b>&"  # Windows allows no < in a name


def test_a_folder_of_tables_runs_and_repeats_without_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    table_of(0).replace({"label": {0: "M", 1: "b"}}).to_csv("data/10.csv.gz", index=False)
    table_of(1, 3).to_csv(f"data/{ODD_NAME}.tsv", sep="\t", index=False)
    write(tmp_path / "data" / "README.md", "Not a table.")
    keys = ["quantifiers=[CC,PACC]", "replications=2", "scenario.test_sets=8", "scenario.classifiers.LR=null"]
    assert (
        in_process("+experiment=benchmark", "scenario.datasets=data/", *keys, "figures.formats=png", "output=out") == 0
    )
    assert "In scenario.datasets.10, 'M' is taken as positive" in capsys.readouterr().out
    assert simstudy.open_study("out").summary.dataset.values.tolist() == [ODD_NAME, "10"]
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Across 2 datasets" in report
    assert ODD_NAME not in report
    assert {file.stem for file in (tmp_path / "out" / "figures").iterdir()} == {"ranks", "shift", "diagonal"}
    shutil.rmtree("data")
    assert in_process("--config-dir", "out", "--config-name", "config", "figures=false", "output=again") == 0
    assert_same_estimates("out", "again")
    with pytest.raises(InputError, match="trust"):
        simstudy.open_study("again").replay(0, dataset="10")
    assert len(simstudy.open_study("again", trust=True).replay(0, dataset="10").test) == 100


def test_an_experiment_that_builds_on_it_has_its_own_datasets_alone(tmp_path):
    text = """
        defaults: [benchmark, _self_]
        scenario:
          datasets:
            setosa: {_target_: sklearn.datasets.load_iris, pos_label: 0}
        """
    write(tmp_path / "experiment" / "mine.yaml", text)
    with pytest.warns(UserWarning, match="0 is positive and the other 2 classes are negative"):
        design = design_of("mine", tmp_path)
    assert (design.grid["dataset"], design.grid["classifier"]) == (("setosa",), ("LR", "NB"))
    assert design.scenario.datasets["setosa"].counts == [100, 50]


def test_the_fields_loaders_name_datasets(monkeypatch):
    table = table_of(0)
    features, labels = table.drop(columns="label"), table.label.astype(str).astype("category")

    def collection(rows):
        return types.SimpleNamespace(Xy=(features.values[rows], table.label.values[rows]))

    loaders = types.ModuleType("stand_in")
    loaders.fetch_collection = lambda dataset_name: collection(slice(None))
    loaders.fetch_dataset = lambda dataset_name: types.SimpleNamespace(
        training=collection(slice(99)), test=collection(slice(99, None))
    )
    monkeypatch.setitem(sys.modules, "stand_in", loaders)
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda data_id: Bunch(data=features, target=labels))
    datasets = {
        "frame": table,
        "openml": {"_target_": "sklearn.datasets.fetch_openml", "data_id": 44},
        "collection": {"_target_": "stand_in.fetch_collection", "dataset_name": "a"},
        "dataset": {"_target_": "stand_in.fetch_dataset", "dataset_name": "a"},
    }
    assert len({own.digest for own in design_of(**settings_of(datasets)).scenario.datasets.values()}) == 1


RARE = pd.concat([table_of(0), table_of(1)[:3].assign(label=2)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"datasets": {"gone": "gone.csv"}}, r"scenario.datasets.gone: .*gone.csv"),
        ({"datasets": "nowhere/"}, "scenario.datasets=nowhere/ holds no table"),
        ({"datasets": {}}, "scenario.datasets={} is not allowed"),
        ({"datasets": {"a": {"file": table_of(0), "label": "x"}}}, "scenario.datasets.a.label_column"),
        ({"datasets": {"a": {"file": table_of(0), "pos_label": 7}}}, "scenario.datasets.a.pos_label"),
        ({"datasets": {"a": table_of(0).assign(x1="text")}}, "scenario.datasets.a: .*x1"),
        ({"datasets": {"rare": RARE}}, "scenario.datasets.rare has 3 items of class 2"),
        ({"prevalence": [0.2]}, "scenario.datasets.three has 3. Give prevalence=uniform"),
        (
            {"classifiers": {"NB": BAYES["NB"] | {"var_smoothing": {"tune": []}}}},
            "classifiers.NB: var_smoothing is tuned",
        ),
        ({"classifiers": {"NB": BAYES["NB"] | {"var_smoothing": {"tune": [1, -1]}}}}, "classifiers.NB cannot be built"),
        ({"classifiers": {"NB": BAYES["NB"] | {"var_smoothing": [1, 2]}}}, r"write \{tune"),
        ({"quantifiers": {"k": {"_target_": "KDEy", "bandwidth": {"tune": []}}}}, "quantifiers.k: bandwidth is tuned"),
        ({"n_val": 50}, "n_val cannot be applied to a benchmark"),
        ({"label_noise": 0.1}, "label_noise cannot be applied"),
        ({"rank_by": "accuracy"}, "rank_by"),
        ({"replications": 10**7}, "counts the splits"),
    ],
)
def test_bad_input_is_refused_by_name_before_any_work(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        benchmark(tmp_path / "out", **{"datasets": MIXED} | changes)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"datasets": {"two": table_of(9)}}, r"scenario.datasets.two \(data\)"),
        ({"classifiers": {"NB": BAYES["NB"] | {"var_smoothing": 1}}}, "scenario.classifiers.NB.var_smoothing"),
        ({"scenario": {"test_share": 0.5}}, "scenario.test_share"),
        ({"datasets": {"two": MIXED["two"]}, "prevalence": 0.5}, "prevalence: stored"),
    ],
)
def test_a_folder_refuses_what_would_change_its_numbers(mixed, changes, message):
    with pytest.raises(InputError, match=message):
        benchmark(mixed.folder, **{"datasets": MIXED, "intervals": 0.9} | changes)
