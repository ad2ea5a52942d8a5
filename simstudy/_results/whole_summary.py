"""The summary as ``summary.nc`` holds it: with its theory, and marked with the request and the code that made it."""

import json
import warnings
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._design.specs import describe
from simstudy._engine.executor import Executor
from simstudy._measures.class_axis import class_axis, offered_by
from simstudy._measures.registry import BUILT_IN, PREDICTED, simulated
from simstudy._results.precision import precision_attributes
from simstudy._results.reader import Reader
from simstudy._store.stored_request import summarised_keys
from simstudy._store.summary_files import StoredSummary
from simstudy._utils.errors import ClusterError, InputError
from simstudy._utils.version import source_digest

_NO_CODE = "the code or the data behind the scores were not at hand"


def whole_summary(reader: Reader) -> xr.Dataset:
    """Return the stored summary if it is still right, and otherwise compute it."""
    stored = reader.stored_summary()
    if stored is not None and is_current(stored, reader):
        return stored.cube
    return computed_summary(reader, stored, progress=False, executor=None)


def is_current(stored: StoredSummary, reader: Reader, chunks_checked: bool = False) -> bool:
    """This very code must have made it, as measures and theory get corrected, and its estimates must still be there.

    Nothing vouches for the code of a registered measure, so with one of those it is never current.
    """
    if any(measure not in BUILT_IN for measure in simulated(offered_by(reader.requested)).values()):
        return False
    attrs = stored.cube.attrs
    is_ours = stored.is_vouched_for and attrs.get("source") == source_digest()
    if not (is_ours and attrs["request"] == _identity(reader) and attrs["complete"]):
        return False
    return chunks_checked or not reader.lacks_estimates()


def _identity(reader: Reader) -> str:
    return json.dumps(summarised_keys(reader.request))


def computed_summary(
    reader: Reader, stored: StoredSummary | None, progress: bool, executor: Executor | None
) -> xr.Dataset:
    """What needs code that is not at hand is taken from the `stored` summary, or else is NaN."""
    summary = reader.summary(spread=executor.spread_summary if executor else map)
    summary = summary.assign_attrs(request=_identity(reader), source=source_digest())
    if not summary.attrs["complete"] and (parts := reader.unfinished_parts()):
        summary.attrs["unfinished_parts"] = parts
    if "precision" in reader.request:
        summary.attrs |= precision_attributes(summary, reader.request["precision"])
    design = reader.requested
    if design.measures.keys() - summary.keys():
        summary = _with_stored_losses(summary, stored, reader)
    try:
        # The others have nothing to tell, so their code need not be there.
        with reader.drawable() if design.scenario.name in ("scores", "posteriors") else nullcontext(design) as drawable:
            design = replace(design, scenario=drawable.scenario)
            summary = summary.assign_coords(design.scenario.descriptors(design.grid))
            if note := design.scenario.note_on_draws(design.grid):
                summary.attrs["draws_note"] = note
            if not reader.request["theory"] or design.scenario.repeated:
                return summary
            from simstudy._results.prediction import predicted_cube

            design, problem = _with_weighted_sweeps(design, reader)
            theory = predicted_cube(design, progress, executor.spread_theory if executor else map)
            summary = summary.assign({name: theory[name] for name in theory.data_vars}).assign_attrs(theory.attrs)
            if not problem:
                return summary
    except ClusterError:
        raise
    except Exception as error:  # a user's family may be untrusted, missing or broken; that must not cost the summary
        problem = str(error) if isinstance(error, InputError) else f"It failed with {describe(error)}."
    earlier = stored.cube if stored is not None and _has_same_cells(stored.cube, reader) else xr.Dataset()
    return _without_code(summary, earlier, reader.request["theory"], problem)


def _with_weighted_sweeps(design: Design, reader: Reader) -> tuple[Design, str]:
    """Load the code of the user's sweeps, or say why that cannot be done. The others' theory does without it."""
    if design.scenario.name != "scores":
        return design, ""
    try:
        sweeps = reader.quantifiers_with_code(
            label for label, own in design.quantifiers.items() if own.is_weighted_sweep
        )
        return replace(design, quantifiers=design.quantifiers | sweeps), ""
    except InputError as error:
        return design, str(error)


def _with_stored_losses(summary: xr.Dataset, stored: StoredSummary | None, reader: Reader) -> xr.Dataset:
    """Without their code, take the user's measures from the stored summary, if that is of the same estimates."""
    names = list(reader.requested.measures)
    earlier = stored.cube if stored is not None else xr.Dataset()
    is_same = _has_same_cells(earlier, reader, "replications", "clip", "measures") and earlier.attrs["complete"]
    if not (is_same and summary.attrs["complete"] and all(name in earlier for name in names)):
        try:
            reader.own_losses()
        except InputError as error:
            warnings.warn(f"The summary lacks {', '.join(names)}. {error}", stacklevel=1)
        return summary.assign_attrs(source="")  # so that the next opening tries again
    taken = [f"{start}{name}{end}" for name in names for start in ("", "overall_") for end in ("", "_mcse")]
    covariances, known = (json.loads(own.attrs["overall_covariances"]) for own in (summary, earlier))
    attrs = {"own_measures": earlier.attrs["own_measures"], "source": ""}
    attrs["overall_covariances"] = json.dumps(covariances | {name: known[name] for name in names})
    if "rank_by" in reader.request and "rank_by" not in summary.attrs:
        attrs["rank_by"] = reader.request["rank_by"]
    return summary.assign({name: earlier[name].variable for name in taken}).assign_attrs(attrs)


def _has_same_cells(stored: xr.Dataset, reader: Reader, *also: str) -> bool:
    try:
        request = json.loads(stored.attrs["request"])
        return all(request.get(key) == reader.request.get(key) for key in ("factors", "quantifiers", *also))
    except (ValueError, KeyError, TypeError):
        return False


def _without_code(summary: xr.Dataset, earlier: xr.Dataset, wants_theory: bool, problem: str) -> xr.Dataset:
    axis = class_axis(summary)
    theory = {measure.name: measure for measure in PREDICTED if measure.needs in axis.offers}
    for name in set(axis.descriptors) - summary.coords.keys():
        unknown = ((), np.nan, {"comment": f"It is not known. {problem}"})
        summary = summary.assign_coords({name: earlier[name].variable if name in earlier.coords else unknown})
    has_theory = wants_theory and "theory_reasons" in earlier.attrs
    if has_theory:
        summary = summary.assign({name: earlier[name].variable for name in theory if name in earlier})
        summary.attrs |= {name: earlier.attrs[name] for name in ("theory_reasons", "theory_note")}
    if earlier.attrs.get("source") == source_digest() and has_theory == wants_theory:
        return summary  # this very code computed what was taken over
    summary.attrs["source"] = ""  # so that the next opening tries again
    if not wants_theory:
        return summary
    if has_theory and any(summary[name].notnull().any() for name in theory if name in summary):
        note = f"The theory is as it was stored, and was not computed again. {problem}"
    elif "theory_reasons" in summary.attrs and not has_theory:
        note = f"The theory of the study's own sweeps is NaN. {problem}"
    else:
        note = f"The theory is NaN. {problem}"
        like = {name: summary.bias if own.per_class else summary.mse for name, own in theory.items()}
        summary = summary.assign({name: xr.full_like(own, np.nan) for name, own in like.items()})
        summary.attrs["theory_reasons"] = json.dumps({str(label): [_NO_CODE] for label in summary.quantifier.values})
    warnings.warn(note, stacklevel=1)
    return summary.assign_attrs(theory_note=note)
