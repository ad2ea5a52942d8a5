"""Prediction-powered inference for two classes."""

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._common.prediction_powered import LabelsAndScores, PredictionPowered
from simstudy.quantifiers._common.status import Estimates, Status


@options
class PPI(PredictionPowered, Quantifier):
    """Prediction-powered inference: the labelled items' share, plus λ times the change in the mean score.

    The labelled items must be a random sample of the test population. Then it is more precise than the methods that
    correct for a shift. Under a shift it is biased, and its interval misses.

    Parameters
    ----------
    lam : float, optional
        The weight λ of the scores, in [0, 1]. By default it is the one with the least variance, as in PPI++.

    Notes
    -----
    By default λ = Cov(label, score) / ((1 + m/n) Var score), held in [0, 1], for m labelled and n test items. The
    variance of the scores is taken over both sets. The estimates equal those of ppi-python 0.2.3, its authors' package.

    In a study, set ``val_sampling=binomial``. With a fixed number of labels per class their share has no noise, which
    makes PPI look better than it is. A plan draws them at random by itself if you name PPI, and leaves it out of the
    set ``all``.

    References
    ----------
    Angelopoulos, A. N., Duchi, J. C. and Zrnic, T. (2023). PPI++: efficient prediction-powered inference.
    arXiv:2311.01453.

    Examples
    --------
    >>> from simstudy.quantifiers import PPI
    >>> scores, labels = [0.1, 0.3, 0.5, 0.9], [0, 0, 1, 1]
    >>> round(PPI(lam=1).fit_scores(scores, labels).aggregate([0.2, 0.4, 0.6, 0.8]), 2)
    0.55
    """

    description = Description("Prediction-Powered Inference", [citations.ANGELOPOULOS_2023])

    lam: float | None = None

    def _samples(self, batch: Batch) -> LabelsAndScores:
        validation = batch.validation
        labels = np.repeat([1.0, 0.0], validation.counts)
        return LabelsAndScores(
            labels[None, None], np.hstack([validation.pos, validation.neg])[:, None], batch.test[:, None]
        )

    def _estimate(self, batch: Batch) -> Estimates:
        return Estimates.of(self._powered(batch)[0].ravel(), Status.NO_VALUE)
