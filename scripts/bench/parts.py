"""The parts of the benchmark. Each yields rows of its table."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from bench import browser, clusters
from bench.measure import (
    BARE,
    RELEASE,
    Cost,
    beside_release,
    cost,
    forecast_seconds,
    release,
    run_seconds,
    scikit_learn_seconds,
    study_cost,
    yardstick,
)
from bench.stages import stage_seconds
from sklearn.datasets import make_classification

import simstudy

GRID = "+experiment=beta_grid"
PEERS = ("quapy==0.2.3", "mlquantify==0.5.1")

OWN_SWEEPS = """
from simstudy.quantifiers import Sweep, WeightedSweep

class MeanSweep(Sweep):
    def combine(self, curve):
        return curve.adjusted[curve.gap > 0.25].mean()

class ByGap(WeightedSweep):
    def weights(self, curve):
        return curve.gap**2

class ByCount(WeightedSweep):
    def weights(self, curve):
        return curve.gap**2 / (0.01 + curve.count * (1 - curve.count))
"""


OWN_CODE = """
import numpy as np

def pairs(val_pos, val_neg, test):
    return np.abs(test[:, None] - test).mean()

def slow_scenario(rng, *, prevalence, n_test, n_val, val_prevalence):
    labels, positive = np.arange(n_val) % 2, rng.random(n_test) < prevalence
    noise = rng.normal(size=(200, n_val + n_test)).mean(axis=0) * 14
    return labels + noise[:n_val], labels, positive + noise[n_val:], positive.mean()
"""


class Row(NamedTuple):
    work: str
    value: float
    limit: float | None = None
    unit: str = " ×"
    at_least: bool = False


def grid() -> Iterator[Row]:
    """Take turns with the yardstick and the release, and the median of three, as the machine's speed drifts."""
    beside_release(GRID, "replications=3", turns=1)  # compiles
    turns = [
        (beside_release(GRID, *BARE, turns=1), yardstick.__wrapped__(GRID), beside_release(GRID, turns=1))
        for _ in range(3)
    ]
    bare, yardsticks, whole = zip(*turns, strict=True)
    for name, costs, limit, least_busy in (("without", bare, 0.20, None), ("with", whole, 0.38, 1.8)):
        (cpu, wall, megabytes), (its_cpu, its_wall, its_megabytes) = np.transpose(costs, (1, 2, 0))
        yield Row(f"`beta_grid` {name} theory and figures", np.median(cpu / yardsticks), limit)
        yield Row(f"the same for release {RELEASE}", np.median(its_cpu / yardsticks))
        yield Row("its wall time", np.median(wall), unit=" s")
        yield Row("that over the release's", np.median(wall / its_wall))
        yield Row("its busy cores", np.median(cpu / wall), least_busy, "", at_least=True)
        yield Row("its peak memory, per process", np.median(megabytes), np.median(its_megabytes).round(), " MB")
    yield Row("The yardstick", np.median(yardsticks), unit=" s")


def one_cell() -> Iterator[Row]:
    few, many = (study_cost("prevalence=0.3", f"replications={count}", *BARE).cpu for count in (10_000, 310_000))
    yield Row("One cell, per further replication", (many - few) / yardstick("prevalence=0.3", "replications=3e5"), 1.0)


def own_sweep() -> Iterator[Row]:
    for name, kind, limit in (
        ("MeanSweep", "a `Sweep` alone, whose `combine` is a mean", 1.5),
        ("ByGap", "a `WeightedSweep` alone, whose weights follow the gap", 1.0),
        ("ByCount", "a `WeightedSweep` alone, whose weights follow the test counts too", 1.0),
    ):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "own_sweeps.py").write_text(OWN_SWEEPS)
            study = ("--config-dir", folder, "prevalence=0.3", f"quantifiers={{own:{{_target_:own_sweeps.{name}}}}}")
            few, many = (study_cost(*study, *BARE, f"replications={count}").cpu for count in (10_000, 310_000))
        yield Row(f"The same cell with {kind}", (many - few) / yardstick("prevalence=0.3", "replications=3e5"), limit)


def all_quantifiers() -> Iterator[Row]:
    yield Row("`beta_grid quantifiers=all`", study_cost(GRID, "quantifiers=all", *BARE).cpu / yardstick(GRID), 2.5)


def follow_up() -> Iterator[Row]:
    for name in ("normal_known", "normal_estimated", "skew_normal"):
        yield Row(f"`{name}`", study_cost(f"+experiment={name}", *BARE).cpu / yardstick(f"+experiment={name}"), 3.0)


def distortions() -> Iterator[Row]:
    """Each run stands between two plain ones, as the machine's speed drifts."""
    before = study_cost(GRID, *BARE).cpu
    for key in (
        "drift_pos=0.5",
        "drift_neg=0.5",
        "label_noise=0.1",
        "temperature=0.5",
        "round_to=0.1",
        "val_sampling=binomial",
    ):
        own, after = study_cost(GRID, key, *BARE).cpu, cost(GRID, *BARE).cpu
        limit = None if key.startswith("val_sampling") else 1.5
        yield Row(f"`beta_grid {key}`, over `beta_grid`", 2 * own / (before + after), limit)
        before = after


def classifier() -> Iterator[Row]:
    """Take short turns, as the machine's speed drifts. A run of one replication gives the fixed cost to leave out."""
    for name, target, count in (
        ("logistic regression", "sklearn.linear_model.LogisticRegression", 250),
        ("random forest", "sklearn.ensemble.RandomForestClassifier", 5),
    ):
        study = ("+experiment=retraining", f"scenario.classifier._target_={target}")
        run_seconds(*study, "replications=1")  # loads the libraries and the compiled code
        ours = theirs = 0.0
        for _ in range(15):
            ours += run_seconds(*study, f"replications={1 + count}") - run_seconds(*study, "replications=1")
            theirs += scikit_learn_seconds(*study, f"replications={count}")
        yield Row(f"`retraining` with a {name}, over scikit-learn alone", ours / theirs, 1.2)


def _in_each_library(
    script: str, *arguments: str, peers: tuple[str, ...] = ("quapy", "mlquantify")
) -> list[dict[str, Any]]:
    """Run a script for simstudy and then each peer, in three rounds, with one thread. Return what it prints."""

    def timed(python: object, library: str) -> Any:
        command = [str(python), str(Path(__file__).with_name(script)), library, *arguments]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.run(command, capture_output=True, check=True, env=one_thread).stdout)

    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(folder, "bin", "python")
        subprocess.run([python, "-m", "pip", "install", *PEERS], capture_output=True, check=True)
        libraries = {"simstudy": sys.executable} | dict.fromkeys(peers, python)
        return [{library: timed(where, library) for library, where in libraries.items()} for _ in range(3)]


def peers() -> Iterator[Row]:
    rounds = _in_each_library("ms2.py")
    if np.ptp([result["estimate"] for result in rounds[0].values()]) > 0.01:
        sys.exit(f"The libraries do not compute the same thing: {rounds[0]}")
    for key, work, least in (
        ("single", "MS2 on one sample", 3),
        ("batch", "MS2 per test set, in a batch of 5,000", 20),
    ):
        ours, *theirs = (min(results[library][key] for results in rounds) for library in rounds[0])
        yield Row(f"{work}: speed over the faster peer's", min(theirs) / ours, least, at_least=True)


def many_classes() -> Iterator[Row]:
    rounds = _in_each_library("many_classes.py")
    for case in rounds[0]["simstudy"]:
        if np.ptp([results[case]["estimate"] for results in rounds[0].values()], axis=0).max() > 0.02:
            sys.exit(f"The libraries do not compute the same thing for {case}.")
        method, classes = case.split()
        least = {"PACC": 30, "KDEy": 5, "SLD": 1 if classes == "28" else 2}[method]
        ours, *theirs = (min(results[library][case]["seconds"] for results in rounds) for library in rounds[0])
        work = f"{method} per test set in a batch, {classes} classes: speed over the faster peer's"
        yield Row(work, min(theirs) / ours, least, at_least=True)
    study = ("+experiment=multiclass", "quantifiers=[PACC,SLD,OWS]", *BARE)
    once, tenfold = study_cost(*study, "replications=4000"), cost(*study, "replications=40000")
    yield Row("Three classes, ten times the replications: peak memory", tenfold.megabytes / once.megabytes, 1.3)


def datasets(table: str | None = None) -> Iterator[Row]:
    """Without a `table` of two classes, it makes one of the size of Spambase."""
    with tempfile.TemporaryDirectory() as folder:
        if table is None:
            features, labels = make_classification(4601, 57, n_informative=20, weights=[0.6], random_state=0)
            pd.DataFrame(features).add_prefix("x").assign(label=labels).to_csv(
                table := f"{folder}/table.csv", index=False
            )
        rounds = _in_each_library("splits.py", str(Path(table).absolute()), peers=("quapy",))
    for method, estimates in rounds[0]["simstudy"]["estimates"].items():
        apart = np.abs(np.subtract(estimates, rounds[0]["quapy"]["estimates"][method])).max()
        yield Row(f"{method} on the same scores: the largest difference from QuaPy's estimates", apart, unit="")
    ours, theirs = (min(results[library]["seconds"] for results in rounds) for library in rounds[0])
    yield Row(
        "A further split, with nine methods and 1,100 test sets: speed over QuaPy's", theirs / ours, 20, at_least=True
    )

    def peak(count: int) -> float:
        entry = "_target_:sklearn.datasets.make_classification,n_samples:50000,n_features:100"
        entries = ",".join(f"d{seed}:{{{entry},random_state:{seed}}}" for seed in range(count))
        keys = [f"scenario.datasets={{{entries}}}", "scenario.classifiers.LR=null", "quantifiers=[CC,PACC]"]
        return study_cost("+experiment=benchmark", *keys, "replications=2", *BARE).megabytes

    yield Row("Twenty datasets of 40 MB against two: peak memory", peak(20) / peak(2), 1.3)


def intervals() -> Iterator[Row]:
    """Compare what further replications cost, so that start-up does not count."""

    def with_over_without(*study: str, replications: int) -> float:
        with_them, without = (
            study_cost(*study, *BARE, f"intervals={level}", f"replications={20 + count}").cpu
            - study_cost(*study, *BARE, f"intervals={level}", "replications=20").cpu
            for level, count in ((0.95, replications), ("null", 20 * replications))
        )
        return 20 * with_them / without

    for classes in (3, 10):
        ratio = with_over_without("scenario=gaussian", f"scenario.classes={classes}", replications=500)
        yield Row(f"Intervals for the set `multiclass`, {classes} classes, over the estimates alone", ratio, 30)
    for name, replications in (("TAC", 50_000), ("OWS", 10_000), ("MS", 2_000)):
        ratio = with_over_without(f"quantifiers=[{name}]", "prevalence=0.3", replications=replications)
        yield Row(f"Intervals for {name} in one cell, over the estimates alone", ratio)


def theory_and_figures() -> Iterator[Row]:
    """Time each on a finished study, so that the noise of the simulation does not drown it."""
    with tempfile.TemporaryDirectory() as folder:
        study = (GRID, f"output={folder}")
        cost(*study, "figures=false")
        bare, with_theory, with_both = (cost(*study, *keys).cpu for keys in (BARE, ("figures=false",), ()))
        again = cost(*study, "figures=false").cpu
    yield Row("Theory adds to `beta_grid`", (with_theory - bare) / yardstick(GRID), 0.2)
    yield Row("Figures and report add", (with_both - again) / yardstick(GRID), 0.15)


def large_grid() -> list[str]:
    shapes, prevalences = (",".join(str(k / 10) for k in own) for own in (range(30, 80), range(10)))
    classes = [f"family.pos.a=[{shapes}]", f"family.neg.b=[{shapes}]"]
    return [*classes, f"prevalence=[{prevalences}]", "n_test=[100,250]", "replications=100"]


def report() -> Iterator[Row]:
    """The view is a map for each quantifier, averaged over the other factors."""
    waits = []
    for name, keys, most in (("`beta_grid`", [GRID], 6), ("50,000 cells", [*large_grid(), "theory=false"], None)):
        with tempfile.TemporaryDirectory() as folder:
            cost(*keys, f"output={folder}")
            page = Path(folder, "report.html")
            yield Row(f"Size of the report of {name}", page.stat().st_size / 1e6, most, " MB")
            waits.append(browser.waits(page, "x=pos_a&y=neg_b&average=prevalence&average=n_test"))
    for work, small, large in zip(("Opening", "Redrawing"), *waits, strict=True):
        yield Row(f"{work} the explorer of 50,000 cells ({large:.2f} s), over that of `beta_grid`", large / small, None)


def scale() -> Iterator[Row]:
    once, tenfold = study_cost(GRID, *BARE), cost(GRID, "replications=20000", *BARE)
    yield Row("Ten times the replications: CPU time", tenfold.cpu / once.cpu, 11)
    yield Row("Ten times the replications: peak memory", tenfold.megabytes / once.megabytes, 1.3)
    yield Row("50,000 cells: peak memory", cost(*large_grid(), *BARE).megabytes, 2000, " MB")
    one, two = (
        cost(GRID, "replications=6000", "cluster=processes", f"cluster.workers={n}", *BARE).wall for n in (1, 2)
    )
    yield Row("Two worker processes: share of twice the speed of one", 100 * one / two / 2, 85, "%", at_least=True)


def gil() -> Iterator[Row]:
    yield Row("Share of the simulation that holds the GIL", 100 * clusters.gil_share({}), 3, "%")
    yield Row(f"the same for release {RELEASE}", 100 * clusters.gil_share(release()), unit="%")


def starting_process() -> Iterator[Row]:
    two = clusters.with_two_workers()
    many = clusters.with_many_workers(1000, two.workers)
    for count, spent, limit in ((2, two, 1), (1000, many, 0.1)):
        share = 100 * spent.starting_process / spent.workers
        yield Row(f"With {count:,} workers: the starting process's CPU time, of theirs", share, limit, "%")
        yield Row("the scheduler's", 100 * spent.scheduler / spent.workers, unit="%")
    yield Row("Workers that the starting process can keep busy", many.workers / many.starting_process, unit="")
    yield Row("Workers that the scheduler can keep busy", many.workers / many.scheduler, unit="")


def sleepers() -> Iterator[Row]:
    share = 100 * clusters.share_of_ideal_throughput()
    yield Row("32 workers on a plug-in that sleeps: share of the ideal throughput", share, 90, "%", at_least=True)


def forecasts() -> Iterator[Row]:
    """Compare what `dry_run` would print with the wall time on one core."""
    shapes = ",".join(str(k / 10) for k in range(30, 50))
    wide = (f"family.pos.a=[{shapes}]", f"family.neg.b=[{shapes}]", "n_test=[50,100,200,400,800]", "replications=10")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "own.py").write_text(OWN_CODE)
        own = ("--config-dir", folder, "figures=false")
        for name, study in {
            "`beta_grid`": (GRID,),
            "10,000 cells of 10 replications": wide,
            "`coverage`": ("+experiment=coverage", "replications=200"),
            "`skew_normal`": ("+experiment=skew_normal", "replications=1000", "figures=false"),
            "`retraining` with a random forest": (
                "+experiment=retraining",
                "scenario.classifier._target_=sklearn.ensemble.RandomForestClassifier",
                "replications=60",
            ),
            "a plug-in, quadratic in n": (*own, "quantifiers={Pairs:{_target_:own.pairs}}", "n_test=[50,500,2000]"),
            "an own scenario": (*own, "scenario={_target_:own.slow_scenario}", "n_test=[100,1000]"),
        }.items():
            spent = study_cost(*study, "cluster.workers=1").wall
            yield Row(f"`dry_run` over the time taken: {name}", forecast_seconds(*study) / spent)


def score_files(folder: str, size: int) -> tuple[str, str]:
    """Write a validation file and a test file, and return their keys."""
    rng = np.random.default_rng(0)
    for name, share in (("val", 0.5), ("test", 0.3)):
        label = (rng.random(size) < share).astype(int)
        pd.DataFrame({"score": rng.beta(2 + 2 * label, 4 - 2 * label), "label": label}).to_csv(f"{folder}/{name}.csv")
    return f"validation={folder}/val.csv", f"test={folder}/test.csv"


def quantify() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        _, (tenth, _), (ours, theirs) = (  # the first compiles
            beside_release(*score_files(folder, size), "quantifiers=sweeps", module="simstudy.quantify", turns=turns)
            for size, turns in ((1000, 1), (100_000, 1), (1_000_000, 3))
        )
    yield Row("`quantify` on a million scores: time over that on a tenth", ours.wall / tenth.wall, 12)
    yield Row("its wall time", ours.wall, unit=" s")
    yield Row(f"that over the time of release {RELEASE}", ours.wall / theirs.wall, 0.333)
    yield Row("its peak memory", ours.megabytes, 700, " MB")


def control_variates() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        keys = {"output": folder, "figures": False, "theory": False, "progress": False}
        plain, adjusted = (simstudy.run_study("beta_grid", control_variates=on, **keys).summary for on in (False, True))
    for measure, targets in {"mse": {"MS": 5, "CS": 12, "SCS": 12}, "bias": {"MS": 12, "CS": 12, "SCS": 12}}.items():
        gains = (plain[f"{measure}_mcse"] / adjusted[f"{measure}_mcse"]).sel(prevalence=slice(0.1, 0.9)) ** 2
        for label in gains.quantifier.values:
            worth = float(np.exp(np.log(gains.sel(quantifier=label)).mean()))
            yield Row(f"A replication's worth for the {measure} of {label}", worth, targets.get(label), at_least=True)
    ratios = [cost(GRID, "control_variates=true", *BARE).cpu / cost(GRID, *BARE).cpu for _ in range(3)]
    yield Row("`beta_grid` with control variates: CPU time over that without", np.median(ratios), 1.25)


def precision() -> Iterator[Row]:
    costs = []
    for wanted in ("false", "true"):
        with tempfile.TemporaryDirectory() as folder:
            keys = (GRID, "precision=0.03", "replications=100000", f"control_variates={wanted}", *BARE)
            cost(*keys, "replications=512", "n_test=10", "n_val=20")  # compiles
            costs.append(cost(*keys, f"output={folder}"))
            reached = simstudy.open_study(folder).summary.attrs["replications"]
        yield Row(f"`beta_grid precision=0.03 control_variates={wanted}`: wall time", costs[-1].wall, unit=" s")
        yield Row("its replications", reached, unit="")
    yield Row("CPU time to that precision with control variates, over that without", costs[1].cpu / costs[0].cpu)


def against_release(work: str, costs: tuple[Cost, Cost], limit: float | None) -> Iterator[Row]:
    ours, theirs = costs
    yield Row(f"{work} ({ours.wall:.1f} s): wall time over the release's", ours.wall / theirs.wall, limit)
    yield Row("its peak memory, per process", ours.megabytes, round(theirs.megabytes), " MB")


def start() -> Iterator[Row]:
    """Each warm command runs once before it is timed, to compile."""
    with tempfile.TemporaryDirectory() as folder:
        quantifying = partial(beside_release, *score_files(folder, 1000), module="simstudy.quantify")
        for name, measured, later_limit in (
            ("`smoke`", partial(beside_release, "+experiment=smoke"), None),
            ("`quantify`", quantifying, 1),
        ):
            measured(turns=1)
            yield from against_release(f"The first {name}", measured(cold=True), 0.6)
            yield from against_release(f"A later {name}", measured(), later_limit)
    yield from against_release("Two replications", beside_release("replications=2", *BARE, turns=9), 0.8)
    yield Row("`--help`", cost("--help").wall, unit=" s")


def forest() -> Iterator[Row]:
    study = ("+experiment=retraining", "scenario.classifier._target_=sklearn.ensemble.RandomForestClassifier")
    beside_release(*study, "replications=1", turns=1)  # compiles
    yield from against_release("60 replications of a random forest", beside_release(*study, "replications=60"), 0.7)


def profile() -> Iterator[Row]:
    seconds = stage_seconds()
    for stage, spent in seconds.items():
        yield Row(f"Share of `beta_grid`: {stage}", 100 * spent / sum(seconds.values()), unit="%")
