import numpy as np
import pandas as pd
import pytest
from helpers import LEQUA_SHARES, command, lequa_items, lequa_task

from simstudy import InputError
from simstudy._io.lequa_files import find_samples, read_sample
from simstudy._workflows import lequa_experiment


@pytest.fixture
def data(tmp_path):
    return lequa_task(tmp_path)


@pytest.mark.slow
def test_samples_meet_their_prevalences_by_id(data):
    done = command("data=.", "output=out", module="simstudy.lequa", cwd=data)
    assert done.returncode == 0, done.stderr
    table, submission = pd.read_csv(data / "out" / "table1.csv", index_col=0), pd.read_csv(data / "out" / "SCS.txt")
    assert (list(table), list(table.index)) == (["bias", "variance", "mae", "rae"], ["MS", "SCS", "CS", "CS (kde)"])
    assert (list(submission), submission.id.tolist()) == (["id", "0", "1"], list(range(12)))
    assert table.mae["SCS"] == pytest.approx(np.abs(submission["1"] - LEQUA_SHARES).mean())
    assert table.mae["SCS"] < np.abs(submission["1"] - LEQUA_SHARES[sorted(range(12), key=str)]).mean() / 2
    assert len(list((data / "out").glob("figure?.p*"))) == 6
    (data / "test_prevalences.txt").unlink()
    assert command("data=.", "output=out", "figures=false", module="simstudy.lequa", cwd=data).returncode == 0
    assert pd.read_csv(data / "out" / "SCS.txt").equals(submission)
    assert not (data / "out" / "table1.csv").exists()


def test_validation_items_never_reach_the_classifier(monkeypatch):
    features, positive = lequa_items(np.random.default_rng(2), 400, 100).to_numpy(), np.arange(500) < 400
    seen, original = [], lequa_experiment.CalibratedClassifierCV.fit

    def spy(self, X, y):
        seen.append((X[:, 0], y, self.cv))
        return original(self, X, y)

    monkeypatch.setattr(lequa_experiment.CalibratedClassifierCV, "fit", spy)
    scorer = lequa_experiment.train_scorer(features, positive, 0)
    ((trained, labels, folds),) = seen
    unseen = features[~np.isin(features[:, 0], trained)]
    assert (labels.sum(), (~labels).sum(), len(unseen)) == (320, 320, 100)
    assert np.sort(scorer.scores(unseen)) == pytest.approx(np.sort(scorer.val_scores))
    assert not any(np.isin(trained[held_out], trained[kept]).any() for kept, held_out in folds)


def test_bad_samples_are_named(data):
    path, names = data / "test_samples" / "3.txt", list("0123")
    frame = pd.DataFrame(np.loadtxt(path, delimiter=",", skiprows=1))
    frame.to_csv(path, sep=";", decimal=",")
    np.testing.assert_array_equal(read_sample(path, names), frame)
    for changed in (frame.iloc[:, :3], frame.assign(more=1.0)):
        changed.to_csv(path, index=False)
        with pytest.raises(InputError, match=r"3\.txt.*the 4 columns"):
            read_sample(path, names)
    path.unlink()
    with pytest.raises(InputError, match="id 3"):
        find_samples(data, "test", 2)


@pytest.mark.slow
def test_an_undefined_estimate_gets_the_stated_fallback(data):
    pd.DataFrame(np.full((100, 4), 9.0)).to_csv(data / "test_samples" / "3.txt", index=False)  # beyond the region
    done = command("data=.", "output=out", "figures=false", module="simstudy.lequa", cwd=data)
    assert "MS is undefined for 1 samples, such as 3" in done.stderr
    assert "mean score" in done.stderr
    submission, table = pd.read_csv(data / "out" / "MS.txt"), pd.read_csv(data / "out" / "table1.csv", index_col=0)
    assert submission["1"][3] > 0.99
    assert table.mae["MS"] == pytest.approx(np.abs(submission["1"].to_numpy() - LEQUA_SHARES).mean())
