"""What users may rely on. Removing or changing an entry breaks their programs, and needs a step in CHANGELOG.md."""

import ast
import importlib
import inspect
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from helpers import ROOT, command, in_process, run

import simstudy
from simstudy._schema.study_keys import StudyConfig

COMMON = "classifier=None, *, cv=5, pos_label=None, clip=True"
OF_VECTORS = "classifier=None, *, cv=5"
SMOOTHING = "bandwidth='plugin', kernel='gaussian', boundary='truncate'"
STEPS = f"{COMMON}, support=None, rates='empirical', {SMOOTHING}"
SMOOTH = f"{COMMON}, support=None, rates='kernel', {SMOOTHING}"
GAP = "min_gap=0.25, pilot='TMAX', rate_error='empirical'"
CELL = "prevalence, n_test, n_val=None, val_prevalence=0.5"
PANELS = "quantifiers=None, width='double', labels=None, style=None"
LOOK = "width='double', note='', style=None"
WITH_CURVES = "CC TAC TX TMAX T50 MS MSAll MS2 CS SCS OWS FM SORD FMM EDy Calibration Mixed Sweep"
# Each name with its parameters and their defaults. Those before the * keep their positions.
NAMES = {
    "simstudy": {
        "run_study": "experiment=None, *, config_dir=None, progress=True, **settings",
        "predict_study": "experiment=None, *, config_dir=None, **settings",
        "estimate_prevalence": "validation, test, *, return_changes=False, config_dir=None, progress=True, **settings",
        "plan_validation": "half_width, validation=None, *, figure=None, config_dir=None, progress=True, **settings",
        "open_study": "folder, *, trust=False",
        "combine_studies": "runs, cube='summary', *, trust=False",
        "Study": "folder",
        "Study.to_frame": "self, *, quantifiers=None, **where",
        "Study.tests": "self, measure=None, *, over=None, quantifiers=None, **where",
        "Study.choices": "self, **where",
        "Study.export_draws": "self, path, replications=None, **where",
        "Study.replay": "self, replication, **cell",
        **dict.fromkeys(["Study.summary", "Study.estimates", "Study.complete", "InputError", "__version__"]),
        **dict.fromkeys(["Study.config", "Study.provenance"]),
    },
    "simstudy.quantifiers": {
        **dict.fromkeys(["CC", "Calibration", "Mixed"], f"{COMMON}, threshold=None"),
        **dict.fromkeys(["TAC", "AC", "ACC", "BBSE"], f"{STEPS}, threshold=None"),
        **dict.fromkeys(["TX", "TMAX", "T50", "MSAll"], STEPS),
        "PPI": f"{COMMON}, lam=None",
        **dict.fromkeys(["PCC", "PACC", "SMM", "HDy"], f"{COMMON}, support=None, calibrate='none'"),
        "OWS": f"{COMMON}, support=None, calibrate='beta'",
        "ML": SMOOTH,
        "MS2": f"{STEPS}, min_gap=0.25",
        "MS": f"{STEPS}, {GAP}",
        "SCS": f"{SMOOTH}, {GAP}, counts='kernel'",
        "CS": f"{SMOOTH}, {GAP}, counts='kernel', weights='curve'",
        **dict.fromkeys(["SLD", "EMQ"], f"{COMMON}, support=None, calibrate='none', prior=None"),
        "DyS": f"{COMMON}, support=None, calibrate='none', bins=8, distance='hellinger'",
        **dict.fromkeys(["SORD", "FMM", "EDy"], f"{COMMON}, support=None"),
        "KDEy": f"{COMMON}, support=None, calibrate='none', bandwidth=0.1",
        "FM": COMMON,
        "Sweep": f"{STEPS}, thresholds='test', min_gap=None, pilot='TMAX', counts='empirical'",
        "Tuned": "quantifier, grid, classifier=None, *, loss='mae', n_test=250, cv=5, pos_label=None, clip=True",
        "WeightedSweep": f"{SMOOTH}, {GAP}, counts='kernel'",
        "WeightedSweep.weights": "self, curve",
        "Sweep.combine": "self, curve",
        **{f"{name}.curve": "self, test_scores" for name in WITH_CURVES.split()},
        "Quantifier": COMMON,
        "Quantifier.fit": "self, X, y, *, base=None, groups=None",
        "Quantifier.predict": "self, X",
        "Quantifier.fit_scores": "self, scores, labels, *, base=None",
        "Quantifier.aggregate": "self, scores",
        "Quantifier.aggregate_many": "self, test_sets",
        "Quantifier.interval": "self, scores, level=0.95, *, sampling='fixed', resamples=500, seed=0",
        "Quantifier.estimate_batch": "self, val_pos, val_neg, test",
        "Quantifier.get_params": "self, deep=True",
        "Quantifier.set_params": "self, **params",
        **{
            f"{name}.get_best_thresholds": "self, y, probabilities"
            for name in ("CC", "TAC", "TX", "TMAX", "T50", "MS", "MSAll", "MS2", "Calibration", "Mixed")
        },
        "evaluate_thresholds": "y, probabilities, *, pos_label=None",
        "QuantifierWarning": None,
        "Description": "title, works=(), definition=''",
        "Work": "authors, year, title, source=''",
    },
    "simstudy.multiclass": {
        "PPI": f"{OF_VECTORS}, lam=None",
        **dict.fromkeys(["CC", "PCC"], f"{OF_VECTORS}, calibrate='none'"),
        **dict.fromkeys(["ACC", "PACC", "FM"], f"{OF_VECTORS}, calibrate='none', solver='simplex'"),
        "OWS": f"{OF_VECTORS}, calibrate='bcts', solver='simplex'",
        "SLD": f"{OF_VECTORS}, calibrate='none', prior=None",
        "KDEy": f"{OF_VECTORS}, calibrate='none', bandwidth=0.1",
        "EDy": f"{OF_VECTORS}, calibrate='none', distance='euclidean'",
        "Tuned": "quantifier, grid, classifier=None, *, loss='mae', n_test=250, cv=5",
        "OneVsRest": f"quantifier, {OF_VECTORS}, calibrate='none'",
        "Quantifier": OF_VECTORS,
        "Quantifier.estimate_batch": "self, val_scores, val_labels, test_scores",
        "Quantifier.fit_scores": "self, scores, labels",
        "Quantifier.fit": "self, X, y, *, groups=None",
        "Quantifier.predict": "self, X",
        "Quantifier.aggregate": "self, scores",
        "Quantifier.aggregate_many": "self, test_sets",
        "Quantifier.interval": "self, scores, level=0.95, *, sampling='fixed', resamples=500, seed=0",
        "Quantifier.get_params": "self, deep=True",
        "Quantifier.set_params": "self, **params",
    },
    "simstudy.families": {
        "Beta": "a, b",
        "Uniform": "low, high",
        "Normal": "mean, sd",
        "LogitNormal": "mean, sd",
        "SkewNormal": "mean, sd, shape",
        "Scipy": "name, **parameters",
        "Empirical": "scores",
        "Mixture": "components, weights=None",
        "beta_mixture": "a1, b1, a2, b2, weight",
        "binormal": "auc, positive",
        "Family": None,
        **dict.fromkeys(["Family.cdf", "Family.pdf", "Family.logpdf"], "self, x"),
        "Family.ppf": "self, u",
        "Family.support": "self",
    },
    "simstudy.theory": {
        "region": "pos, neg, min_gap=0.25",
        "predict": f"quantifier, pos, neg, *, {CELL}, sampling='fixed'",
        "variance_bound": f"pos, neg, *, {CELL}, sampling='fixed'",
        "optimal_gap": f"pos, neg, *, {CELL}, rate_error='empirical'",
        "sweep_weights": f"pos, neg, *, {CELL}, min_gap=0.25, sweeps=None",
        "Region": "lower, upper, parts, reason=''",
        "Prediction": "bias, variance, mse, reason=''",
        "Value": "value, reason=''",
    },
    "simstudy.figures": {
        **dict.fromkeys(["error_triangle", "error_by_shift"], f"study, measure='mae', *, {PANELS}, ax=None, **where"),
        "surface": f"study, measure='mse', x=None, y=None, *, facets=None, view='map', average=False, {PANELS}, "
        "ax=None, **where",
        "wins": f"study, x=None, y=None, *, facets=None, {PANELS}, ax=None, **where",
        "curves": f"study, measure='mse', x=None, *, facets=None, {PANELS}, ax=None, **where",
        "theory_curves": f"study, measure='variance', x=None, *, {PANELS}, ax=None, **where",
        "nested_loop": f"study, measure='mse', *, {PANELS}",
        **dict.fromkeys(
            ["mse_split", "error_distributions", "zip_plot", "diagonal"], f"study, *, {PANELS}, ax=None, **where"
        ),
        "mean_ranks": f"study, measure=None, *, over=None, {PANELS}, ax=None, **where",
        "error_by_time": f"study, measure=None, *, {PANELS}, ax=None, **where",
        "p_value_table": "study, measure=None, *, over=None, quantifiers=None, labels=None, **where",
        "choice_table": "study, *, quantifiers=None, labels=None, **where",
        "threshold_weights": "pos, neg, *, prevalences=(0.1, 0.5, 0.9), n_test=250, n_val=None, val_prevalence=0.5, "
        + f"{LOOK}, quantifiers=('MS', 'CS', 'SCS', 'SORD', 'FMM', 'EDy'), labels=None, ax=None",
        "sweep_anatomy": f"val_pos, val_neg, test, *, {LOOK}",
        "adjusted_counts": f"val_pos, val_neg, tests, truths=None, *, {LOOK}",
        "estimates_against_truth": f"truth, estimates, *, {LOOK}",
        "threshold_policies": f"val_pos, val_neg, *, {LOOK}",
        "table": "study, measures=None, *, by=None, quantifiers=None, labels=None, **where",
        "Table": "columns, rows, caption",
        **dict.fromkeys(["Table.to_markdown", "Table.to_csv", "Table.to_frame"], "self"),
        "Table.to_latex": "self, caption=None, label=None, *, width='double'",
    },
}
STUDY_KEYS = """
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: 250
n_val: 1000
val_prevalence: 0.5
replications: 1000
seed: 0
sampling: fixed
intervals: null
clip: true
baseline: MS
rank_by: mse
timing: false
theory: true
figures: true
dry_run: false
"""
READING = {"score_column": "score", "label_column": "label", "pos_label": None, "encoding": "utf-8-sig"}
SCORES = ROOT / "tests" / "cases" / "val.csv"
# Each choice of a group, with the keys that it brings. The first of each is the default.
CHOICES = {
    "family": {
        "beta": {"pos": {"a": 4, "b": 2}, "neg": {"a": 2, "b": 4}},
        "uniform": {"pos": {"low": 0.4, "high": 1}, "neg": {"low": 0, "high": 0.6}},
        "normal": {"pos": {"mean": 1, "sd": 1}, "neg": {"mean": 0, "sd": 1}},
        "logitnormal": {"pos": {"mean": 1, "sd": 1}, "neg": {"mean": -1, "sd": 1}},
        "skewnormal": {"pos": {"mean": 1, "sd": 1, "shape": -2}, "neg": {"mean": 0, "sd": 1, "shape": 2}},
        "scipy": {"name": "norm", "pos": {"loc": 0, "scale": 1}, "neg": {"loc": 0, "scale": 1}},
        "binormal": {"auc": 0.9},
        "beta_mixture": {
            "pos": {"a1": 8, "b1": 2, "a2": 2, "b2": 3, "weight": 0.8},
            "neg": {"a1": 2, "b1": 8, "a2": 3, "b2": 2, "weight": 0.8},
        },
    },
    "cluster": {
        "local": {"workers": None},
        "threads": {"workers": None},
        "processes": {"workers": None, "timeout": 60},
        "slurm": {
            "_target_": "dask_jobqueue.SLURMCluster",
            **{"workers": 4, "cores": 1, "memory": "2GB", "walltime": "01:00:00", "timeout": None},
            **dict.fromkeys(["partition", "account", "host", "interface"]),
            **{"setup": [], "options": {}, "log_directory": "outputs/job-logs"},
            "queue_command": "squeue --me --all --noheader --format=%i",
        },
    },
}
SETS = {
    "sweeps": "CC,TAC,MS,CS,SCS",
    "leading": "MS,CS,SCS,OWS",
    "benchmark": "CC,PCC,ACC,PACC,SLD,DyS,KDEy,MS,CS,OWS",
    "thresholds": "CC,TAC,TX,TMAX,T50,MS,MSAll,MS2",
    "theory": "TAC,MS,CS,SCS,SCS known,OWS,Calibration,Mixed",
    "all": "CC,TAC,TX,TMAX,T50,MS,MSAll,MS2,CS,SCS,OWS,PCC,PACC,SLD,SLD beta,ML,DyS,HDy,Calibration,Mixed,"
    "FM,SORD,FMM,EDy,KDEy,SLD bcts,SLD isotonic,DyS topsoe,PPI",
}
EXPERIMENTS = "smoke beta_grid thresholds all_quantifiers sweep_tuning uniform_theory beta_theory coverage normal_known"
EXPERIMENTS += " normal_estimated skew_normal lequa_like my_scores auc_grid drift label_noise coarse_scores retraining"
EXPERIMENTS += " gap_tuning multiclass small_shift benchmark"


def promised_parameters(text):
    """Return the positional names, the ** name if there is one, and each parameter's default."""
    arguments = ast.parse(f"def f({text}): pass").body[0].args
    positional = [argument.arg for argument in arguments.args]
    names = positional + [argument.arg for argument in arguments.kwonlyargs]
    nodes = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    defaults = [inspect.Parameter.empty if node is None else ast.literal_eval(node) for node in nodes]
    return positional, arguments.kwarg, dict(zip(names, defaults, strict=True))


@pytest.mark.parametrize("module_name", NAMES)
def test_names_parameters_and_defaults(module_name):
    module = importlib.import_module(module_name)
    assert set(module.__all__) == {name for name in NAMES[module_name] if "." not in name}
    for path, promised in NAMES[module_name].items():
        found = module
        for name in path.split("."):
            found = getattr(found, name)
        if promised is None:
            continue
        positional, more, defaults = promised_parameters(promised)
        parameters = inspect.signature(found).parameters
        by_position = [name for name, own in parameters.items() if own.kind is own.POSITIONAL_OR_KEYWORD]
        assert by_position[: len(positional)] == positional, path
        assert {name: repr(parameters[name].default) for name in defaults} == {
            name: repr(default) for name, default in defaults.items()
        }, path
        assert more is None or any(own.kind is own.VAR_KEYWORD for own in parameters.values()), path


def configs(folder, *arguments):
    done = command("--cfg", "job", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return [yaml.safe_load(text) for text in done.stdout.strip().split("\n\n")]


def test_config_keys_and_their_defaults(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert in_process("--cfg", "job") == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert yaml.safe_load(STUDY_KEYS).items() <= config.items()
    assert config["output"] == "outputs/study-90f869"
    assert ",".join(config["quantifiers"]) == SETS["sweeps"]
    for group, choices in CHOICES.items():
        assert next(iter(choices.values())).items() <= config[group].items()


def test_the_keys_that_are_unset_by_default():
    unset = {"parts": None, "part": None, "precision": None, "control_variates": False}
    assert unset.items() <= StudyConfig.defaults().items()


def test_the_classifier_scenarios_keys_and_their_defaults():
    keys = {"kind": "classifier", "file": "???", "n_train": 1000, "label_column": "label", "pos_label": None}
    keys |= {"encoding": "utf-8-sig", "classifier": {"_target_": "sklearn.linear_model.LogisticRegression"}}
    assert (
        keys.items()
        <= yaml.safe_load((ROOT / "conf" / "scenario" / "classifier.yaml").read_text(encoding="utf-8")).items()
    )


def test_the_keys_of_many_classes_and_their_defaults():
    promised = {
        "scenario/gaussian": {"kind": "gaussian", "classes": 3, "separation": 1.5},
        "scenario/posteriors": {"kind": "posteriors", "file": "???", "label_column": "label", "encoding": "utf-8-sig"},
    }
    for name, keys in promised.items():
        assert keys.items() <= yaml.safe_load((ROOT / "conf" / f"{name}.yaml").read_text(encoding="utf-8")).items()
    labels = yaml.safe_load((ROOT / "conf" / "quantifiers" / "multiclass.yaml").read_text(encoding="utf-8"))
    assert {"CC", "PCC", "ACC", "PACC", "FM", "SLD", "SLD bcts", "KDEy", "EDy", "OWS"} <= labels.keys()


@pytest.mark.slow
def test_choices_and_their_defaults(tmp_path):
    for group, choices in CHOICES.items():
        found = configs(tmp_path, "-m", f"{group}={','.join(choices)}")
        for config, keys in zip(found, choices.values(), strict=True):
            assert keys.items() <= config[group].items()
    keys = ["family=empirical", f"family.file={SCORES}", "cluster=remote", "cluster.address=tcp://127.0.0.1:1"]
    for config, labels in zip(
        configs(tmp_path, "-m", f"quantifiers={','.join(SETS)}", *keys), SETS.values(), strict=True
    ):
        assert set(labels.split(",")) <= config["quantifiers"].keys()
        assert (READING | {"replace": None}).items() <= config["family"].items()
        assert config["cluster"]["timeout"] == 60


@pytest.mark.slow
def test_figure_keys_and_their_defaults(tmp_path):
    kinds = (
        "surfaces curves wins mse_split nested_loop errors zip theory efficiency weights overview ranks triangle shift"
    )
    simstudy.predict_study(prevalence=0.5, quantifiers=["CC"], figures={"include": kinds.split()})
    chosen = {"include": ["surfaces"], "measures": ["mse"], "quantifiers": ["MS"]}
    defaults = dict.fromkeys(["x", "y", "facets"]) | {"slice": {}, "formats": ["pdf", "png"], "width": "double"}
    defaults |= {"view": "map", "paper": False, "average": False, "labels": {}, "style": None}
    pictures = []
    for name, keys in {"left": chosen, "given": chosen | defaults}.items():
        folder = run(tmp_path / name, n_test=[20, 30], figures=keys).folder / "figures"
        assert sorted(path.name for path in folder.iterdir()) == ["surface_mse.pdf", "surface_mse.png"]
        pictures.append((folder / "surface_mse.png").read_bytes())
    assert pictures[0] == pictures[1]


@pytest.mark.slow
def test_quantify_keys_and_their_defaults(tmp_path):
    files = [f"validation={SCORES}", f"test={SCORES.with_name('test.csv')}", "quantifiers=[MS,TAC]"]
    defaults = "level=0.95 sampling=fixed resamples=500 seed=0 clip=true base=null figure=null score_column=score"
    defaults += " label_column=label pos_label=null encoding=utf-8-sig by=null order=natural trials=600"
    for name, keys in {"left.csv": [], "given.csv": defaults.split()}.items():
        assert command(*files, *keys, f"output={name}", module="simstudy.quantify", cwd=tmp_path).returncode == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "left.csv"), pd.read_csv(tmp_path / "given.csv"))


@pytest.mark.parametrize(
    ("module", "promised"),
    [
        ("simstudy", f"--config-dir --config-name --multirun --cfg --version {EXPERIMENTS}"),
        ("simstudy.report", "study=FOLDER figures.width output= rank_by baseline clip control_variates trust="),
        ("simstudy.quantify", "--config-dir quantifiers=all by=COLUMN"),
        ("simstudy.plan", "--config-dir half_width= validation=FILE level=0.95 max_n_val=100000 output= figure="),
        ("simstudy.lequa", "--config-dir quantifiers= data=FOLDER output=outputs/lequa seed=0 figures=true"),
    ],
)
def test_commands(tmp_path, module, promised):
    done = command("--help", module=module, cwd=tmp_path)
    assert done.returncode == 0
    assert [word for word in promised.split() if word not in done.stdout] == []
    assert "%%" not in done.stdout


def test_the_public_packages_are_attributes_and_load_only_then():
    code = """import sys, simstudy
assert "numpy" not in sys.modules
print(simstudy.quantifiers.MS.__name__, simstudy.families.Beta.__name__, "xarray" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "MS Beta False\n"
    packages = {name.removeprefix("simstudy.") for name in NAMES} - {"simstudy"}
    assert packages <= set(dir(simstudy))
    assert [simstudy.__getattr__(name).__name__ for name in packages] == [f"simstudy.{name}" for name in packages]


def test_run_study_shows_every_key():
    keys = set(StudyConfig.defaults())
    keys |= {"scenario", "family", "quantifiers", "cluster", "experiment", "config_dir", "progress", "settings"}
    assert inspect.signature(simstudy.run_study).parameters.keys() == keys - {"dry_run"}


def test_a_replay_prints_one_line(tmp_path):
    two = run(tmp_path / "two", prevalence=0.2, replications=1, quantifiers=["CC"]).replay(0)
    assert repr(two) == "Draws(val_pos=<50 values>, val_neg=<50 values>, test=<50 values>, base=None, truth=0.2)"
    keys = {"scenario": "gaussian", "prevalence": [[0.2, 0.3, 0.5]], "replications": 1, "quantifiers": ["CC"]}
    assert repr(run(tmp_path / "three", **keys).replay(0)).endswith("test=<50 x 3 values>, truth=[0.2 0.3 0.5])")
