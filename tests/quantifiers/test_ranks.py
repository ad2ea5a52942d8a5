import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.quantifiers._numerics.guide import guide_of, write_guided_ranks
from simstudy.quantifiers._numerics.ranks import row_ranks
from simstudy.quantifiers._numerics.selection import median

rows = st.lists(st.integers(-20, 20).map(float) | st.just(np.inf), min_size=1, max_size=60).map(np.sort)


@settings(max_examples=500)
@given(rows, rows)
def test_ranks_match_numpy(ordered, values):
    assert row_ranks(ordered[None], values[None])[0].tolist() == ordered.searchsorted(values).tolist()


@numba.njit
def guided_ranks(ordered, values):
    ranks = np.empty(len(values), np.uint32)
    write_guided_ranks(guide_of(ordered), values, ranks)
    return ranks


@numba.njit
def median_of(values):
    return median(values.copy(), len(values), np.empty(len(values)))


SAMPLES = {
    "normal": lambda rng, n: rng.normal(0.3, 0.05, n),
    "tied": lambda rng, n: rng.choice([0, 0.25, 0.25, 1.0], n),
    "constant": lambda rng, n: np.full(n, 0.1),
    "piled": lambda rng, n: rng.beta(0.02, 0.02, n),
    "heavy": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "tiny": lambda rng, n: rng.integers(0, 50, n) * 5e-324,
}
samples = st.builds(
    lambda kind, seed, n: SAMPLES[kind](np.random.default_rng(seed), n),
    st.sampled_from(sorted(SAMPLES)),
    st.integers(0, 10**6),
    st.integers(1, 400),
)


@settings(max_examples=300)
@given(samples)
def test_guided_ranks_match_numpy(sample):
    values = np.sort(sample)
    ordered = np.sort(np.r_[sample[::2], values[[0, -1]]])
    assert guided_ranks(ordered, values).tolist() == ordered.searchsorted(values).tolist()


@settings(max_examples=500)
@given(samples)
def test_the_median_matches_numpy(sample):
    with np.errstate(over="ignore"):
        ordered = np.sort(sample)
        assert median_of(sample) == (ordered[(len(sample) - 1) // 2] + ordered[len(sample) // 2]) / 2
