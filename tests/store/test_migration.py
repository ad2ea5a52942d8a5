"""A folder of an earlier format moves to today's when it grows, wherever that is interrupted."""

import itertools
import shutil
import tarfile
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import xarray as xr
import zarr
from helpers import ROOT

import simstudy
from simstudy._store import layout
from simstudy._store.attributes import FORMAT_VERSION
from simstudy._store.store import Store
from simstudy.quantifiers._common.status import Status


def grow(folder, most_writes=None):
    """Return whether it ended before its writes ran out."""
    store, write, writes = Store(folder), zarr.storage.LocalStore.set, itertools.count()

    async def limited(*arguments):
        if most_writes is not None and next(writes) >= most_writes:
            raise InterruptedError
        await write(*arguments)

    with mock.patch.object(zarr.storage.LocalStore, "set", limited):
        try:
            layout.extend(store.path, replace(store.design, replications=9), store.request)
        except InterruptedError:
            return False
    return True


@pytest.mark.filterwarnings("ignore:.*stored before a correction")
@pytest.mark.parametrize(("version", "name"), [(1, "format-1"), (2, "distorted")])
def test_growth_migrates_a_folder_and_a_stop_after_any_write_loses_nothing(tmp_path, version, name):
    with tarfile.open(ROOT / "tests" / "stored" / f"format-{version}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    stored = simstudy.open_study(tmp_path / name).estimates.load()
    assert stored.format_version == version
    assert len(xr.open_zarr(tmp_path / name / "estimates.zarr").status.flag_values) < len(Status)
    region = tuple(slice(0, length) for length in stored.status.shape)
    numbers = Store(tmp_path / name).read_region(region)
    assert numbers[1].all()
    for writes in itertools.count():
        folder = shutil.copytree(tmp_path / name, tmp_path / f"stopped after {writes}")
        is_finished = grow(folder, writes)
        for found, expected in zip(Store(folder).read_region(region), numbers, strict=True):
            np.testing.assert_array_equal(found, expected)
        assert grow(folder)
        migrated = zarr.open_group(folder / "estimates.zarr", mode="r", use_consolidated=True)
        assert migrated.attrs["format_version"] == FORMAT_VERSION
        assert migrated["status"].attrs["flag_values"] == list(Status)
        if is_finished:
            break
    assert writes > 3
    xr.testing.assert_equal(simstudy.open_study(folder).estimates.isel(replication=slice(6)).load(), stored)
