"""The work of ``python -m simstudy.quantify``, once its keys are read: the files in, and the results out."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy._advice.recommendation import SelectionOptions
from simstudy._cli import quantify_output
from simstudy._cli.quantify_keys import CHANGE_COLUMNS, COLUMNS, Destinations, QuantifyKeys
from simstudy._cli.shell import warn
from simstudy._design.specs import Spec
from simstudy._engine.cluster import Cluster
from simstudy._io.score_files import ScoreFormat, score_files
from simstudy._store.folder import save_table
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy._workflows.quantifier_sets import SetOnScores
from simstudy._workflows.quantifying import Change, Quantifying, Verdict
from simstudy.quantifiers._common.intervals import IntervalSettings
from simstudy.quantifiers._common.warning_signs import about_validation


def options_of(config: QuantifyKeys) -> tuple[IntervalSettings, SelectionOptions]:
    settings = IntervalSettings(config.level, config.sampling == "binomial", config.resamples)
    return settings, SelectionOptions(
        config.trials, config.seed, config.sampling, config.clip, Cluster().local_workers()
    )


def with_warnings(reader: Callable[..., Any], *arguments: Any) -> tuple[Any, list[str]]:
    """Return a file's scores, and the warnings that reading it gave."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        scores = reader(*arguments)
    return scores, [str(warning.message) for warning in caught]


def _format_of(config: QuantifyKeys) -> ScoreFormat:
    return ScoreFormat(config.score_column, config.label_column, config.pos_label, config.encoding)


def labelled_scores(config: QuantifyKeys) -> tuple[dict[str, Array], list[str]]:
    return with_warnings(_format_of(config).labelled, Path(config.validation).expanduser())


def files_to_estimate(config: QuantifyKeys, destinations: Destinations) -> list[Path]:
    paths = score_files(config.test)
    if paths != [Path(config.test).expanduser()]:  # a folder may hold the other files too
        others = {Path(path).expanduser().resolve() for path in [config.validation, config.base, *destinations] if path}
        paths = [path for path in paths if path.resolve() not in others] or paths
    if config.by is not None and len(paths) > 1:
        raise InputError(f"by is for one test file, and test={config.test} names {len(paths):,}. Give one.")
    return paths


class QuantifyRun:
    def __init__(
        self,
        config: QuantifyKeys,
        labelled: tuple[dict[str, Array], list[str]],
        specs: Mapping[str, Spec],
        destinations: Destinations,
        settings: IntervalSettings,
        selection: SelectionOptions,
    ) -> None:
        self._config, self._to = config, destinations
        self._files = _format_of(config)
        self._inputs = [Path(name).expanduser() for name in (config.validation, config.base) if name]
        classes, self._for_all = labelled
        base, self._about_base = with_warnings(self._files.unlabelled, self._inputs[1]) if config.base else (None, [])
        self._pos, self._neg = classes.values()
        self._quantifiers = SetOnScores(specs, self._pos, self._neg, base)
        if config.quantifiers != "all" and len(self._quantifiers.runners) < len(specs):
            warn("Mixed is left out, as it needs base=FILE.")
        if caution := about_validation(self._pos, self._neg):
            self._for_all.append(f"{self._inputs[0]}: {caution}")
        self._quantifying = Quantifying(self._quantifiers, settings, selection)
        self._basis = quantify_output.basis_of(self._quantifying.adviser.simulates, config.trials)
        self._records: list[tuple[Any, ...]] = []

    def carry_out(self) -> int:
        """Return the exit status."""
        paths = files_to_estimate(self._config, self._to)
        for path in paths[1:]:  # a bad file stops the run before the work, without holding all in memory
            with_warnings(self._files.unlabelled, path)
        for caution in self._for_all + self._about_base:
            warn(caution)
        if self._config.by is None:
            self._by_file(paths)
        else:
            self._by_group(paths[0], self._config.by)
        return int(any(record[COLUMNS.index("status")] == "failed" for record in self._records))

    def _by_file(self, paths: Sequence[Path]) -> None:
        for path in paths:
            test, for_file = with_warnings(self._files.unlabelled, path)
            verdict = self._quantifying.of_one(np.sort(test))
            if verdict.misfit:
                for_file.append(f"{path} {verdict.misfit}")
            lines = quantify_output.lines_of_one(verdict, self._config.level, self._basis)
            print(f"{path}: {len(test):,} scores", *lines, "", sep="\n", flush=True)
            best_first = sorted(verdict.rows.values(), key=lambda row: row is not verdict.recommended)
            for_rows = [f"{path}, {line}" for line in quantify_output.cautions_of(best_first)]
            for caution in for_file + for_rows:
                warn(caution)
            self._keep(path, "", verdict, for_file)
        self._save_estimates()
        if (figure := self._to.figure) is None:
            return
        from simstudy.figures import sweep_anatomy

        for number, path in enumerate(paths, 1):
            target = figure if len(paths) == 1 else figure.with_stem(f"{figure.stem}-{number}")
            _save(
                sweep_anatomy(self._pos, self._neg, with_warnings(self._files.unlabelled, path)[0], note=path.name),
                target,
            )

    def _by_group(self, path: Path, column: str) -> None:
        groups, for_file = with_warnings(self._files.grouped, path, column, self._config.order == "natural")
        found, changes = self._quantifying.of_groups(list(groups.values()), progress=True)
        verdicts = dict(zip(groups, found, strict=True))
        lines = quantify_output.lines_of_groups(column, verdicts, changes, self._config.level, self._basis)
        if self._config.sampling == "fixed":
            lines.append("The intervals are for each group's own share. For the rate behind it, add sampling=binomial.")
        print(f"{path}: {sum(map(len, groups.values())):,} scores", *lines, "", sep="\n", flush=True)
        for caution in for_file + quantify_output.cautions_of_groups(verdicts):
            warn(caution)
        for name, verdict in verdicts.items():
            self._keep(path, name, verdict, for_file + quantify_output.about_misfit(name, verdict))
        self._save_estimates()
        if self._to.changes:
            records = [
                quantify_output.change_record(str(path), dict(pair), change, self._for_all + for_file)
                for pair, change in zip(pairwise(verdicts.items()), changes, strict=True)
            ]
            save_table(pd.DataFrame(records, columns=CHANGE_COLUMNS), self._to.changes)
            print(f"Changes: {self._to.changes}")
        if self._to.figure:
            _save(self._trend(path, column, verdicts, changes), self._to.figure)

    def _trend(self, path: Path, column: str, verdicts: Mapping[str, Verdict], changes: Sequence[Change]) -> Any:
        from simstudy.figures._trend import Trend, trend_figure

        rows = [verdict.recommended for verdict in verdicts.values()]
        estimates = np.array([(row.estimate, row.low, row.high) for row in rows])
        moves = np.array([(change.value, change.low, change.high) for change in changes])
        usual = next(iter(verdicts.values())).first_choice.quantifier
        stand_ins = np.array([row.quantifier != usual for row in rows])
        misfits = np.array([verdict.misfit is not None for verdict in verdicts.values()])
        trend = Trend(column, list(verdicts), estimates, moves, stand_ins, misfits, self._config.level)
        return trend_figure(trend, note=f"{path.name}, by {usual}")

    def _keep(self, path: Path, group: str, verdict: Verdict, for_set: list[str]) -> None:
        notes = {
            label: [*self._for_all, *for_set, *(self._about_base if runner.needs_base else [])]
            for label, runner in self._quantifiers.runners.items()
        }
        self._records += quantify_output.estimate_records(str(path), group, verdict, notes)

    def _save_estimates(self) -> None:
        if self._to.estimates:
            save_table(pd.DataFrame(self._records, columns=COLUMNS), self._to.estimates)
            print(f"Estimates: {self._to.estimates}")


def _save(figure: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"Figure: {path}")
