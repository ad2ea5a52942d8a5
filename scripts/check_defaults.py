"""Measure the defaults on real data: ``python scripts/check_defaults.py CHECK FILE...``.

folds FEATURES        The bias and coverage after `fit`. FEATURES is an .npz with features and label, or a table.
small_files SCORES    HDy's MSE over OWS's, on small samples of a score file and on the whole of it.
"""

import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import simstudy
from simstudy import multiclass, quantifiers

SAMPLES, PER_CLASS, TEST_SIZE = 400, 500, 500


def labelled_features(path):
    if path.endswith(".npz"):
        return np.load(path)["features"], np.load(path)["label"]
    table = pd.read_csv(path)
    return table.drop(columns="label").to_numpy(float), table.label.to_numpy()


def one_fit(features, labels, name, shares, seed):
    """Return whether each method's intervals hold the truth, and its errors."""
    rng = np.random.default_rng(seed)
    classifier = {
        "logistic regression": LogisticRegression(max_iter=1000),
        "SGD": SGDClassifier(random_state=seed),
        "forest": RandomForestClassifier(30, random_state=seed),
    }[name]
    decks = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)[: len(shares)]]
    training = np.concatenate([deck[:PER_CLASS] for deck in decks])
    test = np.concatenate([deck[PER_CLASS:][: round(TEST_SIZE * p)] for deck, p in zip(decks, shares, strict=True)])
    package, truth = (quantifiers, shares[1]) if len(shares) == 2 else (multiclass, np.array(shares))
    found = []
    with warnings.catch_warnings(action="ignore"):
        for method in (package.OWS, package.PACC):
            if method is quantifiers.PACC and name == "SGD":  # it needs probabilities
                method = lambda classifier: quantifiers.PACC(classifier, calibrate="beta")  # noqa: E731
            fitted = method(make_pipeline(StandardScaler(), classifier)).fit(features[training], labels[training])
            scorer = getattr(fitted.classifier_, "decision_function" if name == "SGD" else "predict_proba")
            low, high = fitted.interval(scorer(features[test]))
            found.append([(low <= truth) & (truth <= high), fitted.predict(features[test]) - truth])
    return found


def folds(path):
    features, labels = labelled_features(path)
    shares = [0.9, 0.1] if len(np.unique(labels)) == 2 else [0.1, 0.2, 0.7]
    for name in ("logistic regression", "SGD", "forest"):
        found = Parallel(-1)(delayed(one_fit)(features, labels, name, shares, seed) for seed in range(SAMPLES))
        for method, (coverage, bias) in zip(("OWS", "PACC"), np.mean(found, axis=0), strict=True):
            print(f"{name}, {method}: bias {bias.round(3)}, coverage {coverage.round(3)}", flush=True)


def hdy_over_ows(scores, **keys):
    with tempfile.TemporaryDirectory() as folder:
        settings = {"family.file": scores, "quantifiers": ["HDy", "OWS"], "figures": False, "progress": False}
        mse = simstudy.run_study("my_scores", output=folder, **settings | keys).summary.overall_mse
    return float(mse[0] / mse[1])


def small_files(path):
    scores = pd.read_csv(path)
    print(f"The whole file: {hdy_over_ows(scores):.2f}")
    for seed in range(10):
        sample = scores.sample(200, random_state=seed)
        replaced = hdy_over_ows(sample, **{"family.replace": True})
        print(f"200 rows: {hdy_over_ows(sample):.2f}; with replacement {replaced:.2f}", flush=True)


if __name__ == "__main__":
    {"folds": folds, "small_files": small_files}[sys.argv[1]](*sys.argv[2:])
