"""``python -m simstudy.quantify`` on files of posteriors, which have a column per class."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy._cli.quantify_keys import CLASS_COLUMNS, Destinations, QuantifyKeys
from simstudy._cli.quantify_run import files_to_estimate, with_warnings
from simstudy._cli.shell import warn
from simstudy._design.specs import Spec
from simstudy._io.posterior_files import PosteriorFormat, names_a_class
from simstudy._io.score_files import ScoreFormat
from simstudy._store.folder import save_table
from simstudy._utils.errors import InputError
from simstudy._utils.text import aligned
from simstudy._utils.types import Array
from simstudy._workflows.quantifier_sets import Answer, SetOnPosteriors
from simstudy.multiclass._posterior_batch import labelled_from
from simstudy.multiclass._prior_shift import about_mixture
from simstudy.quantifiers._common.intervals import IntervalSettings

_BINARY_KEYS = ("base", "figure", "trials", "clip", "score_column", "pos_label")
_MAY_BE_BIASED = "It may be biased when the shares have shifted; its interval allows for that."


def holds_posteriors(config: QuantifyKeys) -> bool:
    """Say whether the validation file names a column after one of its labels."""
    files = PosteriorFormat(config.label_column, config.encoding)
    try:
        table, _ = with_warnings(files.table_of, Path(config.validation).expanduser())
        return config.score_column == ScoreFormat.score_column and names_a_class(table, str(config.label_column))
    except InputError:
        return False


class PosteriorRun:
    def __init__(
        self, config: QuantifyKeys, specs: Mapping[str, Spec], to: Destinations, settings: IntervalSettings
    ) -> None:
        for key in _BINARY_KEYS:
            if getattr(config, key) != QuantifyKeys.model_fields[key].default:
                raise InputError(f"{key} is for one score per item, and these are posteriors of each class. Remove it.")
        self._config, self._to, self._settings = config, to, settings
        self._files = PosteriorFormat(config.label_column, config.encoding)
        read, self._for_all = with_warnings(self._files.labelled, Path(config.validation).expanduser())
        self._classes, self._quantifiers = (
            read.classes,
            SetOnPosteriors(specs, labelled_from(read.posteriors, read.labels)),
        )
        self._records: list[tuple[Any, ...]] = []

    def carry_out(self) -> int:
        """Return the exit status."""
        config, paths = self._config, files_to_estimate(self._config, self._to)
        for path in paths[1:]:  # a bad file stops the run before the work, without holding all in memory
            self._files.unlabelled(path, self._classes)
        for caution in self._for_all:
            warn(caution)
        for label, cautions in self._quantifiers.about_prior.items():
            for caution in cautions:
                warn(f"{label}: {caution}")
        for path in paths:
            natural = config.order == "natural"
            groups, for_file = with_warnings(self._files.unlabelled, path, self._classes, config.by, natural)
            for caution in for_file:
                warn(caution)
            for group, test in groups.items():
                self._estimate(path, group, test, self._for_all + for_file)
        if self._to.estimates:
            save_table(pd.DataFrame(self._records, columns=CLASS_COLUMNS), self._to.estimates)
            print(f"Estimates: {self._to.estimates}")
        return int(any(record[CLASS_COLUMNS.index("status")] == "failed" for record in self._records))

    def _estimate(self, path: Path, group: str, test: Array, notes: list[str]) -> None:
        quantifiers, seed = self._quantifiers, self._config.seed
        batch, settings = (
            quantifiers.batch(test),
            self._settings if self._to.estimates else None,
        )  # only the file shows all intervals
        answers = {label: quantifiers.answer(label, batch, settings, seed) for label in quantifiers.runners}
        best = next(
            (label for label in quantifiers.ranking() if answers[label].status == "ok"), quantifiers.ranking()[0]
        )
        if settings is None:
            answers[best] = quantifiers.answer(best, batch, self._settings, seed)
        place = f"{path}, {self._config.by} {group}" if group else str(path)
        misfit = about_mixture(quantifiers.validation, test)
        print(f"{place}: {test.shape[1]:,} items", *self._lines(answers, best, bool(misfit)), "", sep="\n", flush=True)
        if misfit:
            warn(f"{place} {misfit}")
            notes = [*notes, f"{place} {misfit}"]
        for k, caution in answers[best].outside.items():  # the terminal shows these intervals alone
            warn(f"{place}, {best}, class {self._classes[k]}: {caution}")
        for label, answer in answers.items():
            for note in answer.notes(None):
                if note not in quantifiers.about_prior[label]:  # which was said once for all test sets
                    warn(f"{place}, {label}: {note}")
            for k, name in enumerate(self._classes):
                note = " ".join([*notes, *answer.notes(k)])
                numbers = answer.estimate[k], answer.low[k], answer.high[k]
                self._records.append((str(path), label, *numbers, answer.status, group, label == best, note, name))

    def _lines(self, answers: Mapping[str, Answer], best: str, misfit: bool) -> list[str]:
        chosen, others = answers[best], [label for label in answers if label != best]
        lead = f"Recommended: {best}, by a fixed order of preference; no simulation checks it on these posteriors."
        if chosen.status != "ok":
            lead = "No quantifier has an estimate."
        elif not self._quantifiers.corrects(best):
            lead += f" {_MAY_BE_BIASED}"
        if misfit:
            lead += " See the warning: prior shift does not hold."
        elif chosen.outside:
            lead += " See the warning on its intervals."
        rows = [["class", best, f"{100 * self._settings.level:g}% interval", *others]]
        for k, name in enumerate(self._classes):
            interval = f"{chosen.low[k]:.4f} to {chosen.high[k]:.4f}" if chosen.low[k] <= chosen.high[k] else ""
            first, *rest = (_shown(answers[label], k) for label in [best, *others])
            rows.append([str(name), first, interval, *rest])
        return [lead, "", aligned(rows)]


def _shown(answer: Answer, place: int) -> str:
    return f"{answer.estimate[place]:.4f}" if answer.status == "ok" else "undefined"
