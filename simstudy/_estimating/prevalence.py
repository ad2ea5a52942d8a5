"""From the keys of a call to its results and its files."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow

from simstudy._advice.recommendation import SelectionOptions
from simstudy._config.command_keys import CommandLine
from simstudy._design.specs import BINARY, MULTICLASS, Spec
from simstudy._engine.cluster import Cluster
from simstudy._engine.compiling import compile_ahead, rehearsals_of
from simstudy._estimating.input_files import LEAST_OWN_LABELS, Inputs, Read, read_inputs
from simstudy._estimating.quantifier_sets import KnownPopulation, quantifier_set
from simstudy._estimating.quantify_keys import Destinations, QuantifyKeys
from simstudy._estimating.quantifying import Change, Group, Quantifying, of_groups
from simstudy._estimating.results import Estimated, Results
from simstudy._io.groups import plain_group
from simstudy._io.item_files import Rows
from simstudy._schema.quantifier_keys import read_quantifiers
from simstudy._store.folder import save_table
from simstudy._utils.errors import InputError
from simstudy._utils.open_files import patient
from simstudy._utils.progress import progress_bar
from simstudy.quantifiers._batch import Batch, equalised
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._numerics.survey import LEAST_CLUSTERS

_IF_UNLIKE = "If its error rates differ from those of the others, its estimate is biased."


class Estimation:
    """Building it checks the keys and reads the files."""

    def __init__(self, command: CommandLine, config_dir: Path | None, progress: bool) -> None:
        self._progress = progress
        self._keys = keys = QuantifyKeys(**command.keys())
        self._destinations = Destinations.of(keys)
        self._inputs = inputs = read_inputs(keys, self._destinations)
        pyarrow.default_memory_pool().release_unused()  # it would keep what the files' text took
        keys.check_against(inputs.classes)
        self._specs = _specs_of(keys, inputs, command, config_dir)
        cores, library = Cluster().local_workers(), MULTICLASS if inputs.classes else BINARY
        compile_ahead(rehearsals_of(self._specs.values(), lambda spec: spec.runner(library), True), cores, progress)
        sampling = keys.sampling or ("binomial" if inputs.has_weighted_tests else "fixed")
        self._settings = IntervalSettings(keys.level, sampling == "binomial", keys.resamples, thins=True)
        self._selection = SelectionOptions(keys.trials, keys.seed, sampling, keys.clip, cores)
        self._population = KnownPopulation.ANY
        if keys.same_population:
            self._population = KnownPopulation.HOLDS_LABELLED if inputs.is_partly_labelled else KnownPopulation.SAME
        # The labels of all groups are no random sample of one group.
        self._pooled = self._quantifying(
            inputs.validation.file.rows, KnownPopulation.ANY if keys.by else self._population
        )

    @cached_property
    def _labelled_groups(self) -> set[str]:
        return set(map(plain_group, self._inputs.validation.file.groups))

    def _quantifying(self, labelled: Rows, population: KnownPopulation) -> Quantifying:
        inputs = self._inputs
        base = inputs.base and inputs.base.file.rows.expanded().values
        quantifiers = quantifier_set(self._specs, labelled, base, inputs.is_survey, population)
        return Quantifying(quantifiers, self._settings, self._selection)

    def results(self) -> Results:
        keys, inputs, quantifiers = self._keys, self._inputs, self._pooled.quantifiers
        sets, changes = (self._of_files(), []) if keys.by is None else self._of_groups()
        about_all = list(inputs.validation.warnings)
        if warning := quantifiers.about_validation():
            about_all.append(f"{inputs.validation.file.path}: {warning}")
        of_base = inputs.base.warnings if inputs.base else []
        about_quantifiers = {label: of_base for label, runner in quantifiers.runners.items() if runner.needs_base}
        if keys.quantifiers != "all":
            for label in self._specs.keys() - quantifiers.runners.keys():
                about_quantifiers[label] = [f"{label} is left out, as it needs base=FILE."]
        if keys.same_population and (reason := self._why_no_ppi(sets)):
            about_all.append(f"PPI is not recommended in spite of same_population=true, as {reason}.")
        level, binomial = keys.level, self._settings.binomial
        return Results(inputs.classes, keys.by, level, binomial, sets, changes, about_all, about_quantifiers)

    def _why_no_ppi(self, sets: list[Estimated]) -> str | None:
        labels = [label for label, runner in self._pooled.quantifiers.runners.items() if runner.needs_same_population]
        if not labels:
            return "the list of quantifiers lacks it"
        if not self._keys.by or sets[0].verdict.first_choice.quantifier in labels:
            return None
        for own in sets:
            row = own.verdict.rows[labels[0]]
            if row.status != "ok":
                return f"group {own.group} does not use labels of its own"
            if row.warnings:
                return f"the mean score of group {own.group} differs from that of its labelled items"
        return None

    def _of_files(self) -> list[Estimated]:
        tests, sets = self._inputs.tests, []
        with progress_bar("Estimating", len(tests), self._progress and len(tests) > 1, steady=False) as bar:
            for file, about_file in tests:
                verdict = self._pooled.of_one(file.rows)
                sets.append(Estimated(file.path, "", verdict, self._pooled.basis(verdict), about_file, []))
                bar.update()
        return sets

    def _of_groups(self) -> tuple[list[Estimated], list[Change]]:
        ((file, about_file),) = self._inputs.tests
        own_labels = {} if self._keys.pool else self._inputs.own_labels()
        labelling = [self._labels_for(name, own_labels.get(plain_group(name))) for name in file.groups]
        groups = [
            Group(file.rows.take(places), quantifying)
            for places, (quantifying, _) in zip(file.groups.values(), labelling, strict=True)
        ]
        with progress_bar("Estimating", 2 * len(groups), self._progress, steady=False) as bar:
            verdicts, changes = of_groups(groups, bar.update)
        return [
            Estimated(
                file.path, name, verdict, quantifying.basis(verdict), about_file, notes, quantifying is not self._pooled
            )
            for name, verdict, (quantifying, notes) in zip(file.groups, verdicts, labelling, strict=True)
        ], changes

    def _labels_for(self, group: str, own: Rows | None) -> tuple[Quantifying, list[str]]:
        """Return what estimates a group, and the notes on its labels."""
        validation = self._inputs.validation.file
        if own is None:
            if self._keys.pool or not validation.groups:
                return self._pooled, []
            if plain_group(group) not in self._labelled_groups:
                return self._pooled, [f"Group {group} uses all labels, as no labelled row has that name. {_IF_UNLIKE}"]
            clusters = "" if validation.rows.clusters is None else f", or fewer than {LEAST_CLUSTERS} clusters"
            return self._pooled, [
                f"Group {group} uses all labels, as it has fewer than {LEAST_OWN_LABELS} of its own in some "
                f"class{clusters}. {_IF_UNLIKE}"
            ]
        if own.size == validation.rows.size and self._population is KnownPopulation.ANY:
            return self._pooled, []
        quantifying = self._quantifying(own, self._population)
        warning = quantifying.quantifiers.about_validation()
        return quantifying, [f"Group {group}, in its own labels: {warning}"] if warning else []

    def save(self, results: Results) -> list[str]:
        """Write the files that the keys ask for, and name each in a line."""
        to, lines = self._destinations, []
        if to.estimates:
            save_table(results.estimates_table(), to.estimates)
            lines.append(f"Estimates: {to.estimates}")
        if to.changes:
            save_table(results.changes_table(), to.changes)
            lines.append(f"Changes: {to.changes}")
        if to.figure is None:
            return lines
        to.figure.parent.mkdir(parents=True, exist_ok=True)
        tests = self._inputs.tests
        for number, test in enumerate(tests, 1):
            path = to.figure if len(tests) == 1 else to.figure.with_stem(f"{to.figure.stem}-{number}")
            figure = self._curves(test) if results.by is None else _trend(results, results.by)
            patient(figure.savefig)(path)
            lines.append(f"Figure: {path}")
        return lines

    def _curves(self, test: Read) -> Any:
        from simstudy.figures import sweep_anatomy

        row = self._pooled.quantifiers.batch_of(test.file.rows)
        assert isinstance(row, Batch)
        return sweep_anatomy(*(scores[0] for scores in equalised(row).samples), note=test.file.path.name)


def _specs_of(keys: QuantifyKeys, inputs: Inputs, command: CommandLine, config_dir: Path | None) -> Mapping[str, Spec]:
    library = MULTICLASS if inputs.classes else BINARY
    given = "multiclass" if inputs.classes and keys.quantifiers == "all" else keys.quantifiers
    specs = read_quantifiers(command.quantifiers(given, config_dir, intervals=keys.level), library)
    if given == "all" and not keys.same_population:
        specs = {label: spec for label, spec in specs.items() if not spec.runner(library).needs_same_population}
    names = {spec.name for spec in specs.values()}
    if inputs.base and "Mixed" not in names:
        specs |= read_quantifiers(["Mixed"])
    if keys.same_population and isinstance(given, str) and "PPI" not in names:
        specs |= read_quantifiers(["PPI"], library)
    for label, spec in specs.items():
        if spec.runner(library).needs_same_population and not keys.same_population:
            raise InputError(
                f"{label} is wrong if the shares have shifted. If the labelled items are a random sample of the test "
                "population, add same_population=true. Otherwise remove it from quantifiers."
            )
    return specs


def _trend(results: Results, column: str) -> Any:
    from simstudy.figures._trend import Trend, trend_figure

    verdicts, classes = [own.verdict for own in results.sets], len(results.places)
    rows, usual = [verdict.recommended for verdict in verdicts], verdicts[0].first_choice.quantifier
    trend = Trend(
        column,
        [own.group for own in results.sets],
        [str(name) for name in results.classes],
        np.array([(row.estimate, row.low, row.high) for row in rows]).reshape(-1, 3, classes),
        np.array([(change.value, change.low, change.high) for change in results.changes]).reshape(-1, 3, classes),
        np.array([row.quantifier != usual for row in rows]),
        np.array([verdict.misfit is not None for verdict in verdicts]),
        results.level,
    )
    return trend_figure(trend, note=f"{results.sets[0].path.name}, by {usual}")
