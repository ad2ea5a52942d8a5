"""Refusing to add to a folder whose numbers today's code would not give, which a few stored replications tell.

It computes 24 replications of each label again, spread over the cells; the later parts of a job array try two. A
difference of more than 10⁻⁷, or 10⁻⁵ in single precision, refuses the run. A plug-in whose hash cannot be compared, as
it is from another Python or from version 0.1.0, gets 200 replications.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simstudy._design.design import Design
from simstudy._design.growth import refuse_any
from simstudy._engine.simulator import Simulator
from simstudy._store.chunks import Chunk
from simstudy._store.layout import without_quantifier
from simstudy._store.store import Store
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import Status

_BRIEF_TRIALS = 2
_TRIALS = 24
_TRIALS_WITHOUT_HASH = 200
_TRIALS_WITH_INTERVALS = 3  # an inverted interval costs some 500 estimates
_TRIALS_FOR_RANDOMNESS = 6
_CHUNKS, _CANDIDATES = 24, 2400
_ROUNDING = 1e-7  # an iterative fit may stop that far away on another processor
_SINGLE_ROUNDING = 1e-5  # in single precision, as on a GPU, the size of a batch moves an estimate that far


def check_stored_numbers(store: Store, requested: Design, whole: Design, briefly: bool = False) -> None:
    """Refuse a folder whose numbers were corrected since, or do not come out of today's code.

    The later parts of a job array look `briefly`, or a slow plug-in would cost each more than its own work does.
    """
    refuse_any(
        f"{store.folder} holds numbers that simstudy has corrected since:",
        [f"quantifiers.{label}: {why}" for label, why in store.corrected(requested, requested.quantifiers).items()],
        "They can still be read. To compute them anew, choose another output or give these quantifiers new labels.",
    )
    maker = "family" if whole.scenario.name == "scores" else "scenario"
    labels = _labels_to_recheck(store, requested)
    differences, random = recheck(store, whole, labels, intervals=not briefly, most=_BRIEF_TRIALS if briefly else None)
    refuse_any(
        f"{store.folder} holds numbers that the code no longer gives, so a quantifier, the {maker} or something "
        "that they use has changed:",
        [f"quantifiers.{label} (code): {difference}" for label, difference in differences.items()],
        "Choose another output, restore the code, or give a changed quantifier a new label.",
    )
    if whole.scenario.name != "scores" and any(whole.quantifiers[label].built_in for label in random):
        warnings.warn(
            "The scenario has randomness of its own, so its stored numbers can be neither checked nor replayed. "
            "They are kept. Draw from rng, or set random_state, to make it repeatable.",
            stacklevel=5,
        )
        return
    for label in random:
        warnings.warn(
            f"quantifiers.{label} has randomness of its own, so its stored numbers cannot be checked against its code. "
            "They are kept; if it has changed, give it a new label. Seed it from the scores to make it repeatable.",
            stacklevel=5,
        )


def _labels_to_recheck(store: Store, requested: Design) -> list[str]:
    """Name the requested labels and, to try a user's scenario even if those are all new, the stored built-ins."""
    stored = store.design.quantifiers
    outdated = store.corrected(requested, stored)
    labels = []
    for label, spec in stored.items():
        wanted = label in requested.quantifiers or (requested.has_own_scenario and spec.built_in)
        if wanted and label not in outdated:
            labels.append(label)
    return labels


class Trial(NamedTuple):
    cell: tuple[int, ...]
    replication: int
    with_interval: bool


class Recheck(NamedTuple):
    differences: dict[str, str]  # per label, one stored number beside today's
    random: list[str]  # the labels that do not repeat their own numbers either


def recheck(
    store: Store, design: Design, labels: Collection[str], intervals: bool = True, most: int | None = None
) -> Recheck:
    """Recompute some stored replications of these labels, with the code of a design that holds the stored one."""
    design = replace(design, timing=False)
    simulators = {False: Simulator(replace(design, intervals=None)), True: Simulator(design)}
    columns = {label: q for q, label in enumerate(design.quantifiers)}

    def computed(trial: Trial, chosen: Collection[str], margin: int = 0) -> dict[str, Array]:
        """Return each label's status, values and truth, from a batch with so many replications on either side."""
        batch = range(max(trial.replication - margin, 0), trial.replication + margin + 1)
        outcome = simulators[trial.with_interval].run_cell(trial.cell, chosen, batch)
        row, tried = batch.index(trial.replication), _tried_class(design, trial.replication)
        results = np.vstack([outcome.status[0, :, row], outcome.values[:, 0, :, row][..., *tried]])
        truth = outcome.truths[0, row, *tried] if store.truths else np.nan
        return {label: np.append(results[:, columns[label]], truth) for label in chosen}

    differing: dict[str, list[tuple[Trial, Array, Array]]] = defaultdict(list)
    for trial, stored in _stored_trials(store, design, labels, intervals, most).items():
        for label, now in computed(trial, stored).items():
            if not _same(stored[label], now):
                differing[label].append((trial, stored[label], now))
    found = Recheck({}, [])
    for label, cases in differing.items():
        # In another batch, or a generator that is seeded anew for each batch would seem to repeat itself.
        repeats = (
            _same(now, computed(trial, [label], margin)[label])
            for trial, _, now in cases[:_TRIALS_FOR_RANDOMNESS]
            for margin in (1, 2)
        )
        if all(repeats):
            found.differences[label] = _difference(design, *cases[0])
        elif not all(_same(stored, now, _SINGLE_ROUNDING) for _, stored, now in cases):
            found.random.append(label)
    return found


def _tried_class(design: Design, replications: Any) -> tuple[Any, ...]:
    """Of many classes, each replication tries one. Return its index on the last axis, if there is such an axis."""
    if design.scenario.repeated:  # its cells differ in their classes, and all have a first
        return (0,) * len(design.estimate_shape)
    return tuple(replications % classes for classes in design.estimate_shape)


@np.errstate(over="ignore")
def _same(first: Array, second: Array, rounding: float = _ROUNDING) -> bool:
    estimates = np.array([first[1], second[1]])
    if (estimates.astype(np.float32) == estimates).all():
        rounding = _SINGLE_ROUNDING
    return np.allclose(first, second, rtol=rounding, atol=rounding, equal_nan=True)


def _difference(design: Design, trial: Trial, stored: Array, now: Array) -> str:
    def worded(result: Array) -> str:
        if result[0] != Status.OK:
            return Status(int(result[0])).name.lower()
        interval = f" ({result[2]:.8g} to {result[3]:.8g})" if trial.with_interval else ""
        truth = "" if np.isnan(result[-1]) else f" for a truth of {result[-1]:.8g}"
        return f"{result[1]:.8g}{interval}{truth}"

    cell = design.grid.cell(trial.cell)
    place = "".join(f", {name}={cell[name]}" for name in design.grid.varying())
    place += "".join(f", class {design.scenario.classes[k]}" for k in _tried_class(design, trial.replication))
    hint = ""
    if stored[1] == 0 and now[0] == Status.NO_VALUE:
        hint = ". If it returns np.ma.masked, that is why: simstudy 0.1.0 wrongly stored it as 0"
    return f"stored {worded(stored)}, now {worded(now)} (replication {trial.replication}{place}){hint}"


def _stored_trials(
    store: Store, design: Design, labels: Collection[str], intervals: bool, most: int | None
) -> dict[Trial, dict[str, Array]]:
    """Choose each label's trials, and read its results there. Labels with the same cells share trials."""
    trials: dict[Trial, dict[str, Array]] = defaultdict(dict)
    columns = {label: column for column, label in enumerate(store.design.quantifiers) if label in labels}
    candidates = _candidates(store, columns.values())
    scenario_unknown = any(part.hash_unusable for part in store.design.scenario.specs.values())
    for label, column in columns.items():
        if not candidates[column]:
            continue
        places, results = map(np.vstack, zip(*candidates[column], strict=True))
        if design.scenario.repeated:  # each trial trains on a whole dataset
            drawable = [design.scenario.can_draw(design.grid.cell(place[:-1])) for place in places]
            places, results, most = places[drawable], results[drawable], _BRIEF_TRIALS
        count = _TRIALS_WITHOUT_HASH if store.design.quantifiers[label].hash_unusable or scenario_unknown else _TRIALS
        for number, index in enumerate(_spread_out(np.c_[places, results[:, 0]], most or count)):
            *cell, replication = places[index].tolist()
            with_interval = intervals and bool(store.design.intervals) and number < _TRIALS_WITH_INTERVALS
            trials[Trial(tuple(cell), replication, with_interval)][label] = results[
                index, slice(None) if with_interval else [0, 1, -1]
            ]
    return trials


def _candidates(store: Store, columns: Collection[int]) -> dict[int, list[tuple[Array, Array]]]:
    """Sample these quantifiers' stored results from a few chunks each. One chunk at a time is in memory."""
    found: dict[int, list[tuple[Array, Array]]] = {column: [] for column in columns}
    written, width = store.written_chunks(), store.chunks[-2]
    per_column = Counter(chunk[-2] for chunk in written)
    for index in np.random.default_rng(0).permutation(len(written)):
        chunk = written[index]
        wanting = [column for column in columns if column // width == chunk[-2] and len(found[column]) < _CHUNKS]
        if wanting:
            count = _CANDIDATES // min(per_column[chunk[-2]], _CHUNKS)
            for column, sample in _samples(store, chunk, wanting, count):
                found[column].append(sample)
    return found


def _samples(store: Store, chunk: Chunk, columns: list[int], count: int) -> Iterator[tuple[int, tuple[Array, Array]]]:
    """Yield for each column a row of cell and replication per sampled estimate, and a row of results.

    Those are the status, the values, and the truth if it varies, else NaN.
    """
    all_values, all_status = store.read_chunk(chunk)
    all_truths = store.truths.read_chunk(without_quantifier(chunk)) if store.truths else None
    corner = np.delete(np.multiply(chunk, store.chunks), -2)
    for column in columns:
        within = column % store.chunks[-2]
        values, status = all_values.take(within, axis=all_status.ndim - 1), all_status[..., within, :]
        present = np.flatnonzero(status)
        if not len(present):
            continue
        # The same numbers for every column, so that labels with the same cells share their trials.
        present = np.random.default_rng(chunk).choice(present, min(len(present), count), replace=False)
        where = np.unravel_index(present, status.shape)
        places = np.transpose(where) + corner
        tried = (*where, *_tried_class(store.design, places[:, -1]))
        truths = np.full(len(present), np.nan) if all_truths is None else all_truths[tried]
        yield column, (places, np.vstack([status[where], *(own[tried] for own in values), truths]).T)


def _spread_out(rows: Array, count: int) -> list[int]:
    """Choose rows in turn, each time the one whose values have been chosen least, so that every value comes up."""
    chosen, uses = [], np.zeros(rows.shape)
    for _ in range(min(count, len(rows))):
        chosen.append(int((1 / (1 + uses) ** 2).sum(axis=1).argmax()))
        uses += rows == rows[chosen[-1]]
        uses[chosen[-1]] = np.inf
    return chosen
