import importlib
import pkgutil
from pathlib import Path

import numba
import pytest

import simstudy
from simstudy._utils import jit


@pytest.fixture
def read_only_install(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # not even root can make a folder in a file
    monkeypatch.setattr(jit, "PACKAGE_FOLDER", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield tmp_path
    jit._cache_folder.cache_clear()


def twice(x):
    return 2 * x


def test_a_read_only_install_keeps_each_versions_code_apart(read_only_install, monkeypatch):
    for version, hits in (("old", 0), ("old", 1), ("new", 0)):
        monkeypatch.setattr(jit, "digest_of", lambda _, version=version: version)
        jit._cache_folder.cache_clear()
        compiled = jit.kernel(twice)
        assert compiled(2) == 4
        assert sum(compiled.stats.cache_hits.values()) == hits
        assert compiled.stats.cache_path.startswith(str(read_only_install / "cache"))


def test_without_any_place_for_it_nothing_is_cached(read_only_install):
    (read_only_install / "cache").touch()
    jit._cache_folder.cache_clear()
    assert jit.kernel(twice).stats.cache_path is None


@pytest.fixture
def cache(read_only_install):
    jit._cache_folder.cache_clear()
    return read_only_install / "cache"


def hits_of_a_new_process(argument=2):
    compiled = jit.kernel(twice)
    assert compiled(argument) == 2 * argument
    return sum(compiled.stats.cache_hits.values())


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("other", ["cpu", "argument type"])
def test_writers_that_do_not_see_each_other_keep_their_code_apart(cache, monkeypatch, other):
    hits_of_a_new_process()
    first = files_in(cache)
    for path in first:
        path.unlink()
    with monkeypatch.context() as node:
        if other == "cpu":
            node.setattr(numba.core.codegen.JITCPUCodegen, "magic_tuple", lambda _: ("triple", "another CPU", ""))
        hits_of_a_new_process(2 if other == "cpu" else 2.5)
    second = files_in(cache)
    assert second
    assert not first.keys() & second.keys()


def test_a_full_disk_only_costs_compiling(cache):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    compiled = jit.kernel(twice)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        result = compiled(2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result, files_in(cache)) == (4, {})


@pytest.mark.parametrize("damage", [lambda data: data[:20], lambda data: data.replace(b"twice", b"twine")])
def test_a_damaged_file_is_compiled_again_and_replaced(cache, damage):
    hits_of_a_new_process()
    path, code = max(files_in(cache).items(), key=lambda file: len(file[1]))
    path.write_bytes(damage(code))
    assert [hits_of_a_new_process(), hits_of_a_new_process()] == [0, 1]


def test_the_cache_is_named_after_every_file_with_compiled_code():
    modules = [importlib.import_module(found.name) for found in pkgutil.walk_packages(simstudy.__path__, "simstudy.")]
    compiled = [value for module in modules for value in vars(module).values() if numba.extending.is_jitted(value)]
    files = {Path(function.py_func.__code__.co_filename) for function in compiled}
    assert files | {Path(jit.__file__)} == set(jit.compiled_sources())


def test_a_helper_is_compiled_once_for_all_constants():
    doubled = jit.helper(twice)
    assert numba.njit(lambda: doubled(1) + doubled(2))() == 6
    assert len(doubled.signatures) == 1
