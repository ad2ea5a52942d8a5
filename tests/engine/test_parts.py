"""Job arrays: parts that fill one folder."""

import itertools
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import assert_same_estimates, command, interrupted, report, run, snapshot
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from simstudy import InputError
from simstudy._cli.runs import runs_of
from simstudy._engine.array_parts import balanced_borders
from simstudy._engine.simulator import Simulator
from simstudy._engine.work_plan import Pricing
from simstudy._store.claims import borrowed
from simstudy._store.exhibit_files import write_exhibit
from simstudy._store.missing import Missing
from simstudy._store.provenance import Provenance, this_run
from simstudy._store.store import Store
from simstudy._workflows.pipeline import carry_out
from simstudy._workflows.python_api import _request

STUDY = {"quantifiers": ["CC", "TAC"], "replications": 300, "n_val": [20, 40]}
QUICK = ["+experiment=smoke", "figures=false", "theory=false"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("whole"), **STUDY)


def stored(folder):
    return int((simstudy.open_study(folder).estimates.status.values > 0).sum())


def assert_same_study(first, second):
    assert_same_estimates(first, second)
    xr.testing.assert_equal(first.summary, second.summary)


@pytest.mark.netcdf
def test_parts_in_any_order_fill_a_folder_in_even_shares(tmp_path, whole, monkeypatch):
    counts = []
    for part in (2, 0, 0, 1):
        run(tmp_path, parts=3, part=part, **STUDY)
        counts.append(stored(tmp_path))
    assert counts == [800, 1600, 1600, 2400]
    assert not (tmp_path / "summary.nc").exists()
    assert "part" not in (tmp_path / "config.yaml").read_text(encoding="utf-8").replace(tmp_path.as_posix(), "")
    monkeypatch.setattr("simstudy._engine.executor.Executor.simulate", lambda *_: 1 / 0)
    assert_same_study(run(tmp_path, **STUDY), whole)
    assert not list(tmp_path.glob(".parts-*")) + list(tmp_path.glob(".staging-*"))


@pytest.mark.slow
def test_parts_at_once_share_a_chunk(tmp_path, whole):
    requests = [_request(None, None, settings_of(tmp_path, part)) for part in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda request: carry_out(request, False), requests))
    assert len(Store(tmp_path).written_chunks()) == 1
    assert_same_estimates(whole, tmp_path)


def settings_of(folder, part):
    plain = {"n_test": 50, "prevalence": [0.2, 0.7], "theory": False, "figures": False, "output": str(folder)}
    return plain | STUDY | {"parts": 6, "part": part}


@pytest.mark.slow
def test_parts_divide_what_a_grown_study_lacks(tmp_path):
    run(tmp_path, **STUDY | {"replications": 200})
    before = stored(tmp_path)
    for part in range(2):
        run(tmp_path, parts=2, part=part, **STUDY)
        assert stored(tmp_path) - before == 400 * (part + 1)


@pytest.mark.slow
def test_each_part_gets_its_share_of_a_new_quantifier_and_of_new_replications(tmp_path, whole):
    run(tmp_path, **STUDY | {"quantifiers": ["CC"], "replications": 150})
    for part in range(3):
        status = run(tmp_path, parts=3, part=part, **STUDY).estimates.status
        assert int((status.sel(quantifier="TAC") > 0).sum()) == pytest.approx(400 * (part + 1), rel=0.1)
    assert_same_estimates(whole, tmp_path)


@pytest.mark.slow
def test_a_part_waits_for_a_report_and_removes_what_it_outdates(tmp_path):
    run(tmp_path, parts=2, part=0, **STUDY)
    with ThreadPoolExecutor(1) as pool:
        with borrowed(tmp_path):
            Provenance(exhibits=this_run(None)).write(tmp_path)
            write_exhibit(tmp_path, "report.html", b"")
            waiting = pool.submit(run, tmp_path, parts=2, part=1, **STUDY)
            assert not wait([waiting], timeout=1).done
        assert waiting.result().complete
    assert not (tmp_path / "report.html").exists()


def test_missing_parts_are_named_and_a_plain_run_computes_them(tmp_path, whole, capsys):
    run(tmp_path, parts=5, part=1, **STUDY)
    with pytest.warns(UserWarning, match=r"1,920 of 2,400 estimates are missing. 4 of 5 parts .*: part=0,2-4\."):
        assert not simstudy.open_study(tmp_path).summary.attrs["complete"]
    assert_same_study(run(tmp_path, progress=True, **STUDY), whole)
    assert "1,920 estimates are missing" in capsys.readouterr().out


def test_a_stopped_part_goes_on_also_after_another_division(tmp_path, whole):
    interrupted(tmp_path, parts=2, part=0, **STUDY)
    run(tmp_path, parts=7, part=3, **STUDY)
    for part in (1, 0):
        run(tmp_path, parts=2, part=part, **STUDY)
    assert_same_estimates(whole, tmp_path)


def test_a_folder_that_was_emptied_but_for_hidden_files_starts_anew(tmp_path):
    run(tmp_path, parts=2, part=0, **STUDY)
    shutil.rmtree(tmp_path / "estimates.zarr")
    for name in ("config.yaml", "provenance.json"):
        (tmp_path / name).unlink()
    with pytest.warns(UserWarning, match="1 of 2 parts has not finished: part=0"):
        assert run(tmp_path, parts=2, part=1, **STUDY).summary.n_missing.sum() == 1200


@pytest.mark.slow
def test_a_running_part_keeps_out_what_does_not_fit(tmp_path, whole, monkeypatch):
    original, started, go_on = Simulator.run, threading.Event(), threading.Event()

    def held(self, work_unit):
        started.set()
        go_on.wait(60)
        return original(self, work_unit)

    monkeypatch.setattr(Simulator, "run", held)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, tmp_path, parts=2, part=0, **STUDY)
        try:
            assert started.wait(60)
            before = snapshot(tmp_path)
            for change, message in [
                ({"parts": 3, "part": 1}, "parts=3 differs from the parts=2"),
                ({"parts": 2, "part": 1, "replications": 301}, "replications: running 300, requested 301"),
                ({"parts": 2, "part": 1, "n_test": 51}, r"n_test: running \[50\], requested \[51\]"),
                ({"parts": 2, "part": 1, "quantifiers": ["CC"]}, "quantifiers: running"),
                ({"parts": 2, "part": 1, "seed": 3}, "seed: stored 0, requested 3"),
                ({"parts": 2, "part": 0}, "part=0 is already running"),
                ({}, "in use by a job array with parts=2"),
            ]:
                with pytest.raises(InputError, match=message):
                    run(tmp_path, **STUDY | change)
            assert snapshot(tmp_path) == before
        finally:
            go_on.set()
        running.result()
    run(tmp_path, parts=2, part=1, **STUDY)
    assert_same_estimates(whole, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("parts=4 part=4", "part=4 is not allowed with parts=4. Give a whole number from 0 to 3"),
        ("parts=4 part=-1", "part=-1 is not allowed"),
        ("parts=4 part=1.5", "part=1.5 is not allowed"),
        ("parts=4 part=true", "part=True is not allowed"),
        ("parts=0 part=0", "parts=0 is not allowed"),
        ("parts=1e6 part=0", "past the limit"),
        ("parts=4", "parts=4 needs part"),
        ("part=0", "part=0 needs parts"),
        ("parts=4 part=0 output=run-${now:%H%M%S}", "output holds ${now:%H%M%S}"),
        ("parts=4 part=0 output=run-${part}", "output holds ${part}"),
        ("parts=4 part=0 hydra.run.dir=runs/${now:%F}", "hydra.run.dir holds ${now:%F}"),
        ("parts=4 part=0 hydra.run.dir=${hydra.job.override_dirname}", "hydra.run.dir holds"),
        ("-m parts=2 part=0,1 hydra.sweep.dir=runs hydra.sweep.subdir=${hydra.job.num}", "hydra.sweep.subdir holds"),
    ],
)
def test_bad_keys_are_refused_by_name(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=re.escape(message)):
        runs_of(arguments.removeprefix("-m ").split(), multirun=arguments.startswith("-m"))
    assert not list(tmp_path.iterdir())


def test_a_folder_that_the_shell_named_after_one_task_of_an_array_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "38")

    def folder_of(output):
        return runs_of(["parts=2", "part=0", f"output={output}"]).requests[0].folder.name

    assert folder_of("job_38") == "job_38"  # one job may well run all parts
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "37")
    assert [folder_of("job_37"), folder_of("n380")] == ["job_37", "n380"]
    with pytest.raises(InputError, match=re.escape("output holds this task's $SLURM_JOB_ID, 38")):
        folder_of("job_38/out")


@pytest.mark.parametrize("place", [[], ["output=mine"], ["hydra.sweep.dir=mine"]])
@pytest.mark.parametrize("seeds", [[], ["seed=1,2"]])
@pytest.mark.slow
def test_a_sweep_over_part_has_the_folders_of_the_command_that_finishes_it(tmp_path, monkeypatch, place, seeds):
    monkeypatch.chdir(tmp_path)
    parts, finishing = (runs_of([*place, *seeds, *keys], multirun=True) for keys in (["parts=2", "part=range(2)"], []))
    assert {request.folder for request in parts.requests} == {request.folder for request in finishing.requests}


@pytest.fixture(scope="module")
def half_done(tmp_path_factory):
    """A store of several blocks and stretches. Its first chunks are full, and one is cut."""
    folder = tmp_path_factory.mktemp("half")
    settings = {"quantifiers": ["CC"], "n_val": list(range(10, 50)), "n_test": 4, "replications": 5000}
    run(folder, parts=3, part=0, **settings)
    return Store(folder)


@given(st.integers(1, 3000))
def test_shares_are_balanced_and_only_an_unshared_chunk_is_left_to_a_worker(half_done, parts):
    missing, work_of = Missing(half_done, half_done.requested), Pricing.of(half_done.design)
    borders = balanced_borders(missing, work_of, parts)
    assert (borders[0], borders[-1], len(borders)) == (0, missing.positions, parts + 1)
    assert borders == sorted(borders)
    works, reached = np.zeros(parts), np.zeros(missing.positions, int)
    for position, work_unit in missing.with_positions():
        owners = np.searchsorted(borders, position + np.arange(len(work_unit.replications)), side="right") - 1
        np.add.at(works, owners, work_of(work_unit) / len(work_unit.replications))
        reached[position : position + len(work_unit.replications)] = 1
    dearest = max(work_of(work_unit) / len(work_unit.replications) for work_unit in missing)
    assert np.abs(works - works.mean()).max() <= dearest * (1 + 1e-9)
    length = half_done.chunks[-1]
    for span in itertools.islice(itertools.starmap(range, itertools.pairwise(borders)), 2):
        for position, work_unit in Missing(half_done, half_done.requested, [span]).with_positions():
            in_chunk = reached[position // length * length :][:length].sum()
            assert not work_unit.alone or in_chunk == len(work_unit.replications)


@pytest.mark.slow
def test_independent_commands_and_a_launcher_find_the_same_default_folder(tmp_path):
    assert command(*QUICK, "output=plain", cwd=tmp_path).returncode == 0
    jobs = [
        subprocess.Popen([sys.executable, "-m", "simstudy", *QUICK, "parts=5", f"part={part}"], cwd=tmp_path)
        for part in range(3)
    ]
    assert [job.wait(200) for job in jobs] == [0, 0, 0]
    (folder,) = Path(tmp_path, "outputs").glob("smoke-*")
    report = command(f"study={folder}", "figures.include=[wins]", module="simstudy.report", cwd=tmp_path)
    assert (report.returncode, "2 of 5 parts have not finished: part=3-4" in report.stderr) == (1, True)
    launched = command("-m", *QUICK, "parts=5", "part=3,4", "hydra/launcher=joblib", cwd=tmp_path)
    assert launched.returncode == 0, launched.stderr
    assert "Nothing to compute" in command(*QUICK, cwd=tmp_path).stdout
    assert_same_study(simstudy.open_study(folder), simstudy.open_study(tmp_path / "plain"))


@pytest.mark.netcdf
def test_the_config_and_the_summary_agree_when_parts_do_not(tmp_path):
    run(tmp_path, parts=2, part=0, clip=True)
    run(tmp_path, parts=2, part=1, clip=False, baseline="CS")
    report(tmp_path)
    study, config = simstudy.open_study(tmp_path), (tmp_path / "config.yaml").read_text(encoding="utf-8")
    assert (study.config["clip"], study.config["baseline"]) == (False, "CS")
    assert "clip: false" in config
    attrs = xr.load_dataset(tmp_path / "summary.nc").attrs
    assert (attrs["clip"], attrs["baseline"]) == (0, "CS")
