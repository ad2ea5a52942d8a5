"""The progress bar."""

import sys
import threading

from tqdm import tqdm


class _Bar(tqdm):
    """A bar for threads only. tqdm's own lock is a system semaphore, which an interrupted run would leak."""


_Bar.set_lock(threading.RLock())


def say(text: str) -> None:
    """Print a line without breaking a bar."""
    _Bar.write(text)
    sys.stdout.flush()


def progress_bar(title: str, total: int, shown: bool = True, steady: bool = True) -> tqdm:
    """If the work is not `steady`, the time left follows from the whole run, and not from its latest speed."""
    return _Bar(
        desc=title,
        total=total,
        disable=not shown,
        mininterval=0.2 if sys.stderr.isatty() else 10,  # a log file needs few lines
        smoothing=0.1 if steady else 0,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left",
    )
