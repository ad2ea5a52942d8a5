"""A scenario, a method and a distortion that are defined outside the package appear wherever the built-in ones do.

``measures/test_own_measure.py`` shows the same for a measure.
"""

import html
import re
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pytest
from helpers import design_of, run, simulated
from pydantic import Field

import simstudy
from simstudy import InputError, figures
from simstudy._design.distortions import DISTORTIONS, Distortion
from simstudy._design.factors import Role
from simstudy._design.fingerprint import fingerprint
from simstudy._design.scenario import Drawn, Scenario, Wording
from simstudy._results.study import reader_of
from simstudy._scenarios import kinds
from simstudy._schema.factor_keys import Factor, factor_of
from simstudy._schema.keys import Share
from simstudy._schema.scenario_keys import ScenarioKeys
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.rounding import positives
from simstudy.families import Uniform
from simstudy.quantifiers import Description, Quantifier, Work
from simstudy.quantifiers._batch import Batch, Validation

REPORT_ONLY = {"include": []}


@dataclass(frozen=True, eq=False)
class TwoPoints(Scenario):
    name = "two_points"

    def sampler(self, seed):
        return self

    def batches(self, cells, replications, with_base):
        def sample(score, size):
            return np.full((len(replications), size), score)

        for place, cell in enumerate(cells):
            lower, upper = self.options["lower"], cell["upper"]
            n_pos = positives(cell["prevalence"], cell["n_test"])
            test = np.hstack([sample(lower, cell["n_test"] - n_pos), sample(upper, n_pos)])
            validation = Validation(sample(upper, 5), sample(lower, 5), unit=True)
            yield Drawn([place], slice(None), Batch(validation, test, truth=np.array([self.truth_of(cell)])))

    def wording(self):
        return Wording("two points", "Each class has a single score.", resampled=False)


class TwoPointsKeys(ScenarioKeys):
    builds = (TwoPoints,)

    lower: Share = 0.1
    upper: Annotated[Factor, factor_of(Share), Field(0.9)]


class MeanScore(Quantifier):
    description = Description(
        "the mean <score> & no more", [Work("Bella and others", 2010, "Means at 100%")], "takes the test set's mean"
    )

    def estimate_batch(self, val_pos, val_neg, test):
        return test.mean(axis=1)


class Ceiling(Distortion):
    name = "ceiling"
    noun = "highest score"
    help = "cuts the scores off"
    role = Role.POPULATION
    neutral = 1.0
    allowed = "a number in (0, 1]"
    sentence = "No score is above {}."

    @property
    def is_allowed(self):
        return 0 < self.value <= 1

    def on_scores(self, scores, unit):
        return np.minimum(scores, self.value)


@pytest.fixture(scope="module", autouse=True)
def exported():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(DISTORTIONS, Ceiling.name, Ceiling)
        kinds.SCENARIOS.append(TwoPointsKeys)
        yield
        kinds.SCENARIOS.remove(TwoPointsKeys)


SETTINGS = {"scenario": {"kind": "two_points", "upper": [0.6, 0.8]}, "quantifiers": {"mean": MeanScore}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(tmp_path_factory.mktemp("own"), **SETTINGS, figures=REPORT_ONLY)


def report_text(study):
    page = (study.folder / "report.html").read_text(encoding="utf-8")
    return html.unescape(re.sub(r"<(script|style).*?</\1>|<.*?>", "", page, flags=re.DOTALL))


def test_the_summary_and_a_table_have_the_scenarios_factor_and_the_method(study):
    summary = simstudy.open_study(study.folder).summary.squeeze()
    expected = 0.1 + (summary.upper - 0.1) * summary.prevalence - summary.prevalence
    np.testing.assert_allclose(summary.bias, expected.transpose(*summary.bias.dims))
    entries = figures.table(study, "bias", by="upper").to_frame()
    assert set(entries.quantifier) == {"mean"}
    np.testing.assert_allclose(entries.value, expected.mean("prevalence"))


def test_the_methods_paragraph_describes_both(study):
    text = report_text(study)
    assert "Each class has a single score." in text
    assert "The study covers\nthe mean <score> & no more (mean)" in text
    assert "mean takes the test set's mean." in text
    assert "Bella and others (2010). Means at 100%." in text
    source = (study.folder / "exhibits.tex").read_text(encoding="utf-8")
    assert r"\bibitem{bella2010} Bella and others (2010). Means at 100\%." in source


def test_the_folder_keeps_a_description_and_changing_it_is_no_edit(study, monkeypatch):
    stored = reader_of(simstudy.open_study(study.folder)).requested.quantifiers["mean"]
    assert (stored.factory, stored.description) == (None, MeanScore.description)
    before = fingerprint(MeanScore)
    monkeypatch.setattr(MeanScore, "description", Description("another title"))
    assert fingerprint(MeanScore) == before


def test_a_folder_refuses_another_value_of_the_scenarios_option(study):
    with pytest.raises(InputError, match=r"scenario.lower: stored 0.1, requested 0.2"):
        run(study.folder, **SETTINGS | {"scenario": SETTINGS["scenario"] | {"lower": 0.2}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"label_noise": 0.1}, "label_noise cannot be applied to scenario=two_points"),
        ({"sampling": "binomial"}, "sampling=binomial cannot be applied"),
        ({"val_sampling": "binomial"}, "val_sampling=binomial cannot be applied"),
        ({"quantifiers": ["Mixed"]}, "needs a base sample"),
        ({"quantifiers": {"TAC": {"_target_": "TAC", "rates": "known"}}}, "needs scenario=scores"),
        ({"scenario": {"kind": "two_points", "upper": 2}}, "scenario.upper=2 is not allowed"),
    ],
)
def test_a_scenario_is_refused_what_it_has_not_declared(keys, message):
    with pytest.raises(InputError, match=message):
        design_of(**SETTINGS | keys)


def changed_batch(**changes):
    def changed(batch):
        return replace(batch, **{name: change(batch) for name, change in changes.items()})

    return lambda draws: [own._replace(batch=changed(own.batch)) for own in draws]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (changed_batch(test=lambda batch: batch.test[:, ::-1]), "not sorted"),
        (changed_batch(validation=lambda batch: Validation(batch.test[:, ::-1], batch.test, True)), "not sorted"),
        (changed_batch(validation=lambda batch: Validation(batch.test[:2], batch.test[:2], True)), "neither 3 rows"),
        (changed_batch(test=lambda batch: batch.test[:1]), r"shape \(1, 250\), for 3 rows"),
        (changed_batch(test=lambda batch: batch.test[:, :30]), "with n_test=250"),
        (changed_batch(truth=lambda batch: None), "without a truth"),
        (lambda draws: draws[:-1], "yields 12 rows for 3 replications of 5 cells"),
        (lambda draws: draws + draws[:1], "yields 18 rows"),
    ],
)
def test_a_samplers_mistake_stops_the_study(monkeypatch, mistake, message):
    batches = TwoPoints.batches
    monkeypatch.setattr(TwoPoints, "batches", lambda *arguments: iter(mistake(list(batches(*arguments)))))
    with pytest.raises(InputError, match=f"scenario=two_points.*{message}"):
        simulated(**SETTINGS, replications=3)


def test_a_distortion_is_a_factor_with_theory_and_words(tmp_path):
    keys = {"family": {"pos": Uniform(0, 1), "neg": Uniform(0, 1)}, "prevalence": 0.5}
    study = run(tmp_path, **keys, ceiling=[0.5, 1], quantifiers=["PCC"], theory=True, figures=REPORT_ONLY)
    summary = study.summary.squeeze()
    np.testing.assert_allclose(summary.bias_theory, [-1 / 8, 0], atol=1e-4)  # the mean of min(u, 1/2) is 3/8
    assert (abs(summary.bias - summary.bias_theory) < 4 * summary.bias_mcse).all()
    np.testing.assert_allclose(figures.table(study, "bias", by="ceiling").to_frame().value, summary.bias)
    assert "No score is above the highest score." in report_text(study)


def test_a_distortions_key_is_checked_and_its_neutral_value_changes_nothing():
    small = {"replications": 3, "n_test": 20, "n_val": 20, "quantifiers": ["PCC"]}
    np.testing.assert_array_equal(simulated(**small).values, simulated(**small, ceiling=1).values)
    assert StudyConfig.declared()["ceiling"].description == "cuts the scores off"
    with pytest.raises(InputError, match=r"ceiling=2 is not allowed. Give a number in \(0, 1\]"):
        design_of(ceiling=2)
    with pytest.raises(InputError, match="ceiling cannot be applied to a study of many classes"):
        design_of(scenario="gaussian", ceiling=0.5)
