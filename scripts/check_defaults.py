"""Print the figures on real data that the manual gives for the defaults.

Usage: python scripts/check_defaults.py CHECK FILE

folds          FILE is a table or an .npz of features: the bias and the coverage after `fit`
small_files    FILE holds labelled scores: HDy's MSE over OWS's, on small samples of it and on the whole
prior_shift    FILE holds labelled posteriors: how often the test of prior shift warns
"""

import argparse
import itertools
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
from simstudy.multiclass._posterior_batch import labelled_from
from simstudy.multiclass._prior_shift import about_mixture

CLASSIFIERS = {
    "logistic regression": LogisticRegression(max_iter=1000),
    "SGD": SGDClassifier(),
    "SGD, log loss": SGDClassifier(loss="log_loss"),
    "forest": RandomForestClassifier(),
}
FITS, PER_CLASS, TEST_SIZE = 300, 500, 500
KINDS_OF_POSTERIORS = {
    "real": lambda rows: rows,
    "confident": lambda rows: rows**5,
    "hard": lambda rows: np.eye(rows.shape[1])[rows.argmax(axis=1)],
}
SIZES = [(10, 500), (50, 500), (200, 500), (300, 20)]  # labels per class, and test items


def shuffled_classes(labels, rng):
    return [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]


def one_fit(features, labels, classifier, shares, seed):
    """Return, for OWS and PACC, whether the intervals hold the truth, and errors: usual, after a refit, unclipped."""
    decks = shuffled_classes(labels, np.random.default_rng(seed))[: len(shares)]
    training = np.concatenate([deck[:PER_CLASS] for deck in decks])
    test = np.concatenate([deck[PER_CLASS:][: round(TEST_SIZE * p)] for deck, p in zip(decks, shares, strict=True)])
    package, truth = (quantifiers, shares[1]) if len(shares) == 2 else (multiclass, np.array(shares))
    pipeline = make_pipeline(StandardScaler(), classifier.set_params(random_state=seed))
    with warnings.catch_warnings(action="ignore"):
        ows = package.OWS(pipeline).fit(features[training], labels[training])
        has_probabilities = hasattr(ows.classifier_, "predict_proba")
        scores, of_refit = (
            getattr(scorer, "predict_proba" if has_probabilities else "decision_function")(features[test])
            for scorer in (ows.classifier_, pipeline.fit(features[training], labels[training]))
        )
        pacc = package.PACC(calibrate="beta" if package is quantifiers and not has_probabilities else "none")
        vars(pacc).update({name: own for name, own in vars(ows).items() if name not in vars(pacc)})  # the same fit
        found = []
        for method in (ows, pacc):
            low, high = method.interval(scores)
            errors = [method.aggregate(own) - truth for own in (scores, of_refit)]
            method.clip = False  # which matters for two classes only
            found.append([(low <= truth) & (truth <= high), *errors, method.aggregate(scores) - truth])
    return found


def folds(path):
    if path.endswith(".npz"):
        features, labels = np.load(path)["features"], np.load(path)["label"]
    else:
        table = pd.read_csv(path)
        features, labels = table.drop(columns="label").to_numpy(float), table.label.to_numpy()
    shares = [0.9, 0.1] if len(np.unique(labels)) == 2 else [0.1, 0.2, 0.7]
    for name, classifier in CLASSIFIERS.items():
        fits = Parallel(-1)(delayed(one_fit)(features, labels, classifier, shares, seed) for seed in range(FITS))
        for method, own in zip(("OWS", "PACC"), np.swapaxes(fits, 0, 1), strict=True):
            coverage, bias, refitted, unclipped = own.mean(axis=0).round(3)
            error = (own[:, 1].std(axis=0) / FITS**0.5).round(3)
            print(f"{name}, {method}: bias {bias} ({error}), unclipped {unclipped}, coverage {coverage}; ", end="")
            print(f"bias after a refit {refitted}", flush=True)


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


def alarms(posteriors, labels, per_class, n_test, unseen, samples):
    """Return the share of warnings. The class `unseen`, if any, loses its column and is 30% of the test set."""
    rng, known = np.random.default_rng(0), [label for label in range(posteriors.shape[1]) if label != unseen]
    posteriors = posteriors[:, known] + 1e-300
    posteriors, warned = (posteriors / posteriors.sum(axis=1, keepdims=True)).T, 0
    for _ in range(samples):
        decks, n_unseen = shuffled_classes(labels, rng), 0 if unseen is None else round(0.3 * n_test)
        counts = rng.multinomial(n_test - n_unseen, rng.dirichlet(np.ones(len(known))))
        validation = np.concatenate([decks[label][:per_class] for label in known])
        test = [decks[label][per_class:][:count] for label, count in zip(known, counts, strict=True)]
        test = np.concatenate(test + ([decks[unseen][:n_unseen]] if n_unseen else []))
        labelled = labelled_from(posteriors[:, validation], np.arange(len(known)).repeat(per_class))
        warned += about_mixture(labelled, posteriors[:, test]) is not None
    return warned / samples


def prior_shift(path):
    table = pd.read_csv(path)
    names = list(table.columns.drop("label"))
    posteriors, labels = table[names].to_numpy(), table.label.map(names.index).to_numpy()
    for (kind, changed), sizes in itertools.product(KINDS_OF_POSTERIORS.items(), SIZES):
        print(f"False alarms, {kind}, {sizes}: {alarms(changed(posteriors), labels, *sizes, None, 2000):.1%}")
    for unseen, name in enumerate(names):
        print(f"Noticed, with 30% of {name}: {alarms(posteriors, labels, 200, 500, unseen, 200):.0%}")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (folds, small_files, prior_shift)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("file")
    arguments = parser.parse_args()
    checks[arguments.check](arguments.file)
