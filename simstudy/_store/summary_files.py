"""``summary.nc`` and ``summary.csv``."""

import contextlib
import io
import warnings
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from simstudy._store.folder import replacing
from simstudy._store.provenance import Provenance, write_vouched
from simstudy._utils.errors import is_disk_full
from simstudy._utils.open_files import remove
from simstudy._utils.text import write_csv

_NETCDF, _CSV = "summary.nc", "summary.csv"
_CSV_ROWS = 20_000  # written at a time


class StoredSummary(NamedTuple):
    cube: xr.Dataset
    is_vouched_for: bool  # by a checksum, which release 0.1.0 did not note


def read_summary(folder: Path) -> StoredSummary | None:
    """Return the stored summary, unless it is missing or damaged."""
    try:
        content, provenance = (folder / _NETCDF).read_bytes(), Provenance.of(folder)
    except OSError:
        return None
    is_vouched_for = provenance.vouches_for(_NETCDF, content)
    if is_vouched_for or _NETCDF not in provenance.sha256:
        with contextlib.suppress(Exception):  # HDF5 has an error for each way in which a file can be broken
            return StoredSummary(xr.load_dataset(io.BytesIO(content), engine="h5netcdf"), is_vouched_for)
    warnings.warn(f"{folder / _NETCDF} is damaged or edited, so the summary is computed again.", stacklevel=1)
    return None


def remove_summary(folder: Path) -> None:
    remove(folder / _NETCDF)
    with contextlib.suppress(OSError):  # writing the new one will say so
        (folder / _CSV).unlink()
    if (provenance := Provenance.of(folder)).summary is not None:
        provenance.summary = None
        provenance.write(folder)


def write_summary(folder: Path, summary: xr.Dataset) -> list[str]:
    """Write both files, and return what `write_summary_csv` does."""
    write_vouched(folder, _NETCDF, _as_netcdf(summary))  # through memory, as HDF5 handles a full disk badly
    return write_summary_csv(folder, summary)


def _as_netcdf(summary: xr.Dataset) -> memoryview:
    """xarray writes the coordinates. Its way with the many arrays of numbers would take a fifth of a small run."""
    import h5netcdf
    import h5py

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        summary.drop_vars(summary.data_vars).dump_to_store(xr.backends.H5NetCDFStore(file, mode="w"))
    with h5py.File(content, "a") as file:
        scales = {dim: file[dim] for dim in summary.dims}
        for name in summary.data_vars:
            variable = xr.conventions.encode_cf_variable(summary.variables[name], name=name)
            stored = file.create_dataset(name, data=variable.values, track_order=True)
            stored.attrs.update(variable.attrs)
            for axis, dim in enumerate(variable.dims):
                h5py.h5ds.attach_scale(stored.id, scales[dim].id, axis)
    return content.getbuffer()


def write_summary_csv(folder: Path, summary: xr.Dataset) -> list[str]:
    """Return a message if the file cannot be replaced, as when a spreadsheet holds it open."""
    rows = summary.drop_vars([name for name in summary.data_vars if str(name).startswith("overall_")])
    frame = rows.to_dataframe(dim_order=summary.bias.dims).reset_index()
    try:
        with replacing(folder / _CSV) as aside:
            for first in range(0, len(frame), _CSV_ROWS):
                write_csv(frame[first : first + _CSV_ROWS], aside, append=first > 0)
    except OSError as error:
        if is_disk_full(error):
            raise
        return [
            f"{folder / _CSV} is out of date, as it cannot be replaced ({error.strerror}). "
            "Close or remove it, and run the same command again. The results are stored."
        ]
    return []
