"""Running a user's classifier or scenario so that its numbers do not depend on the workers."""

import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

_Result = TypeVar("_Result")
# liblinear and libsvm have one random generator per process, which fits in two threads would share.
_ONE_AT_A_TIME = threading.Lock()


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> ThreadpoolController:
    """Looking for the libraries is slow, and only an import can bring a new one."""
    return ThreadpoolController()


def attempted(makers: Iterable[Callable[[], _Result]]) -> list[_Result | BaseException]:
    """Return each result or exception. They run on one thread, as the last bits of a sum depend on their number."""
    outcomes: list[_Result | BaseException] = []
    with _ONE_AT_A_TIME, ExitStack() as limits:
        loaded_modules = 0
        for make in makers:
            if loaded_modules != len(sys.modules):
                loaded_modules = len(sys.modules)
                limits.enter_context(_thread_pools(loaded_modules).limit(limits=1))
            try:
                outcomes.append(make())
            except MemoryError:
                raise
            except (Exception, SystemExit) as error:
                outcomes.append(error)
    return outcomes
