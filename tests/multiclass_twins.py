"""The quantifiers for many classes, written literally from their definitions. Slow, and independent of the product."""

import itertools

import numpy as np
from scipy import optimize, special
from scipy.spatial.distance import cdist


def gaussian_sample(seed, counts, test_counts, separation=1.5, temperature=1.0):
    """Return validation posteriors, their labels, and test posteriors."""
    rng, classes = np.random.default_rng(seed), len(counts)

    def posteriors(labels):
        points = rng.normal(size=(len(labels), classes)) + separation * np.eye(classes)[labels]
        return special.softmax((separation * points + np.log(counts)) / temperature, axis=1)

    labels = rng.permutation(np.repeat(np.arange(classes), counts))
    return posteriors(labels), labels, posteriors(np.repeat(np.arange(classes), test_counts))


def _shares(labels):
    return np.bincount(labels) / len(labels)


def _class_means(values, labels):
    return np.column_stack([values[labels == k].mean(axis=0) for k in range(labels.max() + 1)])


def _largest(posteriors):
    return np.eye(posteriors.shape[1])[posteriors.argmax(axis=1)]


def least_on_simplex(quadratic, linear):
    """Minimise pᵀQp - 2 linear·p by trying every face."""
    classes, best = len(linear), (np.inf, None)
    for size in range(1, classes + 1):
        for face in map(list, itertools.combinations(range(classes), size)):
            system = np.block([[quadratic[np.ix_(face, face)], np.ones((size, 1))], [np.ones((1, size)), 0]])
            shares = np.zeros(classes)
            shares[face] = np.linalg.lstsq(system, np.r_[linear[face], 1])[0][:size]
            value = shares @ quadratic @ shares - 2 * linear @ shares
            if shares.min() >= -1e-12 and value < best[0]:
                best = value, shares
    return best[1]


def _adjusted(features, labels, test_features, solver="simplex"):
    matrix, means = _class_means(features, labels), test_features.mean(axis=0)
    if solver == "simplex":
        return least_on_simplex(matrix.T @ matrix, matrix.T @ means)
    shares = np.linalg.solve(matrix, means).clip(0)
    return shares / shares.sum()


def _by_em(likelihoods):
    shares = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    while (gains := (likelihoods / (likelihoods @ shares)[:, None]).mean(axis=0)).max() > 1 + 1e-11:
        shares = shares * gains
    return shares


def bcts(scores, labels, test):
    def calibrated(point, posteriors):
        return special.softmax(point[0] * np.log(np.maximum(posteriors, 1e-12)) + np.r_[0, point[1:]], axis=1)

    def gradient(point):
        residuals = calibrated(point, scores) - np.eye(scores.shape[1])[labels]
        return np.r_[(residuals * np.log(np.maximum(scores, 1e-12))).sum(), residuals.sum(axis=0)[1:]]

    def loss(point):
        return -np.log(calibrated(point, scores)[np.arange(len(labels)), labels]).sum()

    near = optimize.minimize(loss, np.zeros(scores.shape[1]), jac=gradient).x
    point = optimize.root(gradient, near, tol=1e-12).x
    assert np.abs(gradient(point)).max() < 1e-8
    return calibrated(point, scores), labels, calibrated(point, test)


def kdey(scores, labels, test, bandwidth=0.1):
    exponents = -cdist(test, scores, "sqeuclidean") / (2 * bandwidth**2)
    logs = [
        special.logsumexp(exponents[:, labels == k], axis=1) - np.log(size)
        for k, size in enumerate(np.bincount(labels))
    ]
    return _by_em(special.softmax(np.column_stack(logs), axis=1))


def edy(scores, labels, test, distance="euclidean"):
    metric = {"manhattan": "cityblock"}.get(distance, distance)
    classes = [scores[labels == k] for k in range(labels.max() + 1)]
    between = np.array([[cdist(first, second, metric).mean() for second in classes] for first in classes])
    return least_on_simplex(-between, -np.array([cdist(own, test, metric).mean() for own in classes]))


def ows(scores, labels, test):
    scores, labels, test = bcts(scores, labels, test)
    counts = np.bincount(labels)
    shares = np.full(len(counts), 1 / len(counts))
    for _ in range(3):
        held = np.maximum(shares, 0.04 / len(counts))
        weights = (held / len(test) + held**2 / counts) / _shares(labels)
        features = [own * weights / (own @ weights)[:, None] for own in (scores, test)]
        shares = _adjusted(features[0], labels, features[1])
    return shares


TWINS = {
    "CC": lambda scores, labels, test: _largest(test).mean(axis=0),
    "PCC": lambda scores, labels, test: test.mean(axis=0),
    "ACC": lambda scores, labels, test, **options: _adjusted(_largest(scores), labels, _largest(test), **options),
    "PACC": _adjusted,
    "FM": lambda scores, labels, test, **options: _adjusted(
        scores >= _shares(labels), labels, test >= _shares(labels), **options
    ),
    "SLD": lambda scores, labels, test: _by_em(test / _shares(labels)),
    "KDEy": kdey,
    "EDy": edy,
    "OWS": ows,
}
