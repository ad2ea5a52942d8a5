"""What figures, commands and `Study` itself need of a result folder."""

import contextlib
import json
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from simstudy._design.design import Design
from simstudy._design.factors import Cell
from simstudy._design.specs import Spec
from simstudy._design.user_files import looking_in
from simstudy._engine.cores import Spread
from simstudy._engine.recheck import recheck
from simstudy._measures.measure import Loss
from simstudy._measures.own_losses import loss_of
from simstudy._results.marginal_totals import variances_of_totals
from simstudy._results.summary import Wanted, accumulator_of, summarise
from simstudy._results.varied_options import with_variants
from simstudy._store import layout
from simstudy._store.chunks import Chunk
from simstudy._store.job_arrays import latest_array
from simstudy._store.kept_files import code_folders
from simstudy._store.missing import Missing
from simstudy._store.provenance import Provenance
from simstudy._store.store import Block, Store
from simstudy._store.stored_request import config_text
from simstudy._store.summary_files import StoredSummary, read_summary
from simstudy._store.work_units import SCENARIO, Failure, read_failures
from simstudy._utils.errors import InputError, UntrustedError
from simstudy._utils.text import ranges
from simstudy._utils.types import Array

_KEPT_ATTRIBUTES = ("format_version", "draw_scheme", "seed", "sampling", "packages", "quantifier_options")


class Reader:
    """`stored` is all that was ever asked of the folder. `requested` is the latest request, as `request` has it.

    Only if the folder is `trusted` does `drawable` import what it names. Nothing else here ever does.
    """

    def __init__(self, folder: Path, trusted: bool = False) -> None:
        self.folder, self._trusted = folder, trusted
        self._store = Store(folder)
        self.request = self._store.request
        self.stored = self._store.design
        self.requested = self._store.requested
        self.config_text = config_text(folder, self.request)
        self._loaded: Design | None = None
        self._imported: Design | None = None

    def use_code_of(self, design: Design) -> None:
        """Draw with the objects of the run that has just made the folder, which cannot all be imported by name."""
        scenario = design.scenario
        self._loaded = (
            replace(design, scenario=scenario.with_data(self._store.read_data)) if scenario.reads_data_late else design
        )

    def own_losses(self) -> dict[str, Loss]:
        """Return the user's measures with their code, which needs trust."""
        specs = (self._loaded or self.requested).measures
        return {name: loss_of(name, self.with_code(spec)) for name, spec in specs.items()}

    def quantifiers_with_code(self, labels: Iterable[str]) -> dict[str, Spec]:
        specs = (self._loaded or self.requested).quantifiers
        return {label: self.with_code(specs[label]) for label in labels}

    def with_code(self, spec: Spec) -> Spec:
        if not spec.has_own_code or spec.factory is not None:
            return spec
        if not self._trusted:
            raise UntrustedError.of([spec.target])
        with looking_in(code_folders(self.folder, self.request["plugin_folders"])):
            return spec.with_code()

    def stored_summary(self) -> StoredSummary | None:
        found = read_summary(self.folder)
        self._store.check_unreplaced()
        return found

    def lacks_estimates(self) -> bool:
        """Read all of the latest request, as a chunk may have been damaged since it was summarised."""
        return any(Missing(self._store, self.requested))

    def provenance(self) -> Provenance:
        found = Provenance.read(self.folder) or Provenance.from_attributes(self._store.attrs)
        self._store.check_unreplaced()
        return found

    def summary(
        self, where: Mapping[str, Any] | None = None, unclipped: bool = False, spread: Spread = map
    ) -> xr.Dataset:
        """Compute the simulated measures of the latest request, or of its cells with some factors fixed.

        Of many classes, `where` may fix one too. The measures are then that class's alone.
        """
        part, only_class = self._part(where or {})
        wanted = self._wanted(unclipped, with_own_losses=only_class is None)
        summary = summarise(self._store, part, wanted, spread, only_class)
        attrs = {key: self._store.attrs[key] for key in _KEPT_ATTRIBUTES}
        attrs |= {"name": self.request["name"], "replications": part.replications}
        attrs["families"] = json.dumps(part.scenario.family_names())
        if part.scenario.name != "scores":
            attrs["scenario"] = part.scenario.name
        if part.scenario.val_sampling != "fixed":
            attrs["val_sampling"] = part.scenario.val_sampling
        if part.intervals:
            attrs["interval_level"] = part.intervals
        return with_variants(summary, part).assign_attrs(attrs)

    def variances_of_totals(self, measures: Collection[str], where: Mapping[str, Any]) -> dict[str, xr.Variable]:
        """Return those of `marginal_totals`, for the latest request with some factors narrowed."""
        part, _ = self._part(where)
        return variances_of_totals(accumulator_of(self._store, part, self._wanted()), part, measures)

    def _wanted(self, unclipped: bool = False, with_own_losses: bool = True) -> Wanted:
        clip, control_variates = self.request["clip"] and not unclipped, self.request.get("control_variates", False)
        wanted = Wanted(self.request["baseline"], clip, control_variates, self.request.get("rank_by", "mse"))
        if with_own_losses:
            with contextlib.suppress(InputError):  # then the summary lacks them
                wanted = wanted._replace(own_losses=list(self.own_losses().values()))
        return wanted

    def cell_values(self, cell: Cell, most: int) -> tuple[Array, Array]:
        """Return a cell's values by name, quantifier and replication, clipped as in the summary, and the truths.

        Many classes lie along a last axis, unless the cell names one. The test sets of a split follow one another.
        """
        store, (part, only_class) = self._store, self._part(cell)
        stretches, blocks = list(store.stretches(min(part.replications, most))), store.blocks(part)

        def joined(read: Callable[[Block, range], Array]) -> Array:
            """Take arrays whose first axes are the test sets and the replications."""
            sets = np.concatenate([np.concatenate([read(block, own) for own in stretches], axis=1) for block in blocks])
            return sets.swapaxes(0, 1).reshape(-1, *sets.shape[2:])

        values = joined(lambda block, own: np.moveaxis(store.read(block, store.columns(part), own)[0], (1, 3), (0, 1)))
        values, truths = np.moveaxis(values, 0, 2), joined(store.read_truths)
        if self.request["clip"]:
            values = values.clip(0, 1)
        if not part.estimate_shape:
            return values, truths
        count = len(part.scenario.classes_in(cell))
        classes = only_class if only_class is not None else slice(count) if count > 1 else 0
        return values[..., classes], truths[..., classes]

    def _part(self, where: Mapping[str, Any]) -> tuple[Design, int | None]:
        """Return the cells that `where` leaves, and the place of the class that it names, if any."""
        factors, only_class = dict(where), None
        for dim in factors.keys() & layout.class_dimensions(self.requested):
            only_class = self.requested.scenario.classes.index(factors.pop(dim))
        return replace(self.requested, grid=self.requested.grid.restricted(factors)), only_class

    def estimates(self) -> xr.Dataset:
        """Return every stored estimate, read lazily. What is damaged reads as not computed."""
        import dask.array as da

        store, design = self._store, self.stored

        def lazy(
            read: Callable[[Chunk], Array],
            lengths: Chunk,
            shape: Chunk,
            dtype: str,
            classes: Chunk = design.estimate_shape,
        ) -> Any:
            chunks = da.core.normalize_chunks(lengths + classes, shape + classes)
            meta, name = np.empty((0,) * len(chunks), dtype), f"read-{uuid.uuid4().hex}"
            return da.map_blocks(
                lambda block_id: read(block_id[: len(shape)]), chunks=chunks, dtype=dtype, meta=meta, name=name
            )

        def values(index: int, chunk: Chunk) -> Array:
            return store.read_chunk(chunk)[0][index]

        def detail(name: str, chunk: Chunk) -> Array:
            found = store.read_detail_region(name, store.region(chunk))
            return np.where(store.read_chunk(chunk)[1] > 0, found, np.nan)

        dims, of_classes = layout.dimensions(design), layout.class_dimensions(design)
        variables: dict[str, Any] = {
            name: (dims + of_classes, lazy(partial(values, index), store.chunks, store.shape, "float64"))
            for index, name in enumerate(store.names)
        }
        status = lazy(lambda chunk: store.read_chunk(chunk)[1], store.chunks, store.shape, "uint8", classes=())
        variables["status"] = dims, status, layout.STATUS_FLAGS
        for name in store.details:
            variables[name] = dims, lazy(partial(detail, name), store.chunks, store.shape, "float64", classes=())
        if truths := store.truths:
            per_replication = lazy(store.read_truth_chunk, truths.chunks, truths.shape, "float64")
            variables["truth"] = layout.without_quantifier(dims) + of_classes, per_replication
        else:
            variables["truth"] = tuple(design.grid), design.truths().copy()
        coords = layout.coordinates(design) | {"replication": np.arange(design.replications)}
        cube = xr.Dataset(variables, coords, store.attrs)
        grown = [name for name, values in design.grid.items() if list(values) != sorted(values)]
        return cube.sortby(grown) if grown else cube

    def failures(self) -> dict[str, Failure]:
        """Return the first exception of the scenario and of each requested plug-in that raised one."""
        stored = read_failures(self.folder)
        return {label: failure for label, failure in stored.items() if label in (SCENARIO, *self.requested.quantifiers)}

    def unfinished_parts(self) -> str:
        """Say which parts of a job array on the latest request have yet to finish, if any."""
        array = latest_array(self.folder, self.requested)
        if array is None or not (numbers := array.unfinished()):
            return ""
        verb = "has" if len(numbers) == 1 else "have"
        return f"{len(numbers):,} of {array.parts:,} parts {verb} not finished: part={ranges(numbers)}."

    def corrected(self) -> dict[str, str]:
        """Say why corrections have outdated some of the requested labels."""
        labels = self.requested.quantifiers
        if not self._store.predates_corrections(labels):
            return {}
        # Some corrections depend on the data, or on a user's family. Without those they are taken to apply.
        with contextlib.suppress(Exception), self.drawable(checked=False) as design:
            return self._store.corrected(design, labels, reading=True)
        with contextlib.suppress(InputError):
            return self._store.corrected(self._store.drawable, labels, reading=True)
        return self._store.corrected(self.stored, labels, reading=True)

    @contextlib.contextmanager
    def drawable(self, checked: bool = True) -> Iterator[Design]:
        """Give the stored design with the code and the data that draw its samples again."""
        design = self._loaded or self._store.drawable
        if self._loaded is not None or not design.has_own_scenario:
            yield design
            return
        if not self._trusted:
            raise UntrustedError.of(part.target for part in design.scenario.specs.values() if not part.built_in)
        with looking_in(code_folders(self.folder, self.request["plugin_folders"])):
            self._imported = self._imported or replace(design, scenario=design.scenario.with_code())
            if checked and self._change_in_draws:
                maker = "family" if design.scenario.name == "scores" else "scenario"
                raise InputError(f"The {maker} has changed since this study ran: {self._change_in_draws}. Restore it.")
            yield self._imported

    @cached_property
    def _change_in_draws(self) -> str:
        """Try the draws with the built-ins alone: a plug-in may be under repair, which is what replay is for."""
        design = self._imported
        assert design is not None
        outdated = self._store.corrected(design, design.quantifiers, intervals=False)
        labels = [label for label, part in design.quantifiers.items() if part.built_in and label not in outdated]
        differences = recheck(self._store, design, labels, intervals=False).differences
        return next((f"{label} has {difference}" for label, difference in differences.items()), "")
