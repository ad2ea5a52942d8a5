import json
import warnings
from pathlib import Path

import numpy as np

from simstudy import quantifiers

ROOT = Path(__file__).parents[1]
BUILT_IN = sorted(
    {getattr(quantifiers, name).__name__ for name in quantifiers.__all__}
    - {"Quantifier", "QuantifierWarning", "evaluate_thresholds"}
)


def reference(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def labelled(pos, neg):
    return np.r_[pos, neg], np.r_[np.ones(len(pos), int), np.zeros(len(neg), int)]


def fitted(name, pos, neg, base=None, **options):
    quantifier = getattr(quantifiers, name)(**{"clip": False, **options})
    if name == "Mixed" and base is None:
        base = np.r_[pos, neg]
    return quantifier.fit_scores(*labelled(pos, neg), base=base)


def estimate(name, pos, neg, test, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", quantifiers.QuantifierWarning)
        return fitted(name, pos, neg, **options).aggregate(test)


def beta_sample(seed, n_pos=120, n_neg=80, n_test=60, prevalence=0.3):
    rng, k = np.random.default_rng(seed), round(prevalence * n_test)
    return rng.beta(4, 2, n_pos), rng.beta(2, 4, n_neg), np.r_[rng.beta(4, 2, k), rng.beta(2, 4, n_test - k)]


def normal_sample(seed, n_pos=120, n_neg=80, n_test=60):
    rng, k = np.random.default_rng(seed), round(0.3 * n_test)
    return rng.normal(1, 1, n_pos), rng.normal(-1, 1, n_neg), np.r_[rng.normal(1, 1, k), rng.normal(-1, 1, n_test - k)]
