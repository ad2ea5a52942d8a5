"""The recommendation, the changes and the plan, for many classes."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulated
from multiclass_twins import gaussian_sample

from simstudy import InputError, estimate_prevalence, multiclass, plan_validation

NAMES = ["a$1$", "b", "c"]
pytestmark = pytest.mark.filterwarnings("ignore::simstudy.quantifiers.QuantifierWarning")


def tables(validation_counts, test_counts, seed=0):
    scores, labels, test = gaussian_sample(seed, validation_counts, test_counts)
    return pd.DataFrame(scores, columns=NAMES).assign(label=np.array(NAMES)[labels]), pd.DataFrame(test, columns=NAMES)


def remembering(val_scores, val_labels, test_scores):
    """Exact on posteriors that it has seen, and useless on others."""
    seen = [np.isin(test_scores[:, 0], val_scores[val_labels == label, 0]).sum() for label in range(3)]
    return (np.array(seen) + 1e-9) / (sum(seen) + 3e-9)


def test_the_simulation_finds_biases_and_the_more_precise_method():
    validation, test = tables([200, 200, 200], [50, 100, 350])
    labels = {"PCC": multiclass.PCC(), "remembering": remembering, "ACC": multiclass.ACC()}
    labels["SLD bcts"] = multiclass.SLD(calibrate="bcts")
    rows = estimate_prevalence(validation, test, quantifiers=labels, trials=200).set_index(["quantifier", "category"])
    assert rows.recommended["SLD bcts"].all()  # the fixed order of preference would take ACC
    is_biased = rows.note.str.contains("Biased").groupby("quantifier").any()
    assert is_biased.index[is_biased].tolist() == ["PCC", "remembering"]
    stated = float(rows.note["PCC", "c"].split("by about ")[1].removesuffix("."))
    shares, class_means = rows.estimate["SLD bcts"].to_numpy(), validation.groupby("label").c.mean().to_numpy()
    assert stated == pytest.approx(class_means @ shares - shares[2], abs=0.02)


def test_changes_and_the_trend(tmp_path):
    validation, first = tables([300, 300, 300], [100, 300, 600])
    second = tables([300, 300, 300], [500, 300, 200], seed=1)[1]
    test = pd.concat([second.assign(year=2025), first.assign(year=2024)])
    keys = {"by": "year", "quantifiers": ["PACC"], "trials": 0, "progress": False, "return_changes": True}
    for _ in range(2):  # its own files may be replaced
        rows, changes = estimate_prevalence(
            validation, test, output=tmp_path / "a.csv", figure=tmp_path / "a.svg", **keys
        )
    assert changes.category.tolist() == NAMES
    np.testing.assert_allclose(changes.change, np.diff(rows.estimate.to_numpy().reshape(2, 3), axis=0)[0])
    assert ((changes.low < [0.4, 0, -0.4]) & (changes.high > [0.4, 0, -0.4])).all()
    widths = (rows.high - rows.low).to_numpy().reshape(2, 3)
    assert (changes.high - changes.low)[1] < 0.95 * np.hypot(*widths[:, 1])  # the shared labels' error partly cancels
    np.testing.assert_allclose(pd.read_csv(tmp_path / "a-changes.csv").low, changes.low)
    assert "a$1$" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_planned_size_meets_its_target_in_a_fresh_study():
    keys = {"scenario": "gaussian", "prevalence": [0.2, 0.3, 0.5], "n_test": 400, "quantifiers": ["PCC", "PACC"]}
    plan = plan_validation(0.09, replications=600, max_n_val=5000, progress=False, **keys).set_index("quantifier")
    assert "the method's bias" in plan.note["PCC"]
    outcome = simulated(n_val=int(plan.n_val["PACC"]), replications=1500, seed=1, **keys)
    within = (np.abs(outcome.values[0, 0, 1] - outcome.truths[0]) <= 0.09).mean(axis=0)
    assert within.min() == pytest.approx(0.95, abs=0.025)


def test_a_plan_may_need_more_labels_than_the_file_has():
    validation, _ = tables([40, 40, 40], [1, 1, 1])
    keys = {"n_test": 1000, "quantifiers": ["CC", "PACC"], "replications": 200, "max_n_val": 5000, "progress": False}
    with pytest.warns(UserWarning, match="only 40 items of its rarest class"):
        plan = plan_validation(0.07, validation, **keys).set_index("quantifier")
    assert plan.n_val["PACC"] > 120
    assert "the method's bias" in plan.note["CC"]  # although it cancels over uniform shares
    with pytest.raises(InputError, match="validation and scenario both give scores"):
        plan_validation(0.07, validation, scenario="gaussian")
