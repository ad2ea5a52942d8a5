"""A folder that is damaged, replaced, linked or too full is never misread."""

import contextlib
import errno
import os
import pickle
import shutil
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import assert_same_estimates, edited_attributes, posix_only, report, run, snapshot, write
from hypothesis import given, settings
from hypothesis import strategies as st

import simstudy
from simstudy import InputError
from simstudy._config.reserved_names import is_reserved
from simstudy._engine import recheck
from simstudy._scenarios.gaussian import _NormalItems
from simstudy._store import rechunk
from simstudy._store.store import Store
from simstudy.quantifiers import TAC

SMALL = {"quantifiers": ["CC", "TAC"], "replications": 5, "n_test": 10, "n_val": 20}
ONE_CELL = SMALL | {"prevalence": 0.5}
WIDER = SMALL | {"prevalence": [0.1, 0.5, 0.9], "n_test": [10, 20]}
WIDEST = WIDER | {"n_val": range(20, 30), "replications": 40}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("whole"), **SMALL)


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "copy")


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 0x20
    path.write_bytes(content)


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.netcdf
def test_a_flipped_bit_in_the_summary_reaches_nothing(whole, folder, has_checksums):
    run(folder, **SMALL)  # the shared study may have been made without its summary.nc
    flip(folder / "summary.nc", (folder / "summary.nc").read_bytes().index(whole.summary.mse.values.tobytes()) + 6)
    assert not xr.load_dataset(folder / "summary.nc").mse.equals(whole.summary.mse)
    if not has_checksums:
        (folder / "provenance.json").write_text("{")
    with pytest.warns(UserWarning, match="computed again" if has_checksums else "provenance.json cannot be read"):
        xr.testing.assert_equal(simstudy.open_study(folder).summary, whole.summary)
        run(folder, **SMALL)
    assert (folder / "summary.csv").read_bytes() == (whole.folder / "summary.csv").read_bytes()
    xr.testing.assert_equal(xr.load_dataset(folder / "summary.nc").mse, whole.summary.mse)


@pytest.mark.parametrize("damage", [lambda path: os.truncate(path, 20), lambda path: flip(path, 20), Path.unlink])
@pytest.mark.parametrize("array", ["estimate", "status"])
def test_a_study_with_a_damaged_chunk_is_not_complete(folder, array, damage):
    damage(next((folder / "estimates.zarr" / array).glob("c.*")))
    study = simstudy.open_study(folder)
    assert not study.complete
    assert study.summary.n_missing.sum() == (study.to_frame().status == "not_computed").sum() > 0


def paths_in(value):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, part in parts:
        yield [key]
        yield from ([key, *inner] for inner in paths_in(part))


@settings(max_examples=150)
@given(st.data(), st.sampled_from(["delete", None, "text", -1, 0.5, [], {}]))
def test_damaged_attributes_give_no_traceback(whole, data, junk):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        shutil.copytree(whole.folder / "estimates.zarr", Path(folder, "estimates.zarr"))
        with edited_attributes(folder) as attrs:
            *outer, last = data.draw(st.sampled_from(list(paths_in(attrs))))
            holder = attrs
            for key in outer:
                holder = holder[key]
            holder.pop(last) if junk == "delete" else holder.__setitem__(last, junk)
        with contextlib.suppress(InputError):
            study = simstudy.open_study(folder)
            assert study.provenance["estimates"] is not None
            assert study.summary.n_ok.sum() <= whole.summary.n_ok.sum()


@pytest.mark.parametrize("key", ["design", "request", "packages", "quantifier_options", "corrections"])
def test_attributes_that_are_cut_short_are_named(folder, key):
    root = folder / "estimates.zarr" / "zarr.json"
    root.write_text(root.read_text(encoding="utf-8").replace(f'"{key}": "', f'"{key}": "[', 1))
    for action in (lambda: simstudy.open_study(folder), lambda: run(folder, **SMALL), lambda: report(folder)):
        with pytest.raises(InputError, match=r"zarr\.json is missing or damaged"):
            action()


@pytest.mark.parametrize("keys", [None, SMALL, SMALL | {"seed": 1}, WIDER])
def test_an_open_study_reads_no_other_from_its_folder(folder, keys):
    study = simstudy.open_study(folder)
    lazy, pickled = simstudy.open_study(folder).estimates, pickle.dumps(study)
    shutil.rmtree(folder)
    if keys:
        run(folder, **keys)
    reads = [lazy.load, study.to_frame, lambda: study.summary, lambda: study.provenance, lambda: pickle.loads(pickled)]
    for read in reads:
        with pytest.raises(InputError, match=r"no longer holds the study|holds no study"):
            read()


def test_a_copy_that_grew_otherwise_is_another_study(folder, tmp_path):
    other = shutil.copytree(folder, tmp_path / "other")
    study = run(folder, **SMALL | {"prevalence": 0.1})
    run(other, **SMALL | {"prevalence": 0.9})
    shutil.rmtree(folder)
    other.rename(folder)
    with pytest.raises(InputError, match="no longer holds the study"):
        study.to_frame()


@pytest.fixture
def other_disk(tmp_path):
    """On Linux, /dev/shm is a file system of its own."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else tmp_path) as folder:
        yield Path(folder)


@posix_only
def test_a_linked_store_stays_on_its_disk(tmp_path, other_disk):
    cube = run(tmp_path / "out", **ONE_CELL).folder / "estimates.zarr"
    cube.symlink_to(shutil.move(cube, other_disk / "big.zarr"))
    chunks = {Store(cube.parent).chunks}
    for keys in (WIDER, WIDEST):
        assert run(cube.parent, **keys).complete
        chunks.add(Store(cube.parent).chunks)
    assert len(chunks) == 3
    assert (cube.readlink(), os.listdir(other_disk)) == (other_disk / "big.zarr", ["big.zarr"])
    assert_same_estimates(run(tmp_path / "fresh", **WIDEST), cube.parent)

    (other_disk / "big.zarr").rename(other_disk / ".previous-big.zarr")  # as a kill between the two steps leaves it
    assert simstudy.open_study(cube.parent).complete
    assert run(cube.parent, **WIDER).complete
    (other_disk / "big.zarr").rename(other_disk / "unmounted")
    with pytest.raises(InputError, match=r"is a link to .*, which is not there"):
        run(cube.parent, **WIDER)


def test_a_full_disk_during_a_rechunk_is_an_ordinary_error(tmp_path, monkeypatch):
    def full(source, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(target))

    before = run(tmp_path, **ONE_CELL).estimates.load()
    with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
        patch.setattr(shutil, "copyfile", full)
        run(tmp_path, **WIDER)
    assert caught.value.errno == errno.ENOSPC
    xr.testing.assert_equal(run(tmp_path, **WIDER).estimates.sel({dim: before[dim] for dim in before.dims}), before)


def test_what_a_killed_run_was_writing_is_cleared_away(folder):
    names = ["estimates.zarr/zarr.1f.partial", "estimates.zarr/truth/c.0.1f.partial", "figures/.partial-wins.png"]
    left = [write(folder / name, "") for name in names]
    own = write(folder / "download.partial", "")
    run(folder, **SMALL)
    assert [path.exists() for path in (*left, own)] == [False, False, False, True]


@pytest.mark.parametrize("name", ["EDy", "KDEy"])
def test_the_limit_on_pairs_is_checked_before_anything_changes(tmp_path, name):
    keys = {"scenario": "gaussian", "prevalence": "uniform", "quantifiers": [name], "replications": 2}
    run(tmp_path, **keys)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=f"quantifiers.{name}: with n_val=1000000 and n_test=1000000.*the limit"):
        run(tmp_path, **keys, n_val=[100, 10**6], n_test=10**6)
    assert snapshot(tmp_path) == before


def test_other_limits_are_checked_before_anything_changes(folder, monkeypatch):
    before = snapshot(folder)
    with pytest.raises(InputError, match="121 panels"):
        run(folder, **SMALL | {"n_test": range(10, 131), "figures": {"facets": ["n_test"]}})
    monkeypatch.setattr("simstudy._config.design_keys.MAX_ESTIMATES", 5000)
    with pytest.raises(InputError, match="8,000 estimates"):  # with the stored cells, at the cap
        run(folder, **SMALL | {"prevalence": [0.1, 0.9], "replications": 1000, "precision": 0.001})
    assert snapshot(folder) == before


def peak_of(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_reading_a_store_holds_few_of_its_chunks(tmp_path, monkeypatch):
    keys = {"scenario": {"classes": 40}, "prevalence": [[0.025] * 40], "n_val": 40, "n_test": range(1, 65)}
    keys |= {"quantifiers": ["CC"], "replications": 384}
    monkeypatch.setattr("simstudy._workflows.pipeline.store_summary", lambda *_, **__: 1 / 0)  # it would take longer
    certain = np.eye(40)  # and so would drawing
    monkeypatch.setattr(_NormalItems, "_drawn", lambda self, purpose, cell, labels: certain[:, labels])
    with pytest.raises(ZeroDivisionError):
        run(tmp_path / "study", **keys)
    store = Store(tmp_path / "study")
    chunk_bytes = 8 * np.prod(store.arrays["estimate"].chunks)
    assert len(store.written_chunks()) >= 12
    monkeypatch.setattr(rechunk, "_CACHED_BYTES", chunk_bytes)
    assert peak_of(lambda: recheck._candidates(store, [0])) < 10 * chunk_bytes
    assert peak_of(lambda: rechunk._copy(store, tmp_path / "copy", store.chunks)) < 10 * chunk_bytes


def tilted(rng, *, prevalence, n_test, n_val, val_prevalence, base_label):
    labels = np.arange(n_val) % 2
    return rng.normal(labels * base_label), labels, rng.normal(size=n_test), 0.0


def test_no_key_of_a_scenario_is_overwritten(tmp_path):
    keys = SMALL | {"scenario": {"_target_": tilted, "base_label": [1, 2]}}
    assert run(tmp_path / "plain", **keys).summary.base_label.values.tolist() == [1, 2]
    varied = {"quantifiers": {"TAC": {"_target_": TAC, "threshold": [0.3, 0.6]}}}
    with pytest.raises(InputError, match="beside a factor 'base_label'"):
        run(tmp_path / "varied", **keys | varied)
    study = run(tmp_path / "all", **SMALL, intervals=0.9, control_variates=True, theory=True)
    assert {name for name in [*study.summary, *study.estimates, *study.to_frame()] if not is_reserved(name)} == set()
