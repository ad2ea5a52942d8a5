"""The progress bar."""

import sys

from tqdm import tqdm


def progress_bar(title: str, total: int, shown: bool = True) -> tqdm:
    return tqdm(
        desc=title,
        total=total,
        disable=not shown,
        mininterval=0.2 if sys.stderr.isatty() else 10,  # a log file needs few lines
        smoothing=0.1,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left",
    )
