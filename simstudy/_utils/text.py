"""Numbers and users' labels as text."""

import hashlib
import math
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd


def with_error(value: float, error: float, missing: str = "undefined") -> str:
    """Write ``value (error)`` down to the error's first digit, or its second if the first is 1 or 2."""
    if math.isnan(value):
        return missing
    if math.isinf(value):
        return "overflow"
    if max(abs(value), error) >= 1e9:  # in full, these would be rows of digits
        return f"{value:.2e}" + (f" ({error:.0e})" if math.isfinite(error) else "")
    if not error > 1e-15:
        return f"{value + 0.0:.4g}" + (" (0)" if error >= 0 else "")
    decimals = -math.floor(math.log10(error / 2.95))
    value, error = round(value, decimals) + 0.0, round(error, decimals)
    return f"{value:.{max(decimals, 0)}f} ({error:.{max(decimals, 0)}f})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def file_name(text: str, keep: str = "") -> str:
    """Make text safe as a file's name. Texts that differ keep different names."""
    safe = re.sub(rf"[^A-Za-z0-9_.{keep}-]+", "_", text).strip("._-")[:100]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:4]}".lstrip("-")


def run_name(swept: Mapping[str, object]) -> str:
    """Name one run of a sweep after its values, as in ``seed=1,n_test=50``."""
    return file_name(",".join(f"{key}={value}" for key, value in swept.items()), keep="=,")


def command_line(arguments: Iterable[str]) -> str:
    """Write a command for a user to paste. Double quotes, unlike single ones, work in cmd.exe too."""
    return " ".join(map(_quoted, arguments))


def _quoted(argument: str) -> str:
    if shlex.quote(argument) == argument:
        return argument
    special = '$`"!' if sys.platform == "win32" else '$`"!\\'  # even within double quotes
    return shlex.quote(argument) if set(special) & set(argument) else f'"{argument}"'


def ranges(numbers: list[int]) -> str:
    """Write ascending numbers as ``sbatch --array`` takes them, such as ``2,5-9``."""
    present = set(numbers)
    firsts = [number for number in numbers if number - 1 not in present]
    lasts = [number for number in numbers if number + 1 not in present]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def inert(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    if not isinstance(cell, str) or re.fullmatch(r"-\d+(\.\d+)?", cell):
        return cell
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(frame: pd.DataFrame, path: Path, append: bool = False) -> None:
    texts = {name: frame[name].map(inert) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    frame.assign(**texts).rename(columns=inert).to_csv(
        path, index=False, mode="a" if append else "w", header=not append
    )


def aligned(rows: list[list[str]], left: int = 1) -> str:
    """Lay out a table for the terminal, with the first columns to the left and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        [cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(row)] for row in rows
    )
    return "\n".join("  ".join(line).rstrip() for line in lines)
