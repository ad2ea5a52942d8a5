"""Files that another program holds open. On Windows they really are; elsewhere its refusals are imitated."""

import contextlib
import errno
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import xarray as xr
from helpers import assert_same_estimates, run

from simstudy._cli.shell import ending_of
from simstudy._utils import open_files

pytestmark = pytest.mark.netcdf
CURVES = {"include": ["curves"], "measures": ["mse"], "formats": ["pdf"]}
FILES = ["estimates.zarr/estimate/c.*", "estimates.zarr/zarr.json", "provenance.json", "summary.nc", "figures/*.pdf"]


@pytest.fixture
def held_open(monkeypatch):
    held = set()

    def refusing(function, *places):
        def call(*paths, **options):
            if any(Path(paths[place]) in held for place in places):
                raise PermissionError(errno.EACCES, "Access is denied", paths[0], None, paths[places[-1]])
            return function(*paths, **options)

        return call

    if not open_files.CLASHES:
        monkeypatch.setattr(open_files, "CLASHES", True)
        monkeypatch.setattr(os, "replace", refusing(os.replace, 0, 1))
        monkeypatch.setattr(os, "unlink", refusing(os.unlink, 0))

    @contextlib.contextmanager
    def holding(path):
        with path.open("rb"):
            held.add(path)
            yield
            held.clear()

    return holding


@pytest.mark.parametrize("pattern", FILES)
def test_a_lasting_clash_names_the_file_and_a_passing_one_is_waited_out(tmp_path, monkeypatch, held_open, pattern):
    keys = {"quantifiers": ["CC"], "figures": CURVES if "pdf" in pattern else False}
    whole = run(tmp_path / "whole", replications=30, quantifiers=["CC"])
    folder = run(tmp_path / "grown", replications=20, **keys).folder
    (path,) = folder.glob(pattern)
    with contextlib.ExitStack() as holding:
        holding.enter_context(held_open(path))
        with monkeypatch.context() as impatient, pytest.raises(PermissionError) as refusal:
            impatient.setattr(open_files, "PATIENCE_SECONDS", 0.01)
            run(folder, replications=30, **keys)
        message, status = ending_of(refusal.value, "Run it again.")
        assert (message.partition(" is open in another program")[0], status) == (f"Error: {path}", 1)
        stored = xr.open_zarr(folder / "estimates.zarr", consolidated=False).estimate
        assert (stored.isel(replication=slice(20)) == whole.estimates.estimate).all()

        monkeypatch.setattr(
            open_files, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: holding.close())
        )
        assert_same_estimates(whole, run(folder, replications=30, **keys))
    assert path.exists()
