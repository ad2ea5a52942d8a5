import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from helpers import assert_same_estimates, command, commands_of_children, posix_only, run, slow, wait_for, write

import simstudy

QUICK = ("+experiment=smoke", "figures=false", "theory=false")


def test_smoke_end_to_end(tmp_path):
    done = command("+experiment=smoke", "figures.include=[surfaces]", cwd=tmp_path)
    (folder,) = (tmp_path / "outputs").iterdir()
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith(f"Results: outputs{os.sep}{folder.name}\n")
    assert "beats  ties  loses  undefined" in done.stdout
    for name in ("config.yaml", "summary.csv", "report.html", "tables/summary.tex", "figures/surface_mse_ratio.pdf"):
        assert (folder / name).stat().st_size
    write(folder / "figures" / "mine.txt", "my own")
    again = command(
        f"study={folder}", "figures.include=[wins]", "figures.formats=svg", module="simstudy.report", cwd=tmp_path
    )
    assert again.returncode == 0, again.stderr
    assert sorted(path.name for path in (folder / "figures").iterdir()) == ["mine.txt", "wins.svg"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [(["--help"], ["numpy", "pydantic"]), (QUICK, ["scipy.stats", "scipy.linalg", "matplotlib", "sklearn"])],
)
def test_a_command_does_not_import_what_it_has_no_use_for(tmp_path, arguments, unneeded):
    done = command(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "argparse" in imported, imported & set(unneeded)) == (0, True, set())


@pytest.mark.slow
def test_help_and_dry_run_write_nothing(tmp_path):
    assert "  beta_grid         Median Sweep against" in command("--help", cwd=tmp_path).stdout
    described = command("+experiment=beta_grid", "dry_run=true", cwd=tmp_path).stdout
    assert all(text in described for text in ("528 cells", "1,056,000", "seconds", "MB"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", ["mine", "mine/thesis.tex", "mine/thesis.tex/inside"])
@pytest.mark.slow
def test_an_unusable_folder_is_refused_briefly(tmp_path, output):
    write(tmp_path / "mine" / "thesis.tex", "precious")
    done = command(*QUICK, f"output={output}", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert f"output={output}" in done.stderr
    assert os.listdir(tmp_path / "mine") == ["thesis.tex"]


@pytest.mark.slow
def test_a_multirun_combines_along_its_keys(tmp_path):
    done = command(
        "-m", *QUICK, "seed=1,2", "n_test=30,20", "family.neg.b=4,5", "replications=10", "output=sweep", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    one = simstudy.open_study(tmp_path / "sweep" / "seed=2,n_test=30,family.neg.b=5")
    for cube, name in (("summary", "mse"), ("estimates", "estimate")):
        joined = simstudy.combine_studies(tmp_path / "sweep", cube)
        assert [joined[dim].values.tolist() for dim in ("seed", "n_test", "neg_b")] == [[1, 2], [20, 30], [4, 5]]
        assert (joined[name].sel(seed=2, n_test=[30], neg_b=[5]).values == getattr(one, cube)[name].values).all()


@posix_only
@pytest.mark.parametrize(
    ("name", "cluster"),
    [("SIGINT", "local"), slow("SIGTERM", "threads"), slow("SIGINT", "processes"), slow("SIGHUP", "processes")],
)
def test_a_signal_stops_with_one_line_and_keeps_the_work(tmp_path, name, cluster):
    stop = signal.Signals[name]
    arguments = [sys.executable, "-m", "simstudy", *QUICK, "replications=1e6", "output=out", f"cluster={cluster}"]
    not_ignored = partial(signal.signal, stop, signal.SIG_DFL)  # the tests may run under nohup
    with subprocess.Popen(
        arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=not_ignored
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("out/estimates.zarr/status/c.*")):
            time.sleep(0.1)
        os.killpg(process.pid, stop)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 128 + stop
    assert [
        line for line in errors.splitlines() if line.strip() and not line.startswith(("Compiling", "Simulating"))
    ] == ["Stopped. What was finished is kept: run the same command again to continue."]
    assert simstudy.open_study(tmp_path / "out").estimates.status.isel(replication=slice(20_000)).values.any()


@pytest.mark.slow
def test_ctrl_c_while_worker_processes_start_stops_with_one_line(tmp_path):
    arguments = [sys.executable, "-m", "simstudy", *QUICK, "replications=1e6", "cluster=processes"]
    with psutil.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        wait_for(lambda: any("--multiprocessing-fork" in command for command in commands_of_children(process)))
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert [
        line for line in errors.splitlines() if line.strip() and not line.startswith(("Compiling", "Simulating"))
    ] == ["Stopped. What was finished is kept: run the same command again to continue."]


@pytest.mark.slow
def test_a_write_that_fails_ends_in_a_message_and_can_be_resumed(tmp_path):
    resource = pytest.importorskip("resource")
    whole = run(tmp_path / "whole", "smoke", replications=3000)

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    done = command(*QUICK, "replications=3000", "output=out", cwd=tmp_path, preexec_fn=small_files)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert_same_estimates(whole, run(tmp_path / "out", "smoke", replications=3000))
