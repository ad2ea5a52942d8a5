"""The summary as ``summary.nc`` holds it: with its theory, and marked with the request and the code that made it."""

import json
import warnings
from dataclasses import replace

import numpy as np
import xarray as xr

from simstudy._design.components import describe
from simstudy._engine.crew import Crew
from simstudy._results.measures import THEORY
from simstudy._results.precision import precision_attributes
from simstudy._results.reader import Reader
from simstudy._store.summary_files import read_summary
from simstudy._utils.errors import ClusterError
from simstudy._utils.version import source_digest

_IDENTIFYING = ("factors", "quantifiers", "replications", "clip", "baseline", "theory")
_IDENTIFYING_IF_SET = ("variants", "control_variates", "precision")


def whole_summary(reader: Reader, progress: bool = False, anew: bool = False, crew: Crew | None = None) -> xr.Dataset:
    """Return the stored summary if it is complete and this very code made it, as measures and theory get corrected."""
    keys = [*_IDENTIFYING, *(key for key in _IDENTIFYING_IF_SET if key in reader.request)]
    identity = json.dumps({key: reader.request.get(key) for key in keys})
    stored = None if anew else read_summary(reader.folder, identity)
    if stored is not None and stored.attrs["complete"] and stored.attrs.get("source") == source_digest():
        return stored
    summary = reader.summary(spread=crew.summing if crew else map).assign_attrs(
        request=identity, source=source_digest()
    )
    if not summary.attrs["complete"] and (parts := reader.unfinished_parts()):
        summary.attrs["unfinished_parts"] = parts
    if "precision" in reader.request:
        summary.attrs |= precision_attributes(summary, reader.request["precision"])
    design, problem = reader.requested, ""
    try:
        # The others have nothing to tell, so their code need not be there.
        if design.scenario.name in ("scores", "posteriors"):
            design = replace(design, scenario=reader.drawable().scenario)
        summary = summary.assign_coords(design.scenario.descriptors(design.grid))
        if note := design.scenario.note_on_draws(design.grid):
            summary.attrs["draws_note"] = note
        if reader.request["theory"]:
            from simstudy._results.prediction import predicted_cube

            theory = predicted_cube(design, progress, crew.predicting if crew else map)
            summary = summary.assign({name: theory[name] for name in theory.data_vars}).assign_attrs(theory.attrs)
    except ClusterError:
        raise
    except Exception as error:  # a user's family may be missing or raise; that must not cost the summary
        problem = describe(error)
    if not problem:
        return summary
    stored = read_summary(reader.folder, identity)
    if "auc" not in summary.coords and not design.scenario.classes:
        summary = summary.assign_coords(auc=stored.auc if stored is not None and "auc" in stored.coords else np.nan)
    # Without a `source`, the next opening tries again.
    summary = summary.assign_attrs(source="")
    return _with_stored_theory(summary, stored, problem) if reader.request["theory"] else summary


def _with_stored_theory(summary: xr.Dataset, stored: xr.Dataset | None, problem: str) -> xr.Dataset:
    """Keep what an earlier release predicted, if anything."""
    note = f"There is no theory, because of {problem}"
    if stored is not None and "theory_reasons" in stored.attrs:
        note = f"The theory is as it was stored, and could not be checked, because of {problem}"
        summary = summary.assign({name: stored[name] for name in THEORY if name in stored})
        summary.attrs["theory_reasons"] = stored.attrs["theory_reasons"]
    warnings.warn(note, stacklevel=3)
    return summary.assign_attrs(theory_note=note)
