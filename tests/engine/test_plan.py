"""The planner and the chunk shapes, without a store."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy._design.factors import Grid, Role
from simstudy._engine.work_plan import MOST_VALUES, Plan, Pricing
from simstudy._measures.sums import LEAF
from simstudy._store.chunks import VALUES_PER_CHUNK, chunk_shape
from simstudy._store.work_units import WorkUnit


@st.composite
def missing_work_units(draw):
    """Work units of distinct cells. A cell's only index is its price."""
    work_units = []
    for number in range(draw(st.integers(0, 6))):
        prices = draw(st.lists(st.integers(1, 10**5), min_size=1, max_size=4, unique=True))
        rows = st.lists(st.booleans(), min_size=3, max_size=3).filter(any)
        wanted = np.array([draw(rows) for _ in prices])
        first = 1000 * number + draw(st.integers(0, 100))
        work_units.append(
            WorkUnit(np.array(prices)[:, None], wanted, range(first, first + draw(st.integers(1, 200))), True)
        )
    return work_units


def plan_of(work_units):
    return Plan(work_units, Pricing(lambda cells: cells[:, 0]))


def estimates_in(work_units):
    return Counter(
        (work_unit.cells[cell, 0], q, replication)
        for work_unit in work_units
        for cell, q in zip(*np.nonzero(work_unit.wanted), strict=True)
        for replication in work_unit.replications
    )


@given(missing_work_units(), st.integers(1, 1000), st.randoms(use_true_random=False))
def test_each_missing_estimate_is_handed_out_once_and_in_order(work_units, workers, random):
    plan, handed_out = plan_of(work_units), []
    seconds = [random.choice([0, 1e-6, 0.01, 1, 1e4]) for _ in range(7)]
    while task := plan.take(workers):
        handed_out += task
        plan.measured(task, seconds[len(handed_out) % 7], target=1)
    expected = estimates_in(work_units)
    assert estimates_in(handed_out) == expected
    assert plan.estimates == len(expected)
    assert plan.work == sum(price for price, _, _ in expected) == sum(map(plan.work_of, handed_out))
    assert [r for work_unit in handed_out for r in work_unit.replications] == [
        r for p in work_units for r in p.replications
    ]
    assert all(len(work_unit.replications) for work_unit in handed_out)
    whole = {work_unit.replications for work_unit in work_units}
    assert all(work_unit.alone == (work_unit.replications in whole) for work_unit in handed_out)
    assert plan.take(workers) == []


@given(st.floats(1e5, 1e7), st.integers(100, 1000), st.sampled_from([256, 4096]))
def test_tasks_settle_at_the_target_time(work_per_second, price, length):
    stretches = math.ceil(work_per_second / price / length)
    work_unit = WorkUnit(np.array([[price]]), np.ones((1, 1), bool), range(length))
    plan, times = plan_of([work_unit] * stretches), []
    while task := plan.take(1):
        times.append(sum(map(plan.work_of, task)) / work_per_second)
        plan.measured(task, times[-1], target=0.05)
    assert all(0.02 < seconds < 0.1 for seconds in times[4:-2])
    assert len(times) > 8


def test_a_task_of_cheap_estimates_stays_small_enough_to_send():
    work_unit = WorkUnit(np.ones((64, 1), int), np.ones((64, 8), bool), range(256))
    plan, sizes = plan_of([work_unit] * 200), []
    while task := plan.take(1):
        sizes.append(sum(part.wanted.size * len(part.replications) for part in task))
        plan.measured(task, 0, target=1)
    assert max(sizes) == pytest.approx(MOST_VALUES, abs=64 * 8 * 256)


@st.composite
def grids(draw):
    sizes = draw(st.lists(st.sampled_from([1, 1, 2, 3, 5, 9, 51, 400]), min_size=1, max_size=7))
    roles = {f"factor {i}": draw(st.sampled_from(Role)) for i in range(len(sizes))}
    return Grid({name: range(size) for name, size in zip(roles, sizes, strict=True)}, roles)


QUANTIFIERS, REPLICATIONS = st.integers(1, 200), st.one_of(st.integers(1, 5000), st.integers(1, 10**8))


@given(grids(), QUANTIFIERS, REPLICATIONS)
def test_chunks_are_bounded_and_keep_shared_work_together(grid, quantifiers, replications):
    sharing = grid.with_role(Role.TEST)
    *lengths, along_quantifiers, along_replications = chunk_shape(grid, sharing, quantifiers, replications)
    assert all(1 <= length <= size for length, size in zip(lengths, grid.shape, strict=True))
    assert along_quantifiers == quantifiers
    assert along_replications >= LEAF
    assert (along_replications / LEAF).is_integer()
    assert along_replications.bit_count() == 1
    assert along_replications >= min(replications, 256)
    assert math.prod(lengths) * quantifiers * along_replications <= max(VALUES_PER_CHUNK, 64 * quantifiers * 256)
    if math.prod(len(grid[name]) for name in sharing) <= 64:
        assert all(lengths[grid.axis(name)] == len(grid[name]) for name in sharing)
    for length, size in zip(lengths, grid.shape, strict=True):  # no shorter one would do with as few chunks
        assert length == math.ceil(size / math.ceil(size / length))


@given(grids(), QUANTIFIERS, REPLICATIONS)
def test_chunks_follow_roles_and_not_positions(grid, quantifiers, replications):
    sharing = grid.with_role(Role.TEST)
    moved = Grid({name: grid[name] for name in sorted(grid, key=lambda name: name in sharing)}, grid.roles)
    first, second = (
        dict(
            zip([*own, "quantifier", "replication"], chunk_shape(own, sharing, quantifiers, replications), strict=True)
        )
        for own in (grid, moved)
    )
    assert first == second
