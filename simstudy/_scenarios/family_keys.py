"""``scenario=scores`` and its block `family`: two classes with their parameters as factors, or a file of scores."""

import inspect
import math
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field

from simstudy._design.design import Design
from simstudy._design.distortions import Distortion, at_work_in, distortion_names
from simstudy._design.factors import Grid, Role
from simstudy._design.scenario import Scenario
from simstudy._design.specs import Spec, describe, family_spec, locate, object_spec
from simstudy._io.item_files import ItemFormat
from simstudy._io.table_files import source_of
from simstudy._scenarios.classifier import ClassifierKeys
from simstudy._scenarios.sample_sizes import check_binary_supply
from simstudy._scenarios.score_file_keys import ScoreReadingKeys
from simstudy._scenarios.scores import SIDES, ScoreScenario
from simstudy._schema.factor_keys import Factor, read_factor
from simstudy._schema.keys import NoWeights, Text, asking_for, decoded, described, refusal
from simstudy._schema.scenario_keys import (
    ScenarioKeys,
    Suited,
    asking_for_vectors,
    leaving_out,
    refuse_distortions,
    without_usual_thresholds,
)
from simstudy._schema.study_keys import StudyConfig
from simstudy._utils.errors import InputError
from simstudy._utils.types import Array
from simstudy.families import Empirical, Family, Scipy
from simstudy.families._auc import Tabulated, auc
from simstudy.families._base import Parametric, on_unit_interval
from simstudy.families._operations import is_continuous, parameters_of, scores_of, unwrapped

MAX_DISTRIBUTIONS = 100_000  # per class
_TRIAL_LEVELS = (0.1, 0.9)
_AUC_TOLERANCE = 1e-3
_TOO_FEW = (
    "family.replace=false needs {needed:,} {noun} for {sizes}, and the file has {supply:,}. "
    "Lower the sizes, or remove family.replace."
)


class _Class(NamedTuple):
    spec: Spec
    parameters: dict[str, str]  # the name of the factor that gives each
    factors: dict[str, Factor]


class FamilyKeys(ScenarioKeys):
    """Two distributions. The further keys are shared by both."""

    model_config = ConfigDict(extra="allow")
    builds = (ScoreScenario,)
    block = "family"
    draws_uniform_shares = True

    pos: Any = None
    neg: Any = None

    @classmethod
    def of(cls, study: StudyConfig) -> ScenarioKeys:
        if key := asking_for_vectors(study, uniform_is_binary=True):
            raise InputError(
                f"This {key} is for a study of many classes, and a family has two. "
                "Add scenario=gaussian, scenario=posteriors or scenario=classifier."
            )
        for key in sorted((study.scenario or {}).keys() - {"kind"}):
            fix = "Add scenario=classifier" if key in ClassifierKeys.model_fields else "Choose the scenario that has it"
            raise InputError(f"scenario.{key} is not a key of scenario=scores. {fix}, or remove the key.")
        if (block := study.family) is None:
            raise refusal("family", None, "a name such as family=beta")
        if all(type(block.get(side)) is Empirical for side in SIDES):
            return _GivenScoresKeys(pos=block["pos"], neg=block["neg"], replace=block.get("replace"))
        if "_target_" in block and locate(block["_target_"]) is Empirical:
            return _ScoreFileKeys(**block)
        return cls(**block)

    def spelled_out(self) -> dict[str, Any]:
        return {side: _as_entries({} if getattr(self, side) is None else getattr(self, side)) for side in SIDES}

    @cached_property
    def _classes(self) -> dict[str, _Class]:
        shared = self.model_extra or {}
        classes = {side: _read_class(side, own, shared) for side, own in self.spelled_out().items()}
        for name in filter(lambda name: _is_numeric(shared[name]), shared):
            if not any(name in own.factors for own in classes.values()):
                raise InputError(f"family.{name} is a parameter of neither class. Remove it, or choose another family.")
        return classes

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        specs = {f"family.{side}": own.spec for side, own in self._classes.items()}
        return ScoreScenario(specs, study.sampling, {side: own.parameters for side, own in self._classes.items()})

    def factors(self) -> dict[str, Factor]:
        return self._classes["pos"].factors | self._classes["neg"].factors

    def chosen_names(self) -> list[str]:
        """Name the parameters that both classes share. The others have pos_ or neg_ in front."""
        return [name for own in self._classes.values() for name, factor in own.parameters.items() if name == factor]

    def suited(self, design: Design) -> Suited:
        design, grid, scenario = without_usual_thresholds(design), design.grid, design.scenario
        assert isinstance(scenario, ScoreScenario)
        sometimes_unit = [_check_class(grid, scenario, side) for side in SIDES]
        for kind in at_work_in(grid):
            if kind.role is Role.POPULATION and kind.on_family is Distortion.on_family:
                _refuse_densities(design, f"scores under {kind.name} have none")
        if not all(map(is_continuous, scenario.distributions(grid.cell([0] * len(grid))))):
            _refuse_densities(design, "a family with piles has none")
        for label, spec in () if all(sometimes_unit) else design.quantifiers.items():
            if spec.options.keys() & {"rates", "support", "boundary"} and spec.runner().needs_unit():
                raise InputError(
                    f"quantifiers.{label} with {spec.options} needs scores in [0, 1]. Change it, or the family."
                )
        return design, _notes_on_auc(grid, scenario)


class _ScoreFileKeys(ScenarioKeys, ScoreReadingKeys):
    draws_uniform_shares = True
    block = "family"
    reads_file = True

    target: Any = Field(default=None, alias="_target_")
    file: Annotated[Text | pd.DataFrame, asking_for("one file or, from Python, a DataFrame")] = described(
        ..., "A table of scores, with a label in every row."
    )
    replace: bool | None = described(
        None,
        "By default, the sets of a replication share no item: they are disjoint if the file is large enough, and "
        "else come from a smoothed copy of it. `false` refuses sizes that the file cannot supply. `true` draws with "
        "replacement, which suits a file that is the whole population.",
    )
    weight_column: NoWeights = None

    def _scores(self) -> dict[str, Array]:
        keys = {key: value for key, value in self if key not in ("target", "file", "replace")}
        return ItemFormat(**keys, block="family.", takes_weights=False).class_scores(source_of(self.file))

    def scenario(self, study: StudyConfig, copy: Scenario | None) -> Scenario:
        kept = copy.scores if isinstance(copy, ScoreScenario) else None
        return ScoreScenario.of_scores(kept or self._scores(), study.sampling, self.replace)

    def suited(self, design: Design) -> Suited:
        design, scenario = without_usual_thresholds(design), design.scenario
        assert isinstance(scenario, ScoreScenario) and scenario.scores is not None
        _refuse_densities(design, "a score file has none")
        if self.replace is False:
            reason = "with family.replace=false, as it favours some scores. Remove family.replace."
            refuse_distortions(design.grid, distortion_names(Role.TEST), reason)
            n_pos, n_neg = (len(scenario.scores[side]) for side in SIDES)
            check_binary_supply(design, n_pos, n_neg, _TOO_FEW)
        is_unit = on_unit_interval(*scenario.distributions({}))
        unsuited = [label for label, part in design.quantifiers.items() if not is_unit and part.runner().needs_unit()]
        return leaving_out(design, unsuited, "scores in [0, 1]", "the scores are not probabilities")


class _GivenScoresKeys(_ScoreFileKeys):
    """Two `Empirical` objects from Python, which are drawn from as a file is."""

    reads_file = False

    file: Any = None
    pos: Empirical
    neg: Empirical

    def _scores(self) -> dict[str, Array]:
        return {"pos": scores_of(self.pos), "neg": scores_of(self.neg)}


def _read_class(side: str, own: Any, shared: dict[str, Any]) -> _Class:
    """The factors come in the order of the family's signature."""
    if hasattr(own, "cdf") and not inspect.isclass(own):
        return _Class(_from_object(side, own), {}, {})
    if not isinstance(own, dict) or "_target_" not in own | shared:
        raise InputError(
            f"family.{side}={own!r:.60} is not allowed. Give a class or function as _target_, "
            "and its parameters by name."
        )
    entries = _with_shared(side, own, shared)
    for key, value in entries.items():
        if value is None:
            raise InputError(f"family.{side}.{key} has no value. Write `name: value`, with a space after the colon.")
    target = entries.pop("_target_")
    factory = locate(target)
    constants = {key: value for key, value in entries.items() if _is_constant(factory, key, value)}
    numeric = entries.keys() - constants.keys()
    declared = [name for name in inspect.signature(factory).parameters if name in numeric]
    names = declared + sorted(numeric - set(declared))
    try:
        read = _Class(family_spec(target, constants, names), {}, {})
    except InputError as error:
        raise InputError(f"family.{side}: {error}") from None
    for name in names:
        if own.get(name) is None:
            factor, key = name, f"family.{name}"
        else:
            factor, key = f"{side}_{name}", f"family.{side}.{name}"
        read.parameters[name], read.factors[factor] = factor, read_factor(key, entries[name])
    return read


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, str | bool | None) and not callable(value)


def _with_shared(side: str, own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """A null gives way to the shared value. A class of another kind takes only shared numbers that it has a use for."""
    own = {key: value for key, value in own.items() if value is not None or key not in shared}
    if "_target_" in own and locate(own["_target_"]) is not locate(shared.get("_target_", own["_target_"])):
        usable = inspect.signature(locate(own["_target_"])).parameters.keys() - own.keys()
        return {key: value for key, value in shared.items() if key in usable and _is_numeric(value)} | own
    for key in own:
        if _is_numeric(decoded(shared.get(key))):
            raise InputError(
                f"family.{key} is for both classes, but family.{side}.{key} is set too. "
                f"Set the classes' own, or share it by adding family.pos.{key}=null family.neg.{key}=null."
            )
    return shared | own


def _from_object(side: str, distribution: Any) -> Spec:
    try:
        return object_spec(distribution)
    except InputError as error:
        raise InputError(f"family.{side}: {error}") from None
    except Exception as error:
        raise InputError(
            f"family.{side} gives no quantiles: {describe(error)}. Give one distribution, with all its parameters."
        ) from None


def _as_entries(own: Any) -> Any:
    """Write a built-in family, or a frozen SciPy distribution, as a config would."""
    if isinstance(own, Parametric):
        return {
            "_target_": type(own),
            **{name: np.asarray(value).tolist() for name, value in parameters_of(own).items()},
        }
    frozen = unwrapped(own)
    generator = getattr(frozen, "dist", None)
    if hasattr(frozen, "kwds") and _has_name_in_scipy(generator):
        names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
        return {
            "_target_": Scipy,
            "name": frozen.dist.name,
            **{name: np.asarray(value).tolist() for name, value in given.items()},
        }
    return own


def _has_name_in_scipy(generator: Any) -> bool:
    from scipy import stats

    return type(getattr(stats, str(getattr(generator, "name", "")), stats)) is type(generator)


def _is_constant(factory: Any, key: str, value: Any) -> bool:
    """Text and booleans are options of a family; numbers are its parameters. Built-ins have just two options."""
    built_in = factory.__module__.startswith("simstudy.")
    return key in ("name", "positive") if built_in else isinstance(value, str | bool)


def _refuse_densities(design: Design, reason: str) -> None:
    """Refuse the options that need the true densities, as the scores have ties instead."""
    for label, spec in design.quantifiers.items():
        known = spec.runner().study_only_options()
        if "calibrate" in known or (spec.name == "ML" and known):
            raise InputError(f"quantifiers.{label}: 'known' needs a density, and {reason}. Choose another value.")


def _check_class(grid: Grid, scenario: ScoreScenario, side: str) -> bool:
    """Build each of a class's distributions, and say whether any lies on [0, 1]."""
    dimensions = grid.dimensions_of(scenario.parameters[side].values())
    count = math.prod(len(grid[name]) for name in dimensions)
    if count > MAX_DISTRIBUTIONS:
        raise InputError(
            f"family.{side} has {count:,} distributions; the limit is {MAX_DISTRIBUTIONS:,}. Shorten a list."
        )
    built_in = scenario.spec(side).built_in
    sometimes_unit = False
    for number, cell in enumerate(grid.cells_over(dimensions)):
        arguments = scenario.arguments(side, cell)
        family = scenario.family(side, arguments)
        sometimes_unit |= on_unit_interval(family)
        if (number == 0 or not built_in) and not _has_quantiles(side, family, built_in):
            raise InputError(
                f"family.{side} with {dict(arguments)} has a ppf that does not invert its cdf. Check both."
            )
    return sometimes_unit


def _has_quantiles(side: str, family: Family, built_in: bool) -> bool:
    try:
        scores = family.ppf(np.array(_TRIAL_LEVELS))
        if not np.isfinite(scores).all():
            return False
        return built_in or not is_continuous(family) or np.allclose(family.cdf(scores), _TRIAL_LEVELS, atol=1e-4)
    except Exception as error:
        raise InputError(f"family.{side} fails on an array: {describe(error)}. Correct its ppf and cdf.") from None


def _notes_on_auc(grid: Grid, scenario: ScoreScenario) -> list[str]:
    """A parameter named `auc` takes the place of the summary's coordinate, so it should mean the same."""
    if "auc" not in grid and "auc" not in grid.ties:
        return []
    for corner in (0, -1):
        cell = grid.cell([corner] * len(grid))
        area = auc(*map(Tabulated, scenario.distributions(cell)))
        if abs(area - cell["auc"]) > _AUC_TOLERANCE:
            return [
                f"family.auc={cell['auc']:g} gives classes with an AUC of {area:.3f}, and the results' auc is the "
                "parameter. Rename it to get both."
            ]
    return []
