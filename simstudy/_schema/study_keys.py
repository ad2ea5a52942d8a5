"""The schema of a study's config: each key's type, its default, and its line in ``--help``."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, InstanceOf, model_validator
from pydantic.fields import FieldInfo

from simstudy._design.distortions import DISTORTIONS, Distortion
from simstudy._schema.factor_keys import Factor, factor_of, read_factor
from simstudy._schema.keys import Keys, SampleSize, Sampling, Share, Text, asking_for, described, number, whole
from simstudy._utils.errors import InputError

MAX_REPLICATIONS = 100_000_000
MAX_PARTS = 10_000
BINARY_SHARES = {"prevalence": [0.1, 0.3, 0.5, 0.7, 0.9], "val_prevalence": 0.5}  # the defaults with two classes

_Sizes = Annotated[Factor, factor_of(SampleSize, can_tie=False)]
_Level = Annotated[Share | None, BeforeValidator(lambda own: (0.95 if own else None) if type(own) is bool else own)]
_Folder = Annotated[Text, Field(min_length=1), asking_for("a folder")]
_Figures = Annotated[bool | dict[str, Any], asking_for("true or false, or keys such as figures.width=single")]
_Measures = Annotated[
    dict[str, Any] | None, asking_for("a function for each name, as in measures.NAME=module.function")
]


def _level_of(kind: type[Distortion]) -> Any:
    def allowed(value: float) -> float:
        if not kind(value).is_allowed:
            raise ValueError(value)
        return value

    return Annotated[float, number(kind.allowed), AfterValidator(allowed), asking_for(kind.allowed)]


class StudyConfig(Keys):
    """A study's keys, with its blocks written out. Each block has a schema of its own, which depends on its kind."""

    misplaced = {
        "n_train": "Unknown key 'n_train'. Did you mean scenario.n_train?",
        "auc": "Unknown key 'auc'. Did you mean family=binormal with family.auc?",
    }

    # The two shares are read once the scenario has declared its classes.
    prevalence: Any = described(
        None,
        "The share of positives in the test set; by default 0.1, 0.3, 0.5, 0.7 and 0.9. `uniform` draws a new one "
        "in each replication. With many classes that is the default, and you can also give vectors or `equal`.",
    )
    n_test: _Sizes = described(250, "The size of the test set.")
    n_val: _Sizes = described(1000, "The size of the validation set.")
    val_prevalence: Any = described(
        None,
        "The share of positives in the validation set; by default 0.5. With many classes the default is `equal`, "
        "and you can also give vectors.",
    )
    replications: Annotated[int, whole(1, MAX_REPLICATIONS)] = described(
        1000, "How often each cell is simulated. With `precision`, the most that it may be."
    )
    precision: Share | None = described(
        None,
        "A number such as 0.03 adds replications until the MSE's standard error is at most that share of it, in 95% "
        "of the cells.",
    )
    control_variates: bool = described(
        False,
        "`true` takes most of the Monte Carlo noise out of bias, variance and MSE. It needs 512 replications, and "
        "scores from a family or a file.",
    )
    seed: Annotated[int, whole(0, 2**63 - 1)] = described(0, "It decides all random draws.")
    sampling: Sampling = described(
        "fixed",
        "`fixed` gives each test set round(prevalence × n_test) positives, and their share is the truth. `binomial` "
        "makes their number random, and the prevalence is the truth.",
    )
    val_sampling: Sampling = described(
        "fixed", "`binomial` makes the number of positives in the validation set random."
    )

    distortions: dict[str, InstanceOf[Factor]] = {}  # those that are set. Each is a key of its own.

    intervals: _Level = described(None, "A level such as 0.95 records confidence intervals.")
    clip: bool = described(True, "Whether estimates are cut to [0, 1] before they are summarised.")
    baseline: Text | None = described(
        None,
        "The quantifier that the others are compared with. By default it is MS, or PACC with many classes, or else "
        "the first.",
    )
    rank_by: Text = described("mse", "The measure behind ranks, wins, bold entries and findings.")
    measures: _Measures = described(None, "Losses of your own, as in `measures.NAME=module.function`.")
    timing: bool = described(False, "`true` records each quantifier's CPU time. It cannot be added to a folder later.")
    output: _Folder | None = described(
        None,
        "The result folder. By default it is `outputs/EXPERIMENT-HASH`, where the hash stands for the design "
        "without `replications`.",
    )
    theory: bool = described(True, "Whether to add the predicted bias, variance and MSE.")
    figures: _Figures = described(
        True, "`false` skips the figures, tables and report. Keys such as `figures.width=single` change them."
    )
    dry_run: bool = described(False, "`true` prints the grid and an estimate of the time and disk space, and stops.")
    parts: Annotated[int, whole(1, MAX_PARTS)] | None = described(None, "The number of parts in a job array.")
    part: Annotated[int, whole(0)] | None = described(None, "The part that this command computes, counted from 0.")

    scenario: Annotated[dict[str, Any] | None, asking_for("a name such as scenario=classifier")] = None
    family: Annotated[dict[str, Any] | None, asking_for("a name such as family=beta")] = None
    quantifiers: Any = None
    cluster: Annotated[dict[str, Any], asking_for("a name such as cluster=processes")] = {}

    @classmethod
    def declared(cls) -> dict[str, FieldInfo]:
        keys: dict[str, FieldInfo] = {}
        for key, field in super().declared().items():
            if key == "distortions":
                keys |= {name: described(None, kind.help) for name, kind in DISTORTIONS.items()}
            else:
                keys[key] = field
        return keys

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return the keys that are no blocks. Those have their defaults in ``conf/``."""
        return {name: field.default for name, field in cls.declared().items() if field.description is not None}

    @model_validator(mode="before")
    @classmethod
    def _gather_distortions(cls, given: dict[str, Any]) -> dict[str, Any]:
        factors = {
            name: read_factor(name, given[name], _level_of(kind))
            for name, kind in DISTORTIONS.items()
            if given.get(name) is not None
        }
        return {key: value for key, value in given.items() if key not in DISTORTIONS} | {"distortions": factors}

    @model_validator(mode="after")
    def _check_job_array(self) -> Self:
        parts, part = self.parts, self.part
        if self.precision is not None and (parts is not None or part is not None):
            raise InputError(
                "precision cannot go with parts, as the parts cannot tell each other when to stop. Remove precision "
                "from the parts, and add it to the command that finishes the study."
            )
        if parts is None:
            if part is not None:
                raise InputError(f"part={part} needs parts. Add the number of parts, as in parts=8.")
        elif part is None and not self.dry_run:
            raise InputError(f"parts={parts} needs part. Add one from 0 to {parts - 1}, or remove parts to run it all.")
        elif part is not None and part >= parts:
            raise InputError(
                f"part={part} is not allowed with parts={parts}. Give a whole number from 0 to {parts - 1}."
            )
        return self
