"""Running a user's classifier or scenario so that its numbers do not depend on the workers."""

import sys
import threading
from collections.abc import Callable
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


def attempted(make: Callable[[], _Result]) -> _Result | BaseException:
    """Return the result or the exception. It runs on one thread, as the last bits of a sum depend on their number."""
    with _ONE_AT_A_TIME, _thread_pools(len(sys.modules)).limit(limits=1):
        try:
            return make()
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            return error
