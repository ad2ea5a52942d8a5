"""A quantifier for many classes that chooses its own options."""

from collections.abc import Mapping
from typing import Any

from simstudy import quantifiers as binary
from simstudy.multiclass._many_classes import Quantifier
from simstudy.quantifiers._tuning import DEFAULT_CV, DEFAULT_SIZE, Tuning


class Tuned(Tuning, Quantifier):
    """A quantifier with the options that have the least loss on test sets simulated from the validation posteriors.

    It works as `simstudy.quantifiers.Tuned` does, with shares that are uniform on the simplex.

    Parameters
    ----------
    quantifier : Quantifier
        The quantifier to tune, such as ``KDEy()``.
    grid, loss, n_test
        As for `simstudy.quantifiers.Tuned`. A function for `loss` gets a row of shares per test set.
    classifier, cv
        As for any `Quantifier`; by default those of the wrapped one.

    Attributes
    ----------
    best_params_ : dict
        The chosen value of each option.

    References
    ----------
    Moreo, A. and Sebastiani, F. (2021). Re-assessing the "classify and count" quantification method. European
    Conference on Information Retrieval, 75-91.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from simstudy.multiclass import KDEy, Tuned
    >>> X, y = load_iris(return_X_y=True)
    >>> tuned = Tuned(KDEy(GaussianNB()), {"bandwidth": [0.05, 0.1, 0.2]}).fit(X, y)
    >>> list(tuned.best_params_)
    ['bandwidth']
    """

    description = binary.Tuned.description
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
    ) -> None:
        self.quantifier, self.grid, self.loss, self.n_test = quantifier, grid, loss, n_test
        Quantifier.__init__(self, classifier, cv=cv)
