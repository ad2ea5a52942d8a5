import numba
import pytest

from simstudy import _jit


@pytest.fixture
def read_only_install(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # not even root can make a folder in a file
    monkeypatch.setattr(_jit, "__file__", str(tmp_path / "_jit.py"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield tmp_path
    _jit._cache_folder.cache_clear()


def twice(x):
    return 2 * x


def test_a_read_only_install_keeps_each_versions_code_apart(read_only_install, monkeypatch):
    for version, hits in (("old", 0), ("old", 1), ("new", 0)):
        monkeypatch.setattr(_jit, "source_digest", lambda _, version=version: version)
        _jit._cache_folder.cache_clear()
        compiled = _jit.kernel(twice)
        assert compiled(2) == 4
        assert sum(compiled.stats.cache_hits.values()) == hits
        assert compiled.stats.cache_path.startswith(str(read_only_install / "cache"))


def test_without_any_place_for_it_nothing_is_cached(read_only_install):
    (read_only_install / "cache").touch()
    _jit._cache_folder.cache_clear()
    assert _jit.kernel(twice).stats.cache_path is None
