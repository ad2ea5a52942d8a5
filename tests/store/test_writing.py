"""Who may write chunks, and cutting a store into new ones."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import assert_same_estimates, run, snapshot

import simstudy
from simstudy._engine.computing import Computing
from simstudy._store import rechunk
from simstudy._store.claims import claimed
from simstudy._store.missing import Missing
from simstudy._store.store import Store
from simstudy._store.writer import Writer, staged

TINY = {"quantifiers": ["CC", "TAC"], "prevalence": 0.5, "n_test": 10, "n_val": 20, "replications": 5}
GROWN = TINY | {"prevalence": [0.1, 0.5, 0.9], "n_test": [10, 20], "n_val": [20, 30], "replications": 40}


def varying(rng, *, prevalence, n_test, n_val, val_prevalence):
    labels, positive = np.arange(n_val) % 2, rng.random(n_test) < prevalence
    return rng.normal(labels), labels, rng.normal(positive), positive.mean()


def files_in(folder):
    return sum(path.is_file() for path in Path(folder, "estimates.zarr").rglob("*"))


@pytest.mark.parametrize("more", [{}, {"intervals": 0.9}, {"scenario": varying}])
@pytest.mark.slow
def test_a_study_that_grew_from_one_cell_has_the_files_of_a_fresh_one(tmp_path, more):
    first = run(tmp_path / "grown", **TINY, **more)
    lazy, before = first.estimates, first.estimates.compute()
    grown, fresh = run(tmp_path / "grown", **GROWN, **more), run(tmp_path / "fresh", **GROWN, **more)
    assert files_in(grown.folder) == files_in(fresh.folder)
    assert_same_estimates(fresh, grown)
    xr.testing.assert_equal(grown.summary.mse_mcse, fresh.summary.mse_mcse)
    plain = xr.open_zarr(grown.folder / "estimates.zarr").load()
    xr.testing.assert_equal(plain.sortby(["prevalence"]), fresh.estimates.load())
    xr.testing.assert_equal(lazy.compute(), before)  # it was opened when the chunks were others


@pytest.mark.slow
def test_many_replications_of_one_cell_do_not_shape_the_chunks_of_a_wide_grid(tmp_path):
    first = run(tmp_path, **TINY | {"replications": 300}).estimates.load()
    wide = run(
        tmp_path, **TINY | {"prevalence": np.arange(41) / 40, "n_test": list(range(10, 20)), "n_val": range(10, 40)}
    )
    assert len(Store(tmp_path).written_chunks()) < 20  # 60 if all cells had room for 300 replications
    xr.testing.assert_equal(wide.estimates.sel({dim: first[dim] for dim in first.dims}).load(), first)


@pytest.mark.slow
def test_a_folder_with_bad_chunks_is_mended_and_keeps_what_was_not_requested(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("simstudy._engine.run.rechunk_if_outgrown", lambda folder: None)
        run(tmp_path, **TINY)
        before, files = run(tmp_path, **GROWN).estimates.load(), files_in(tmp_path)
    xr.testing.assert_equal(run(tmp_path, **TINY).estimates.load(), before)
    assert files_in(tmp_path) == files - 3 * 11  # one chunk instead of twelve, in three arrays


@pytest.mark.parametrize("renames", [None, 0, 1])
@pytest.mark.slow
def test_a_copy_that_is_cut_short_loses_nothing(tmp_path, monkeypatch, renames):
    """With `renames`, the run dies outright after so many of the two steps that replace the store."""
    before, rename, done = run(tmp_path, **TINY).estimates.load(), os.replace, []

    def dying_rename(path, target):
        if not path.is_dir():
            return rename(path, target)
        if len(done) == renames:
            raise KeyboardInterrupt
        done.append(rename(path, target))

    def dying_copy(store, path, chunks):
        shutil.copytree(store.path, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if renames is None:
            patch.setattr(rechunk, "_copy", dying_copy)
        else:
            patch.setattr("simstudy._store.folder.move", dying_rename)
            patch.setattr("simstudy._store.folder.settle_cube", lambda folder: None)
        run(tmp_path, **GROWN)
    found = simstudy.open_study(tmp_path).estimates.sel({dim: before[dim] for dim in before.dims})
    xr.testing.assert_equal(found.load(), before)
    assert run(tmp_path, **GROWN).complete
    assert not list(tmp_path.glob(".*zarr"))


@pytest.fixture
def unfinished(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("simstudy._workflows.pipeline.compute", lambda *_: 1 / 0)
        run(tmp_path, **GROWN)
    store = Store(tmp_path)
    return store, list(Missing(store, store.requested))


def test_a_task_stores_a_whole_chunk_and_returns_a_share_of_one(tmp_path, unfinished):
    store, (work_unit,) = unfinished
    with staged(tmp_path) as staging:
        computing = Computing(store.design, staging)
        assert len(computing([work_unit._replace(alone=False)]).unstored) == 1
        assert not store.written_chunks()
        assert computing([work_unit]).unstored == []
    assert not list(Missing(store, store.requested))


def test_a_worker_that_outlives_its_run_can_write_nothing(tmp_path, unfinished):
    store, (work_unit,) = unfinished
    with staged(tmp_path) as staging:
        computing, writer, before = Computing(store.design, staging), Writer(store, staging), snapshot(tmp_path)
        with claimed(tmp_path):  # as the next run does, after this one was killed
            (outcome,) = computing([work_unit]).unstored
            with pytest.raises(FileNotFoundError):
                writer.write(outcome)  # one that had already checked
    assert snapshot(tmp_path) == before
