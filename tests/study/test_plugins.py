import importlib
import linecache
import sys

import numpy as np
import pytest
from helpers import run, write
from scipy import stats

import simstudy
from simstudy import InputError
from simstudy.families import Family, Normal
from simstudy.quantifiers import Quantifier
from simstudy.study._fingerprint import fingerprint

CODE = """
    import numpy as np
    from scipy import stats
    from simstudy.quantifiers import Quantifier

    LIMIT = 0.9

    def mean(val_pos, val_neg, test, shift=0.0):
        test += shift
        return test.mean()

    def fussy(val_pos, val_neg, test):
        if test.max() > LIMIT:
            raise RuntimeError("too high")
        return test.mean()

    class Batched(Quantifier):
        def estimate_batch(self, val_pos, val_neg, test):
            return [fussy(*row) for row in zip(val_pos, val_neg, test)]

    def triangle(peak):
        return stats.triang(peak)
"""


@pytest.fixture
def config_dir(tmp_path):
    write(tmp_path / "conf" / "my_code.py", CODE)
    entries = """
        shifted: {_target_: my_code.mean, shift: 1}
        PCC: {_target_: simstudy.quantifiers.PCC}
        fussy: {_target_: my_code.fussy}
        batched: {_target_: my_code.Batched}
    """
    write(tmp_path / "conf" / "quantifiers" / "mine.yaml", entries)
    write(
        tmp_path / "conf" / "family" / "mine.yaml", "{_target_: my_code.triangle, pos: {peak: 0.9}, neg: {peak: 0.1}}"
    )
    yield tmp_path / "conf"
    sys.modules.pop("my_code", None)
    sys.path[:] = [folder for folder in sys.path if not folder.startswith(str(tmp_path))]


def test_failures_cost_only_their_own_replications(tmp_path, config_dir):
    with pytest.warns(UserWarning, match=r"RuntimeError: too high \(.*my_code.py, line 13") as caught:
        study = run(tmp_path / "out", config_dir=config_dir, quantifiers="mine", family="mine", n_test=10)
    cube = study.estimates.load()
    means = cube.estimate.sel(quantifier="PCC").values
    np.testing.assert_allclose(cube.estimate.sel(quantifier="shifted"), means + 1)
    for label in ("fussy", "batched"):
        failed = cube.status.sel(quantifier=label).values == 10
        assert 0 < failed.sum() < failed.size
        np.testing.assert_allclose(cube.estimate.sel(quantifier=label), np.where(failed, np.nan, means))
    advice = str(caught[0].message).rpartition("replication: ")[2]
    assert eval(advice, {"simstudy": simstudy}).test.max() > 0.9


@pytest.mark.filterwarnings("ignore:.*failed with")
def test_an_edited_plugin_is_not_mixed_with_its_old_numbers(tmp_path, config_dir):
    def rerun(code):
        write(config_dir / "my_code.py", code)
        sys.modules.pop("my_code", None)
        return run(tmp_path / "out", config_dir=config_dir, quantifiers="mine")

    rerun(CODE)
    assert rerun(CODE.replace("test += shift", "test += shift  # a remark") + "\n    def other(): pass\n").complete
    with pytest.raises(InputError, match=r"(?s)batched \(code\)"):
        rerun(CODE.replace("LIMIT = 0.9", "LIMIT = 0.95"))


def test_closures_and_defaults_count_as_code():
    def make(level):
        return lambda val_pos, val_neg, test: level

    assert fingerprint(make(0.1)) == fingerprint(make(0.1)) != fingerprint(make(0.2))


def test_functions_work_without_any_file(tmp_path):
    study = run(tmp_path, quantifiers={"half": lambda val_pos, val_neg, test: 0.5, "none": lambda *_: np.nan})
    assert study.summary.bias.sel(quantifier="half").values.ravel() == pytest.approx([0.3, -0.2])
    assert (study.summary.n_undefined.sel(quantifier="none") == 40).all()


EDITS = {
    "an import inside": ("def q():\n    from helper_of_q import CUT\n    return CUT", "helper"),
    "an imported object": ("from helper_of_q import NORMAL as N\ndef q():\n    return N", "helper"),
    "a module's attribute": ("import helper_of_q\ndef q():\n    return helper_of_q.NORMAL", "helper"),
    "a library function": ("import numpy as np\nF = np.logM\ndef q():\n    return F", "own"),
    "a library object": ("from scipy import stats\nF = stats.norm(M, 1)\ndef q(f=F):\n    return f", "own"),
    "a later change": ("import types\nS = types.SimpleNamespace()\nS.a = {M}\ndef q():\n    return S", "own"),
    "a vectorised helper": (
        "import numpy as np\n@np.vectorize\ndef h(x):\n    return M\ndef q():\n    return h",
        "own",
    ),
    "a decorator": (
        "import functools\ndef d(f):\n    return functools.wraps(f)(lambda: M)\n@d\ndef q():\n    pass",
        "own",
    ),
}


@pytest.mark.parametrize("kind", EDITS)
def test_every_kind_of_edit_changes_the_hash(tmp_path, monkeypatch, kind):
    code, where = EDITS[kind]
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def hashed(number, rest=""):
        write(tmp_path / "helper_of_q.py", f"from scipy import stats\nCUT = {number}\nNORMAL = stats.norm({number})\n")
        write(tmp_path / "file_of_q.py", rest + code.replace("M", number) if where == "own" else rest + code)
        importlib.invalidate_caches()
        linecache.clearcache()
        try:
            return fingerprint(importlib.import_module("file_of_q").q)
        finally:
            for name in ("file_of_q", "helper_of_q"):
                sys.modules.pop(name, None)

    assert hashed("2") == hashed("2", rest="# a remark\nUNRELATED = 1\n") != hashed("10")


def test_an_object_that_cannot_be_rebuilt_is_refused(tmp_path):
    class Percent(Quantifier):
        def __init__(self, cut=50):
            self.cut = cut / 100

        def estimate_batch(self, val_pos, val_neg, test):
            return (test >= self.cut).mean(axis=1)

    with pytest.raises(InputError, match="cannot be built again"):
        run(tmp_path, quantifiers={"mine": Percent(90)})


def test_families_as_objects(tmp_path):
    study = run(tmp_path / "good", family={"pos": Normal([2, 3], 1), "neg": stats.t(5, scale=0.5)})
    assert [study.summary[name].values.tolist() for name in ("pos_mean", "neg_df", "neg_scale")] == [[2, 3], [5], [0.5]]

    class Wrong(Family):
        cdf = pdf = ppf = staticmethod(np.square)

    with pytest.raises(InputError, match="does not invert"):
        run(tmp_path / "bad", family={"_target_": Wrong})
