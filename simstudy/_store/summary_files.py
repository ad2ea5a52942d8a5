"""``summary.nc`` and ``summary.csv``."""

import contextlib
from pathlib import Path

import xarray as xr

from simstudy._store.folder import replacing, write_bytes
from simstudy._utils.errors import is_disk_full
from simstudy._utils.text import write_csv

_NETCDF, _CSV = "summary.nc", "summary.csv"
_CSV_ROWS = 20_000  # written at a time


def read_summary(folder: Path, request: str) -> xr.Dataset | None:
    """Return the stored summary, if it is readable and of this request."""
    try:
        summary = xr.load_dataset(folder / _NETCDF, engine="h5netcdf")
    except (OSError, ValueError, KeyError):
        return None
    return summary if summary.attrs.get("request") == request else None


def remove_summary(folder: Path) -> None:
    for name in (_NETCDF, _CSV):
        with contextlib.suppress(OSError):  # writing the new one will say so
            (folder / name).unlink()


def write_summary(folder: Path, summary: xr.Dataset) -> list[str]:
    """Write both files. Return a message if the CSV cannot be replaced, as when a spreadsheet holds it open."""
    # Through memory, as HDF5 itself handles a full disk badly.
    write_bytes(folder / _NETCDF, summary.to_netcdf(engine="h5netcdf"))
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
