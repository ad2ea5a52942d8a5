"""The built-in quantifiers' options, as a methods section words them."""

from collections.abc import Sequence

from simstudy.figures._numbers import listing

CALIBRATIONS = {
    "beta": "beta calibration",
    "bcts": "bias-corrected temperature scaling",
    "isotonic": "isotonic calibration",
    "known": "the true posteriors",
    "none": "uncalibrated scores",
}
TRIED = "tuned "  # before an option whose values are a grid
_PHRASES = {  # the option's values go in the braces
    "threshold": "a threshold of {}",
    "min_gap": "a minimum gap of {} between the true and the false positive rate",
    "rates": "{} rates",
    "rate_error": "{} in the optimal gap",
    "counts": "{} counts",
    "kernel": "the {} kernel",
    "bandwidth": "the bandwidth {}",
    "boundary": "{} at the boundaries",
    "weights": "weights from {}",
    "calibrate": "{}",
    "bins": "{} bins",
    "distance": "the {} distance",
    "solver": "{}",
    "quantifier": "the binary quantifier {}",
    "tuned": "the quantifier {}",
    "loss": "the loss {} for tuning",
    "n_test": "simulated test sets of {} items",
}
_VALUES = {
    "rates": {"kernel": "kernel-smoothed", "known": "the true", "beta": "fitted beta", "normal": "fitted normal"},
    "rate_error": {
        "empirical": "the error of empirical rates",
        "fitted": "the error of the fitted rates",
        "none": "no error of the rates",
    },
    "counts": {"kernel": "kernel-smoothed"},
    "kernel": {"gaussian": "Gaussian", "epanechnikov": "Epanechnikov"},
    "bandwidth": {"plugin": "of the plug-in rule"},
    "boundary": {"truncate": "truncation", "reflect": "reflection"},
    "weights": {"curve": "the slope of the smoothed count", "kde": "a separate density estimate"},
    "calibrate": CALIBRATIONS,
    "distance": {"hellinger": "Hellinger", "topsoe": "Topsøe", "euclidean": "Euclidean", "manhattan": "Manhattan"},
    "solver": {"simplex": "least squares on the simplex", "inverse": "the clipped and rescaled inverse"},
}


def option_phrase(name: str, values: Sequence[str], is_built_in: bool) -> str:
    if name.startswith(TRIED):
        return f"the best {name.removeprefix(TRIED).replace('_', ' ')} among {listing(values, 30)}"
    if not is_built_in or name not in _PHRASES or (name == "min_gap" and "optimal" in values):
        return f"{name.replace('_', ' ')} = {listing(values, 30, 'or')}"
    return _PHRASES[name].format(listing([_VALUES.get(name, {}).get(value, value) for value in values], 30, "or"))
