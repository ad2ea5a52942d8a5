"""Hydra composes a config, and a schema validates it. Neither touches a result folder."""

import re
from pathlib import Path
from typing import Annotated
from unittest import mock

import pytest
from helpers import ROOT, design_of, in_process, write
from hydra._internal.config_loader_impl import ConfigLoaderImpl

from simstudy import InputError
from simstudy._config.design_keys import read_design, read_scenario
from simstudy._design.distortions import DISTORTIONS
from simstudy._scenarios.gaussian import GaussianScenario
from simstudy._schema.factor_keys import Factor, factor_of
from simstudy._schema.keys import Share
from simstudy._schema.scenario_keys import ScenarioKeys
from simstudy._schema.study_keys import StudyConfig
from simstudy._store.store import Store

NORMAL = {"_target_": "simstudy.families.Normal", "pos": {"mean": 1, "sd": 1}, "neg": {"mean": 0, "sd": 1}}
SMALL = ("figures=false", "theory=false", "replications=2", "quantifiers=[CC]", "output=out")


@pytest.fixture
def compositions():
    compose = ConfigLoaderImpl.load_configuration
    with mock.patch.object(ConfigLoaderImpl, "load_configuration", autospec=True, side_effect=compose) as spy:
        yield spy


def test_the_schema_can_be_built_directly():
    study = StudyConfig(family=NORMAL, quantifiers=["MS"], n_test=[1e2, 20], label_noise=0.1)
    design, notes = read_design(study, read_scenario(study))
    assert (design.grid["n_test"], notes) == ((20, 100), [])
    assert design.record() == design_of(family="normal", quantifiers=["MS"], n_test=[20, 100], label_noise=0.1).record()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": True}, "seed=True is not allowed. Give a whole number of at least 0."),
        ({"n_val": [10, 1e8]}, "n_val=100000000.0 is past the limit. Give at most 10,000,000."),
        ({"round_to": 1e-13}, "round_to=1e-13 is not allowed. Give a positive step"),
        ({"sampling": "fxed"}, "Unknown sampling 'fxed'. Did you mean 'fixed'? Choose from: fixed, binomial."),
        ({"theory": None}, "theory=None is not allowed. Give true or false."),
        ({"output": ["a"]}, "output=['a'] is not allowed. Give a folder."),
        ({"sede": 1, "n_test": 0}, "Unknown key 'sede'. Did you mean 'seed'?"),
    ],
)
def test_its_errors_are_ours(keys, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}"):
        StudyConfig(**keys)


def test_each_distortion_has_a_key_that_is_unset_by_default():
    assert dict.fromkeys(DISTORTIONS).items() <= StudyConfig.defaults().items()


def test_a_new_scenario_needs_only_its_schema(monkeypatch):
    class CloseKeys(ScenarioKeys):
        builds = (type("Close", (GaussianScenario,), {"name": "close"}),)
        default_set = "multiclass"

        separation: Annotated[Factor, factor_of(Share)] = 0.5

        def scenario(self, study, copy):
            return GaussianScenario({}, study.sampling, classes=("a", "b", "c"))

    monkeypatch.setattr("simstudy._config.design_keys.SCENARIOS", [CloseKeys])
    design = design_of(scenario={"kind": "close", "separation": [0.2, 0.1]})
    assert (design.grid["separation"], design.grid["prevalence"]) == ((0.1, 0.2), ("uniform",))
    assert "KDEy" in design.quantifiers
    with pytest.raises(InputError, match=r"scenario\.separation=2 is not allowed"):
        design_of(scenario={"kind": "close", "separation": 2})


def test_hydra_composes_for_python_only_if_there_are_files_to_merge(compositions):
    design_of(family="normal", quantifiers="leading", n_val="${n_test}")
    assert compositions.call_count == 0
    design_of("smoke")
    assert compositions.call_count == 1


@pytest.mark.parametrize("arguments", [["+experiment=smoke", "family=normal"], ["-m", "seed=1,2"]])
def test_a_command_composes_once(tmp_path, monkeypatch, compositions, arguments):
    monkeypatch.chdir(tmp_path)
    assert in_process(*arguments, *SMALL) == 0
    assert compositions.call_count == 1


def test_reading_a_config_opens_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = write(Path("scores.csv"), "score,label\n" + "".join(f"0.{i},{i % 2}\n" for i in range(10, 99)))
    assert in_process("family=empirical", "family.file=scores.csv", *SMALL) == 0
    scores.unlink()
    family = {"_target_": "simstudy.families.Empirical", "file": "scores.csv"}
    study = StudyConfig(family=family, quantifiers=["CC"], output="out")
    with mock.patch.object(Store, "__init__", side_effect=AssertionError), pytest.raises(InputError, match="scores"):
        read_design(study, read_scenario(study))
    assert design_of(family=family, output="out").scenario.scores  # the workflow finds the folder's copy


def test_one_file_imports_hydras_internals():
    files = [path for path in (ROOT / "simstudy").rglob("*.py") if "hydra._internal" in path.read_text("utf-8")]
    assert [path.name for path in files] == ["loader.py"]
