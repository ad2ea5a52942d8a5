"""Quantifiers that average a function of the scores."""

from functools import partial

import numpy as np

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy._utils.errors import one_of
from simstudy._utils.types import Array
from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation, shared
from simstudy.quantifiers._common.linear_based import LinearBased, ScoreFunction
from simstudy.quantifiers._common.options import on_unit_support
from simstudy.quantifiers._common.posterior_based import PosteriorBased
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._common.thresholded import Thresholded
from simstudy.quantifiers._numerics.linear import between, class_sizes
from simstudy.quantifiers._numerics.optimal_weights import interval_scores, settled, usual_calibration
from simstudy.quantifiers._numerics.posteriors import (
    Calibrating,
    class_posteriors,
    cross_fitted,
    density_ratios,
    isotonic_posteriors,
    posterior,
    posteriors_of,
    unlabelled_posteriors,
)


@shared
def _class_means(validation: Validation, how: Calibrating) -> list[Array]:
    return [scores.mean(axis=1) for scores in class_posteriors(validation, how)]


class _MeanPosterior(LinearBased, PosteriorBased):
    """PCC and PACC take the same mean, so they have one interval."""

    def _function(self, batch: Batch) -> ScoreFunction:
        return partial(posteriors_of, batch.validation, self._calibrating(batch.validation.unit))

    def _score_function(self, batch: Batch) -> list[Array]:
        how = self._calibrating(batch.validation.unit)
        if how.method == "isotonic" and min(class_sizes(batch.validation, None)) > 1:  # it overfits, as OWS does
            folds, pos, neg = cross_fitted(batch.validation, how)
            return [pos, neg, np.mean([isotonic_posteriors(rest, batch.test) for rest in folds], axis=0)]
        return [*class_posteriors(batch.validation, how), unlabelled_posteriors(batch, how)]


@options
class PCC(_MeanPosterior):
    """Probabilistic classify and count: the mean test probability. Biased under shift.

    Parameters
    ----------
    calibrate : {"none", "beta", "bcts", "isotonic", "known"}
        How scores are turned into probabilities. "beta" is a logistic regression on log s and -log(1 - s), or on s and
        s² for real scores. "bcts" is one on their logit. "isotonic" is isotonic regression. "known" takes the true
        posteriors, in a study.
    support : {"unit", "real"}, optional
        As for `SCS`.

    Notes
    -----
    The beta calibration has a ridge of 0.001 on its standardised features, and counts scores within 10⁻¹² of 0 or 1 as
    that far from it. BCTS (Alexandari, Kundaje and Shrikumar, 2020) has that ridge only if one cut separates the
    classes. The isotonic calibration is interpolated as in scikit-learn: linear between its steps, and constant past
    its ends.

    References
    ----------
    Bella, A., Ferri, C., Hernández-Orallo, J. and Ramírez-Quintana, M. J. (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining, 737-742.

    Kull, M., Silva Filho, T. and Flach, P. (2017). Beta calibration: a well-founded and easily implemented improvement
    on logistic calibration for binary classifiers. AISTATS, PMLR 54, 623-631.

    Examples
    --------
    >>> from simstudy.quantifiers import PCC
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(PCC().fit_scores(scores, labels).aggregate(test), 2)
    0.4

    The estimate is drawn towards the validation share of 1/2. `PACC` corrects that.
    """

    description = Description("Probabilistic Classify and Count", [citations.BELLA_2010])

    support: str | None = None
    calibrate: str = "none"

    def _needs_all_classes(self, validation: Validation) -> bool:
        return self.calibrate != "none"

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        return Estimates.of(unlabelled_posteriors(batch, how).mean(axis=1), Status.NO_VALUE)

    def _from_means(self, pos: float, neg: float, test: float) -> float:
        return test


@options
class PACC(_MeanPosterior):
    """The mean test probability, placed between the two classes' means. It takes the options of `PCC`.

    `SMM` is another name for it.

    References
    ----------
    Bella, A., Ferri, C., Hernández-Orallo, J. and Ramírez-Quintana, M. J. (2010). Quantification via probability
    estimators. IEEE International Conference on Data Mining, 737-742.

    Examples
    --------
    >>> from simstudy.quantifiers import PACC
    >>> pos, neg = [0.4, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.6]
    >>> scores, labels = pos + neg, [1, 1, 1, 1, 0, 0, 0, 0]
    >>> test = pos + 3 * neg  # a quarter are positive
    >>> round(PACC().fit_scores(scores, labels).aggregate(test), 2)
    0.25
    """

    description = Description("Probabilistic Adjusted Count", [citations.BELLA_2010])

    support: str | None = None
    calibrate: str = "none"

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        values = between(unlabelled_posteriors(batch, how).mean(axis=1), *_class_means(batch.validation, how))
        return Estimates.of(values, Status.ZERO_GAP)


@options
class OWS(LinearBased, PosteriorBased, Thresholded):
    """The optimally weighted sweep: `PACC` on scores that are first transformed to give it the least variance.

    It stays consistent when the calibration model is wrong.

    Parameters
    ----------
    calibrate : {"beta", "bcts", "known"}
        Where the density ratio comes from; see `PCC`. Real scores are calibrated by their ranks among the validation
        scores.
    support : {"unit", "real"}, optional
        As for `PCC`.

    Notes
    -----
    It is `PACC` on g = λr / (λr + 1 - λ), where r is the ratio of the two class densities, as the calibration gives it.
    The λ with the least variance depends on the prevalence. So OWS starts at a prevalence of 1/2, and updates λ with
    its estimate, held within [0.02, 0.98]. If the result lies outside that range it updates once more, within [0.002,
    0.998].

    Scores outside [0, 1] are calibrated by their ranks, because a parabola in the scores themselves turns down in a
    long tail. The estimate is then the same after any increasing transformation. Ranks cost some precision on normal
    scores, most of all if the classes differ in spread and one has few labels.

    A g that is fitted to the validation scores separates them too well. So the interval scores each of five folds with
    the g of the other four. It also holds λ within [0.2, 0.8], as g otherwise has a long tail that would make it very
    wide.

    References
    ----------
    It is a ratio estimator, on the beta calibration:

    Vaz, A. F., Izbicki, R. and Stern, R. B. (2019). Quantification under prior probability shift: the ratio estimator
    and its extensions. Journal of Machine Learning Research, 20(79), 1-33.

    Kull, M., Silva Filho, T. and Flach, P. (2017). Beta calibration: a well-founded and easily implemented improvement
    on logistic calibration for binary classifiers. AISTATS, PMLR 54, 623-631.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import beta
    >>> from simstudy.quantifiers import OWS
    >>> pos = beta(4, 2).ppf(np.linspace(0.005, 0.995, 100))
    >>> neg = beta(2, 4).ppf(np.linspace(0.005, 0.995, 100))
    >>> scores, labels = np.r_[pos, neg], np.repeat([1, 0], 100)
    >>> test = np.r_[pos, neg, neg, neg]  # a quarter are positive
    >>> sweep = OWS().fit_scores(scores, labels)
    >>> round(sweep.aggregate(test), 2)
    0.25
    >>> [round(end, 2) for end in sweep.interval(test)]
    [0.15, 0.34]
    """

    description = Description(
        "Optimally Weighted Sweep",
        [citations.VAZ_2019, citations.SIMSTUDY],
        "averages the adjusted count over thresholds, with the weights that it estimates to give the least variance",
    )

    support: str | None = None
    calibrate: str = "beta"

    def _check_options(self) -> None:
        one_of("calibrate", self.calibrate, ("beta", "bcts", "known"))
        super()._check_options()

    def _calibrating(self, unit: bool) -> Calibrating:
        unit = on_unit_support(self.support, unit)
        return usual_calibration(unit) if self.calibrate == "beta" else Calibrating(self.calibrate, unit)

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        _, values = settled(batch, how)
        return Estimates.of(values, Status.ZERO_GAP)

    def _function(self, batch: Batch) -> ScoreFunction:
        how = self._calibrating(batch.validation.unit)
        priors, _ = settled(batch, how)
        return lambda scores: posterior(density_ratios(batch.validation, how, scores), priors[:, None])

    def _score_function(self, batch: Batch) -> list[Array]:
        return interval_scores(batch, self._calibrating(batch.validation.unit))
