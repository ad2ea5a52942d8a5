"""Stored numbers are never served for other code."""

import operator
import re
import tarfile

import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, design_of, run, snapshot, write

import simstudy
from simstudy import InputError
from simstudy._design.fingerprint import fingerprint
from simstudy._design.specs import quantifier_spec
from simstudy._design.user_files import look_in
from simstudy._store.summary_files import write_summary
from simstudy.quantifiers import MS, SCS, Quantifier
from simstudy.quantifiers._common.status import Estimates

pytestmark = pytest.mark.usefixtures("own_modules")

START = """
import functools, pathlib, types
import numpy as np
from scipy import interpolate, stats
from sklearn.linear_model import LinearRegression
from simstudy.quantifiers import Quantifier
import helper_of_q
def power(val_pos, val_neg, test, k):
    return (test**k).mean()
"""
Q = "\ndef q(val_pos, val_neg, test):\n    "
BATCH = "\n    def estimate_batch(self, val_pos, val_neg, test):\n        "
EDITS = {
    "a constant": f"K = NUMBER{Q}return test.mean() / K",
    "an import inside": f"{Q}from helper_of_q import K\n    return test.mean() / K",
    "an imported object": f"from helper_of_q import NORMAL as N{Q}return N.cdf(test).mean()",
    "a module's attribute": f"{Q}return helper_of_q.NORMAL.cdf(test).mean()",
    "a library function": f"F = np.logNUMBER{Q}return F(1 + test).mean()",
    "a later change": f"S = types.SimpleNamespace()\nS.k = NUMBER{Q}return test.mean() / S.k",
    "a vectorised helper": f"@np.vectorize\ndef h(x):\n    return x / NUMBER{Q}return h(test).mean()",
    "a decorator": f"def d(f):\n    return functools.wraps(f)(lambda *s: f(*s) / NUMBER)\n@d{Q}return test.mean()",
    "a partial": "q = functools.partial(power, k=NUMBER)",
    "a class-level partial": "class q(Quantifier):\n    f = staticmethod(functools.partial(power, k=NUMBER))"
    f"{BATCH}return [self.f(0, 0, row) for row in test]",
    "a bound method": "class M:\n    def __init__(self, k):\n        self.k = k\n"
    "    def f(self, val_pos, val_neg, test):\n        return test.mean() / self.k\nq = M(NUMBER).f",
    "a fitted model": "def make(m):\n    return lambda val_pos, val_neg, test: m.predict([[test.mean()]])[0]\n"
    "q = make(LinearRegression().fit([[0], [NUMBER]], [0, 1]))",
    "a spline": "def make(s):\n    return lambda val_pos, val_neg, test: s(test).mean()\n"
    "q = make(interpolate.CubicSpline([0, 1, NUMBER], [0, 0.5, 1]))",
    "a data file": f"{Q}return test.mean() / float(pathlib.Path(__file__).with_name('k.txt').read_text())",
}


def write_plugin(folder, code, number="2", more=""):
    write(folder / "k.txt", number)
    write(folder / "helper_of_q.py", f"from scipy import stats\nK = {number}\nNORMAL = stats.norm(1 / {number})\n")
    write(folder / "file_of_q.py", more + START + code.replace("NUMBER", number) + "\n")


def run_plugin(output, folder, **settings):
    return run(output, config_dir=folder, quantifiers={"mine": {"_target_": "file_of_q.q"}}, **settings)


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.slow
def test_every_kind_of_edit_is_noticed_and_a_remark_is_not(tmp_path, kind):
    conf, output = tmp_path / "conf", tmp_path / "out"
    write_plugin(conf, EDITS[kind])
    run_plugin(output, conf, replications=4)
    write_plugin(conf, EDITS[kind], more="# a remark\nUNRELATED = 1\n")
    assert (run_plugin(output, conf, replications=6).summary.n_ok == 6).all()
    before = snapshot(output)
    write_plugin(conf, EDITS[kind], "10")
    with pytest.raises(InputError, match=r"quantifiers.mine \(code\)"):
        run_plugin(output, conf, replications=6)
    assert snapshot(output) == before


@pytest.mark.parametrize("kind", EDITS)
def test_a_remark_leaves_the_hash_as_it_is(tmp_path, kind):
    """Compiled code differs between versions of Python, and the slow tests run on one."""
    revisions = set()
    for more in ("", "# a remark\nUNRELATED = 1\n"):
        write_plugin(tmp_path, EDITS[kind], more=more)
        look_in([str(tmp_path)])
        revisions.add(quantifier_spec({"_target_": "file_of_q.q"}).revision)
    assert len(revisions) == 1


def test_closures_and_defaults_count_as_code():
    def make(level):
        return lambda val_pos, val_neg, test: level

    assert fingerprint(make(0.1)) == fingerprint(make(0.1)) != fingerprint(make(0.2))


def test_an_edit_that_shows_in_one_cell_only_is_noticed(tmp_path):
    write_plugin(tmp_path, f"{Q}from helper_of_q import K\n    return 1 / K if len(test) == 33 else 0.5")
    sizes = {"n_test": list(range(20, 40))}
    run_plugin(tmp_path / "out", tmp_path, **sizes)
    write(tmp_path / "helper_of_q.py", "K = 10")
    with pytest.raises(InputError, match=r"stored 0.5, now 0.1 .*n_test=33"):
        run_plugin(tmp_path / "out", tmp_path, **sizes)


@pytest.mark.slow
def test_two_config_folders_each_run_their_own_file(tmp_path):
    for turn, number in enumerate(["2", "4", "2"]):
        write_plugin(tmp_path / number, f"{Q}return 1 / helper_of_q.K", number)
        study = run_plugin(tmp_path / f"out{turn}", tmp_path / number)
        assert (study.estimates.estimate == 1 / int(number)).all()


@pytest.mark.slow
def test_workers_import_from_the_latest_config_folder(tmp_path):
    for number, cluster in (("2", "threads"), ("4", "processes")):
        write_plugin(tmp_path / number, f"{Q}from lazy_of_q import K\n    return 1 / K")
        write(tmp_path / number / "lazy_of_q.py", f"K = {number}")
        study = run_plugin(tmp_path / f"out{number}", tmp_path / number, cluster=cluster, **{"cluster.workers": 1})
        assert (study.estimates.estimate == 1 / int(number)).all()


@pytest.mark.slow
def test_what_a_plugin_changes_by_running_is_no_edit(tmp_path):
    class Counting:
        calls, factor = 0, 1

        def estimate(self, val_pos, val_neg, test):
            self.calls += 1
            return self.factor * test.mean()

    method = Counting()
    for replications in (3, 4, 5):
        assert run(tmp_path, quantifiers={"mine": method.estimate}, replications=replications).complete
    method.factor = 2
    with pytest.raises(InputError, match=r"mine \(code\)"):
        run(tmp_path, quantifiers={"mine": method.estimate})


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_rounding_in_single_precision_is_neither_an_edit_nor_randomness(tmp_path):
    class Single(Quantifier):
        def estimate_batch(self, val_pos, val_neg, test):
            rounding = 1e-6 * (len(test) > 10)  # as a matrix product takes another path for a large batch
            return (test.mean(axis=1) + rounding).astype(np.float32)

    for replications in (40, 50):
        assert run(tmp_path, quantifiers={"mine": Single()}, replications=replications).complete


@pytest.mark.slow
def test_a_plugin_with_randomness_of_its_own_warns_and_grows(tmp_path):
    write_plugin(tmp_path, f"{Q}return np.random.default_rng().random()")
    first = run_plugin(tmp_path / "out", tmp_path, replications=5).estimates.load()
    with pytest.warns(UserWarning, match="mine has randomness of its own"):
        grown = run_plugin(tmp_path / "out", tmp_path, replications=8).estimates.load()
    assert (grown.status == 1).all()
    xr.testing.assert_equal(grown.isel(replication=slice(5)), first)


def test_a_built_in_that_gives_other_numbers_is_never_mixed_in(tmp_path, monkeypatch):
    run(tmp_path)
    original = MS._estimate

    def shifted(self, batch):
        value, status = original(self, batch)
        return Estimates(value + 1e-5, status)

    monkeypatch.setattr(MS, "_estimate", shifted)
    with pytest.raises(InputError, match=r"quantifiers.MS \(code\): stored"):
        run(tmp_path, replications=50)


def test_a_changed_default_is_never_mixed_in(tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.setitem(SCS.__init__.__kwdefaults__, "min_gap", 0.3)
    with pytest.raises(InputError, match=r"quantifiers.SCS.min_gap: stored 0.25, requested 0.3"):
        run(tmp_path, replications=50)


@pytest.mark.slow
def test_a_summary_from_other_code_is_made_anew(tmp_path):
    current = run(tmp_path, theory=True).summary
    outdated = current.assign(variance_theory=2 * current.variance_theory).assign_attrs(source="other")
    write_summary(tmp_path, outdated)
    xr.testing.assert_equal(simstudy.open_study(tmp_path).summary, current)
    run(tmp_path, theory=True)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "summary.nc").variance_theory, current.variance_theory)


RELEASED = {"replications": 8, "n_test": 20, "n_val": 60, "prevalence": [0.2, 0.7], "figures": False, "progress": False}
WITH_PLUGINS = {
    "config_dir": "conf",
    "quantifiers": {"MS": MS(), "mine": {"_target_": "stored_methods.mean_ratio"}},
    "family": {"_target_": "stored_methods.triangle", "pos": {"peak": 0.9}, "neg": {"peak": 0.1}},
}


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The archive was written by release 0.1.0. Never make it anew."""
    with tarfile.open(ROOT / "tests" / "stored" / "format-1-plugins.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "settings"), [("study-fc2923", WITH_PLUGINS), ("study-5dd45b", {"quantifiers": ["MS", "OWS"]})]
)
@pytest.mark.slow
def test_a_released_folder_grows_under_its_default_name_or_if_it_has_plugins_as_the_output(released, name, settings):
    stored = simstudy.open_study(released / "outputs" / name).estimates.load()
    output = f"outputs/{name}" if settings is WITH_PLUGINS else None  # their hashes have changed
    for replications in (8, 9):
        grown = simstudy.run_study(**RELEASED | settings | {"replications": replications}, output=output)
        assert grown.folder.name == name
    xr.testing.assert_equal(grown.estimates.load().isel(replication=slice(6)), stored)
    assert (grown.estimates.status > 0).all()


@pytest.mark.slow
def test_a_released_folder_is_not_served_for_an_edited_plugin(released):
    file = released / "conf" / "stored_methods.py"
    write(file, file.read_text().replace("POWER = 2", "POWER = 3"))
    assert simstudy.run_study(**RELEASED, **WITH_PLUGINS).folder.name != "study-fc2923"
    with pytest.raises(InputError, match=r"quantifiers.mine \(code\)"):
        simstudy.run_study(**RELEASED, **WITH_PLUGINS, output="outputs/study-fc2923")


@pytest.mark.slow
def test_a_corrected_label_is_named_with_its_reason_and_the_others_grow(released):
    settings = RELEASED | {"family": "normal", "output": "real_line"}
    with pytest.warns(UserWarning, match="^OWS: stored before a correction"):
        stored = simstudy.open_study("real_line").estimates.load()
    with pytest.raises(InputError, match=r"since:\n  quantifiers.OWS: OWS was biased on long tails.*\nThey can"):
        simstudy.run_study(**settings, quantifiers=["MS", "OWS"])
    anew = {"MS": MS(), "OWS anew": {"_target_": "simstudy.quantifiers.OWS"}}
    for _ in range(2):
        grown = simstudy.run_study(**settings, quantifiers=anew)
    assert (grown.summary.n_ok == 8).all()
    xr.testing.assert_equal(grown.estimates.load().sel(quantifier=["MS", "OWS"], replication=range(6)), stored)


class Stamped(simstudy.quantifiers.Quantifier):
    def __init__(self, stamp=None):
        super().__init__()
        self.stamp = stamp or np.random.default_rng().random()

    def estimate_batch(self, val_pos, val_neg, test):
        return test.mean(axis=1)


def test_a_default_that_a_plug_in_fills_in_anew_does_not_stop_growth(tmp_path):
    run(tmp_path, quantifiers={"own": Stamped}, replications=4)
    assert run(tmp_path, quantifiers={"own": Stamped}, replications=6).complete


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("lambda t: t[10:]", "lambda t: t[20:]"),
        ("lambda t: t[:, ::2]", "lambda t: t[:, ::3]"),
        ("lambda t, cut=slice(10, None): t[cut]", "lambda t, cut=slice(20, None): t[cut]"),
        ("lambda t, get=operator.itemgetter(1): get(t)", "lambda t, get=operator.itemgetter(2): get(t)"),
        ("lambda t, name=re.compile('a'): name", "lambda t, name=re.compile('b'): name"),
        ("lambda t: ((1, 2), 3)", "lambda t: (1, (2, 3))"),
    ],
)
def test_constants_of_any_kind_count_in_the_hash(first, second):
    hashes = [fingerprint(eval(code, {"operator": operator, "re": re})) for code in (first, first, second)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_large_seeds_have_folders_of_their_own():
    assert len({design_of(seed=2**53 + step).digest() for step in range(3)}) == 3
