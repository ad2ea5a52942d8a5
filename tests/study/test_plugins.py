import sys

import numpy as np
import pytest
from helpers import run, write

import simstudy
from simstudy import InputError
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
