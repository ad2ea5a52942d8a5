"""Studies from Python."""

import inspect
import warnings
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from simstudy._config.command_keys import figure_file
from simstudy._config.interpolation import held, released
from simstudy._config.request import Request, as_plain
from simstudy._engine.cores import in_processes
from simstudy._engine.executor import cores_for_python
from simstudy._results.prediction import predicted_cube
from simstudy._results.study import Study, reader_of
from simstudy._results.varied_options import with_variants
from simstudy._results.wording import failure_lines, idle_option_lines
from simstudy._utils.errors import InputError
from simstudy._workflows import planning
from simstudy._workflows.pipeline import carry_out
from simstudy._workflows.plan_request import read_plan
from simstudy._workflows.requesting import request_of


class _AsConfigured:
    """The default of a key for which None is a value too."""

    def __repr__(self) -> str:
        return "..."


_AS_CONFIGURED: Any = _AsConfigured()


def _request(experiment: str | None, config_dir: str | PathLike[str] | None, settings: dict[str, Any]) -> Request:
    request = request_of(_folder(config_dir), _overrides(experiment, settings), _call(experiment, config_dir, settings))
    for note in request.notes:
        warnings.warn(note, stacklevel=3)
    return request


def _call(experiment: str | None, config_dir: str | PathLike[str] | None, settings: dict[str, Any]) -> str:
    """Write a call down, for a folder's provenance. An object appears as its name or its type, not its contents."""
    named = {"experiment": experiment, "config_dir": config_dir}
    keys = as_plain({name: own for name, own in named.items() if own is not None} | settings)
    arguments = [f"{key}={value!r}" for key, value in keys.items() if key.isidentifier()]
    dotted = {key: value for key, value in keys.items() if not key.isidentifier()}
    return f"simstudy.run_study({', '.join(arguments + ([f'**{dotted!r}'] if dotted else []))})"


def _folder(config_dir: str | PathLike[str] | None) -> Path | None:
    return None if config_dir is None else Path(config_dir).expanduser()


def _overrides(experiment: str | None, settings: dict[str, Any]) -> dict[str, Any]:
    overrides: dict[str, Any] = {"experiment": experiment} if experiment else {}
    for key, value in settings.items():
        if key == "family" and isinstance(value, pd.DataFrame):
            overrides["family.file"] = held(value)
        elif key == "family" and isinstance(value, Mapping) and "_target_" not in value:  # changes to the chosen family
            overrides |= _family_changes(value)
        elif key == "scenario" and callable(value):
            overrides[key] = held({"_target_": value})
        elif key == "scenario" and isinstance(value, Mapping) and not {"_target_", "kind"} & value.keys():
            overrides |= {f"scenario.{name}": held(own) for name, own in value.items()}  # changes to the chosen one
            if not experiment and value and value.keys() <= {"classes", "separation"}:
                overrides.setdefault("scenario", "gaussian")
            elif not experiment and "datasets" in value:
                overrides.setdefault("scenario", "benchmark")
            elif "classifier" in value or ("file" in value and not experiment):
                overrides.setdefault("scenario", "classifier")
        else:
            overrides[key] = held(value, literal=key.startswith("quantifiers"))  # a plug-in's options are its own
    if isinstance(released(overrides.get("family.file")), pd.DataFrame):
        overrides.setdefault("family", "empirical")
    return overrides


def _family_changes(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Write them as dotted keys, so that a class keeps the parameters that are not named."""
    overrides: dict[str, Any] = {}
    for side, own in changes.items():
        if isinstance(own, Mapping) and "_target_" not in own:
            overrides |= {f"family.{side}.{name}": held(value) for name, value in own.items()}
        else:
            overrides[f"family.{side}"] = held(own)
    return overrides


def run_study(
    experiment: str | None = None,
    *,
    config_dir: str | PathLike[str] | None = None,
    progress: bool = True,
    scenario: Any = _AS_CONFIGURED,
    family: Any = _AS_CONFIGURED,
    quantifiers: Any = _AS_CONFIGURED,
    prevalence: Any = _AS_CONFIGURED,
    n_test: Any = _AS_CONFIGURED,
    n_val: Any = _AS_CONFIGURED,
    val_prevalence: Any = _AS_CONFIGURED,
    replications: float = _AS_CONFIGURED,
    precision: float | None = _AS_CONFIGURED,
    control_variates: bool = _AS_CONFIGURED,
    seed: int = _AS_CONFIGURED,
    sampling: str = _AS_CONFIGURED,
    val_sampling: str = _AS_CONFIGURED,
    drift_pos: Any = _AS_CONFIGURED,
    drift_neg: Any = _AS_CONFIGURED,
    label_noise: Any = _AS_CONFIGURED,
    temperature: Any = _AS_CONFIGURED,
    round_to: Any = _AS_CONFIGURED,
    intervals: float | None = _AS_CONFIGURED,
    clip: bool = _AS_CONFIGURED,
    baseline: str | None = _AS_CONFIGURED,
    rank_by: str = _AS_CONFIGURED,
    measures: Mapping[str, Any] | None = _AS_CONFIGURED,
    timing: bool = _AS_CONFIGURED,
    output: str | PathLike[str] | None = _AS_CONFIGURED,
    theory: bool = _AS_CONFIGURED,
    figures: bool | Mapping[str, Any] = _AS_CONFIGURED,
    cluster: str | Mapping[str, Any] = _AS_CONFIGURED,
    parts: int | None = _AS_CONFIGURED,
    part: int | None = _AS_CONFIGURED,
    **settings: Any,
) -> Study:
    """Run a study, or complete the one in its folder, as ``python -m simstudy`` does.

    Parameters
    ----------
    experiment : str, optional
        The experiment to start from. A key that is not given has its value there, or else its default.
    config_dir : path, optional
        A folder of your own YAML files and plug-ins.
    progress : bool
        Whether to show progress bars.
    scenario : str, function or mapping
        What makes the data: a name, ``{"_target_": function, **its_keys}``, or
        ``{"file": path_or_frame, "classifier": estimator, "n_train": 500}``. For many classes also
        ``{"classes": 3, "separation": [1, 2]}`` or ``{"kind": "posteriors", "file": path_or_frame}``; for a
        benchmark ``{"datasets": {name: path_or_frame}, "classifiers": {name: estimator}}``.
    family : str, pandas.DataFrame or mapping
        The distributions of the scores: a name, a table with the columns score and label, or a mapping such as
        ``{"pos": {"a": [3, 4]}}`` or ``{"pos": Normal(1, 1), "neg": Normal(0, 1)}``. A class may be any `Family` or
        continuous SciPy distribution.
    quantifiers : str, list or mapping
        A set's name, a list of names, or a mapping from labels to quantifiers and plain functions.
    prevalence, n_test, n_val, val_prevalence : number or list
        The share of positives and the size of the test sets, and the size and the share of the validation sets.
    replications : int
        How many each cell gets.
    precision : float, optional
        Stop once the MSE has this relative error, or at `replications`.
    control_variates : bool
        Whether to take most of the Monte Carlo noise out of the summary.
    seed : int
        It decides all draws.
    sampling, val_sampling : {"fixed", "binomial"}
        Whether the number of positives in a test set, and in a validation set, is fixed or random.
    drift_pos, drift_neg, label_noise, temperature, round_to : number or list, optional
        Departures from prior shift with right labels and exact scores.
    intervals : float, optional
        A level, such as 0.95, at which to record confidence intervals.
    clip : bool
        Whether the summary cuts estimates to [0, 1].
    baseline : str
        The label of the quantifier that the others are compared with.
    rank_by : str
        The measure behind ranks, wins, bold entries and findings.
    measures : mapping, optional
        Losses of your own, by name.
    timing : bool
        Whether to record each quantifier's CPU time.
    output : path, optional
        The result folder. By default it is named after the experiment and its design.
    theory : bool
        Whether to set the theory beside the simulation.
    figures : bool or mapping
        Whether to write the figures, tables and report, or their options.
    cluster : str or mapping
        Where it runs.
    parts, part : int, optional
        Compute only one of so many parts of a job array, counted from 0.
    **settings
        Dotted keys, as in ``**{"cluster.workers": 2}``. The text of any key may hold interpolations, such as
        ``"${oc.env:SCRATCH}/run"``; a `pathlib.Path` is taken as it is.

    Returns
    -------
    Study
        With ``parts`` and ``part``, it holds what all parts have computed so far.

    Notes
    -----
    A function, classifier or distribution that exists only in your script cannot be stored. The folder then cannot
    repeat the study alone, and only the study that this call returns can replay it.

    Of Hydra's keys, only ``hydra.run.dir`` and ``hydra.searchpath`` apply. A call without an experiment, a `config_dir`
    or such a key can interpolate only ``${hydra:runtime.cwd}`` of Hydra's values.
    """
    given = {key: value for key, value in locals().items() if key in _KEYS and value is not _AS_CONFIGURED}
    request = _request(experiment, config_dir, given | settings)
    if request.dry_run:
        raise InputError("dry_run=true is for the command line. predict_study builds the grid without simulating.")
    finished = carry_out(request, progress)
    study = finished.study
    idle_options = idle_option_lines(study.summary) if request.part is None else []
    missed = []
    if "precision" in request.settings and not study.summary.attrs["precision_met"]:
        missed.append(study.summary.attrs["precision_note"])
    for problem in [*failure_lines(reader_of(study)), *idle_options, *missed, *finished.problems]:
        warnings.warn(problem, stacklevel=2)
    return study


_KEYS = inspect.signature(run_study).parameters.keys() - {"experiment", "config_dir", "progress", "settings"}


def predict_study(
    experiment: str | None = None, *, config_dir: str | PathLike[str] | None = None, **settings: Any
) -> xr.Dataset:
    """Return the theory over a study's grid, without simulating or writing anything.

    The parameters are those of `run_study`.

    Returns
    -------
    xarray.Dataset
        ``bias_theory``, ``variance_theory``, ``mse_theory`` and ``variance_bound``, for unclipped estimates. The
        attribute ``theory_reasons`` says why some are NaN.
    """
    request = _request(experiment, config_dir, settings)
    design = request.design
    if design.scenario.repeated:
        raise InputError("A benchmark has no theory. Give a family, such as one of a dataset's scores.")
    cube = predicted_cube(design, spread=partial(in_processes, cores=cores_for_python(request.cluster, design)))
    return with_variants(cube, design).assign_coords(design.scenario.descriptors(design.grid))


def plan_validation(
    half_width: float,
    validation: str | PathLike[str] | pd.DataFrame | None = None,
    *,
    figure: str | PathLike[str] | None = None,
    config_dir: str | PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Find how many labelled items each quantifier needs, as ``python -m simstudy.plan`` does.

    Parameters
    ----------
    half_width : float
        How far from the truth an estimate may lie.
    validation : path or pandas.DataFrame, optional
        Labelled scores like yours, with the columns score and label, or posteriors with a column for each class. Its
        class shares are the default `val_prevalence`. Otherwise give `family` or, for many classes, `scenario` as in
        ``{"classes": 3, "separation": 2}``.
    figure : path, optional
        A PDF, PNG or SVG file for the error against the validation size.
    config_dir : path, optional
        A folder of your own YAML files and plug-ins.
    progress : bool
        Whether to show a progress bar.
    **settings
        The command's other keys, such as `prevalence`, `n_test`, `family` and `quantifiers`, as `run_study` takes them.

    Returns
    -------
    pandas.DataFrame
        A row per ``quantifier``. ``n_val`` is the least size at which 95% of the estimates lie within the half-width,
        and ``within`` the share that did. If no size suffices both are missing, ``note`` says why, and
        ``best_half_width`` what can be reached.

    Notes
    -----
    An undefined estimate counts as a miss. With lists of prevalences or sizes, or with many classes, the size suffices
    for each. Near ``best_half_width`` the error hardly changes with the size, so the size is rough there. A small file
    gives a rough plan too.

    The default quantifiers are TAC, MS, CS, SCS and OWS, or ACC, PACC and OWS for many classes. Vectors of shares
    follow the file's columns or, for predicted labels, the sorted labels. Posteriors are drawn with replacement, so
    that a file can supply any size.

    References
    ----------
    The manual, ``docs/guides/estimating.md``, under "How many labels you need".

    Examples
    --------
    >>> import simstudy
    >>> plan = simstudy.plan_validation(
    ...     0.1, family="binormal", prevalence=0.1, n_test=200, quantifiers=["CC", "MS"], progress=False
    ... )
    >>> plan.n_val.notna().tolist()
    [False, True]
    """
    if "output" in settings:
        raise InputError("output is for the command line. Save the returned table with to_csv.")
    scores = {} if validation is None else {"validation": held(validation)}
    request = read_plan(_folder(config_dir), {"half_width": half_width, **scores} | _overrides(None, settings))
    path = figure_file(figure)
    cautions = planning.cautions_of(request)
    for caution in request.study.notes + cautions:
        warnings.warn(caution, stacklevel=2)
    searches = planning.searches_of(request, progress)
    if path:
        planning.save_figure(searches, request, path)
    return planning.table_of(searches, cautions)
