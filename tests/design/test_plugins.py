import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_estimates, beta_sample, command, labelled, posix_only, run, score_file, write
from scipy import stats

import simstudy
from simstudy import InputError
from simstudy._design.user_files import is_users_file
from simstudy.families import Empirical, Family, Normal
from simstudy.quantifiers import Quantifier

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
def config_dir(tmp_path, own_modules):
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
    return tmp_path / "conf"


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
        return run(tmp_path / "out", config_dir=config_dir, quantifiers="mine")

    rerun(CODE)
    assert rerun(CODE.replace("test += shift", "test += shift  # a remark") + "\n    def other(): pass\n").complete
    with pytest.raises(InputError, match=r"(?s)batched \(code\)"):
        rerun(CODE.replace("LIMIT = 0.9", "LIMIT = 0.95"))


def test_functions_work_without_any_file(tmp_path):
    study = run(tmp_path, quantifiers={"half": lambda val_pos, val_neg, test: 0.5, "none": lambda *_: np.nan})
    assert study.summary.bias.sel(quantifier="half").values.ravel() == pytest.approx([0.3, -0.2])
    assert (study.summary.n_undefined.sel(quantifier="none") == 40).all()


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


class Squares(Family):
    def cdf(self, x):
        return np.clip(x, 0, 1) ** 2

    def pdf(self, x):
        return 2 * x * ((x >= 0) & (x <= 1))

    def ppf(self, u):
        return np.sqrt(u)

    def support(self):
        return 0.0, 1.0


OBJECTS = {
    "a user's family": (Squares, 2 / 3),
    "a histogram": (lambda: stats.rv_histogram(([1, 3], [0, 0.5, 1])), 0.625),
    "stats.Normal": (lambda: stats.Normal(mu=0.7, sigma=0.1), 0.7),
    "stats.Mixture": (lambda: stats.Mixture([stats.Normal(mu=mu, sigma=0.1) for mu in (0.2, 1)]), 0.6),
    "scores for one class": (lambda: Empirical([0.4, 1.0]), 0.7),
}


@pytest.mark.parametrize("kind", OBJECTS)
@pytest.mark.slow
def test_any_distribution_can_be_a_class(tmp_path, kind):
    if kind.startswith("stats.") and not hasattr(stats, "Mixture"):
        pytest.skip("SciPy has these from 1.15 on")
    make, mean = OBJECTS[kind]
    settings = {"quantifiers": {"mean": lambda val_pos, val_neg, test: val_pos.mean()}}
    study = run(tmp_path, family={"pos": make(), "neg": stats.uniform()}, **settings)
    assert study.estimates.estimate.values.mean() == pytest.approx(mean, abs=0.03)
    assert run(tmp_path, family={"pos": make(), "neg": stats.uniform()}, **settings, replications=41).complete
    with pytest.raises(InputError, match=r"family\.pos"):
        run(tmp_path, family={"pos": stats.rv_histogram(([1, 2], [0, 0.5, 1])), "neg": stats.uniform()}, **settings)


@pytest.mark.slow
def test_scores_in_memory_give_what_their_file_gives(tmp_path):
    pos, neg, _ = beta_sample(0)
    path = score_file(tmp_path / "scores.csv", pos, neg)
    from_file = run(tmp_path / "file", family="empirical", **{"family.file": str(path)})
    frame = pd.DataFrame(dict(zip(["Score", "Label"], labelled(pos, neg), strict=True)))
    assert_same_estimates(from_file, run(tmp_path / "frame", family=frame))
    assert_same_estimates(from_file, run(tmp_path / "objects", family={"pos": Empirical(pos), "neg": Empirical(neg)}))
    with pytest.raises(InputError, match="the DataFrame, row 3"):
        run(tmp_path / "gap", family=frame.assign(Score=frame.Score.mask(frame.index == 2)))


def test_a_masked_value_is_undefined(tmp_path):
    class Masked(Quantifier):
        def estimate_batch(self, val_pos, val_neg, test):
            return np.ma.masked_all(len(test))

    study = run(tmp_path, quantifiers={"function": lambda *_: np.ma.masked, "batched": Masked()})
    assert (study.estimates.status == 9).all()


@pytest.mark.slow
def test_a_plugins_own_interval_is_stored(tmp_path):
    class Own(Quantifier):
        def estimate_batch(self, val_pos, val_neg, test):
            return test.mean(axis=1)

        def interval(self, scores, *, level=0.95):
            return self.aggregate(scores) - level, self.aggregate(scores) + 2

    cube = run(tmp_path, quantifiers={"own": Own()}, intervals=0.9).estimates.load()
    np.testing.assert_allclose([cube.low + 0.9, cube.high - 2], [cube.estimate] * 2)
    Own.interval = lambda self, scores, alpha=0.05: (alpha, 1 - alpha)
    with pytest.warns(UserWarning, match="no argument named level"):
        assert run(tmp_path / "other", quantifiers={"own": Own()}, intervals=0.9).estimates.low.isnull().all()


def test_a_failure_on_a_simulated_set_costs_only_the_interval(tmp_path):
    def no_ties(val_pos, val_neg, test):
        if len(set(test)) < len(test):
            raise ValueError("ties")
        return test.mean()

    with pytest.warns(UserWarning, match="ValueError: ties .* in its interval"):
        summary = run(tmp_path, quantifiers={"mine": no_ties}, intervals=0.9).summary
    assert (summary.n_ok == 40).all()
    assert (summary.n_no_interval == 40).all()
    assert (summary.coverage == 0).all()


@pytest.mark.slow
def test_a_dry_run_tries_each_plugin(tmp_path, config_dir):
    write(config_dir / "my_code.py", CODE.replace("test += shift", "test += shfit"))
    done = command("--config-dir", config_dir, "quantifiers=mine", "dry_run=true", cwd=tmp_path)
    assert done.returncode == 2
    assert "quantifiers.shifted failed in each trial, with NameError" in done.stderr


@posix_only
def test_a_standard_library_behind_a_link_is_not_the_users(tmp_path):
    (tmp_path / "opt").symlink_to(Path(statistics.__file__).parent)
    assert not is_users_file(str(tmp_path / "opt" / "statistics.py"))
    assert is_users_file(str(tmp_path / "statistics.py"))
