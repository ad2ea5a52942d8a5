"""The keys of the commands that run no study, and the single files that they are asked to write."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from simstudy._config.arguments import settings_of
from simstudy._config.figure_options import FORMATS
from simstudy._config.files import plugin_folders
from simstudy._config.interpolation import held, resolved
from simstudy._config.loader import StudyLoader
from simstudy._config.overrides import apply_all
from simstudy._design.user_files import look_in
from simstudy._schema.keys import Keys, Text, asking_for, described, whole
from simstudy._utils.errors import InputError

_LONGEST_HEADER = 200


def _listed_folders(given: Any) -> Any:
    """The command line hands over a path as it was typed, and so also a list of them."""
    if isinstance(given, str) and given.startswith("[") and given.endswith("]") and not Path(given).exists():
        return [folder.strip().strip("'\"") for folder in given[1:-1].split(",")]
    return given


class ReportKeys(Keys):
    study: Annotated[Text | list[Text], BeforeValidator(_listed_folders), asking_for("a folder, or a list of them")] = (
        described(
            ...,
            "The result folder. To combine runs, give a list of them, a pattern, or the folder that holds them.",
            example="FOLDER",
        )
    )
    figures: Any = described(None, "The `figures.*` keys of a study, such as `figures.width=single`.")
    output: Text | None = described(
        None, "The folder for the exhibits of combined runs; by default `outputs/combined`."
    )
    rank_by: Text | None = described(
        None, "As in a study. A change to this or the next three keys is stored in a single study's folder."
    )
    baseline: Text | None = described(None, "As in a study.")
    clip: bool | None = described(None, "As in a study.")
    control_variates: bool | None = described(None, "As in a study.")
    trust: bool = described(
        False, "`true` runs the code that the folder names or holds, which the theory and some figures need."
    )

    def changes(self) -> dict[str, Any]:
        """Return the keys of a study's summary that are given."""
        keys = ("rank_by", "baseline", "clip", "control_variates")
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}


class LequaKeys(Keys):
    data: Text = described(
        ...,
        "A folder with `training_data.txt`, `test_samples` and `dev_samples`, as in LeQua 2022 and 2024.",
        example="FOLDER",
    )
    quantifiers: Any = described(
        None,
        "A set, or a list of names. By default the sweeps of the Continuous Sweep paper or, with many classes, "
        "`multiclass`.",
    )
    output: Text = described(
        "outputs/lequa", "The folder for a submission per quantifier, `table1.csv` and the figures."
    )
    seed: Annotated[int, whole(0, 2**32 - 1)] = described(0, "It decides how the training data are split.")
    figures: bool = described(True, "Whether to draw the paper's figures, which are for two classes.")


class CommandLine:
    """The ``key=value`` arguments of a command that composes no config files, or the same keys from Python."""

    def __init__(self, arguments: Sequence[str] | dict[str, Any], has_set: bool = False) -> None:
        self._overrides = given = dict(arguments) if isinstance(arguments, dict) else settings_of(arguments)
        # Changes to the set are resolved only once it is known.
        self._of_set = {key: given.pop(key) for key in list(given) if has_set and key.startswith("quantifiers.")}
        if has_set and isinstance(given.get("quantifiers"), dict):
            self._of_set["quantifiers"], given["quantifiers"] = given["quantifiers"], {}

    def keys(self, start: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return them nested and resolved, on top of `start`."""
        config = held(start or {}, literal=True)
        apply_all(config, self._overrides)
        return resolved(config)

    def quantifiers(self, given: Any, config_dir: Path | None, **other_keys: Any) -> Any:
        """Return the `given` set with the command's changes, which may interpolate the `other_keys` too."""
        loader = StudyLoader(config_dir)
        look_in(plugin_folders(loader.files.folders))
        config = {"quantifiers": loader.option("quantifiers", given) if isinstance(given, str) else given}
        apply_all(config, self._of_set)
        return resolved(self._overrides | other_keys | config)["quantifiers"]


def figure_file(given: Any) -> Path | None:
    return _destination("figure", given, FORMATS)


def table_file(given: Any, content: str, headers: Sequence[Sequence[str]]) -> Path | None:
    """Refuse to replace a file unless it has one of the headers that the command writes."""
    path = _destination("output", given, ("csv",))
    if path is None or not path.exists():
        return path
    with path.open("rb") as file:
        header = file.readline(_LONGEST_HEADER).strip()
    if header and header not in [",".join(columns).encode() for columns in headers]:
        raise InputError(f"output={path} holds something other than {content}. Give another name, or delete it.")
    return path


def _destination(key: str, given: Any, suffixes: tuple[str, ...]) -> Path | None:
    if given is None:
        return None
    path = Path(str(given)).expanduser()
    if path.suffix.lower()[1:] not in suffixes or path.is_dir():
        raise InputError(f"{key}={given} is not allowed. Give a file name that ends in .{' or .'.join(suffixes)}.")
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{key}={given} cannot be written. Give a file in a folder that can.")
    return path
