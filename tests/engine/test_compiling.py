"""Kernels are compiled ahead, as a step of its own."""

import os
import re

import pytest
from helpers import command

from simstudy._engine.compiling import compile_ahead
from simstudy._utils.kernel_cache import before_compiling
from simstudy._utils.progress import progress_bar


def needing(folder, *kernels):
    """Stand in for a rehearsal. A kernel's file is its cached code, and names each process that compiled it."""

    def rehearsal():
        for kernel in kernels:
            if not (folder / kernel).exists():
                before_compiling.get()(kernel)
                with (folder / kernel).open("a") as file:
                    print(os.getpid(), file=file)

    return rehearsal


def test_the_step_is_shown_only_if_something_is_missing(tmp_path, capsys):
    rehearsals = [needing(tmp_path, "a", "b"), needing(tmp_path, "a", "c"), lambda: 1 / 0]
    compile_ahead(rehearsals, 1, progress=True)
    assert sorted(os.listdir(tmp_path)) == ["a", "b", "c"]
    shown = capsys.readouterr().err
    assert "Compiling 100%" in shown
    assert "left" not in shown
    compile_ahead(rehearsals, 1, progress=True)
    assert capsys.readouterr().err == ""


def test_the_first_steps_promise_no_time():
    with progress_bar("Simulating", 1000) as bar:
        bar.update(1)
        assert "left" not in str(bar)
        bar.update(100)
        assert "left" in str(bar)


NOTING = """
import os, runpy, sys
from simstudy._utils.kernel_cache import KernelCache, before_compiling

save = KernelCache.save_overload

def noted(cache, *arguments):
    print("KERNEL", cache._py_func.__name__, os.getpid(), before_compiling.get() is not None, flush=True)
    save(cache, *arguments)

KernelCache.save_overload = noted
sys.argv = sys.argv[1:]
runpy.run_module(sys.argv[0], run_name="__main__")
"""


@pytest.mark.slow
def test_smoke_compiles_each_kernel_once_ahead_and_on_both_cores(tmp_path):
    (tmp_path / "noting.py").write_text(NOTING)
    options = {"module": "noting", "cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    study = ["simstudy", "+experiment=smoke", "figures=false", "cluster.workers=2"]
    compiled = re.findall(r"KERNEL (\w+) (\d+) (\w+)", command(*study, **options).stdout)
    names = [name for name, _, _ in compiled]
    assert len(names) == len(set(names))
    assert "_fit_rows" not in names  # which only other methods need
    assert [name for name, _, ahead in compiled if ahead == "False"] == []
    assert len({process for _, process, _ in compiled}) == 2
    again = command(*study, "seed=1", **options)
    assert (again.returncode, "KERNEL" in again.stdout, "Compiling" in again.stderr) == (0, False, False)
