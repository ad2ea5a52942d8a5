"""The work of ``python -m simstudy.lequa``: a task's folder in; submissions, a table and figures out."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simstudy._cli.shell import warn
from simstudy._design.specs import BINARY, MULTICLASS, Spec
from simstudy._io.lequa_files import find_samples, read_sample, read_training
from simstudy._store.folder import write_bytes, write_text
from simstudy._utils.errors import InputError
from simstudy._utils.open_files import remove
from simstudy._utils.progress import progress_bar
from simstudy._utils.text import file_name, inert
from simstudy._utils.types import Array
from simstudy._workflows.lequa_experiment import table_1, train_scorer
from simstudy._workflows.lequa_methods import BinaryMethods, Methods, MulticlassMethods, loss_table

_OWN_FILES = re.compile(r"\..*|table1\.csv|figure[123]\.(pdf|png)|(MS|SCS|CS|CS_kde)\.txt")
_LIST = ".submissions"  # of the other files that a run has written, so that the next may replace them


class _Estimated(NamedTuple):
    shares: Array  # by label, sample and class; NaN where undefined
    submitted: Array  # the same, with the mean posterior there
    sizes: Array


class LequaTask:
    """A folder of LeQua's data."""

    def __init__(self, data: Path) -> None:
        self.training = read_training(data)
        self.classes = int(self.training.labels.max()) + 1
        self.test, self.dev = (find_samples(data, split, self.classes) for split in ("test", "dev"))
        if not self.test.files:
            raise InputError(f"{data / 'test_samples'} holds no samples. Add them, as 0.txt, 1.txt and so on.")
        self.first = read_sample(next(iter(self.test.files.values())), self.training.names)


class LequaRun:
    """Estimates every test sample, for any number of classes."""

    library = MULTICLASS
    _needing_truths = "no Table 1"

    def __init__(self, task: LequaTask) -> None:
        self._training, self._test = task.training, task.test

    def carry_out(self, specs: Mapping[str, Spec], output: Path, seed: int, drawing: bool) -> None:
        _, labels, names = self._training
        files = _submission_names(list(specs))
        _prepare(output)
        print(f"Training on {len(labels):,} items with {len(names)} features.", flush=True)
        with threadpool_limits(1):
            methods = self._trained(specs, seed)
            estimated = self._estimated(methods)
        for path in output.glob("[!.]*"):  # an earlier run's files must not stand beside this one's
            remove(path)
        write_text(output / _LIST, "\n".join(files.values()))
        for label, shares in zip(methods.labels, estimated.submitted, strict=True):
            submission = pd.DataFrame(shares, list(self._test.files)).to_csv(index_label="id", lineterminator="\n")
            write_bytes(output / files[label], submission.encode())
        self._write_table(methods.labels, estimated, output)
        if drawing:
            self._draw(dict(zip(methods.labels, estimated.shares, strict=True)), output)
        print(f"Results: {output}")

    def _trained(self, specs: Mapping[str, Spec], seed: int) -> Methods:
        return MulticlassMethods(specs, self._training.features, self._training.labels, seed)

    def _estimated(self, methods: Methods) -> _Estimated:
        """Stream the samples."""
        answers, sizes = {}, []
        with progress_bar("Samples", len(self._test.files)) as bar:
            for key, path in self._test.files.items():
                features = read_sample(path, self._training.names)
                answers[key] = methods.answers(features)
                sizes.append(len(features))
                bar.update()
        for label in methods.labels:
            if missing := [key for key, own in answers.items() if label in own.reasons]:
                warn(
                    f"{label} is undefined for {len(missing)} samples, such as {missing[0]}: "
                    f"{answers[missing[0]].reasons[label]}. As a fallback, the submission and Table 1 use their mean "
                    "score (PCC)."
                )
        shares = np.stack([own.shares for own in answers.values()], axis=1)
        # One blank line would make the official score NaN, and leaving a sample out would reward giving up.
        submitted = np.where(np.isnan(shares), [own.mean_posterior for own in answers.values()], shares)
        return _Estimated(shares, submitted, np.array(sizes))

    def _truths(self) -> Array | None:
        prevalences = self._test.prevalences
        return None if prevalences is None else np.array([prevalences[key] for key in self._test.files])

    def _write_table(self, labels: list[str], estimated: _Estimated, output: Path) -> None:
        truths = self._truths()
        if truths is None:
            print(f"There is no test_prevalences.txt, so {self._needing_truths}.")
            return
        table = self._table(labels, estimated, truths)
        safe = table.assign(quantifier=table.quantifier.map(inert))
        write_bytes(output / "table1.csv", safe.to_csv(index=False, lineterminator="\n").encode())
        print(table.to_string(index=False, float_format="{:.5f}".format))

    def _table(self, labels: list[str], estimated: _Estimated, truths: Array) -> pd.DataFrame:
        return loss_table(labels, estimated.submitted, truths, estimated.sizes)

    def _draw(self, shares: dict[str, Array], output: Path) -> None:
        """Only the paper's experiment has figures."""


class PapersRun(LequaRun):
    """The Continuous Sweep paper's experiment, with its classifier, its table and its figures."""

    library = BINARY
    _needing_truths = "no Table 1 and no Figure 2"

    def __init__(self, task: LequaTask) -> None:
        super().__init__(task)
        self._dev, self._first = task.dev, task.first
        self._dev_sets = self._figure_3_sets()

    def _trained(self, specs: Mapping[str, Spec], seed: int) -> Methods:
        self._scorer = train_scorer(self._training.features, self._training.labels == 1, seed)
        return BinaryMethods(specs, self._scorer)

    def _table(self, labels: list[str], estimated: _Estimated, truths: Array) -> pd.DataFrame:
        positives = pd.DataFrame(estimated.submitted[:, :, 1].T, columns=labels)
        return table_1(positives, pd.Series(truths[:, 1]), pd.Series(estimated.sizes))

    def _figure_3_sets(self) -> list[tuple[int, Array]]:
        """Read nine development samples, spread over the prevalences if those are known."""
        prevalences = self._dev.prevalences
        keys = sorted(self._dev.files, key=lambda key: prevalences[key][1] if prevalences else key)
        keys = list(dict.fromkeys(keys[int((place + 0.5) * len(keys) / 9)] for place in range(9))) if keys else []
        return [(key, read_sample(self._dev.files[key], self._training.names)) for key in keys]

    def _draw(self, shares: dict[str, Array], output: Path) -> None:
        from simstudy import figures
        from simstudy.figures._sheet import rendered

        scorer, dev_sets = self._scorer, self._dev_sets
        estimates = {label: own[:, 1] for label, own in shares.items()}
        note = f"Test sample {next(iter(self._test.files))}."
        drawn: dict[str, Any] = {
            "figure1": figures.sweep_anatomy(*scorer.classes, scorer.scores(self._first), note=note)
        }
        if (truths := self._truths()) is not None:
            shown = [label for label in ("MS", "CS", "SCS") if label in estimates] or list(estimates)[:3]
            drawn["figure2"] = figures.estimates_against_truth(truths[:, 1], {own: estimates[own] for own in shown})
        if dev_sets:
            prevalences, scores = self._dev.prevalences, [scorer.scores(features) for _, features in dev_sets]
            dev_truths = [prevalences[key][1] for key, _ in dev_sets] if prevalences else None
            drawn["figure3"] = figures.adjusted_counts(*scorer.classes, scores, dev_truths, note="Development samples.")
        else:
            print("There are no dev_samples, so no Figure 3.")
        for name, figure in drawn.items():
            for suffix in ("pdf", "png"):
                write_bytes(output / f"{name}.{suffix}", rendered(figure, suffix))


def _submission_names(labels: list[str]) -> dict[str, str]:
    names = {label: f"{file_name(label.replace(' (kde)', '_kde').replace(' ', '_'))}.txt" for label in labels}
    if len({name.casefold() for name in names.values()}) < len(names):
        raise InputError("quantifiers has two labels that would share a file name. Rename one.")
    return names


def _prepare(output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
        (output / ".partial-table1.csv").touch()
        (output / ".partial-table1.csv").unlink()
        listed = (output / _LIST).read_text(encoding="utf-8").splitlines() if (output / _LIST).exists() else []
    except OSError as error:
        raise InputError(f"output={output} cannot be written: {error.strerror}. Give a folder that can.") from None
    for path in output.iterdir():
        if not _OWN_FILES.fullmatch(path.name) and path.name not in listed:
            raise InputError(f"output={output} holds {path.name!r}, which is not a result. Give a new or empty folder.")
