"""The experiment of Kloos, Meertens and Karch (2022): split, balance, a linear SVM, Platt scaling, and the sweeps.

The training data are split 80/20. The larger part is balanced by repeating its rarer class, and trains the SVM (C = 1)
on standardised features. The smaller part gives the validation scores.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedGroupKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from simstudy._utils.errors import InputError
from simstudy._utils.types import Array

_FOLDS = 5
_LEAST_PER_CLASS = 15


class Scorer(NamedTuple):
    classifier: Any
    val_scores: Array
    val_labels: Array

    def scores(self, features: Array) -> Array:
        return self.classifier.predict_proba(features)[:, 1]

    @property
    def classes(self) -> tuple[Array, Array]:
        """The validation scores of the positives, and of the negatives."""
        return self.val_scores[self.val_labels], self.val_scores[~self.val_labels]


def split_and_balance(positive: Array, seed: int) -> tuple[Array, Array]:
    """Return the rows for training and for validation. The split comes first, so no repeat reaches the other part."""
    rarest = min(positive.sum(), (~positive).sum())
    if rarest < _LEAST_PER_CLASS:
        raise InputError(
            f"training_data.txt has {rarest} items of one class. Give at least {_LEAST_PER_CLASS} of each."
        )
    training, validation = train_test_split(
        np.arange(len(positive)), test_size=0.2, stratify=positive, random_state=seed
    )
    fewer, more = sorted((training[positive[training]], training[~positive[training]]), key=len)
    repeated = np.resize(fewer, len(more))
    return np.r_[more, repeated], validation


def train_scorer(features: Array, positive: Array, seed: int) -> Scorer:
    training, validation = split_and_balance(positive, seed)
    # Platt scaling learns from out-of-fold margins. An item's repeats stay in one fold, or those would be too good.
    folds = list(StratifiedGroupKFold(_FOLDS).split(training, positive[training], groups=training))
    # At this tolerance the objective was within 0.5% of its value at a fifth of it, in half the time.
    svm = make_pipeline(StandardScaler(), LinearSVC(C=1, loss="hinge", tol=0.5, max_iter=20_000, random_state=seed))
    classifier = CalibratedClassifierCV(svm, method="sigmoid", cv=folds, ensemble=False)
    with warnings.catch_warnings():
        warnings.simplefilter("once", ConvergenceWarning)
        classifier.fit(features[training], positive[training])
    return Scorer(classifier, classifier.predict_proba(features[validation])[:, 1], positive[validation])


def table_1(estimates: pd.DataFrame, truth: pd.Series, sizes: pd.Series) -> pd.DataFrame:
    """Pool each quantifier's errors over all samples."""
    errors = estimates.sub(truth, axis=0)
    # LeQua's relative error is the mean over both classes, whose shares are kept off 0 by half an item.
    half_item = 0.5 / sizes
    per_error = (1 / (truth + half_item) + 1 / (1 - truth + half_item)) / 2
    relative = errors.abs().mul(per_error, axis=0)
    columns = {"bias": errors.mean(), "variance": errors.var(), "mae": errors.abs().mean(), "rae": relative.mean()}
    return pd.DataFrame(columns).rename_axis("quantifier").reset_index()
