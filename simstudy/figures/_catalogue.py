"""The figures and tables that suit a study, each with its caption."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from simstudy._config.figure_options import FigureOptions
from simstudy._design.variants import option_levels
from simstudy._results.study import Draws, Study, reader_of
from simstudy._results.varied_options import variants_in
from simstudy._utils.text import file_name
from simstudy.families._distortion import NEUTRAL, Distortion
from simstudy.figures import _paper
from simstudy.figures._error_plots import error_distributions, mse_split, zip_plot
from simstudy.figures._line_plots import curves, nested_loop, theory_curves
from simstudy.figures._surfaces import surface, wins
from simstudy.figures._table_formats import Table
from simstudy.figures._tables import paper_table, table
from simstudy.figures._view import TITLES, chosen_labels, setting_text, summary_of, varying, view_of
from simstudy.figures._weights import threshold_weights

_SWEEPS = ["MS", "CS", "SCS"]
_MOST_PAPER_REPLICATIONS = 10_000
_MOST_OPTION_COLUMNS = 10


class Exhibit(NamedTuple):
    name: str
    caption: str
    make: Callable[[], Figure | Table]


def exhibits(study: Study, options: FigureOptions) -> list[Exhibit]:
    figures = [exhibit for kind, exhibit in _figures(study, options) if kind in options.include]
    tables = [Exhibit("summary", "", partial(table, study, quantifiers=options.quantifiers))]
    if 1 < study.summary.sizes["n_test"] <= 4:
        tables.append(Exhibit("mse_by_n_test", "", partial(table, study, by="n_test", quantifiers=options.quantifiers)))
    for name, values in _varied_options(study, options).items():
        if len(values) <= _MOST_OPTION_COLUMNS:
            make = partial(table, study, by=name, quantifiers=options.quantifiers)
            tables.append(Exhibit(f"mse_by_{file_name(name)}", "", make))
    return [*(_paper_exhibits(study, options) if options.paper else []), *figures, *tables]


def _varied_options(study: Study, options: FigureOptions) -> dict[str, list[Any]]:
    """Return the values of each option that has several among the quantifiers that are shown."""
    labels = chosen_labels(study.summary, options.quantifiers)
    variants = {label: variant for label, variant in variants_in(study.summary).items() if label in labels}
    return {name: values for name, values in option_levels(variants).items() if len(values) > 1}


def _figures(study: Study, options: FigureOptions) -> Iterator[tuple[str, Exhibit]]:
    summary = summary_of(study)
    labels, baseline = chosen_labels(summary, options.quantifiers), summary.attrs["baseline"]
    rivals = any(label != baseline for label in labels)
    measures = options.measures
    if not measures:
        measures = ["bias", "variance", "mse"]
        if rivals:
            measures.append("mse_ratio")
        if "coverage" in summary:
            measures.append("coverage")
    free = [name for name in varying(summary) if name not in options.slice or name in (options.x, options.y)]
    varied = _varied_options(study, options)
    free += [name for name in varied if name in (options.x, options.y)]

    def call(function: Callable[..., Figure], *arguments: Any, **more: Any) -> Callable[[], Figure]:
        named = [more.get("x"), more.get("y"), *(more.get("facets") or [])]
        where = {name: value for name, value in options.slice.items() if name not in named}
        return partial(function, study, *arguments, **{"quantifiers": labels, "width": options.width} | where | more)

    line = {"x": options.x, "facets": options.facets}
    plane = line | {"y": options.y}
    if len(free) > 1 or options.y:
        # Beside the sweeps, the two counts are only a yardstick; the other figures show them.
        shown = _SWEEPS if options.quantifiers is None and set(labels) == {"CC", "TAC", *_SWEEPS} else labels
        for measure in measures:
            make = call(surface, measure, **plane, quantifiers=shown, view=options.view)
            yield "surfaces", Exhibit(f"surface_{measure}", f"{TITLES[measure]} over two factors, on one scale.", make)
    for measure in measures:
        caption = f"{TITLES[measure]} with its Monte Carlo error."
        yield "curves", Exhibit(f"curves_{measure}", caption, call(curves, measure, **line))
    for name in varied:
        if name != options.x or "mse" not in measures:
            facets = [own for own in options.facets or [] if own != name] or None
            make = call(curves, "mse", x=name, facets=facets)
            yield "curves", Exhibit(f"curves_mse_by_{file_name(name)}", f"MSE against the option {name}.", make)
    if free and rivals:
        yield "wins", Exhibit("wins", f"Where each quantifier has a lower MSE than {baseline}.", call(wins, **plane))
    yield "mse_split", Exhibit("mse_split", "MSE as variance and squared bias.", call(mse_split))
    if len(varying(summary)) > 1:
        make = partial(nested_loop, study, quantifiers=labels, width=options.width)
        yield "nested_loop", Exhibit("nested_loop", "MSE in every cell of the grid.", make)
    yield "errors", Exhibit("errors", "The errors in one cell.", call(error_distributions))
    if "coverage" in summary:
        yield "zip", Exhibit("zip", "The intervals in one cell.", call(zip_plot))
    if "variance_bound" in summary:
        for measure in ("bias", "variance"):
            if summary[f"{measure}_theory"].sel(quantifier=labels).notnull().any():
                make = call(theory_curves, measure, x=options.x)
                yield "theory", Exhibit(f"theory_{measure}", f"Predicted and simulated {measure}.", make)
        if summary.over_bound.notnull().any():
            caption = "Variance over the least that a sweep can have. Clipping or bias can take it below 1."
            yield "efficiency", Exhibit("efficiency", caption, call(curves, "over_bound", **line))
            if _has_bound(study, options):
                caption = "The weight that each sweep gives to each threshold."
                yield "weights", Exhibit("weights", caption, partial(_weights, study, options))


def _along_prevalence(study: Study, options: FigureOptions) -> tuple[dict[str, Any], list[float]]:
    where = {name: value for name, value in options.slice.items() if name != "prevalence"}
    return view_of(study, ["prevalence"], [], None, where).fixed, study.summary.prevalence.values.tolist()


def _nearest(values: list[float], targets: Iterable[float]) -> list[float]:
    return sorted({min(values, key=lambda value: abs(value - target)) for target in targets})


def _has_bound(study: Study, options: FigureOptions) -> bool:
    """Say whether the cell that the weights would be drawn for lies in the world that they are for."""
    cell, _ = _along_prevalence(study, options)
    grid = reader_of(study).requested.grid
    if any(tie.source == "prevalence" for tie in grid.ties.values()):
        return False
    distorted = Distortion.of(grid.with_ties(cell)) != NEUTRAL
    return not distorted or bool(study.summary.variance_bound.sel(cell).notnull().all())


def _weights(study: Study, options: FigureOptions) -> Figure:
    cell, prevalences = _along_prevalence(study, options)
    design = reader_of(study).drawable()
    with_ties = design.grid.with_ties(cell)
    classes = design.scenario.distributions(with_ties)
    assert classes is not None  # the summary has a variance bound
    classes = Distortion.of(with_ties).rescaled_classes(classes)
    sizes = {name: cell[name] for name in ("n_test", "n_val", "val_prevalence")}
    note = f"Theory, at a least gap of 1/4. Fixed: {setting_text(cell)}."
    return threshold_weights(
        *classes, prevalences=_nearest(prevalences, (0.1, 0.5, 0.9)), **sizes, width=options.width, note=note
    )


def _paper_exhibits(study: Study, options: FigureOptions) -> Iterator[Exhibit]:
    cell, prevalences = _along_prevalence(study, options)
    reader = reader_of(study)
    note = "Resampled scores." if reader.stored.scenario.wording().resampled else "Synthetic scores."
    look: dict[str, Any] = {"width": options.width, "note": note}
    labels = [str(label) for label in study.summary.quantifier.values]

    def pooled() -> tuple[np.ndarray, dict[str, np.ndarray]]:
        cells = [reader.cell_values(cell | {"prevalence": value}, _MOST_PAPER_REPLICATIONS) for value in prevalences]
        estimates = np.array([values[0] for values, _ in cells])
        truth = np.array([truths for _, truths in cells])
        return truth, {label: estimates[:, i] for i, label in enumerate(labels)}

    def draws(targets: Iterable[float]) -> list[Draws]:
        return [study.replay(0, prevalence=value, **cell) for value in _nearest(prevalences, targets)]

    def figure_1() -> Figure:
        (one,) = draws([0.3])
        return _paper.sweep_anatomy(
            one.val_pos, one.val_neg, one.test, **look | {"note": f"{note} True prevalence {one.truth:g}."}
        )

    def figure_2() -> Figure:
        truth, estimates = pooled()
        shown = [label for label in _SWEEPS if label in labels] or labels[:3]
        return _paper.estimates_against_truth(
            truth.ravel(), {label: estimates[label].ravel() for label in shown}, **look
        )

    def figure_3() -> Figure:
        sets = draws(np.arange(1, 10) / 10)
        sets = [own for own in sets if np.array_equal(own.val_pos, sets[0].val_pos)]  # a user's scenario may differ
        return _paper.adjusted_counts(
            sets[0].val_pos, sets[0].val_neg, [s.test for s in sets], [s.truth for s in sets], **look
        )

    def policies() -> Figure:
        (one,) = draws([0.3])
        return _paper.threshold_policies(one.val_pos, one.val_neg, **look)

    def table_1() -> Table:
        truth, estimates = pooled()
        return paper_table({label: values - truth for label, values in estimates.items()}, note)

    yield Exhibit("figure1", f"Step and smooth curves, the region, and the thresholds that MS keeps. {note}", figure_1)
    yield Exhibit("figure2", f"Estimates and errors against the truth. {note}", figure_2)
    yield Exhibit("figure3", f"The adjusted count of several test sets. {note}", figure_3)
    yield Exhibit("threshold_policies", f"The thresholds that Forman's policies choose. {note}", policies)
    yield Exhibit("table1", "", table_1)
