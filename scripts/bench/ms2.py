"""Time MS2 in one library, and print JSON. The peers run this in an environment of their own."""

import json
import sys
import timeit

import numpy as np

rng = np.random.default_rng(0)
SCORES, LABELS = np.r_[rng.beta(4, 2, 500), rng.beta(2, 4, 500)], np.repeat([1, 0], 500)
TESTS = np.c_[rng.beta(4, 2, (5000, 75)), rng.beta(2, 4, (5000, 175))]
COLUMNS, TEST_COLUMNS = np.c_[1 - SCORES, SCORES], np.stack([1 - TESTS, TESTS], axis=2)


def simstudy():
    from simstudy.quantifiers import MS2

    fitted = MS2().fit_scores(SCORES, LABELS)
    return lambda: MS2().fit_scores(SCORES, LABELS).aggregate(TESTS[0]), lambda: fitted.aggregate_many(TESTS)


def quapy():
    from quapy.method.aggregative import MS2
    from sklearn.linear_model import LogisticRegression

    def fit():
        quantifier = MS2(classifier, fit_classifier=False)
        quantifier.aggregation_fit(SCORES, LABELS)
        return quantifier

    classifier = LogisticRegression().fit(SCORES[:, None], LABELS)  # it only supplies the class names
    fitted = fit()
    return lambda: fit().aggregate(TESTS[0])[1], lambda: [fitted.aggregate(test) for test in TESTS]


def mlquantify():
    from mlquantify.counting import MS2

    def one(test):  # its aggregate takes the validation scores anew with each test set
        return quantifier.aggregate(test, COLUMNS, LABELS)[1]

    quantifier = MS2()
    return lambda: one(TEST_COLUMNS[0]), lambda: [one(test) for test in TEST_COLUMNS]


def seconds(function):
    timer = timeit.Timer(function)
    number = timer.autorange()[0]
    return min(timer.repeat(5, number)) / number


if __name__ == "__main__":
    single, batch = {"simstudy": simstudy, "quapy": quapy, "mlquantify": mlquantify}[sys.argv[1]]()
    print(json.dumps({"estimate": float(single()), "single": seconds(single), "batch": seconds(batch) / len(TESTS)}))
