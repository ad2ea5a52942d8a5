"""What users may rely on. Entries are only ever added: removing or renaming one breaks their programs."""

import importlib
import inspect
from dataclasses import fields

import pytest
from helpers import command

from simstudy._cli import _lequa, _quantify, _report
from simstudy._config import _cluster, _family, _study
from simstudy._config._files import config_files
from simstudy._figure_options import KINDS, FigureOptions

COMMON = "classifier * cv pos_label clip"
RATES = f"{COMMON} support rates bandwidth kernel boundary"
CALIBRATED = f"{COMMON} support calibrate"
CELL = "prevalence n_test n_val val_prevalence"
PANELS = "quantifiers width"
# Parameters before the * keep their positions.
NAMES = {
    "simstudy": {
        "run_study": "experiment * config_dir progress",
        "predict_study": "experiment * config_dir",
        "open_study": "folder *",
        "combine_studies": "runs cube *",
        "Study.replay": "self replication *",
        **dict.fromkeys(["Study", "Study.summary", "Study.estimates", "Study.complete", "InputError", "__version__"]),
    },
    "simstudy.quantifiers": {
        **dict.fromkeys(["CC", "Calibration", "Mixed"], f"{COMMON} threshold"),
        **dict.fromkeys(["TAC", "AC", "ACC"], f"{RATES} threshold"),
        **dict.fromkeys(["TX", "TMAX", "T50", "MSAll", "ML"], RATES),
        **dict.fromkeys(["PCC", "PACC", "OWS", "HDy"], CALIBRATED),
        "MS2": f"{RATES} min_gap",
        "MS": f"{RATES} min_gap pilot",
        "SCS": f"{RATES} min_gap pilot counts",
        "CS": f"{RATES} min_gap pilot counts weights",
        "SLD": f"{CALIBRATED} prior",
        "DyS": f"{CALIBRATED} bins",
        "Quantifier": COMMON,
        "Quantifier.fit": "self X y * base groups",
        "Quantifier.predict": "self X *",
        "Quantifier.fit_scores": "self scores labels * base",
        "Quantifier.aggregate": "self scores *",
        "Quantifier.aggregate_many": "self test_sets *",
        "Quantifier.interval": "self scores level * sampling resamples seed",
        "Quantifier.estimate_batch": "self val_pos val_neg test *",
        "Quantifier.get_params": "self deep *",
        "Quantifier.set_params": "self *",
        **{
            f"{name}.get_best_thresholds": "self y probabilities *"
            for name in ("CC", "TAC", "TX", "TMAX", "T50", "MS", "MSAll", "MS2")
        },
        "evaluate_thresholds": "y probabilities * pos_label",
        "QuantifierWarning": None,
    },
    "simstudy.families": {
        "Beta": "a b *",
        "Uniform": "low high *",
        "Normal": "mean sd *",
        "LogitNormal": "mean sd *",
        "SkewNormal": "mean sd shape *",
        "Scipy": "name *",
        "Empirical": "scores *",
        **dict.fromkeys(["Family", "Family.cdf", "Family.pdf", "Family.logpdf", "Family.ppf", "Family.support"]),
    },
    "simstudy.theory": {
        "region": "pos neg min_gap *",
        "predict": f"quantifier pos neg * {CELL} sampling",
        "variance_bound": f"pos neg * {CELL} sampling",
        "optimal_gap": f"pos neg * {CELL}",
        "sweep_weights": f"pos neg * {CELL} min_gap",
        "Region": "lower upper parts reason *",
        "Prediction": "bias variance mse reason *",
        "Value": "value reason *",
    },
    "simstudy.figures": {
        "surface": f"study measure x y * facets view {PANELS}",
        "wins": f"study x y * facets {PANELS}",
        "curves": f"study measure x * facets {PANELS}",
        "theory_curves": f"study measure x * {PANELS}",
        "nested_loop": f"study measure * {PANELS}",
        **dict.fromkeys(["mse_split", "error_distributions", "zip_plot"], f"study * {PANELS}"),
        "threshold_weights": "pos neg * prevalences n_test n_val val_prevalence width note",
        "sweep_anatomy": "val_pos val_neg test * width note",
        "adjusted_counts": "val_pos val_neg tests truths * width note",
        "estimates_against_truth": "truth estimates * width note",
        "threshold_policies": "val_pos val_neg * width note",
        "table": "study measures * by quantifiers",
        "Table": "columns rows caption *",
        **dict.fromkeys(["Table.to_latex", "Table.to_markdown", "Table.to_csv"]),
    },
}
READING = "score_column label_column pos_label encoding"
KEYS = {
    _study.Schema: f"{CELL} replications seed sampling intervals family quantifiers cluster clip baseline "
    "output theory figures dry_run",
    _family.ScoreFile: f"file replace {READING}",
    FigureOptions: "include measures quantifiers x y facets slice formats width view paper",
    _report.Schema: "study figures",
    _quantify.Schema: f"validation test base quantifiers output figure level sampling resamples seed clip {READING}",
    _lequa.Schema: "data output seed figures",
}
CHOICES = {
    "experiment": "smoke beta_grid thresholds all_quantifiers sweep_tuning uniform_theory beta_theory coverage "
    "normal_known normal_estimated skew_normal lequa_like my_scores",
    "family": "beta uniform normal logitnormal skewnormal scipy empirical",
    "quantifiers": "sweeps thresholds theory all",
    "cluster": "threads processes remote slurm",
}


@pytest.mark.parametrize("module_name", NAMES)
def test_names_and_parameters(module_name):
    module = importlib.import_module(module_name)
    assert set(module.__all__) == {name for name in NAMES[module_name] if "." not in name}
    for path, promised in NAMES[module_name].items():
        found = module
        for name in path.split("."):
            found = getattr(found, name)
        if promised is not None:
            positional, keywords = (part.split() for part in promised.split("*"))
            parameters = list(inspect.signature(found).parameters)
            assert parameters[: len(positional)] == positional, path
            assert set(keywords) <= set(parameters), path


def test_config_keys_and_choices():
    for schema, keys in KEYS.items():
        assert set(keys.split()) <= {field.name for field in fields(schema)}
    for group, choices in CHOICES.items():
        assert {f"{group}/{choice}" for choice in choices.split()} <= set(config_files(None))
    jobs = "_target_ workers timeout cores memory walltime partition account setup host interface log_directory"
    jobs += " queue_command options"
    assert set(jobs.split()) <= set(_cluster._KEYS["jobqueue"])
    assert {"address", "timeout"} <= set(_cluster._KEYS["remote"])
    kinds = "surfaces curves wins mse_split nested_loop errors zip theory efficiency weights"
    assert set(kinds.split()) <= set(KINDS)


@pytest.mark.parametrize(
    ("module", "flags"),
    [
        ("simstudy", ["--config-dir", "--config-name", "--multirun", "--cfg", "--version"]),
        ("simstudy.report", []),
        ("simstudy.quantify", ["--config-dir"]),
        ("simstudy.lequa", []),
    ],
)
def test_commands(tmp_path, module, flags):
    done = command("--help", module=module, cwd=tmp_path)
    assert done.returncode == 0
    assert all(flag in done.stdout for flag in flags)
    assert "%%" not in done.stdout
