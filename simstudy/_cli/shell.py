"""What all commands share: parsing their arguments, and ending with a short message instead of a traceback."""

import argparse
import contextlib
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from simstudy._utils.errors import ClusterError, FileInUseError, InputError, is_disk_full
from simstudy._utils.stop_signals import stop_signals

_stopped_by: list[int] = []


def keys_help(command: str) -> str:
    """Return the text that ``scripts/write_reference.py`` made of its schema, which takes a second to import."""
    return (Path(__file__).with_name("help") / f"{command}.txt").read_text(encoding="utf-8")


def parser(command: str, description: str, epilog: str = "", config_dir: bool = False) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        f"python -m {command}",
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    arguments.add_argument("settings", nargs="*", metavar="key=value")
    if config_dir:
        arguments.add_argument(
            "--config-dir",
            "-cd",
            type=lambda text: Path(text).expanduser(),
            metavar="DIR",
            help="a folder of your own YAML files and plug-ins",
        )
    return arguments


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """The imports make many objects and no garbage, so no collection need go through those, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def warn(message: object, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def _stop(number: int, _: Any) -> None:
    _stopped_by.append(number)
    if len(_stopped_by) == 1 or len(_stopped_by) > 3:  # a second Ctrl-C must not cut the cleaning up short
        raise KeyboardInterrupt


class Ending(NamedTuple):
    message: str
    status: int


def ending_of(error: BaseException, to_continue: str) -> Ending | None:
    """Word an exception that is no bug of ours."""
    if _stopped_by:  # a library may have turned the interrupt into an exception of its own
        return Ending(f"\nStopped. {to_continue}", 128 + _stopped_by[0])
    if isinstance(error, InputError):
        return Ending(f"Error: {error}", 2)
    if isinstance(error, ClusterError | FileInUseError):
        return Ending(f"Error: {error}\n{to_continue}", 1)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        fix = "Free space" if is_disk_full(error) else "Correct the path or its permissions"
        return Ending(f"Error: {error.strerror or error}{place}. {fix} first.\n{to_continue}", 1)
    if isinstance(error, MemoryError):
        return Ending("Error: out of memory. Use fewer workers or smaller samples.", 1)
    return None


def run(command: Callable[[], int], to_continue: str = "Run the same command to start again.") -> NoReturn:
    for number in stop_signals():
        signal.signal(number, _stop)
    warnings.showwarning = warn
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers use the cores; its idle threads only spin
    gc.set_threshold(100_000)  # collecting as often as Python does by default would slow drawing
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = command()
        gc.freeze()  # spares collecting everything on the way out
        sys.exit(status)
    except BaseException as error:
        if isinstance(error, BrokenPipeError) and not _stopped_by:  # the reader has had enough, as with `| head`
            os._exit(141)
        ending = ending_of(error, to_continue)
        if ending is None:
            raise
    with contextlib.suppress(OSError):  # the terminal may be gone
        sys.stdout.flush()
    with contextlib.suppress(OSError):
        print(ending.message, file=sys.stderr, flush=True)
    os._exit(ending.status)  # a thread that is stuck in a plug-in must not hold up the end
