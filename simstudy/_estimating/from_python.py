"""Estimates for a user's own data, from Python."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy._config.command_keys import CommandLine
from simstudy._config.interpolation import held
from simstudy._estimating.prevalence import Estimation
from simstudy._utils.errors import InputError
from simstudy.quantifiers import QuantifierWarning


def estimate_prevalence(
    validation: str | PathLike[str] | pd.DataFrame,
    test: str | PathLike[str] | pd.DataFrame | ArrayLike,
    *,
    return_changes: bool = False,
    config_dir: str | PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Estimate the share of positives, or of each class, in unlabelled data, as ``python -m simstudy.quantify`` does.

    Parameters
    ----------
    validation : path or pandas.DataFrame
        Labelled items, with the column label. Beside it stand a score, a predicted label, or a posterior per class.
    test : path, pandas.DataFrame or array_like
        Unlabelled items with the same columns, or just their scores. A path may name a folder, or be a pattern. If
        only some rows of a table have labels, give it as both.
    return_changes : bool
        With `by`: whether to return the changes from each group to the next as well.
    config_dir : path, optional
        A folder of your own YAML files and plug-ins.
    progress : bool
        Whether to show a progress bar for groups and for several files.
    **settings
        The command's other keys, such as `by`, `count_column`, `weight_column`, `cluster_column` and
        `same_population`. `quantifiers` is a set's name, a list of names, or maps labels to quantifiers and functions.

    Returns
    -------
    estimates : pandas.DataFrame
        A row for each ``test`` file, ``group``, ``quantifier`` and, with many classes, ``category``. It holds the
        ``estimate``, the ``low`` and ``high`` end of its interval, a ``status``, a ``note``, and whether it is
        ``recommended``. An undefined estimate is NaN, and its note gives the reason.
    changes : pandas.DataFrame
        Only with `return_changes`. It holds ``from_group``, ``to_group``, the ``change``, ``low`` and ``high``.

    Notes
    -----
    The recommendation comes from a simulation on the validation scores:

    1. Each class is split into random halves, 300 times. The quantifiers get one half, and two test sets are drawn from
       the other, so that no score is seen twice.
    2. The test sets have the shares two standard errors below and above the estimate of OWS. At the likely share alone,
       a method would gain by not responding to the data.
    3. The variances are scaled to your real sample sizes. With the squared bias, and a penalty for undefined estimates,
       they make the loss.
    4. The least of many rough losses is too low by chance. So OWS is kept unless another loss is 15% lower, after each
       has been raised for ten errors per class that the validation set may lack.

    A method is flagged as biased if its mean and its median error both exceed half a standard deviation of its errors.
    Flagged methods are recommended last, and so are CC, PCC and SLD, which ignore the labels. If you know that your
    scores are calibrated, SLD may be the better choice. The simulation assumes prior shift, so it cannot see drift.

    With many classes, each simulated test set has uniform shares, and a regression gives each method's bias at your
    estimated shares. Keeping estimates on the simplex biases every method a little, so one that uses the labels is
    flagged only for more bias than PACC has. The simulation has at most 512 test items and about 600 labels, and needs
    20 trials per class.

    With weights or clusters nothing is simulated, and each loss follows from the width of the method's interval. With
    fewer than four scores in a class, OWS is preferred. Groups all get one quantifier, as a change of method would look
    like a change in the share.

    References
    ----------
    The manual, ``docs/guides/estimating.md``.

    Examples
    --------
    >>> import pandas as pd
    >>> import simstudy
    >>> labelled = pd.DataFrame({"score": [1, 0, 1, 0], "label": [1, 1, 0, 0], "count": [90, 10, 5, 95]})
    >>> tally = pd.DataFrame({"score": [1, 0], "count": [220, 780]})
    >>> frame = simstudy.estimate_prevalence(labelled, tally, count_column="count", quantifiers=["CC", "TAC"])
    >>> frame[frame.recommended][["quantifier", "estimate", "low", "high"]].round(2).values.tolist()
    [['TAC', 0.2, 0.14, 0.25]]
    """
    if return_changes and settings.get("by") is None:
        raise InputError("return_changes is for groups. Add by=COLUMN, or remove it.")
    given = {"validation": validation, "test": test, **settings}
    for key in given.keys() & {"test", "base"}:
        if isinstance(given[key], pd.Series | np.ndarray | list) and np.ndim(given[key]) == 1:
            given[key] = pd.Series(given[key], name=settings.get("score_column", "score")).to_frame()
    command = CommandLine({key: held(value, literal=True) for key, value in given.items()}, has_set=True)
    estimation = Estimation(command, None if config_dir is None else Path(config_dir).expanduser(), progress)
    results = estimation.results()
    estimation.save(results)
    for warning in results.warnings():
        warnings.warn(warning, QuantifierWarning, stacklevel=2)
    return (results.estimates_table(), results.changes_table()) if return_changes else results.estimates_table()
