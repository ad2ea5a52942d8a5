"""One part of a job array: joining the others in a folder, and finding the work that is its own."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from simstudy._design.design import Design
from simstudy._engine.recheck import check_stored_numbers
from simstudy._engine.run import prepare
from simstudy._engine.work_plan import Pricing
from simstudy._store.claims import entering
from simstudy._store.folder import CUBE
from simstudy._store.job_arrays import JobArray
from simstudy._store.missing import Missing
from simstudy._store.store import Store
from simstudy._store.stored_request import Settings

_ROUNDS = 16


class Assignment(NamedTuple):
    design: Design  # the whole
    spans: list[range]  # of the line that `Missing` describes


@contextmanager
def joined(
    array: JobArray, part: int, requested: Design, settings: Settings, check: Callable[[Design], None]
) -> Iterator[Assignment]:
    """The first part to come prepares the folder and divides what is missing then. The others keep to that division."""
    folder = array.folder
    with ExitStack() as held:
        with entering(array, part, requested) as lock:
            is_first = not _is_prepared(array)
            design = prepare(folder, requested, settings, check) if is_first else Store(folder).grown(requested)
            store = Store(folder)
            borders = array.borders(store.chunks)
            if borders is None:
                borders = _divide(array, store, design)
            held.enter_context(lock)
        if not is_first:  # only now, so that the next part need not wait for it
            store.check_scheme()
            check_stored_numbers(store, requested, design, briefly=True)
        spans = [range(first, end) for first, end in itertools.pairwise(borders)]
        yield Assignment(design, spans[part :: array.parts])


def _divide(array: JobArray, store: Store, design: Design) -> list[int]:
    """Give each part one span or, if other quantifiers are missing here than there, one in each of some rounds.

    What a quantifier costs is not known, so each part must then get as much of each kind of work.
    """
    missing = Missing(store, store.requested)
    kinds = {work_unit.wanted.any(axis=0).tobytes() for work_unit in missing}
    borders = balanced_borders(missing, Pricing.of(design), array.parts * (_ROUNDS if len(kinds) > 1 else 1))
    array.divide(store.chunks, borders)
    if not kinds:
        for part in range(array.parts):
            array.mark_complete(part)
    return borders


def _is_prepared(array: JobArray) -> bool:
    if array.is_running():
        return True
    if not (array.path.exists() and (array.folder / CUBE).exists()):
        return False
    store = Store(array.folder)
    return array.is_for(store.requested) and array.borders(store.chunks) is not None


def balanced_borders(missing: Missing, work_of: Pricing, count: int) -> list[int]:
    """Cut the whole line into spans that lack about the same work. A span shares a chunk only at its two ends."""
    total = sum(map(work_of, missing))
    borders, passed = [0], 0
    for position, work_unit in missing.with_positions():
        work = work_of(work_unit)
        while len(borders) < count and total * len(borders) <= (passed + work) * count:
            fraction = (total * len(borders) - passed * count) / (work * count)
            borders.append(position + round(fraction * len(work_unit.replications)))
        passed += work
    return borders + [missing.positions] * (count + 1 - len(borders))
