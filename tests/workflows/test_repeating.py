"""A folder repeats its study without anything else, and says what made it."""

import shutil
import subprocess
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ROOT,
    adjusted_mean,
    assert_same_estimates,
    beta_sample,
    command,
    in_process,
    report,
    run,
    score_file,
    slow,
    write,
)
from multiclass_twins import gaussian_sample

import simstudy
from simstudy import InputError
from simstudy._cli.runs import runs_of

pytestmark = pytest.mark.usefixtures("own_modules")

FILES = {
    "methods.py": """
        import helper

        def scaled_mean(val_pos, val_neg, test):
            from tools.powers import POWER

            return helper.scaled(test.mean() ** POWER)
    """,
    "helper.py": "def scaled(value):\n    return 1.1 * value\n",
    "tools/powers.py": "from .inner.base import BASE\nPOWER = BASE + 1\n",
    "tools/inner/__init__.py": "",
    "tools/inner/base.py": "BASE = 1\n",
    "unused.py": "PASSWORD = 'x'\n",
    "quantifiers/mine.yaml": "MS: {_target_: simstudy.quantifiers.MS}\nown: {_target_: methods.scaled_mean}\n",
}
SMALL = ["prevalence=[0.2,0.7]", "n_test=20", "n_val=40", "replications=4", "theory=false", "figures=false"]
KEYS = ["--config-dir", "conf", "quantifiers=mine", "family=empirical", "family.file=scores.csv", *SMALL, "output=out"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        write(tmp_path / "project" / "conf" / name, text)
    score_file(tmp_path / "project" / "scores.csv", *beta_sample(0)[:2])
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def sent(project, monkeypatch):
    """Zip the folder `out`, delete the project, and unpack it elsewhere under another name."""
    archive, elsewhere = shutil.make_archive(project.parent / "sent", "zip", project / "out"), project.parent / "there"
    shutil.unpack_archive(archive, elsewhere / "received")
    monkeypatch.chdir(elsewhere)
    shutil.rmtree(project)
    return Path("received")


def from_folder(folder, *keys):
    return ["--config-dir", folder, "--config-name", "config", *keys]


def in_new_process(*arguments):
    done = command(*arguments, cwd=".")
    assert "Warning" not in done.stderr
    return done.returncode


@pytest.mark.parametrize("start", [in_process, slow(in_new_process)])
def test_a_folder_that_is_sent_repeats_bit_for_bit_and_grows(project, monkeypatch, start):
    assert start(*KEYS) == start(*KEYS, "replications=6", "output=../longer") == 0
    folder = sent(project, monkeypatch)
    kept = {path.relative_to(folder / "plugins").as_posix() for path in folder.rglob("*.py")}
    assert kept == FILES.keys() - {"unused.py", "quantifiers/mine.yaml"}

    assert start(*from_folder(folder, "output=again")) == 0
    assert_same_estimates(folder, "again")
    assert Path("again/summary.csv").read_bytes() == (folder / "summary.csv").read_bytes()

    # Other files of the same names change nothing.
    score_file(Path("scores.csv"), *beta_sample(1)[:2])
    write(Path("helper.py"), "def scaled(value):\n    return 0\n")
    for grown in (folder, "again"):
        assert start(*from_folder(grown, "replications=6")) == 0
        assert_same_estimates(project.parent / "longer", grown)
    assert not Path("out").exists()
    with pytest.raises(InputError, match=r"family.pos \(scores\)"):
        in_process(*from_folder(folder, "family.file=scores.csv"))


def test_a_moved_project_grows_by_its_own_command_without_the_data_file(project, monkeypatch):
    in_process(*KEYS)
    (project / "scores.csv").unlink()
    monkeypatch.chdir(project.parent)  # Windows cannot move the working folder
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    assert in_process(*KEYS, "replications=5") == 0
    with pytest.raises(InputError, match=r"other\.csv"):
        in_process(*KEYS, "family.file=other.csv")


def table():
    posteriors, labels = gaussian_sample(0, [60, 60, 60], [1, 1, 1])[:2]
    return pd.DataFrame(posteriors, columns=["0", "1", "2"]).assign(label=labels)


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("kind", ["posteriors", "classifier"])
def test_tables_of_any_kind_come_from_the_folder(project, monkeypatch, kind, as_file):
    table().to_csv("table.csv", index=False)
    block = {"kind": kind, "file": "table.csv" if as_file else table()}
    if kind == "classifier":
        block |= {"n_train": 15, "classifier": {"_target_": "sklearn.naive_bayes.GaussianNB"}}
    run("out", scenario=block, prevalence=[[0.2, 0.3, 0.5]], n_val=30, n_test=10, replications=2, quantifiers=["PACC"])
    folder = sent(project, monkeypatch)
    assert in_process(*from_folder(folder, "output=again")) == 0
    assert_same_estimates(folder, "again")


def test_a_style_file_travels_too(project, monkeypatch):
    write(project / "looks" / "ours.mplstyle", "font.size: 8")
    run("out", replications=2, figures={"include": [], "style": "looks/ours.mplstyle"})
    folder = sent(project, monkeypatch)
    write(Path("looks", "ours.mplstyle"), "font.size: 20")
    write(folder / "plugins" / "data" / "added.txt", "by hand")
    assert report(folder) == in_process(*from_folder(folder, "output=again")) == 0
    assert Path("again/plugins/ours.mplstyle").read_text(encoding="utf-8") == "font.size: 8"
    assert Path("again/plugins/data/added.txt").read_text(encoding="utf-8") == "by hand"


def test_a_cluster_is_used_only_where_the_folder_was_made(project, monkeypatch):
    in_process(*SMALL, "output=out")
    in_process(*SMALL, "output=out", "cluster=slurm")  # with nothing to compute, it submits nothing

    def cluster(folder, *keys):
        return runs_of(["output=again", *keys], config_dir=Path(folder), config_name="config").requests[0].cluster.kind

    assert cluster("out") == "jobqueue"
    folder = sent(project, monkeypatch)
    assert (cluster(folder), cluster(folder, "cluster.account=ours")) == ("local", "jobqueue")


def test_unchanged_originals_are_used_as_they_may_read_files_beside_them(project):
    write(project / "conf" / "scale.txt", "1.1")
    reading = "import pathlib\ndef scaled(value):\n    return value * float(pathlib.Path(__file__).with_name('scale.txt').read_text())\n"  # noqa: E501
    write(project / "conf" / "helper.py", reading)
    in_process(*KEYS)
    assert in_process(*from_folder("out", "output=again")) == 0
    assert_same_estimates("out", "again")

    write(project / "out" / "plugins" / "helper.py", "def scaled(value):\n    return value\n")
    with pytest.warns(
        UserWarning, match="The code of methods.scaled_mean, plugins/helper.py differs from the code that made"
    ):
        assert in_process(*from_folder("out", "output=edited")) == 0
    with pytest.warns(UserWarning, match=r"is now helper.py.edited"):
        in_process(*KEYS)
    assert (project / "out" / "plugins" / "helper.py.edited").read_text(encoding="utf-8").endswith("return value\n")


def test_the_provenance_names_the_runs_that_made_each_part(project):
    write(project / "conf" / "helper.py", "import hypothesis\n" + FILES["helper.py"])
    in_process(*KEYS)
    in_process(*KEYS, "clip=false")  # which computes no estimate
    for part in (0, 1):
        in_process(*KEYS, "replications=8", "parts=2", f"part={part}")
    report("out", "figures.width=single")
    study = simstudy.open_study("out")
    first, parts = study.provenance["estimates"]
    assert first["command"] == "python -m simstudy " + " ".join(KEYS).replace(
        "prevalence=[0.2,0.7]", "'prevalence=[0.2,0.7]'"
    )
    assert parts["command"].endswith("parts=2 part=N")
    assert first["simstudy"] == simstudy.__version__
    assert first["packages"].keys() >= {"python", "numpy", "scikit-learn", "hypothesis"}
    if shutil.which("git") and (ROOT / ".git").exists() and Path(simstudy.__file__).is_relative_to(ROOT):
        head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True, check=True)
        assert first["commit"].removesuffix("-dirty") == head.stdout.strip()
    drawn = study.provenance["exhibits"]
    assert drawn["command"].startswith("python -m simstudy.report study=out")
    assert "matplotlib" in drawn["packages"]
    assert (study.config["replications"], study.config["quantifiers"]["own"]) == (
        8,
        {"_target_": "methods.scaled_mean"},
    )

    section = (
        Path("out/report.html").read_text(encoding="utf-8").partition('id="reproducing"')[2].partition("<script")[0]
    )
    for text in ("figures.width=single", "parts=2", "scikit-learn", "tools/powers.py", "--config-name config"):
        assert text in section
    assert str(project) not in section


@pytest.mark.parametrize("function", [lambda *_: 0.5, partial(adjusted_mean)])
def test_a_report_says_so_if_only_a_script_can_repeat_the_study(tmp_path, function):
    study = run(tmp_path, quantifiers={"own": function}, n_test=np.array([10, 20]), figures={"include": []})
    assert "n_test=[10, 20]" in study.provenance["estimates"][0]["command"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Run that script" in page
    assert "--config-name" not in page


@pytest.mark.filterwarnings("ignore:The theory")
def test_an_old_folders_report_names_the_code_that_it_lacks_until_that_is_added(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests" / "stored" / "format-2.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    report(tmp_path / "own")
    assert "lacks the code of" in (tmp_path / "own" / "report.html").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path / "conf")
    assert in_process(*from_folder(tmp_path / "own", "figures.include=[]")) == 0
    assert "from its result folder alone" in (tmp_path / "own" / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "own" / "plugins" / "stored_scenario.py").exists()


def test_an_earlier_package_does_not_hide_a_later_module_of_its_name(project):
    for label, file, value in (("a", "shape/__init__.py", 0.1), ("b", "shape.py", 0.2)):
        shutil.rmtree("conf/shape", ignore_errors=True)
        write(Path("conf", file), f"def estimate(val_pos, val_neg, test):\n    return {value}\n")
        run("out", config_dir="conf", quantifiers={label: {"_target_": "shape.estimate"}}, replications=2)
    shutil.rmtree("conf")
    in_process(*from_folder("out", "output=again"))
    assert (simstudy.open_study("again").estimates.estimate == 0.2).all()


def test_a_run_of_a_sweep_stays_in_it_when_it_grows(project):
    in_process("-m", *SMALL, "n_val=40,50", "output=sweep")
    in_process(*from_folder("sweep/n_val=50", "replications=5"))
    assert simstudy.combine_studies("sweep").n_val.values.tolist() == [40, 50]
    in_process(*from_folder("sweep/n_val=50", "n_val=60"))
    with pytest.warns(UserWarning, match="n_val=50 is left out"):
        assert simstudy.combine_studies("sweep").n_val.values.tolist() == [40]
