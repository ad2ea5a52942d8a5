"""The progress bar."""

import sys
import threading
from typing import Any

from tqdm import tqdm

_FORMAT, _TIME_LEFT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone", ", {remaining} left"
_TELLING_SHARE, _TELLING_SECONDS = 0.02, 30


class _Bar(tqdm):
    """A bar for threads only. tqdm's own lock is a system semaphore, which an interrupted run would leak."""

    @property
    def format_dict(self) -> dict[str, Any]:
        """The first steps are tiny and load code, so the time left is shown only after some more."""
        fields = super().format_dict
        if fields["n"] < _TELLING_SHARE * (fields["total"] or 0) and fields["elapsed"] < _TELLING_SECONDS:
            fields["bar_format"] = _FORMAT
        return fields


_Bar.set_lock(threading.RLock())


def say(text: str) -> None:
    """Print a line without breaking a bar."""
    _Bar.write(text)
    sys.stdout.flush()


def progress_bar(title: str, total: int, shown: bool = True, steady: bool = True, tells_time_left: bool = True) -> tqdm:
    """If the work is not `steady`, the time left follows from the whole run, and not from its latest speed."""
    return _Bar(
        desc=title,
        total=total,
        disable=not shown,
        mininterval=0.2 if sys.stderr.isatty() else 10,  # a log file needs few lines
        smoothing=0.1 if steady else 0,
        bar_format=_FORMAT + _TIME_LEFT if tells_time_left else _FORMAT,
    )
