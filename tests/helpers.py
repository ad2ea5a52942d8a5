import contextlib
import json
import subprocess
import sys
import textwrap
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import pytest

import simstudy
from simstudy import quantifiers
from simstudy._cli import report_command, study_command
from simstudy._engine.simulator import Simulator
from simstudy._store.work_units import WorkUnit
from simstudy._store.writer import Writer
from simstudy._workflows.python_api import _request

ROOT = Path(__file__).parents[1]
BUILT_IN = sorted(
    {getattr(quantifiers, name).__name__ for name in quantifiers.__all__}
    - {
        "Description",
        "Work",
        "Quantifier",
        "QuantifierWarning",
        "Sweep",
        "WeightedSweep",
        "Tuned",
        "evaluate_thresholds",
    }
)
ODD_LABELS = ["MS_2 & 50% <b>$x", "=1+1", "[α] \\input{x} ../é 日本", "_*|#~^"]


posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals, and no links by default")


def slow(*values):
    """Leave one case of a test to the slow tests."""
    return pytest.param(*values, marks=pytest.mark.slow)


def reference(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text(encoding="utf-8"))


def labelled(pos, neg):
    return np.r_[pos, neg], np.r_[np.ones(len(pos), int), np.zeros(len(neg), int)]


def fitted(name, pos, neg, base=None, **options):
    quantifier = getattr(quantifiers, name)(**{"clip": False, **options})
    if name == "Mixed" and base is None:
        base = np.r_[pos, neg]
    return quantifier.fit_scores(*labelled(pos, neg), base=base)


def estimate(name, pos, neg, test, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", quantifiers.QuantifierWarning)
        return fitted(name, pos, neg, **options).aggregate(test)


def adjusted_mean(val_pos, val_neg, test):
    return (test.mean() - val_neg.mean()) / (val_pos.mean() - val_neg.mean())


def beta_sample(seed, n_pos=120, n_neg=80, n_test=60, prevalence=0.3):
    rng, k = np.random.default_rng(seed), round(prevalence * n_test)
    return rng.beta(4, 2, n_pos), rng.beta(2, 4, n_neg), np.r_[rng.beta(4, 2, k), rng.beta(2, 4, n_test - k)]


def normal_sample(seed, n_pos=120, n_neg=80, n_test=60):
    rng, k = np.random.default_rng(seed), round(0.3 * n_test)
    return rng.normal(1, 1, n_pos), rng.normal(-1, 1, n_neg), np.r_[rng.normal(1, 1, k), rng.normal(-1, 1, n_test - k)]


def feature_table(classes):
    labels = np.arange(120) % classes
    return pd.DataFrame(np.random.default_rng(0).normal(np.eye(classes)[labels])).add_prefix("x").assign(label=labels)


def run(output, experiment=None, **settings):
    """Run a small study, without theory and figures unless asked."""
    defaults = {"replications": 40, "n_test": 50, "n_val": 100, "prevalence": [0.2, 0.7]} if experiment is None else {}
    settings = defaults | {"theory": False, "figures": False, "progress": False} | settings
    return simstudy.run_study(experiment, output=str(output), **settings)


def interrupted(output, **settings):
    """Stop a run as Ctrl-C would, after it has stored one outcome."""
    write_outcome, written = Writer.write, []

    def write_one(writer, *outcomes):
        if written:
            raise KeyboardInterrupt
        written.append(write_outcome(writer, *outcomes))

    with mock.patch.object(Writer, "write", write_one), pytest.raises(KeyboardInterrupt):
        run(output, **settings)


def design_of(experiment=None, config_dir=None, **settings):
    return _request(experiment, config_dir, settings).design


def simulated(**settings):
    """Compute a whole study as one outcome, without a folder."""
    design = design_of(**settings)
    cells = np.array(list(np.ndindex(design.grid.shape)))
    wanted = np.ones((len(cells), len(design.quantifiers)), dtype=bool)
    return Simulator(design).run(WorkUnit(cells, wanted, range(design.replications)))


def draws(replications=1, **settings):
    """Return the first batch of a study's first cell."""
    design = design_of(**settings)
    cell, with_base = design.grid.cell([0] * len(design.grid)), "Mixed" in design.quantifiers
    return next(design.scenario.sampler(design.seed).batches([cell], range(replications), with_base)).batch


def command(*arguments, module="simstudy", cwd, **options):
    options = {"capture_output": True, "text": True, "timeout": 280} | options
    return subprocess.run([sys.executable, "-m", module, *map(str, arguments)], cwd=cwd, check=False, **options)


def in_process(*arguments, module="simstudy"):
    """Run a command without the seconds that a new process takes, and return its exit status."""
    main = report_command.main if module == "simstudy.report" else study_command.main
    with mock.patch.object(sys, "argv", [module, *map(str, arguments)]):
        return main()


def report(folder, *keys):
    """Without figures, unless the keys ask for some."""
    return in_process(f"study={folder}", "figures.include=[]", *keys, module="simstudy.report")


@contextlib.contextmanager
def edited_attributes(folder):
    """Give the root's attributes, with those that are JSON text decoded, and store them afterwards."""
    root = Path(folder, "estimates.zarr", "zarr.json")
    metadata = json.loads(root.read_text(encoding="utf-8"))
    nested = {"design", "request", "packages", "quantifier_options", "corrections"}
    attrs = {key: json.loads(value) if key in nested else value for key, value in metadata["attributes"].items()}
    yield attrs
    metadata["attributes"] = {key: json.dumps(value) if key in nested else value for key, value in attrs.items()}
    root.write_text(json.dumps(metadata))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def commands_of_children(process):
    """Leave out a child that ends meanwhile, as the short ones that a library starts on import may."""
    commands = []
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            commands.append(child.cmdline())
    return commands


def assert_same_estimates(first, second):
    """Compare bit for bit, on the first's cells, quantifiers and replications."""
    first, second = (simstudy.open_study(getattr(study, "folder", study)).estimates for study in (first, second))
    second = second.sel({dim: first[dim].values for dim in first.dims})
    assert (first.status.values > 0).all()
    for name in first.data_vars:
        np.testing.assert_array_equal(first[name].values, second[name].values)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


def write(path, text, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), **{"encoding": "utf-8"} | options)
    return path


def score_file(path, pos, neg):
    scores, labels = labelled(pos, neg)
    return write(path, "score,label\n" + "".join(f"{s!r},{y}\n" for s, y in zip(scores.tolist(), labels, strict=True)))


LEQUA_SHARES = np.random.default_rng(0).permutation(np.arange(12) / 11).round(2)


def lequa_items(rng, positives, negatives):
    return pd.DataFrame(
        rng.normal(size=(positives + negatives, 4)) + 1.5 * (np.arange(positives + negatives) < positives)[:, None]
    )


def lequa_task(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    training = lequa_items(rng, 450, 150)
    training.insert(0, "label", (np.arange(600) < 450).astype(int))
    training.to_csv(folder / "training_data.txt", index=False)
    for split in ("dev", "test"):
        (folder / f"{split}_samples").mkdir()
        for key, share in enumerate(LEQUA_SHARES):
            lequa_items(rng, round(100 * share), 100 - round(100 * share)).to_csv(
                folder / f"{split}_samples" / f"{key}.txt", index=False
            )
        pd.DataFrame({"0": 1 - LEQUA_SHARES, "1": LEQUA_SHARES})[::-1].to_csv(
            folder / f"{split}_prevalences.txt", index_label="id"
        )
    return folder


def assert_succeeded(done):
    assert (done.returncode, "Warning" in done.stderr) == (0, False), f"{done.args}\n{done.stderr}"
