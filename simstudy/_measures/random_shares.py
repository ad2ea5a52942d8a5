"""Bias and variance in cells whose true shares are drawn anew in each replication.

A bias that changes with the shares would cancel in the mean error, and pass for variance. So the errors are regressed
on the true shares. The fit is the bias at those shares, and the variance is that of the residuals.

Replications are added one after another, so the results are the same to the bit however the cube is chunked.

This applies under ``prevalence=uniform``, and in a user's scenario if ten or more truths have over three times the
variance that random test sets of one prevalence would give them. It needs more estimates than there are classes.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import scipy  # it loads scipy.linalg on first use

from simstudy._measures.bias_and_variance import ABS_BIAS, VARIANCE
from simstudy._measures.measure import ROUNDING, beyond
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.quantifiers._common.loss_formulas import of_all_classes

_BEYOND_SAMPLING = 3  # times the variance that a test set's own shares have at one prevalence
_LEAST_REPLICATIONS = 10  # that can show this
_FLAT = 1e-10  # of the largest eigenvalue: a combination of shares that does not vary
_MEASURES = {VARIANCE.name: ROUNDING**2, ABS_BIAS.name: ROUNDING}  # in the order of `_terms`, with their rounding


class BlockErrors(NamedTuple):
    """Of one stretch of a block's replications."""

    values: Array  # by cell, quantifier, replication and class
    is_defined: Array  # by cell, quantifier and replication
    shares: Array  # by cell, replication and class; of two classes, the positives' alone

    @property
    def predictors(self) -> Array:
        """All shares, which span a constant too."""
        return np.ascontiguousarray(of_all_classes(self.shares))


class _Regression(NamedTuple):
    """By cell and quantifier."""

    coefficients: Array  # from all replications, the odd ones and the even ones; then by predictor and class
    inflation: Array  # that makes up for what the fit takes out of the residuals; NaN if it leaves nothing
    counts: Array


class ShareFit(NamedTuple):
    is_random: Array  # by cell
    regression: _Regression
    measures: dict[str, Array]  # by cell, quantifier and class

    def influences(self, errors: BlockErrors) -> dict[str, Array]:
        """Return how far each replication moves the random cells' measures, as a mean over the classes."""
        return {name: own.sum(axis=(0, 2)) for name, own in self.cell_influences(errors).items()}

    @np.errstate(all="ignore")
    def cell_influences(self, errors: BlockErrors) -> dict[str, Array]:
        """Return the terms of that sum, by cell, quantifier, class and replication."""
        found, counts = {}, self.regression.counts[..., None, None] * errors.values.shape[3]
        for terms, name in zip(_terms(self.regression, errors), _MEASURES, strict=True):
            moved = (terms - self.measures[name][:, :, None]) / counts
            found[name] = np.where(self.is_random[:, None, None, None] & ~np.isnan(moved), moved, 0.0).swapaxes(2, 3)
        return found


@np.errstate(all="ignore")
def share_fit(read_errors: Callable[[], Iterable[BlockErrors]], is_uniform: Array, n_test: Array) -> ShareFit | None:
    """Go through a block's errors twice. Return None if no cell has random shares."""
    products = with_errors = None
    for errors in read_errors():
        predictors, (cells, quantifiers, _, classes) = errors.predictors, errors.values.shape
        if products is None or with_errors is None:
            shape = cells, quantifiers, 2, predictors.shape[2]
            products, with_errors = np.zeros((*shape, shape[-1])), np.zeros((*shape, classes))
        _add_products(errors.values, errors.is_defined, predictors, products, with_errors)
    if products is None or with_errors is None:
        return None
    is_random = is_uniform | _vary_beyond_sampling(products.sum(axis=2), n_test)
    if not is_random.any():
        return None
    regression = _regression(products, with_errors)
    sums = np.zeros((2, len(_MEASURES), cells, quantifiers, 1, classes))
    for errors in read_errors():
        terms = np.nan_to_num(_terms(regression, errors))
        sums = np.concatenate([sums, [terms, terms**2]], axis=4).cumsum(axis=4)[..., -1:, :]
    counts = np.where(np.isnan(regression.inflation), np.nan, regression.counts)[..., None]
    measures = {}
    for (name, noise), mean, mean_square in zip(_MEASURES.items(), *(sums[..., 0, :] / counts), strict=True):
        measures[name] = beyond(mean, noise)
        measures[f"{name}_mcse"] = beyond(np.sqrt(np.maximum(mean_square - mean**2, 0) / (counts - 1)), noise)
    return ShareFit(is_random, regression, measures)


def variance_over_splits(errors: Array, shares: Array) -> Array:
    """Return each class's variance in a benchmark's cell. Both arrays are by test set, split and class.

    The bias is a linear fit on the true shares, or a constant. It takes up part of the error that a split's test sets
    have in common, so its own variance from split to split is added back.
    """
    is_defined = ~np.isnan(errors).any(axis=2)
    errors, split = errors[is_defined], np.nonzero(is_defined)[1]
    basis = scipy.linalg.orth(of_all_classes(shares[is_defined]), np.sqrt(_FLAT))  # it takes singular values
    residuals = errors - basis @ (basis.T @ errors)
    pulls = np.array([basis[split == own].T @ residuals[split == own] for own in np.unique(split)])
    of_fit = (pulls**2).sum(axis=(0, 1)) * len(pulls) / (len(pulls) - 1)
    return ((residuals**2).sum(axis=0) + of_fit) / len(errors)


def _vary_beyond_sampling(products: Array, n_test: Array) -> Array:
    """A user's scenario does not say whether it draws its shares. A truth that is a test set's own varies anyway."""
    counts = products.sum(axis=(2, 3))  # as each replication's shares sum to 1
    fullest = products[np.arange(len(products)), counts.argmax(axis=1)] / counts.max(axis=1)[:, None, None]
    means = fullest.sum(axis=2)
    spread = (fullest.diagonal(axis1=1, axis2=2) - means**2).sum(axis=1)
    is_beyond = spread > _BEYOND_SAMPLING * (means * (1 - means)).sum(axis=1) / n_test + ROUNDING
    return is_beyond & (counts.max(axis=1).round() >= _LEAST_REPLICATIONS)


def _regression(products: Array, with_errors: Array) -> _Regression:
    """Take the sums by cell, quantifier and half."""
    cells, quantifiers, _, predictors, classes = with_errors.shape
    coefficients = np.empty((cells, quantifiers, 3, predictors, classes))
    counts, ranks = np.empty((2, cells, quantifiers))
    for cell in range(cells):  # one at a time, as inverting takes several times the room of the sums
        left, right = (
            np.concatenate([own.sum(axis=1, keepdims=True), own[:, ::-1]], axis=1)
            for own in (products[cell], with_errors[cell])
        )
        coefficients[cell] = np.linalg.pinv(left, rtol=_FLAT, hermitian=True) @ right
        counts[cell] = left[:, 0].sum(axis=(1, 2)).round()
        ranks[cell] = np.linalg.matrix_rank(left[:, 0], rtol=_FLAT, hermitian=True)
    return _Regression(coefficients, np.where(counts > ranks, counts / (counts - ranks), np.nan), counts)


def _terms(regression: _Regression, errors: BlockErrors) -> Array:
    """Return the squared residuals, and the errors times the sign of the other half's fit; NaN where undefined."""
    fit, other_fit = _fits(regression.coefficients, errors.predictors)
    residuals = (errors.values - fit) ** 2 * regression.inflation[..., None, None]
    return np.where(errors.is_defined[..., None], [residuals, errors.values * np.sign(other_fit)], np.nan)


@kernel
def _add_products(errors: Array, is_defined: Array, predictors: Array, products: Array, with_errors: Array) -> None:
    cells, quantifiers, length, classes = errors.shape
    for cell in range(cells):
        for q in range(quantifiers):
            for r in range(length):
                if not is_defined[cell, q, r]:
                    continue
                shares = predictors[cell, r]
                for j in range(len(shares)):
                    for k in range(len(shares)):
                        products[cell, q, r % 2, j, k] += shares[j] * shares[k]
                    for k in range(classes):
                        with_errors[cell, q, r % 2, j, k] += shares[j] * errors[cell, q, r, k]


@kernel
def _fits(coefficients: Array, predictors: Array) -> Array:
    """Return each replication's fit from all replications, and from the half that it is not in."""
    cells, quantifiers, _, count, classes = coefficients.shape
    fits = np.zeros((2, cells, quantifiers, predictors.shape[1], classes))
    for cell in range(cells):
        for q in range(quantifiers):
            for r in range(predictors.shape[1]):
                for j in range(count):
                    share = predictors[cell, r, j]
                    for k in range(classes):
                        fits[0, cell, q, r, k] += share * coefficients[cell, q, 0, j, k]
                        fits[1, cell, q, r, k] += share * coefficients[cell, q, 1 + r % 2, j, k]
    return fits
