"""The habits of Hydra's users."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from helpers import assert_same_estimates, beta_sample, command, run, score_file, slow, snapshot, write
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from simstudy import InputError
from simstudy._cli import quantify_command, report_command, study_command
from simstudy._cli.runs import runs_of
from simstudy._config.arguments import in_hydras_grammar, parsed, settings_of, values_of
from simstudy._store.claims import claimed

QUICK = ("+experiment=smoke", "figures=false", "theory=false", "replications=10")
PLUG_IN = "def mean(val_pos, val_neg, test):\n    return test.mean()\n"
pytestmark = pytest.mark.usefixtures("own_modules")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCRATCH", str(tmp_path / "scratch é"))


@pytest.fixture
def main(monkeypatch, capsys):
    """Run a command in this process, and return what it printed."""

    def call(*arguments, module=study_command):
        monkeypatch.setattr(sys, "argv", ["simstudy", *arguments])
        assert module.main() == 0
        return capsys.readouterr().out

    return call


def folders(*arguments, **flags):
    return [request.folder for request in runs_of(arguments, **flags).requests]


def studies_in(folder):
    return sorted(path.parent.relative_to(folder).as_posix() for path in Path(folder).rglob("estimates.zarr"))


def test_interpolations_resolve_in_text_keys(tmp_path, monkeypatch):
    before = datetime.now()
    (folder,) = folders("output=${oc.env:SCRATCH}/${now:%F}/${seed}", "seed=7")
    assert folder in [tmp_path / "scratch é" / f"{moment:%F}" / "7" for moment in (before, datetime.now())]
    assert folders("output=${hydra:runtime.cwd}/${hydra:runtime.choices.experiment}", *QUICK) == [tmp_path / "smoke"]

    score_file(tmp_path / "scratch é" / "3.csv", *beta_sample(0)[:2])
    monkeypatch.setenv("PROJECT", "0042")
    arguments = ["family=empirical", "family.file=${oc.env:SCRATCH}/${seed}.csv", "seed=3"]
    (request,) = runs_of([*arguments, "cluster=slurm", "cluster.account=${oc.env:PROJECT}"]).requests
    assert len(request.design.scenario.scores["pos"]) == 120
    assert request.cluster.options["account"] == "0042"


@pytest.mark.slow
def test_the_runs_of_a_sweep_share_one_moment(main):
    main("-m", *QUICK, "seed=1,2", "output=${now:%f}")
    (moment,) = os.listdir()
    assert studies_in(moment) == ["seed=1", "seed=2"]


@pytest.mark.slow
def test_python_and_the_other_commands_interpolate_too(tmp_path, main):
    study = run("${oc.env:SCRATCH}/${seed}", seed=4)
    assert study.folder == tmp_path / "scratch é" / "4"
    assert simstudy.run_study(output=Path("${seed}"), figures=False, theory=False).folder.name == "${seed}"
    assert "Report:" in main("study=${oc.env:SCRATCH}/4", "figures.include=[]", module=report_command)
    score_file(tmp_path / "scratch é" / "val.csv", *beta_sample(0)[:2])
    files = ("validation=${oc.env:SCRATCH}/val.csv", "test=${validation}", "output=${hydra:runtime.cwd}/out.csv")
    main(*files, "quantifiers=[CC]", module=quantify_command)
    assert (tmp_path / "out.csv").exists()


def test_a_stored_config_keeps_escaped_text(tmp_path):
    write(tmp_path / "config.yaml", runs_of([r"output=a\${b}"]).requests[0].config_text)
    assert folders(config_dir=tmp_path, config_name="config") == [Path("a${b}")]


@pytest.mark.slow
def test_a_run_dir_is_the_result_folder_unless_output_is_set(main):
    main(*QUICK, "hydra.run.dir=runs/é (${seed})", "hydra.output_subdir=.hydra")
    assert studies_in(".") == ["runs/é (0)"]
    assert Path("runs/é (0)/.hydra/overrides.yaml").exists()
    assert folders("hydra.run.dir=runs", "output=mine") == [Path("mine")]
    assert folders("hydra.run.dir=runs", "output=${hydra:runtime.output_dir}/a") == [Path("runs/a").absolute()]


@pytest.mark.slow
def test_a_sweep_dir_holds_the_runs(main):
    main("-m", *QUICK, "seed=1,2", "hydra.sweep.dir=named")
    main("-m", *QUICK, "seed=1,2", "hydra.sweep.dir=numbered", "hydra.sweep.subdir=${hydra.job.num}")
    main("-m", *QUICK, "hydra.sweep.dir=single")
    assert studies_in(".") == ["named/seed=1", "named/seed=2", "numbered/0", "numbered/1", "single/0"]
    assert simstudy.combine_studies("numbered").seed.values.tolist() == [1, 2]
    assert_same_estimates("named/seed=2", "numbered/1")


def test_runs_combine_along_values_of_several_types(main):
    main("-m", *QUICK, "intervals=null,true", "quantifiers=[TAC]", "output=mixed")
    assert simstudy.combine_studies("mixed").intervals.values.tolist() == ["None", "True"]


def test_the_keys_of_a_whole_sweep_see_the_commands_values():
    arguments = ["seed=1,2", "n_test=77", "hydra.sweep.dir=runs/${n_test}", "cluster.workers=3"]
    runs = runs_of([*arguments, "hydra/launcher=joblib", "hydra.launcher.n_jobs=${cluster.workers}"], multirun=True)
    assert [request.folder for request in runs.requests] == [Path("runs/77/seed=1"), Path("runs/77/seed=2")]
    assert runs.loader.compose(runs.overrides, {}, whole_sweep=True).hydra.launcher.n_jobs == 3


def test_a_refused_run_leaves_hydras_record_as_it_was(main):
    arguments = (*QUICK, "hydra.run.dir=run", "hydra.output_subdir=.hydra", "hydra.job.chdir=true", "output=inner")
    assert main(*arguments).endswith(f"Results: {Path('run/inner').absolute()}\n")
    before = snapshot("run")
    with pytest.raises(InputError, match="seed: stored 0, requested 9"):
        main(*arguments, "seed=9")
    assert (snapshot("run"), studies_in(".")) == (before, ["run/inner"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hydra/job_logging=default", "hydra/job_logging has no effect without hydra.run.dir"),
        ("-m seed=1,2 hydra.run.dir=a", "hydra.run.dir has no effect in a multirun"),
        ("-m +experiment=smoke,mine", "hydra.sweeper has no effect in a file that is swept over"),
    ],
)
@pytest.mark.slow
def test_a_key_that_can_do_nothing_is_named(main, arguments, message):
    write(Path("conf/experiment/mine.yaml"), "hydra: {sweeper: {params: {seed: '1,2'}}}")
    with pytest.warns(UserWarning, match=message):
        main("-cd", "conf", "dry_run=true", *arguments.split())


@pytest.mark.parametrize("text", ["hydra: {launcher: joblib}", "hydra/launcher: joblib"])
def test_a_launcher_written_as_a_key_gets_the_fix(text):
    write(Path("conf/experiment/mine.yaml"), text)
    with pytest.raises(InputError, match="override /hydra/launcher: NAME"):
        folders("+experiment=mine", config_dir=Path("conf"))


def test_numbers_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("TASK", "7")
    keys = ("seed", "n_test", "family.pos.a", "replications", "cluster.workers")
    assert folders(*(f"{key}=${{oc.env:TASK}}" for key in keys)) == folders(*(f"{key}=7" for key in keys))


@pytest.mark.slow
def test_without_hydras_folders_a_sweep_leaves_only_its_results(main):
    main("-m", *QUICK, "seed=1,2")
    assert os.listdir() == ["outputs"]
    assert all(re.fullmatch(r"smoke-\w{6}-seed=[12]", name) for name in os.listdir("outputs"))


@pytest.mark.parametrize("flags", [["dry_run=true"], ["--cfg", "job"], ["--cfg", "all"]])
def test_looking_makes_no_folder(main, flags):
    main(*QUICK, "hydra.run.dir=one", *flags)
    main("-m", *QUICK, "seed=1,2", "hydra.sweep.dir=many", *flags)
    assert not os.listdir()


@pytest.mark.slow
def test_an_experiment_can_hold_its_sweep(tmp_path, main):
    text = """
        defaults: [smoke]
        hydra:
          mode: MULTIRUN
          sweep: {dir: swept}
          sweeper:
            params:
              seed: range(2)
              +n_test: 20,30
              quantifiers.MS.min_gap: 0.3
        """
    write(tmp_path / "conf" / "experiment" / "mine.yaml", text)
    main("-cd", "conf", *QUICK, "+experiment=mine", "n_test=40")
    assert studies_in("swept") == ["seed=0", "seed=1"]
    summary = simstudy.combine_studies("swept")
    assert summary.n_test.values.tolist() == [40]
    assert '"min_gap": 0.3' in summary.attrs["quantifier_options"]

    write(tmp_path / "conf" / "experiment" / "mine.yaml", text.replace("mode: MULTIRUN", "mode: null"))
    assert len(folders("+experiment=mine", config_dir=Path("conf"), multirun=True)) == 4
    with pytest.warns(UserWarning, match="has no effect without --multirun") as caught:
        assert len(folders("+experiment=mine", config_dir=Path("conf"))) == 1
    assert [str(warning.message).split()[0] for warning in caught] == ["hydra.sweeper.params", "hydra.sweep.dir"]


def test_a_search_path_brings_configs_and_plug_ins(tmp_path, monkeypatch):
    lab = tmp_path / "scratch é"
    write(lab / "experiment" / "smoke.yaml", "seed: 9\n")
    write(lab / "quantifiers" / "lab.yaml", "Mean: {_target_: lab_methods.mean}\n")
    write(lab / "lab_methods.py", PLUG_IN)
    (request,) = runs_of(["hydra.searchpath=['file://${oc.env:SCRATCH}']", *QUICK, "quantifiers=lab"]).requests
    assert (request.design.seed, list(request.design.quantifiers)) == (9, ["Mean"])

    write(tmp_path / "site" / "lab_conf" / "__init__.py", "")
    write(tmp_path / "site" / "lab_conf" / "family" / "lab.yaml", "defaults: [normal]\npos: {mean: 5}\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    text = "defaults:\n  - override /family: lab\nhydra:\n  searchpath: [pkg://lab_conf]\n"
    write(tmp_path / "conf" / "whole.yaml", text)
    (request,) = runs_of([], config_dir=Path("conf"), config_name="whole").requests
    assert request.design.grid["pos_mean"] == (5,)

    with pytest.warns(UserWarning, match="file://nowhere, which does not exist"):
        folders("hydra.searchpath=[file://nowhere]")


def test_a_glob_sweeps_over_experiments():
    names = [folder.name.partition("-")[0] for folder in folders("+experiment=glob(normal*)", multirun=True)]
    assert names == ["normal_estimated", "normal_known"]


def test_cfg_prints_parts_and_resolves(main):
    assert yaml.safe_load(main(*QUICK, "--cfg", "job", "--package", "family.pos")) == {"a": [4, 6], "b": 2}
    assert yaml.safe_load(main("n_val=${n_test}", "--cfg", "job", "--resolve"))["n_val"] == 250
    arguments = ("hydra.run.dir=a${seed}", "--cfg", "hydra", "-p", "hydra.run")
    assert yaml.safe_load(main(*arguments)) == {"dir": "a${seed}"}
    assert yaml.safe_load(main(*arguments, "--resolve")) == {"dir": "a0"}
    everything = yaml.safe_load(main("hydra/launcher=submitit_slurm", "--cfg", "all", "--resolve"))
    assert (everything["seed"], everything["hydra"]["launcher"]["name"]) == (0, "simstudy")


@pytest.mark.slow
def test_info_shows_where_the_config_comes_from(tmp_path):
    done = command("--info", "+experiment=normal_known", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for text in ("JoblibLauncher", "Config search path", "experiment/normal_known", "family/normal", "cluster/local"):
        assert text in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("output=${oc.env:NOT_SET}/run", "output: Environment variable 'NOT_SET' not found"),
        ("output=${hydra:runtime.cdw}", "output: hydra.runtime.cdw has no value"),
        ("output=${hydra:runtime.output_dir}", "output: hydra.runtime.output_dir has no value"),
        ("output=${seed", "output: the interpolation is broken"),
        ("hydra.run.dir=${sede}", "hydra.run.dir: Interpolation key 'sede' not found"),
        ("hydra.run.dri=x", "hydra.run.dri"),
        ("hydra.job.chdir=true", "Add hydra.run.dir"),
        ("hydra={run:{dir:x}}", "hydra.KEY=VALUE"),
        ("hydra.searchpath=here", "Give a list"),
        ("-m hydra/launcher=jobib", "Did you mean 'joblib'"),
        ("-m hydra/launcher=joblib hydra.launcher.n_jobs=many", "hydra.launcher.n_jobs"),
        ("-m hydra/launcher=joblib hydra.launcher.n_jobs=1,2", "Hydra's own config"),
        ("-m +experiment=glob(nothing*)", "gives no value"),
        ("-m seed=range(200) n_test=range(1,200)", "10,000 runs"),
        ("-m seed=range(1000000000000)", "10,000 runs"),
        ("-m n_test=10,0 hydra.sweep.dir=runs", "n_test=0"),
        ("-m seed=1,2 hydra.sweep.dir=runs hydra.sweep.subdir=same", f"would share runs{os.sep}same"),
        ("-m seed=1,2 hydra.sweep.dir=runs/${seed}", "in hydra.sweep.subdir instead"),
        ("-m seed=1,2 hydra.launcher=joblib", "Write hydra/launcher=NAME"),
        ("output=${HOME}", "${oc.env:NAME}"),
        ("hydra.run.dir=a hydra.job.chdir=true family=empirical family.file=b.csv", "${hydra:runtime.cwd}/b.csv"),
        ("--resolve", "--cfg job"),
        ("--cfg job --package famly", "Did you mean 'family'"),
        ("--info defualts", "Did you mean 'defaults'"),
    ],
)
def test_mistakes_take_one_line_and_write_nothing(main, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        main(*arguments.split())
    assert "\n" not in str(caught.value)
    assert not os.listdir()


TEXT = st.text(st.sampled_from("ab1e.é ,=()[]{}:'\"\\/@-_x$*~+"), min_size=1, max_size=12).filter(
    lambda t: "${" not in t
)


@given(TEXT, TEXT)
def test_labels_and_paths_pass_through_hydras_grammar_unchanged(label, path):
    key = f"quantifiers.{label.replace('=', '')}.min_gap"
    arguments, expected = [f"{key}=0.5", f"output=/{path}"], {key: 0.5, "output": f"/{path}"}
    assert settings_of(arguments) == expected
    given = parsed(in_hydras_grammar(arguments))
    as_the_sweeper_writes = [f"{part.get_key_element()}={part.get_value_element_as_str()}" for part in given]
    assert values_of(parsed(as_the_sweeper_writes)) == expected


@pytest.mark.slow
def test_the_installed_command_equals_the_module(tmp_path):
    write(tmp_path / "mine" / "methods.py", PLUG_IN)
    arguments = ["quantifiers.Mean._target_=mine.methods.mean", "--cfg", "job"]
    script = shutil.which("simstudy", path=sysconfig.get_path("scripts"))
    done = subprocess.run([script, *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == command(*arguments, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "launcher",
    [
        slow("joblib hydra.launcher.n_jobs=2"),
        slow("submitit_local"),
        pytest.param("submitit_slurm hydra.launcher.mem_gb=2 hydra.launcher.timeout_min=5", marks=pytest.mark.system),
    ],
)
def test_a_launcher_gives_the_same_numbers_and_short_errors(tmp_path, launcher):
    write(tmp_path / "conf" / "launched_methods.py", PLUG_IN)
    study = ["-m", "-cd", "conf", *QUICK, "quantifiers.Mean._target_=launched_methods.mean", "seed=1,2,3"]
    assert command(*study, "output=here", cwd=tmp_path).returncode == 0
    with claimed(tmp_path / "there" / "seed=2"):
        done = command(*study, *f"hydra/launcher={launcher}".split(), "hydra.sweep.dir=there", cwd=tmp_path)
    assert done.returncode == 2, done.stderr
    # submitit complains of a Slurm without accounting, such as that of scripts/slurm.sh.
    (error,) = [line for line in done.stderr.splitlines() if "sacct" not in line and "accounting" not in line]
    assert re.match(r"Error: \S+seed=2 is in use by another run", error)
    assert re.findall(r"Results: \S+/(seed=\d)", done.stdout) == ["seed=1", "seed=3"]
    for name in ("seed=1", "seed=3"):
        assert_same_estimates(tmp_path / "here" / name, tmp_path / "there" / name)


@pytest.mark.system
def test_a_sweep_that_slurm_refuses_ends_in_a_message(tmp_path):
    launcher = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=nowhere")
    done = command("-m", *QUICK, "seed=1,2", *launcher, cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "partition" in done.stderr.splitlines()[-2]
