"""A tuned sweep of a user's, in a benchmark, as a job array, sent as a folder and drawn elsewhere."""

import html
import shutil

import pytest
from helpers import adjusted_mean, assert_same_estimates, assert_succeeded, command, feature_table, run, write

import simstudy

SWEEP = """
    from pathlib import Path

    from simstudy.quantifiers import Description, WeightedSweep

    Path("imported").touch()

    class GapWeighted(WeightedSweep):
        description = Description("the gap-weighted sweep")

        def __init__(self, power=2, **options):
            super().__init__(**options)
            self.power = power

        def weights(self, curve):
            return curve.gap**self.power
"""
EXPERIMENT = """
    defaults: [benchmark, _self_]
    scenario: {datasets: data, classifiers: {NB: {_target_: sklearn.naive_bayes.GaussianNB}}, test_sets: 5}
    replications: 4
    n_test: 20
    intervals: 0.9
    quantifiers:
      Mine: {_target_: my_weights.GapWeighted, power: {tune: [0, 4]}}
"""


def report_of(folder):
    pages = [(folder / name).read_text(encoding="utf-8") for name in ("report.html", "exhibits.tex")]
    return " ".join(html.unescape(" ".join(pages)).split())


def succeeds(*arguments, **options):
    assert_succeeded(command(*arguments, **options))


def mean_posterior(val_scores, val_labels, test_scores):
    return test_scores.mean(axis=0)


def test_a_benchmarks_report_says_how_each_method_was_applied(tmp_path):
    scenario = {"datasets": {"three": feature_table(3)}, "test_sets": 3}
    methods = {"PACC": {"_target_": "PACC"}, "MS": {"_target_": "MS"}, "two": adjusted_mean, "many": mean_posterior}
    methods["tuned"] = {"_target_": "KDEy", "bandwidth": {"tune": [0.1, 0.2]}}
    run(tmp_path, "benchmark", scenario=scenario, quantifiers=methods, replications=2, figures={"include": []})
    assert "against the rest: MS, two." in report_of(tmp_path)
    assert "kernel densities with tuned options (tuned)" in report_of(tmp_path)
    assert "the best bandwidth among 0.1 and 0.2" in report_of(tmp_path)
    assert "its bandwidth" not in report_of(tmp_path)
    assert "Kernel density estimation for multiclass quantification" in report_of(tmp_path)


@pytest.mark.slow
def test_all_of_them(tmp_path):
    sender, receiver = tmp_path / "sender", tmp_path / "receiver"
    write(sender / "conf" / "my_weights.py", SWEEP)
    write(sender / "conf" / "experiment" / "race.yaml", EXPERIMENT)
    for classes in (2, 3):
        write(sender / "data" / f"set{classes}.csv", feature_table(classes).to_csv(index=False))
    study = ["--config-dir", "conf", "+experiment=race", "output=race"]
    for part in (1, 0):
        succeeds(*study, "parts=2", f"part={part}", cwd=sender)
    succeeds(*study, "figures=false", cwd=sender)
    shutil.copytree(sender / "race", receiver / "sent", ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree(sender)

    succeeds("study=sent", module="simstudy.report", cwd=receiver)
    assert not (receiver / "imported").exists()
    assert "the gap-weighted sweep with tuned options (Mine)" in report_of(receiver / "sent")
    assert "For Mine, the interval is the analytic one" in report_of(receiver / "sent")
    assert "its power" not in report_of(receiver / "sent")
    assert "of the optimally weighted sweep: DyS, MS, CS, Mine." in report_of(receiver / "sent")
    sent = simstudy.open_study(receiver / "sent")
    splits_with_estimates = sent.estimates.status.sel(quantifier="Mine", test_set=0) == 1
    assert len(sent.choices()) == splits_with_estimates.sum()
    assert set(sent.choices().value) == {0, 4}

    succeeds("--config-dir", "sent", "--config-name", "config", "output=again", cwd=receiver)
    assert_same_estimates(receiver / "sent", receiver / "again")
