"""The sentences that let a caption stand on its own."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import undefined_share
from simstudy._measures.measure import Measure
from simstudy._measures.registry import measure_named
from simstudy._results.wording import percent, random_shares_note
from simstudy._scenarios.scores import AUC_TITLE
from simstudy._utils.text import counted
from simstudy.figures._captions import caption_part, general, joined
from simstudy.figures._numbers import listing, number
from simstudy.figures._presentation import presentation_of
from simstudy.figures._scales import vector_names
from simstudy.figures._words import Words, capitalised

UNCLIPPED_ANEW = "unclipped_anew"  # an attribute of a summary that differs from its study's in this
_MOST_NAMED = 4  # quantifiers with undefined estimates


def unfinished_mark(summary: xr.Dataset) -> str:
    """This one note is printed into a figure too, which might otherwise be taken for the final one."""
    return "" if summary.attrs.get("complete", 1) else "UNFINISHED STUDY."


def state_note(summary: xr.Dataset) -> str:
    """Say what kind of estimates the summary describes."""
    if "clip" not in summary.attrs and "n_ok" in summary:  # runs that were combined may differ in it
        return unfinished_mark(summary)
    if "clip" not in summary.attrs:
        return presentation_of(summary).prediction_note()
    kind = "estimates are clipped to [0, 1]" if summary.attrs["clip"] else "estimates are unclipped"
    if "replications" not in summary.attrs:  # runs that were combined may differ in it
        return joined(caption_part(f"The {kind}."), unfinished_mark(summary))
    replications = counted(summary.attrs["replications"], "replication")
    if "splits" in summary.attrs:
        each = f" with {counted(summary.attrs['test_sets'], 'test set')} each" if "test_sets" in summary.attrs else ""
        replications = counted(summary.attrs["splits"], "split") + each
    brief = "Estimates are unclipped here." if UNCLIPPED_ANEW in summary.attrs else ""
    has = "has" if summary.attrs.get("complete", 1) else "is planned to have"
    sentences = [caption_part(f"Each cell {has} {replications}, and {kind}.", brief)]
    if summary.attrs.get("splits", summary.attrs["replications"]) == 1:
        sentences.append(general("A single one gives no Monte Carlo errors, so none are shown or tested against."))
    return joined(*sentences, unfinished_mark(summary))


def estimates_note(summary: xr.Dataset, measure: Measure) -> str:
    """Say what kind of estimates a measure describes. Theory's are unclipped, whatever the study does."""
    if not measure.from_theory:
        return state_note(summary)
    if measure.from_estimates or "n_ok" not in summary:
        return joined(state_note(summary), general(presentation_of(summary).theory_note()))
    return joined(presentation_of(summary).prediction_note(), general(presentation_of(summary).distortion_note()))


def class_note(cells: xr.Dataset, measure: str) -> str:
    return general(presentation_of(cells).mean_note()) if measure_named(measure).class_mean else ""


def shares_note(cells: xr.Dataset, *measures: str) -> str:
    """Say how random true shares enter these measures, if they do."""
    return general(random_shares_note(cells)) if {"bias", "abs_bias", "variance"} & set(measures) else ""


def vector_note(values: np.ndarray, noun: str) -> str:
    """Give the key to an axis of vectors."""
    keys = [f"{name} is {vector}" for vector, name in vector_names(values).items()]
    return general(f"Of {noun}, {listing(keys, 30)}.") if keys else ""


def fixed_values(cells: xr.Dataset | xr.DataArray) -> dict[str, float | str]:
    """Return the factors that have one value in these cells, with the AUC if it only describes them."""
    names = [str(name) for name, own in cells.coords.items() if own.size == 1 and "quantifier" not in own.dims]
    return {name: cells[name].item() for name in names if name not in ("quantifier", "base_label")}


def setting_note(cells: xr.Dataset, words: Words) -> str:
    """Say what is held fixed in these cells, and what moves along with a factor that is not.

    In brief, it says only what is fixed here but varies in the study.
    """
    fixed, notes = fixed_values(cells), []
    if "auc" in cells.coords and cells.auc.attrs.get("long_name") == AUC_TITLE:
        fixed.pop("auc", None)
        if "auc" not in cells.dims and cells.auc.notnull().all():
            low, high = number(float(cells.auc.min()), 3), number(float(cells.auc.max()), 3)
            notes.append(f"The classes' AUC {f'is {low}' if low == high else f'runs from {low} to {high}'}.")
    for name, own in cells.coords.items():
        if own.ndim == 1 and own.size > 1 and name not in (*own.dims, "auc") and own.dims != ("quantifier",):
            source = str(own.dims[0])
            relation = "equals" if np.array_equal(own.values, cells[source].values) else "varies with"
            notes.append(f"{capitalised(words.the(str(name)))} {relation} {words.the(source)}.")
    phrases = words.phrases({name: value for name, value in fixed.items() if not words.is_in_distribution(name)})
    phrases += words.given(fixed).classes()
    whole = " ".join([f"Setting: {listing(phrases, most=30)}." if phrases else "", *notes]).strip()
    chosen = {name: value for name, value in fixed.items() if words.varies(name)}
    return caption_part(whole, f"Setting: {listing(words.phrases(chosen, brief=True), most=30)}." if chosen else "")


def undefined_note(cells: xr.Dataset, labels: Sequence[str], words: Words) -> str:
    """Say how much the measures of these cells leave out. A cell without any estimate shows that itself."""
    if "n_undefined" not in cells:
        return ""
    shares = undefined_share(cells).where(cells.n_ok > 0, 0).sel(quantifier=list(labels))
    most = shares.transpose("quantifier", ...).values.reshape(len(labels), -1).max(axis=1)
    order = [place for place in np.argsort(-most, kind="stable") if most[place]]
    named = [f"{percent(most[place])} for {words.quantifier(labels[place])}" for place in order]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = ["less for others"]
    if not named:
        return ""
    whole = f"Undefined estimates are left out; per cell with a value they are at most {listing(named)}."
    return caption_part(whole, f"Undefined estimates are left out: up to {percent(most.max())} in a cell with a value.")


def has_clipped_ends(cells: xr.Dataset) -> bool:
    return class_axis(cells).is_clipped(cells) and bool(cells.prevalence.isin([0, 1]).any())


def tie_note(cells: xr.Dataset) -> str:
    if not cells.n_undefined.any():
        return ""
    tie = "a tie too if the order reverses once undefined estimates are given the largest possible error."
    return caption_part(f"It is {tie}", general=[f"A comparison in a cell is {tie}"])
