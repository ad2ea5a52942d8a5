"""Users' posteriors, labels and vectors of shares, checked once."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax

from simstudy._utils.errors import InputError, is_number
from simstudy._utils.jit import kernel
from simstudy._utils.types import Array
from simstudy.multiclass._posterior_batch import Labelled
from simstudy.quantifiers._common.inputs import SUM_TOLERANCE, as_floats, one_per_item

MAX_CLASSES = 250
MAX_POSTERIORS = 200_000_000  # in one set: its items times the classes
_ROUNDING = 1e-12  # a sum this near to 1 is left alone, so that a tie with a threshold stays one
_BELOW_ZERO = 1e-6  # as far as 1 less the other classes may fall in single precision
_WORST_SUM = 0.15  # off 1, however coarse the rounding
_BLOCK = 64
_SURE = 4  # standard errors
_SUM_TOLERANCE = 0.0011  # enough for three times 0.333


def check_class_count(count: int, source: str) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"{source} has {count:,} classes; the limit is {MAX_CLASSES}. Merge the rare ones.")


def as_classes(given: ArrayLike) -> tuple[Array, Array]:
    """Return the sorted labels, and each item's place among them."""
    labels = one_per_item(given)
    try:
        if pd.isna(labels).any():
            raise TypeError
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("Some labels are missing, or they mix numbers and text. Give every item a label.") from None
    if len(classes) == 1:
        raise InputError(f"The labels hold one class only, {classes.tolist()[0]!r}. Give items of every class.")
    check_class_count(len(classes), "The list of labels")
    return classes, codes


def shown(classes: Sequence[Any]) -> str:
    return ", ".join([*(f"{name!r:.30}" for name in classes[:6]), *(["..."] if len(classes) > 6 else [])])


def in_class_order(given: Any, classes: Array, what: str) -> Array:
    """Return a matrix with a line per item and a column per class. A DataFrame's columns go by their names."""
    names = classes.tolist()
    if _has_named_columns(given):
        given = _by_name(given, names, what)
    values = as_floats(given, what)
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"The {what} have shape {values.shape}. Give a row per item, with a column for each of the {len(names)} "
            "classes. For several test sets use aggregate_many; for features use fit and predict."
        )
    if values.shape[1] != len(names):
        lacking = ", and every class a validation item" if values.shape[1] > len(names) else ""
        raise InputError(
            f"The {what} have {values.shape[1]} columns, but the labels hold {len(names)} classes ({shown(names)}). "
            f"Give each class one column, in that order{lacking}."
        )
    return values


def is_reordered(given: Any, classes: Array) -> bool:
    """Say whether a DataFrame that `in_class_order` takes has its columns in another order than the classes."""
    if not _has_named_columns(given):
        return False
    return not _by_name(given[:0], classes.tolist(), "").columns.equals(given.columns)


def _has_named_columns(given: Any) -> bool:
    return isinstance(given, pd.DataFrame) and not given.columns.equals(pd.RangeIndex(given.shape[1]))


def _by_name(frame: pd.DataFrame, names: list[Any], what: str) -> pd.DataFrame:
    # A file's header is text, whatever the labels are.
    of_text = {str(name): name for name in names}
    of_text |= {str(int(name)): name for name in names if is_number(name) and name == int(name)}
    columns = [of_text.get(str(column), column) for column in frame.columns]
    if lacking := [name for name in names if columns.count(name) != 1]:
        raise InputError(
            f"The {what} need one column named {lacking[0]!r}, and have {shown(list(frame.columns))}. "
            "Name the columns after the labels, or give an array in the order of the sorted labels."
        )
    if surplus := [column for column in columns if column not in names]:
        raise InputError(
            f"The {what} have a column {surplus[0]!r}, but no validation item has that label. "
            "Drop the column or, if it is a class, label some of its items."
        )
    return frame.iloc[:, [columns.index(name) for name in names]]


def from_margins(margins: Array) -> Array:
    """Put a ``decision_function``'s output on the simplex. That keeps each item's order, but gives no probabilities."""
    with np.errstate(invalid="ignore"):
        return softmax(np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins, axis=1)


def first_fault(rows: Array) -> tuple[int, str] | None:
    """Return the first row that is no posterior, and what is wrong with it."""
    with np.errstate(all="ignore"):
        sums = rows.sum(axis=1)
        allowed = np.full(len(rows), SUM_TOLERANCE)
        for decimals in (3, 2):  # each entry of a rounded row may be off by half a unit
            is_rounded = (np.abs(rows - rows.round(decimals)) < 1e-7).all(axis=1)
            allowed[is_rounded] = np.clip(rows.shape[1] * 0.5 * 10.0**-decimals + 1e-7, SUM_TOLERANCE, _WORST_SUM)
        faulty = ~(np.abs(sums - 1) <= allowed) | (rows.min(axis=1) < -_BELOW_ZERO)
    if not faulty.any():
        return None
    place = int(faulty.argmax())
    if not np.isfinite(rows[place]).all():
        return place, "holds NaN or infinity"
    if rows[place].min() < -_BELOW_ZERO:
        return place, f"holds the negative value {rows[place].min():g}"
    return place, f"sums to {sums[place]:.4g}, not 1"


def as_posteriors(sets: Array, what: str, first_set: int | None = None) -> Array:
    """Check sets by item and class, and return them by class and item, with each item's sum made 1."""
    if sets[0].size > MAX_POSTERIORS:
        raise InputError(f"The {what} are {sets[0].size:,} numbers; the limit is {MAX_POSTERIORS:,}. Give a part.")
    posteriors, suspects = _normalised(np.require(sets, float, ["C", "W"]))
    for number in np.flatnonzero(suspects):
        if fault := first_fault(sets[number]):
            of_set = "" if first_set is None else f" of set {first_set + number}"
            raise InputError(
                f"Row {fault[0]}{of_set} of the {what} {fault[1]}. Give probabilities, as predict_proba does."
            )
    return posteriors


@kernel
def _normalised(sets: Array) -> tuple[Array, Array]:
    """Transpose and rescale in one pass, a block of items at a time. Also count each set's doubtful entries."""
    rows, n, classes = sets.shape
    posteriors, suspects, sums = np.empty((rows, classes, n)), np.zeros(rows, np.int64), np.empty(_BLOCK)
    for row in range(rows):
        doubts = 0
        for first in range(0, n, _BLOCK):
            block = sets[row, first : first + _BLOCK]
            size, inexact = len(block), 0
            for i in range(size):
                sums[i] = 0.0
            for k in range(classes):
                line = posteriors[row, k, first : first + size]
                for i in range(size):
                    line[i] = block[i, k]
                for i in range(size):
                    doubts += line[i] < -_BELOW_ZERO
                    line[i] = 0.0 if line[i] < 0 else line[i]
                    sums[i] += line[i]
            for i in range(size):
                doubts += not abs(sums[i] - 1) <= SUM_TOLERANCE
                inexact += abs(sums[i] - 1) > _ROUNDING
            if inexact:
                for i in range(size):
                    sums[i] = sums[i] if abs(sums[i] - 1) > _ROUNDING else 1.0
                for k in range(classes):
                    line = posteriors[row, k, first : first + size]
                    for i in range(size):
                        line[i] /= sums[i]
        suspects[row] = doubts
    return posteriors, suspects


def about_columns(validation: Labelled, classes: Sequence[Any]) -> str | None:
    """Warn if a class's own items get clearly less in its column than the others do."""
    (posteriors,), counts = validation.posteriors, validation.counts
    own = validation.class_means(posteriors).diagonal()
    errors = posteriors.std(axis=1) * np.sqrt(1 / counts - 1 / counts.sum())
    is_low = own < posteriors.mean(axis=1) - _SURE * errors - _ROUNDING
    if not is_low.any():
        return None
    return (
        f"Items of class {classes[is_low.argmax()]!r} get less in its column than the other items do. "
        f"Check that the columns belong to the classes {shown(classes)}, in that order."
    )


def is_named(shares: Any) -> bool:
    """Say whether shares come with their classes' names, as those of ``value_counts`` do."""
    if isinstance(shares, pd.Series):
        return not shares.index.equals(pd.RangeIndex(len(shares)))
    return isinstance(shares, Mapping)


def shares_in_order(key: str, given: Any, classes: Sequence[Any]) -> Any:
    """Put named shares in the order of the classes, with 0 for one that is left out. Others stay as they are."""
    if not is_named(given):
        return given
    places = {str(name): place for place, name in enumerate(classes)}
    shares = [0.0] * len(classes)
    for name, share in given.items():
        if name not in classes and str(name) not in places:
            raise InputError(
                f"{key} has a share for {name!r}, which is none of the classes {shown(classes)}. Rename it."
            )
        shares[classes.index(name) if name in classes else places[str(name)]] = share
    return shares


def as_shares(key: str, given: Any, classes: int | None = None) -> Array:
    """Check a vector with one share per class, and make its sum exactly 1."""
    values = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if not isinstance(values, list | tuple) or not all(is_number(value) and 0 <= value <= 1 for value in values):
        raise InputError(f"{key}={given!s:.60} is not allowed. Give a list with a share in [0, 1] for each class.")
    if classes is not None and len(values) != classes:
        raise InputError(f"{key}={values!s:.60} has {len(values)} shares, for {classes} classes. Give one per class.")
    total = math.fsum(values)
    if abs(total - 1) > _SUM_TOLERANCE:
        raise InputError(f"{key}={values!s:.60} sums to {total:.4g}. Give shares that sum to 1.")
    return np.array(values, dtype=float) / total
