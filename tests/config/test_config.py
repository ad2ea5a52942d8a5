import re
import tarfile

import pytest
import xarray as xr
from helpers import ROOT, in_process, write

import simstudy
from simstudy import InputError
from simstudy._cli.runs import runs_of
from simstudy._config.files import ConfigFiles


def request(*arguments, **folders):
    return runs_of(arguments, **folders).requests[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replicatons=5", "'replicatons'. Did you mean 'replications'"),
        ("+n_tset=5", "Did you mean 'n_test'"),
        ("+experiment=beta_gird", "Did you mean 'beta_grid'"),
        ("family=bta", "Did you mean 'beta'"),
        ("quantifiers=sweep", "Did you mean 'sweeps'"),
        ("cluster=slrum", "Did you mean 'slurm'"),
        ("family.pos.mean=1", "family.pos: Unknown parameter of Beta 'mean'"),
        ("+family.a=1", "family.pos.a"),
        ("+family.fiel=x", "'fiel'"),
        ("family.pos.a=-1", "family.pos.a=-1 is impossible"),
        ("family.pos.a=[2,nan]", "family.pos.a=nan"),
        ("family.pos.a=big", "family.pos.a='big'"),
        ("family=uniform family.pos.low=[0.5,2]", "family.pos.low=2"),
        ("family=scipy family.name=gama", "Did you mean 'gamma'"),
        ("family=scipy family.name=gamma", "family.pos.a is missing"),
        ("family=empirical", "family.file is missing"),
        ("family.neg.b={tie:pos.c}", "family.neg.b.tie"),
        ("family.neg.b={tie:pos.a} family.pos.a={tie:neg.b}", "circle"),
        ("family.neg.b={tie:pos.a,scale:-1}", "family.neg.b=-4"),
        ("prevalence=[0.5,1.2]", "prevalence=1.2"),
        ("prevalence=[]", "prevalence=[] is empty"),
        ("prevalence=[0.5,0.50]", "repeats 0.5"),
        ("prevalence=0.1,0.2", "--multirun"),
        ("prevalence=[0.1,", "cannot be read"),
        ("n_test=0", "n_test=0"),
        ("n_test=true", "n_test=True"),
        ("n_val=10.5", "n_val=10.5"),
        ("replications=-3", "replications=-3"),
        ("replications=1e12", "limit"),
        ("replications=1e8 +experiment=beta_grid", "the limit is"),
        ("n_val=10 val_prevalence=0.01", "leaves a class"),
        ("sampling=random", "fixed, binomial"),
        ("baseline=OWS", "Unknown baseline 'OWS'"),
        ("clip=maybe", "clip='maybe'"),
        ("quantifiers.SCS.rate=known", "quantifiers.SCS: Unknown option 'rate'"),
        ("quantifiers.SCS.rates=smooth", "quantifiers.SCS: Unknown rates 'smooth'"),
        ("quantifiers.MS.clip=false", "study's own clip key"),
        ("quantifiers.X._target_=simstudy.quantifiers.SCZ", "Did you mean 'SCS'"),
        ("quantifiers.X._target_=nowhere.f", "cannot be loaded"),
        ("quantifiers.SSC.min_gap=0.1", "quantifiers.SSC"),
        ("cluster.workers=0", "cluster.workers=0"),
        ("cluster.partition=x", "cluster.partition"),
        ("cluster=remote", "cluster.address"),
        ("cluster=slurm cluster.account=a;rm", "job script"),
        ("figures.measures=[msee]", "bias, variance"),
        ("figures.slice.n_test=7", "Choose from: 250"),
        ("seed=${nothing}", "seed"),
        ("smoke", "key=value"),
        ("quantifiers.Cs=null", "quantifiers.Cs cannot be removed"),
        ("family.neg.b.tie=pos.a", "family.neg.b={tie:"),
        ("family=normal quantifiers.SCS.boundary=reflect", "needs scores in [0, 1]"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        request(*arguments.split())


@pytest.mark.parametrize("name", sorted(set(ConfigFiles().options("experiment")) - {"my_scores"}))
@pytest.mark.slow
def test_experiments_have_their_published_sizes(name):
    design = request(f"+experiment={name}").design
    sizes = {
        "beta_grid": (528, 2000),
        "normal_known": (54, 10_000),
        "normal_estimated": (324, 10_000),
        "skew_normal": (72, 1000),
    }
    assert (design.grid.size, design.replications) == sizes[name] if name in sizes else design.grid.size > 1


def test_the_folder_follows_the_design_alone():
    folder = request("+experiment=smoke").folder
    same = "replications=1e4 clip=false baseline=CS cluster=processes figures=false n_test=100.0 family.pos.a=[6.0,4]"
    assert request("experiment=smoke", *same.split()).folder == folder
    assert request("+experiment=smoke", "seed=1").folder != folder
    assert request(r"output=résultats (a=1), \${x}").folder.name == "résultats (a=1), ${x}"


def test_another_family_or_set_leaves_nothing_behind():
    design = request("+experiment=sweep_tuning", "family=normal", "quantifiers=thresholds", "baseline=MS").design
    assert list(design.grid)[4:] == ["pos_mean", "pos_sd", "neg_mean", "neg_sd"]
    assert "SCS 2h" not in design.quantifiers
    assert request("+experiment=beta_grid", "family=beta").design.grid.size == 528


@pytest.mark.parametrize("header", ["# @package _global_\n", ""])
def test_a_users_file_as_windows_saves_it_wins_over_a_built_in(tmp_path, header):
    text = f"{header}defaults:\n  - beta_grid\n  - override /quantifiers: thresholds\n"
    text += "replications: 1e2\nn_val: ${n_test}\n"
    write(tmp_path / "experiment" / "smoke.yaml", text, encoding="utf-8-sig", newline="\r\n")
    design = request("+experiment=smoke", "n_test=[30,40]", config_dir=tmp_path).design
    assert (design.replications, design.grid["n_val"], design.grid.size) == (100, (30, 40), 11 * 4 * 16)
    assert "TMAX" in design.quantifiers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_test: 5\nprevalence: [0.1,\nseed: 3: 4\n", r"mine.yaml, line \d"),
        ("seed: 1\nseed: 2\n", r"mine.yaml, line 2.*duplicate"),
        ("- 1\n- 2\n", "key: value"),
        ("n_tets: 5\n", "n_test"),
        ("family: {pos: {a:7, b: 2}}\n", "family.pos.a:7 has no value"),
        ("quantifiers:\n  MS:\n  OWS:\n", "quantifiers.OWS is empty"),
        ("defaults: [{family: normal}]\n", "override /family: normal"),
        ("output: ???\n", "output is missing"),
        ("defaults: [mine]\n", "builds on itself"),
        ("defaults:\n  - override /family: bet\n", "'bet'"),
        ("defaults:\n  - override /cluster: slurm\ncluster: {walltime: 12:00:00}\n", "quotes"),
    ],
)
def test_broken_files_are_named(tmp_path, text, message):
    write(tmp_path / "experiment" / "mine.yaml", text)
    with pytest.raises(InputError, match=message):
        request("+experiment=mine", config_dir=tmp_path)


def test_an_option_cannot_set_keys_outside_its_block(tmp_path):
    write(tmp_path / "quantifiers" / "mine.yaml", "# @package _global_\nquantifiers: [MS]\nn_test: 5\n")
    with pytest.raises(InputError, match="quantifiers/mine sets n_test"):
        request("quantifiers=mine", config_dir=tmp_path)


def test_a_stored_config_gives_the_same_design(tmp_path):
    original = request("+experiment=skew_normal", "seed=4", "+quantifiers.TAC=null")
    write(tmp_path / "config.yaml", original.config_text)
    assert request(config_dir=tmp_path, config_name="config").design.record() == original.design.record()


def test_a_stored_study_of_many_classes_repeats_although_its_config_has_a_binary_default(
    tmp_path, monkeypatch, own_modules
):
    with tarfile.open(ROOT / "tests" / "stored" / "format-3.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "conf")
    assert "val_prevalence: 0.5" in (tmp_path / "own" / "config.yaml").read_text(encoding="utf-8")
    assert in_process("--config-dir", "../own", "--config-name", "config", "output=again", "figures=false") == 0
    # Another version made them, on another kind of processor. That may move them by this much.
    stored, again = (simstudy.open_study(folder).estimates for folder in (tmp_path / "own", "again"))
    xr.testing.assert_allclose(stored, again, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("defaults: [coverage]\nquantifiers: {CS: null, TAC: null}", "SCS steps,SCS step counts,SCS,OWS"),
        ("defaults: [normal_known, override /quantifiers: sweeps]", "CC,TAC,MS,CS,SCS"),
        ("defaults: [normal_known.yaml, override /quantifiers: sweeps]", "CC,TAC,MS,CS,SCS"),
        ("quantifiers: {CC: null, MS: {min_gap: 0.3}}", "TAC,MS,CS,SCS"),
        ("quantifiers: [MS, OWS]\nquantifiers.MS.min_gap: 0.3", "MS,OWS"),
    ],
)
def test_a_set_holds_what_its_file_says(tmp_path, text, labels):
    write(tmp_path / "experiment" / "mine.yaml", text)
    quantifiers = request("+experiment=mine", config_dir=tmp_path).design.quantifiers
    assert ",".join(quantifiers) == labels
    assert "MS" not in quantifiers or quantifiers["MS"].options == ({"min_gap": 0.3} if "0.3" in text else {})


def test_options_reach_a_set_in_any_order_and_labels_with_dots():
    assert request("quantifiers.SCS.min_gap=0.1", "quantifiers=[MS,SCS]").design.quantifiers["SCS"].options == {
        "min_gap": 0.1
    }
    design = request("+experiment=sweep_tuning", "quantifiers.SCS gap 0.1.min_gap=0.2").design
    assert design.quantifiers["SCS gap 0.1"].options == {"min_gap": 0.2}
