"""Print the figures of docs/validation.md on surveys, by holding the recommended intervals against fresh draws.

Usage: python scripts/check_surveys.py {coverage,changes,widths,ppi,choice} [labelled files of scores or posteriors]

Of a file with more than three classes, the first three are used.
"""

import argparse
import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from simstudy._advice.recommendation import SelectionOptions
from simstudy._design.specs import BINARY, MULTICLASS
from simstudy._estimating.quantifier_sets import KnownPopulation, quantifier_set
from simstudy._estimating.quantifying import Group, Quantifying, of_groups
from simstudy._io.item_files import ItemFormat, Rows
from simstudy._schema.quantifier_keys import read_quantifiers
from simstudy.quantifiers._common.intervals import IntervalSettings

LINEAR = {
    2: ["TAC", "FM", "PACC", "SCS", "CS", "EDy", "OWS"],
    3: ["ACC", "PACC", "FM", "OWS"],
}  # but CC and PCC come last
LABELLED_SHARES = {2: [0.25, 0.75], 3: [0.2, 0.3, 0.5]}
TEST_SHARES = {2: [[0.4, 0.6], [0.08, 0.92]], 3: [[0.5, 0.3, 0.2], [0.05, 0.15, 0.8]]}
POOL = 20_000


class Drawing(NamedTuple):
    """How one sample is drawn. `units` are clusters of `size` items on average, before any are passed over."""

    units: int
    size: int = 1
    correlation: float = 0.0  # of two items in a cluster, on the normal scale
    weights: str = ""  # what an item's chance to be kept depends on: its prediction, its class, or chance


class Case(NamedTuple):
    validation: Drawing
    test: Drawing
    binomial: bool = False


CASES = {
    "weights": {
        "by prediction": Case(Drawing(1500, weights="prediction"), Drawing(1000)),
        "by prediction, few": Case(Drawing(400, weights="prediction"), Drawing(1000)),
        "by prediction, rare class": Case(Drawing(3000, weights="rare prediction"), Drawing(5000)),
        "by class": Case(Drawing(1000, weights="class"), Drawing(1000)),
        "by chance, in both": Case(Drawing(900, weights="chance"), Drawing(2000, weights="chance"), True),
        "by prediction, in the test set": Case(Drawing(400), Drawing(2000, weights="prediction"), True),
    },
    "clusters": {
        "30 of 20": Case(Drawing(30, 20, 0.4), Drawing(30, 30, 0.4)),
        "8 of 50": Case(Drawing(8, 50, 0.3), Drawing(6, 100, 0.3)),
        "150 of 4": Case(Drawing(150, 4, 0.7), Drawing(100, 10, 0.7)),
        "40 of 10, population": Case(Drawing(40, 10, 0.2), Drawing(20, 40, 0.2), True),
        "in the test set alone": Case(Drawing(400), Drawing(25, 30, 0.3)),
    },
    "both": {
        "by prediction": Case(Drawing(40, 40, 0.4, "prediction"), Drawing(30, 30, 0.4)),
        "by chance": Case(Drawing(30, 30, 0.4, "chance"), Drawing(30, 60, 0.4, "chance"), True),
    },
}
PLAIN = [Case(Drawing(100), Drawing(300)), Case(Drawing(600), Drawing(1000), True)]


@cache
def pools(source, classes):
    """Return each class's posteriors, by class and item, in the order of the first class's."""
    if source in ("smooth", "hard", "accurate"):
        rng, separation = np.random.default_rng(0), 3.2 if source == "accurate" else 1.7
        points = [rng.standard_normal((classes, POOL)) + separation * own[:, None] for own in np.eye(classes)]
        found = [special.softmax(separation * own, axis=0) for own in points]
    else:
        names, values, labels = ItemFormat().population(Path(source))
        values = values[:classes] + 1e-12 if names else np.array([values, 1 - values])
        found = [(values / values.sum(axis=0))[:, labels == label] for label in range(classes)]
    found = [own[:, own[0].argsort()] for own in found]
    return [np.eye(classes)[:, own.argmax(axis=0)] for own in found] if source in ("hard", "accurate") else found


def drawn(rng, items, drawing, shares):
    """Clusters differ in size, in their classes' shares, and in how much their items look like the first class."""
    sizes = (
        np.ones(drawing.units, int)
        if drawing.size == 1
        else 1 + rng.poisson(rng.gamma(4, (drawing.size - 1) / 4, drawing.units))
    )
    clusters = np.repeat(np.arange(drawing.units), sizes)
    chances = rng.dirichlet(4 * np.array(shares), drawing.units)[clusters]
    labels = (rng.random((len(clusters), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    shared, own = rng.standard_normal(drawing.units)[clusters], rng.standard_normal(len(clusters))
    levels = special.ndtr(np.sqrt(drawing.correlation) * shared + np.sqrt(1 - drawing.correlation) * own)
    values = np.empty((len(items), len(labels)))
    for label, pool in enumerate(items):
        values[:, labels == label] = pool[:, (levels[labels == label] * pool.shape[1]).astype(int)]
    weights = {
        "": None,
        "prediction": np.where(values.argmax(axis=0) == 0, 1.0, 8.0),
        "rare prediction": np.where(values.argmax(axis=0) == 0, 4.0, 30.0),
        "class": np.where(labels == 0, 1.0, 5.0),
        "chance": 1 + rng.lognormal(0.5, 1, len(labels)),
    }[drawing.weights]
    rows = Rows(values[0] if len(items) == 2 else values, labels, None, weights, clusters if drawing.size > 1 else None)
    return rows if weights is None else rows.take(np.flatnonzero(rng.random(len(labels)) * weights < 1))


def labelled_shares(items, case):
    return TEST_SHARES[len(items)][1] if case.validation.weights == "rare prediction" else LABELLED_SHARES[len(items)]


def labelled(rng, items, case):
    while True:  # a file that lacks a class is refused
        rows = drawn(rng, items, case.validation, labelled_shares(items, case))
        if np.bincount(rows.labels, minlength=len(items)).min() > 1:
            return rows


def unlabelled(rng, items, case, shares):
    """Return a test set and its truth: for two classes, that of the first alone."""
    rows = drawn(rng, items, case.test, shares)
    truth = np.array(shares) if case.binomial else np.bincount(rows.labels, minlength=len(items)) / rows.size
    return replace(rows, labels=None), truth[0] if len(items) == 2 else truth


@cache
def specs_of(classes, names):
    return read_quantifiers(list(names), BINARY if classes == 2 else MULTICLASS)


def quantifying(rows, case, is_survey=True, names=(), population=KnownPopulation.ANY, trials=600):
    classes = rows.labels.max() + 1
    quantifiers = quantifier_set(specs_of(classes, tuple(names or LINEAR[classes])), rows, None, is_survey, population)
    selection = SelectionOptions(trials, 0, "binomial" if case.binomial else "fixed", True, 1)
    return Quantifying(quantifiers, IntervalSettings(0.95, case.binomial), selection)


def outcome(answer, truth):
    return (answer.low <= truth) & (truth <= answer.high), answer.high - answer.low


def summed(outcomes):
    """Return the least coverage of any class, and the mean width."""
    hits, widths = np.mean(outcomes, axis=0)
    return {"coverage": np.min(hits), "width": np.mean(widths)}


def coverage(items, case, repeats):
    """Half the draws have each of two test shares. The same samples are also taken for plain ones."""
    rng, found, plain = np.random.default_rng(0), [], []
    for shares in itertools.islice(itertools.cycle(TEST_SHARES[len(items)]), repeats):
        rows, (test, truth) = labelled(rng, items, case), unlabelled(rng, items, case, shares)
        found.append(outcome(quantifying(rows, case).of_one(test).recommended, truth))
        plain.append(outcome(quantifying(rows, case, False, ["OWS"], trials=0).of_one(test).recommended, truth))
    at_worse_share = min(summed(found[first::2])["coverage"] for first in (0, 1))
    return summed(found) | {"at the worse share": at_worse_share, "if ignored": summed(plain)["coverage"]}


def changes(items, case, repeats):
    rng, found = np.random.default_rng(0), []
    is_survey = case not in PLAIN
    for _ in range(repeats):
        work = quantifying(labelled(rng, items, case), case, is_survey, ["OWS"], trials=0)
        (first, before), (second, after) = (unlabelled(rng, items, case, own) for own in TEST_SHARES[len(items)])
        found.append(outcome(of_groups([Group(first, work), Group(second, work)])[1][0], after - before))
    return summed(found)


def widths(items, case, repeats):
    """Give a plain sample weights of 1 and a cluster for each item."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(repeats // 20):
        rows, (test, _) = labelled(rng, items, case), unlabelled(rng, items, case, TEST_SHARES[len(items)][0])
        survey, plain = (quantifying(rows, case, is_survey).of_one(test).recommended for is_survey in (True, False))
        ratios.append(np.mean((survey.high - survey.low) / (plain.high - plain.low)))
    return {"mean ratio": np.mean(ratios), "least": min(ratios), "most": max(ratios)}


def ppi(items, case, repeats):
    rng, found = np.random.default_rng(0), []
    for _ in range(repeats):
        rows, (test, truth) = labelled(rng, items, case), unlabelled(rng, items, case, labelled_shares(items, case))
        work = quantifying(rows, case, case not in PLAIN, ["PPI"], KnownPopulation.SAME, trials=0)
        found.append(outcome(work.of_one(test).recommended, truth))
    return summed(found) | {"most": np.max(np.mean(found, axis=0)[0])}


def choice(items, case, repeats):
    """Hold the MSE of the recommended estimates of three classes against the least of a method that corrects."""
    rng, errors, names = np.random.default_rng(0), [], [*LINEAR[3], "CC", "PCC", "SLD", "KDEy", "EDy"]
    for shares in itertools.islice(itertools.cycle(TEST_SHARES[3]), repeats // 20):
        rows, (test, truth) = labelled(rng, items, case), unlabelled(rng, items, case, shares)
        verdict = quantifying(rows, case, False, names).of_one(test)
        answers = verdict.rows | {"recommended": verdict.recommended}
        errors.append({label: np.mean((own.estimate - truth) ** 2) for label, own in answers.items()})
    mse = pd.DataFrame(errors).mean()
    correcting = mse.drop(["CC", "PCC", "SLD", "recommended"])
    return {"best": correcting.idxmin(), "over that": mse["recommended"] / correcting.min()}


def line_of(check, repeats, cell):
    (source, classes), (kind, name, case) = cell
    warnings.simplefilter("ignore")
    found = check(pools(source, classes), case, repeats)
    numbers = (f"{key}: {value:.3f}" if isinstance(value, float) else f"{key}: {value}" for key, value in found.items())
    return " | ".join([Path(source).stem, f"{classes} classes", kind, name, *numbers])


def main():
    checks = {check.__name__: check for check in (coverage, changes, widths, ppi, choice)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--repeats", type=int, default=1000)
    arguments = parser.parse_args()
    sources = list(itertools.product(["smooth", "hard", "accurate"], [2, 3]))
    sources += [(file, 3 if ItemFormat().population(Path(file))[0] else 2) for file in arguments.files]
    surveys = [(kind, name, case) for kind, cases in CASES.items() for name, case in cases.items()]
    plain = [("plain", f"{case.validation.units} labels", case) for case in PLAIN]
    cases = {"coverage": surveys, "widths": plain, "choice": plain}.get(arguments.check, plain + surveys)
    if arguments.check == "choice":
        sources = [source for source in sources if source[1] == 3]
    work = partial(line_of, checks[arguments.check], arguments.repeats)
    with ProcessPoolExecutor() as pool:
        for line in pool.map(work, itertools.product(sources, cases)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
