"""A QuaPy method in a study. With QuaPy installed:

python -m simstudy --config-dir examples/quapy +experiment=smoke quantifiers=with_quapy
"""

import numpy as np
from quapy.method.aggregative import SMM
from sklearn.linear_model import LogisticRegression

# QuaPy asks a classifier for the class names, although the scores are given here.
_CLASS_NAMES = LogisticRegression().fit([[0], [1]], [0, 1])


def smm(val_pos, val_neg, test):
    """Sample mean matching, which is PACC by another name."""
    method = SMM(_CLASS_NAMES, fit_classifier=False, val_split=None)
    labels = np.repeat([1, 0], [len(val_pos), len(val_neg)])
    method.aggregation_fit(_two_columns(np.r_[val_pos, val_neg]), labels)
    return method.aggregate(_two_columns(test))[1]


def _two_columns(scores):
    return np.column_stack([1 - scores, scores])
