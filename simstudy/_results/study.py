"""A result folder, opened for reading."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from simstudy._design.variants import labels_named
from simstudy._results.choices import choices_frame
from simstudy._results.draws import export, replayed
from simstudy._results.notebook import estimates_frame, study_html
from simstudy._results.pairwise import compared, several_datasets_in
from simstudy._results.reader import Reader
from simstudy._results.whole_summary import whole_summary
from simstudy._results.wording import CHARGE_NOTE, correction_lines, unfinished
from simstudy._store.folder import CONFIG
from simstudy._store.stored_request import parsed_config
from simstudy._utils.errors import InputError, true_or_false


class Study:
    """The results in a folder. Get one from `open_study` or `run_study`.

    Attributes
    ----------
    folder : pathlib.Path

    Notes
    -----
    `summary` is the stored summary only while that still holds. It is computed again if its file fails its checksum, if
    a chunk of the estimates is damaged or missing, or if another version of simstudy made it. That check reads all
    estimates. For a quick look at a study of many gigabytes, open ``summary.nc`` with xarray.

    References
    ----------
    Morris, White and Crowther (2019). Using simulation studies to evaluate statistical methods. Statistics in
    Medicine 38, 2074-2102.

    Examples
    --------
    >>> import tempfile
    >>> import simstudy
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = simstudy.run_study(
    ...         prevalence=[0.2, 0.8], replications=50, output=folder, theory=False, figures=False, progress=False
    ...     )
    ...     mse = study.summary.mse.sel(quantifier="MS").squeeze()
    ...     draws = study.replay(3, prevalence=0.2)
    >>> mse.dims
    ('prevalence',)
    >>> len(draws.test), draws.truth
    (250, 0.2)
    """

    def __init__(self, folder: str | PathLike[str], *, trust: bool = False) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._reader = Reader(self.folder, true_or_false("trust", trust))

    def __repr__(self) -> str:
        design = self._reader.requested
        return (
            f"<Study {self.folder}: {design.cells.size:,} cells, {len(design.quantifiers)} quantifiers, "
            f"{design.replications:,} replications>"
        )

    def _repr_html_(self) -> str:
        return study_html(self._reader, self.summary)

    @cached_property
    def summary(self) -> xr.Dataset:
        """The measures of the latest run. An unfinished study is summarised as far as it got, with a warning."""
        summary = whole_summary(self._reader)
        if not summary.attrs["complete"]:
            warnings.warn(f"{self.folder} is unfinished: {unfinished(summary)}", stacklevel=3)
        return summary

    @property
    def complete(self) -> bool:
        """Whether every estimate of the latest run was computed."""
        with warnings.catch_warnings(action="ignore"):
            return bool(self.summary.attrs["complete"])

    @property
    def config(self) -> dict[str, Any]:
        """The resolved config of the latest run, as ``config.yaml`` has it."""
        if not (config := parsed_config(self._reader.config_text)):
            raise InputError(f"{self.folder / CONFIG} is missing or damaged. Restore it from a copy.")
        return config

    @property
    def provenance(self) -> dict[str, Any]:
        """What made the folder's contents.

        ``"estimates"`` lists the runs that computed some. ``"summary"`` and ``"exhibits"`` each hold one run, or None.
        A run has its ``command``, the ``simstudy`` version with its ``commit`` and a digest of its ``source``, the kind
        of ``machine``, and the versions of the ``packages``. What was not recorded is None.
        """
        found = self._reader.provenance()
        return {"estimates": found.estimates, "summary": found.summary, "exhibits": found.exhibits}

    @cached_property
    def estimates(self) -> xr.Dataset:
        """Every unclipped estimate in the folder, with its status, read lazily."""
        return self._reader.estimates()

    def to_frame(self, *, quantifiers: Sequence[str] | None = None, **where: Any) -> pd.DataFrame:
        """Return the estimates of the latest run, one per row.

        Parameters
        ----------
        quantifiers : list of str, optional
            The labels to keep. A base label stands for all its variants.
        **where : float or list of float
            The values of factors to keep, such as ``n_test=250``.

        Returns
        -------
        pandas.DataFrame
            The factors, ``quantifier``, ``replication``, ``estimate``, ``truth``, ``error`` and ``status``, which is a
            word such as "ok". Intervals add ``low`` and ``high``, and options that vary a column each. Estimates are
            clipped if the summary's are, and NaN where they are undefined. Many classes have a row each, named by
            ``category``.
        """
        return estimates_frame(self._reader, quantifiers, where)

    def tests(
        self,
        measure: str | None = None,
        *,
        over: str | None = None,
        quantifiers: Sequence[str] | None = None,
        **where: Any,
    ) -> pd.DataFrame:
        """Test each pair of quantifiers for a difference. It warns if there are too few datasets to find any.

        Parameters
        ----------
        measure : str, optional
            By default that of ``rank_by``. Undefined estimates are charged for, as in ranks.
        over : str, optional
            The factor whose values are the units of Wilcoxon's signed-rank test, each with the mean of its cells. By
            default that is "dataset" or, without several of those, the cells are compared as by `figures.mean_ranks`.
        quantifiers : list of str, optional
            The labels to compare. A base label stands for all its variants.
        **where : float or str
            The values of factors to keep, such as ``classifier="LR"``.

        Returns
        -------
        pandas.DataFrame
            A row per pair, in the set's order: ``first``, ``second``, the mean ``difference`` of the first's loss from
            the second's, ``p``, and ``p_holm`` with Holm's correction for all rows. Its ``attrs`` hold the number of
            ``units``, and the p-value of Friedman's test as ``friedman_p``.

        Notes
        -----
        Across datasets, each quantifier's loss is averaged over a dataset's cells, with the usual penalty for undefined
        estimates. So ``difference`` can depart from that of the averages in a table, and a warning says when. Losses
        that differ by less than 10⁻⁹ of their size count as equal.
        """
        design = self._reader.requested
        labels = list(design.quantifiers)
        if quantifiers is not None:
            labels = labels_named(quantifiers, labels, design.variants)
        summary = self.summary.sel({name: list(own) for name, own in design.cells.restricted(where).items()})
        if where and not (over or several_datasets_in(summary)):  # the test needs the errors of just these cells' means
            summary = self._reader.summary(where)
        comparison = compared(summary, labels, measure, over)
        if comparison.power_note:
            warnings.warn(comparison.power_note, stacklevel=2)
        if summary.n_undefined.sel(quantifier=labels).any():
            warnings.warn(f"The differences and p-values include a penalty. {CHARGE_NOTE}", stacklevel=2)
        return comparison.to_frame()

    def choices(self, **where: Any) -> pd.DataFrame:
        """Return the values that tuning chose.

        Parameters
        ----------
        **where : float or str, or lists of them
            The values of factors to keep.

        Returns
        -------
        pandas.DataFrame
            A row per choice: the factors that the validation scores depend on, ``quantifier``, ``replication``,
            ``option`` and ``value``. The options of a classifier start with ``classifier.``.
        """
        return choices_frame(self._reader, where)

    def replay(self, replication: int, **cell: Any) -> Any:
        """Draw again the scores of one replication. Where the scenario failed, it raises that exception.

        A classifier, and a family or scenario of your own, need a study from `run_study` or one opened with `trust`.

        Parameters
        ----------
        replication : int
            Its number, from 0.
        **cell : float
            A value for each dimension that has more than one, such as ``prevalence=0.3, pos_a=4``. In a benchmark,
            ``test_set`` is 0 by default, and ``quantifier`` names the label whose scores are wanted, which matters if
            the classifier is tuned. By default that is the baseline.

        Returns
        -------
        Draws
            With the sorted arrays ``val_pos``, ``val_neg`` and ``test``, and ``base`` and ``truth``. With many classes
            it has ``val_scores``, ``val_labels``, ``test`` and ``truth``; a label is the number of its column.
        """
        return replayed(self._reader, replication, cell)

    def export_draws(self, path: str | PathLike[str], replications: Iterable[int] | None = None, **where: Any) -> Path:
        """Write the scores of the latest run to a file, for a method in another language.

        It needs `trust` where `replay` does. Estimates that are computed on the file can join a set of quantifiers.

        Parameters
        ----------
        path : path
            A ``.csv`` or ``.parquet`` file, which is replaced if it exists.
        replications : range or list of int, optional
            Their numbers, from 0. By default all.
        **where : float or str, or lists of them
            The values of factors to keep, such as ``n_test=250``. ``quantifier`` is as for `replay`.

        Returns
        -------
        pathlib.Path
            The file. It has a row per item: the factors, ``replication``, ``set`` ("validation" or "test"), ``score``
            or a column per class, and ``label``, which is empty for test items. Of two classes, 1 is the positive one.
        """
        file = Path(path).expanduser()
        export(self._reader, file, replications, where)
        return file


def reader_of(study: Study) -> Reader:
    """Return what the rest of simstudy needs of a study. It is no attribute, as those are promises to users."""
    return study._reader


def open_study(folder: str | PathLike[str], *, trust: bool = False) -> Study:
    """Open a result folder, finished or not. It warns of numbers that simstudy has corrected since.

    Parameters
    ----------
    folder : path
        The folder that holds ``estimates.zarr``.
    trust : bool
        Whether code that the folder names or holds may run. That is needed to replay a classifier or a user's family or
        scenario, and to compute the theory of such a family again. Give it only for a folder whose author you trust.

    Returns
    -------
    Study
    """
    study = Study(folder, trust=trust)
    for line in correction_lines(reader_of(study)):
        warnings.warn(line, stacklevel=2)
    return study
