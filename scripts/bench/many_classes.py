"""Time PACC, SLD and KDEy in one library, and print JSON. The peers run this in an environment of their own."""

import json
import sys
import time

import numpy as np
from scipy.special import softmax

SEPARATIONS = {3: 1.45, 10: 2.25, 28: 2.75}  # by the number of classes; each gives an accuracy of about 0.76
SIZE, SETS = 1000, 200
PEERS_SETS = {"PACC": 40, "SLD": 40, "KDEy": 5}  # they take the sets one by one, so a few tell their speed


def samples(classes):
    rng, separation = np.random.default_rng(0), SEPARATIONS[classes]

    def posteriors(labels):
        return softmax(separation * (rng.normal(size=(SIZE, classes)) + separation * np.eye(classes)[labels]), axis=1)

    labels = np.arange(SIZE) % classes
    tests = [posteriors(rng.choice(classes, SIZE, p=shares)) for shares in rng.dirichlet(np.ones(classes), SETS)]
    return posteriors(labels), labels, np.array(tests)


def simstudy(method, scores, labels):
    from simstudy import multiclass

    return getattr(multiclass, method)().fit_scores(scores, labels).aggregate_many


def quapy(method, scores, labels):
    from quapy.method.aggregative import EMQ, PACC, KDEyML
    from sklearn.linear_model import LogisticRegression

    classifier = LogisticRegression().fit(scores, labels)  # it only supplies the class names
    quantifier = {"PACC": PACC, "SLD": EMQ, "KDEy": KDEyML}[method](classifier, fit_classifier=False, val_split=None)
    quantifier.classifier_fit_predict(scores, labels)  # where EMQ notes the training shares
    quantifier.aggregation_fit(scores, labels)
    return lambda tests: [quantifier.aggregate(test) for test in tests]


def mlquantify(method, scores, labels):
    from mlquantify.counting import GPACC
    from mlquantify.likelihood import EMQ
    from mlquantify.matching import KDEyML

    quantifier = {"PACC": GPACC, "SLD": EMQ, "KDEy": KDEyML}[method]()
    quantifier.aggregate(scores, scores, labels)  # which fits all but EMQ for the calls that follow
    again = (scores, labels) if method == "SLD" else ()
    return lambda tests: [quantifier.aggregate(test, *again) for test in tests]


def timed(library, method, classes):
    scores, labels, tests = samples(classes)
    estimate = {"simstudy": simstudy, "quapy": quapy, "mlquantify": mlquantify}[library](method, scores, labels)
    tests = tests if library == "simstudy" else tests[: PEERS_SETS[method]]
    (first,) = estimate(tests[:1])
    seconds = []
    for _ in range(3):
        started = time.process_time()
        estimate(tests)
        seconds.append((time.process_time() - started) / len(tests))
    return {"estimate": np.asarray(first).tolist(), "seconds": min(seconds)}


if __name__ == "__main__":
    cases = [(method, classes) for method in PEERS_SETS for classes in SEPARATIONS]
    print(json.dumps({f"{method} {classes}": timed(sys.argv[1], method, classes) for method, classes in cases}))
