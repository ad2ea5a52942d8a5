"""The entries of a set that name a file of estimates: reading each, from that file or from a folder's copy of it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simstudy._config.interpolation import escaped
from simstudy._design.design import Design
from simstudy._design.given_estimates import ESTIMATES
from simstudy._design.specs import Spec
from simstudy._io.estimate_files import EstimateFile, read_estimates
from simstudy._io.table_files import source_of
from simstudy._store.folder import cube_of
from simstudy._store.kept_files import PLUGINS
from simstudy._store.store import Store
from simstudy._utils.errors import InputError
from simstudy._workflows.earlier_folders import Origin, stored_block

_USUAL_ENCODING = "utf-8-sig"


class WithEstimates(NamedTuple):
    design: Design
    copies: dict[str, bytes]  # for the folder to keep, by name
    notes: list[str]


def with_given_estimates(
    design: Design, folders: Iterable[Path], origin: Origin | None, swept: Mapping[str, Any]
) -> WithEstimates:
    """Read the files. The `folders` are those of earlier runs, which may have a copy of one that is gone."""
    specs, copies, notes = dict(design.quantifiers), {}, []
    for label, spec in design.quantifiers.items():
        if not spec.is_given:
            continue
        try:
            if "seed" in swept and str(design.seed) not in str(spec.entry[ESTIMATES]):
                raise InputError("each seed of the sweep has other draws. Give each a file, as in 'theirs${seed}.csv'.")
            file = _read(label, spec.entry, design, folders, origin)
        except InputError as error:
            raise InputError(f"quantifiers.{label}: {error}") from None
        revision, entry = file.given.digest(), spec.entry
        if isinstance(entry[ESTIMATES], pd.DataFrame):  # the config can name only its copy
            entry = {ESTIMATES: f"{PLUGINS}/{revision}.csv"}
        options = {"intervals": False} if design.intervals and len(file.given.values) == 1 else {}
        specs[label] = Spec(ESTIMATES, options, revision, entry=entry, given=file.given)
        copies[f"{revision}.csv"] = file.copy
        if options:
            notes.append(f"{label} has no coverage, as its file lacks the columns low and high.")
        held, wanted = len(file.given.replications), design.grid.size * design.replications
        if held < wanted:
            notes.append(
                f"{label} has {held:,} of the study's {wanted:,} estimates, and the rest count against it. "
                "To compare like with like, narrow the study to the cells and replications of its file."
            )
    return WithEstimates(replace(design, quantifiers=specs), copies, notes)


def _read(
    label: str, entry: Mapping[str, Any], design: Design, folders: Iterable[Path], origin: Origin | None
) -> EstimateFile:
    """A study that is repeated from its `origin` takes that one's copy, as a file of the same name may differ."""
    if not isinstance(entry[ESTIMATES], str | PathLike | pd.DataFrame):
        raise InputError("estimates must be a file or a DataFrame. Make one of a Series with to_frame().")
    source, copies = source_of(entry[ESTIMATES]), {}
    if isinstance(source, Path):
        if origin and origin.repeats_quantifier(label):
            copies = _copies([origin.folder], label, entry)
        if not copies and not source.exists():
            copies = _copies(folders, label, entry)
    if len(copies) == 1:
        return read_estimates(copies.popitem()[1], _USUAL_ENCODING, design)
    return read_estimates(source, str(entry.get("encoding", _USUAL_ENCODING)), design)


def _copies(folders: Iterable[Path], label: str, entry: Mapping[str, Any]) -> dict[str, Path]:
    """Return, by their names, the copies in the folders whose latest request gave this label this file."""
    found = {}
    for store in (Store(folder) for folder in folders if cube_of(folder).exists()):
        written = stored_block(store, "quantifiers").get(label)
        is_alike = isinstance(written, dict) and written.get(ESTIMATES) == escaped(str(entry[ESTIMATES]))
        if is_alike and label in store.design.quantifiers:
            name = Path(f"{store.design.quantifiers[label].revision}.csv").name
            if (store.folder / PLUGINS / name).is_file():
                found[name] = store.folder / PLUGINS / name
    return found
