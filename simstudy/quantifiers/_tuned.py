"""A quantifier for two classes that chooses its own options."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from simstudy._utils import citations
from simstudy._utils.citations import Description
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._common.inputs import Labels, as_labels
from simstudy.quantifiers._tuning import DEFAULT_CV, DEFAULT_SIZE, Tuning


class Tuned(Tuning, Quantifier):  # type: ignore[override]
    """A quantifier with the options that have the least loss on test sets simulated from the validation scores.

    The validation scores are split into three folds. With each fold held out in turn, every setting is fitted to the
    rest and estimates 50 test sets that are drawn from that fold, at uniform prevalences. An undefined estimate counts
    as the worst possible. The best setting is then fitted to all validation scores. No test item takes part.

    Parameters
    ----------
    quantifier : Quantifier
        The quantifier to tune, such as ``KDEy()``.
    grid : dict
        A list of values for each option; all combinations are tried, and the first wins a tie. With `fit`, names such
        as ``classifier__C`` tune the classifier too.
    classifier, cv, pos_label, clip
        As for any `Quantifier`; by default those of the wrapped one.
    loss : {"mae", "mse", "rae", "kld", "nkld"} or callable
        What is minimised. A function gets arrays ``(estimate, truth)``, and returns a value per test set.
    n_test : int
        The size of the simulated test sets.

    Attributes
    ----------
    best_params_ : dict
        The chosen value of each option.

    Notes
    -----
    It needs three items of each class. Its interval is that of the chosen setting, and does not allow for the choice.
    `Mixed` and `PPI` cannot be tuned, and in a study the loss cannot be a function. In ``quantify``, each trial behind
    the recommendation tunes anew, which is slow; ``trials=0`` skips the trials.

    References
    ----------
    Moreo, A. and Sebastiani, F. (2021). Re-assessing the "classify and count" quantification method. European
    Conference on Information Retrieval, 75-91.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy.quantifiers import TAC, Tuned
    >>> rng = np.random.default_rng(0)
    >>> scores, labels = np.r_[rng.beta(5, 2, 300), rng.beta(2, 5, 300)], np.repeat([1, 0], 300)
    >>> Tuned(TAC(), {"threshold": [0.05, 0.5, 0.95]}).fit_scores(scores, labels).best_params_
    {'threshold': 0.5}
    """

    description = Description("a quantifier that is tuned on the validation scores", [citations.MOREO_2021])
    _kind = Quantifier

    def __init__(
        self,
        quantifier: Any,
        grid: Mapping[str, Any],
        classifier: Any = None,
        *,
        loss: Any = "mae",
        n_test: int = DEFAULT_SIZE,
        cv: Any = DEFAULT_CV,
        pos_label: Any = None,
        clip: bool = True,
    ) -> None:
        self.quantifier, self.grid, self.loss, self.n_test = quantifier, grid, loss, n_test
        Quantifier.__init__(self, classifier, cv=cv, pos_label=pos_label, clip=clip)

    def _checked_labels(self, labels: ArrayLike) -> Labels:
        return as_labels(labels, self.quantifier.pos_label if self.pos_label is None else self.pos_label)

    @property
    def _clips_estimates(self) -> bool:
        return self.clip and self.quantifier.clip

    @property
    def _clips_ends(self) -> bool:
        return self._clips_estimates
