"""Sums that merge, against direct arithmetic, and summaries of a study that is still running."""

import numpy as np
import pytest
import xarray as xr
from helpers import run
from hypothesis import given
from hypothesis import strategies as st
from summed import cell_measures, unclipped_sums

import simstudy
from simstudy._engine.simulator import Simulator
from simstudy._measures.sums import RunningSums
from simstudy._results import summary as summary_module
from simstudy._results.study import reader_of
from simstudy._store.missing import Missing
from simstudy._store.store import Store
from simstudy._store.writer import Writer

TRUTH = 0.3


KINDS = {
    "normal": lambda rng, n: rng.normal(TRUTH, 0.1, n),
    "tied": lambda rng, n: rng.choice([0, 0.25, 1.0], n),
    "heavy": lambda rng, n: rng.standard_cauchy(n),
    "biased": lambda rng, n: rng.normal(0.9, 1e-6, n),
}


@st.composite
def two_quantifiers(draw):
    """Return values and status of one cell. The first quantifier is the baseline."""
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(40, 700))
    first, second = (KINDS[draw(st.sampled_from(sorted(KINDS)))](rng, n) for _ in range(2))
    if draw(st.booleans()):
        second = first + 1e-5 * second  # close rivals
    status = np.where(rng.random((1, 2, n)) < draw(st.sampled_from([0, 0.3])), 3, 1).astype(np.uint8)
    status[:, :, 5 : draw(st.sampled_from([5, n - 20]))] = 0  # whole leaves without an estimate
    return np.where(status == 1, [first, second], np.nan)[None], status


def summed_in_stretches(values, status, length):
    running = RunningSums()
    for first in range(0, status.shape[-1], length):
        rows = slice(first, first + length)
        running.add(unclipped_sums(values[0, ..., rows], status[..., rows], TRUTH))
    return running.total()


@given(two_quantifiers(), st.sampled_from([32, 64, 128, 256]))
def test_sums_do_not_depend_on_the_chunks(cell, length):
    values, status = cell
    np.testing.assert_equal(summed_in_stretches(*cell, length), unclipped_sums(values[0], status, TRUTH))


@given(two_quantifiers(), st.integers(1, 100))
def test_merged_sums_give_the_direct_measures(cell, length):
    found = cell_measures(summed_in_stretches(*cell, length))
    baseline, own = cell[0][0, 0] - TRUTH
    both = ~np.isnan(baseline + own)
    error, own_squares, baseline_squares = own[~np.isnan(own)], own[both] ** 2, baseline[both] ** 2

    def standard_error(terms):
        return terms.std(ddof=1) / np.sqrt(len(terms))

    residuals = own_squares - own_squares.mean() / baseline_squares.mean() * baseline_squares
    expected = {
        "bias": error.mean(),
        "variance": error.var(ddof=1),
        "variance_mcse": standard_error((error - error.mean()) ** 2),
        "mse_mcse": standard_error(error**2),
        "mse_diff_mcse": standard_error(own_squares - baseline_squares),
        "mse_ratio_mcse": standard_error(residuals) / baseline_squares.mean(),
    }
    for name, value in expected.items():
        noise = 0 if name.startswith("variance") else 1e-11  # the others are shown as 0 below about this
        assert found[name][0, 1] == pytest.approx(value, rel=1e-7, abs=noise), name


def test_replications_that_cannot_be_held_give_the_same_summary(tmp_path, monkeypatch):
    study = run(tmp_path, n_test=[10, 20], n_val=[8, 40], quantifiers=["MS", "TAC"], replications=20_000)
    monkeypatch.setattr(summary_module, "HELD_BYTES", 0)
    for per_task in (1, 50_000, 10**9):
        monkeypatch.setattr(summary_module, "ESTIMATES_PER_TASK", per_task)
        found = reader_of(study).summary()
        xr.testing.assert_allclose(found, study.summary.drop_vars("auc"), rtol=1e-12, atol=0)
        xr.testing.assert_equal(found.variance_mcse, study.summary.variance_mcse.drop_vars("auc"))


@pytest.mark.filterwarnings("ignore:.*unfinished")
@pytest.mark.parametrize("sampling", ["fixed", "binomial"])
def test_chunks_that_are_not_there_are_counted_without_being_read(tmp_path, monkeypatch, sampling):
    settings = {"n_val": list(range(40, 60)), "quantifiers": ["CC", "TAC"], "replications": 10_000}
    study = run(tmp_path, parts=10, part=4, sampling=sampling, **settings)
    expected = study.summary.drop_vars("auc")
    assert expected.n_missing.sum() > 8 * expected.n_ok.sum() > 0
    read, original = set(), Store.read_chunk
    monkeypatch.setattr(Store, "read_chunk", lambda self, chunk: read.add(chunk) or original(self, chunk))
    monkeypatch.setattr(summary_module, "HELD_BYTES", 0)
    xr.testing.assert_allclose(reader_of(study).summary(), expected, rtol=1e-12, atol=0)
    assert sorted(read) == Store(tmp_path).written_chunks()


def test_a_summary_reads_each_chunk_once(tmp_path, monkeypatch):
    study = run(tmp_path, n_val=list(range(40, 60)), quantifiers=["CC", "TAC"], replications=5000)
    read, original = [], Store.read_chunk
    monkeypatch.setattr(Store, "read_chunk", lambda self, chunk: read.append(chunk) or original(self, chunk))
    reader_of(study).summary()
    assert sorted(read) == Store(study.folder).written_chunks()
    assert len(read) > 2


@pytest.mark.parametrize("held_bytes", [summary_module.HELD_BYTES, 0])
@pytest.mark.slow
def test_estimates_that_arrive_while_summarising_are_left_out_whole(tmp_path, monkeypatch, held_bytes):
    settings = {"quantifiers": ["MS", "TAC"]}
    before = run(tmp_path, **settings).summary
    with monkeypatch.context() as patch:
        patch.setattr("simstudy._workflows.pipeline.compute", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(tmp_path, replications=400, **settings)
    store, original = Store(tmp_path), Store.read
    writer = Writer(store, staging=tmp_path)
    outcomes = [Simulator(store.design).run(own) for own in Missing(store, store.requested)]

    def read_then_store(self, *arguments):
        found = original(self, *arguments)
        while outcomes:
            writer.write(outcomes.pop())
        return found

    monkeypatch.setattr(Store, "read", read_then_store)
    monkeypatch.setattr(summary_module, "HELD_BYTES", held_bytes)
    with pytest.warns(UserWarning, match="unfinished"):
        during = simstudy.open_study(tmp_path).summary
    assert not outcomes
    xr.testing.assert_allclose(during.drop_vars("n_missing"), before.drop_vars("n_missing"), rtol=1e-12, atol=0)
