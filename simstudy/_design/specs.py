"""Quantifiers and families as a study names them: a target, its options, and the revision of its code."""

import contextlib
import hashlib
import inspect
import json
import pkgutil
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from simstudy import families, multiclass, quantifiers
from simstudy._design.fingerprint import fingerprint, made_otherwise, note_run
from simstudy._design.given_estimates import ESTIMATES, GivenEstimates, no_method
from simstudy._design.other_libraries import SET_BY_STUDY, adapted, check_foreign, is_binary_only, is_foreign
from simstudy._design.user_files import is_users_file
from simstudy._design.variants import Variant
from simstudy._utils.citations import Description
from simstudy._utils.errors import InputError, UntrustedError, is_number, unknown
from simstudy._utils.types import Array
from simstudy.families._scipy import as_family
from simstudy.multiclass._many_classes import FromVectorFunction
from simstudy.quantifiers import Quantifier, WeightedSweep
from simstudy.quantifiers._base import BaseQuantifier
from simstudy.quantifiers._binary import FromFunction
from simstudy.quantifiers._common.params import Params
from simstudy.quantifiers._common.users_sweep import UsersSweep, base_of, missing_hook
from simstudy.quantifiers._runner import Runner, default_options, unfitted_state
from simstudy.quantifiers._tuning import settings_in

_LIBRARY_ONLY = ("classifier", "cv", "pos_label", "clip")
_PACKAGES = {"simstudy.quantifiers": quantifiers, "simstudy.multiclass": multiclass, "simstudy.families": families}
_NO_TARGETS = (
    "Description",
    "Work",
    "Quantifier",
    "QuantifierWarning",
    "Sweep",
    "WeightedSweep",
    "evaluate_thresholds",
)
ONE_VS_REST = "simstudy.multiclass.OneVsRest"
TUNED = ("simstudy.quantifiers.Tuned", "simstudy.multiclass.Tuned")
WRAPPERS = (ONE_VS_REST, *TUNED)  # whose option `quantifier` holds the entry of another
OF_INNER = "quantifier."  # before an option of the plug-in within it
_QUANTILES = "quantiles-"
_LONGEST_DEFAULT = 30  # characters


class Library(NamedTuple):
    """The quantifiers for one kind of data: one score per item, or a posterior per class."""

    package: ModuleType
    from_function: Callable[..., BaseQuantifier]  # makes a quantifier of a user's function and its options
    arguments: tuple[str, str, str]  # that such a function gets
    default_baseline: str
    if_unsuited: str  # what to say of a quantifier from the other library, which is its {name}; empty if all suit


BINARY = Library(
    quantifiers,
    FromFunction,
    ("val_pos", "val_neg", "test"),
    "MS",
    "it needs a column of posteriors per class, and here is one score. Choose a binary set.",
)
MULTICLASS = Library(
    multiclass,
    FromVectorFunction,
    ("val_scores", "val_labels", "test_scores"),
    "PACC",
    "it is for two classes, and here each class gets a share. Choose {namesake}quantifiers=multiclass, "
    "or wrap it: {{_target_: simstudy.multiclass.OneVsRest, quantifier: {name}}}.",
)
EITHER = BINARY._replace(if_unsuited="")  # for datasets with any numbers of classes; see `any_classes`


@dataclass(frozen=True)
class Spec:
    """`options` leaves out a built-in's defaults, so that a release may add options without changing old designs.

    The revision and the factory of a wrapper are those of the quantifier within it, which may be a user's.
    """

    target: str
    options: dict[str, Any]
    revision: str
    factory: Callable[..., Any] | None = field(default=None, compare=False, repr=False)
    variant: Variant | None = field(default=None, compare=False)  # how the request named it; it decides no number
    stored_description: Description | None = field(default=None, compare=False)  # of a plug-in whose code is not loaded
    stored_as_weighted: bool = field(default=False, compare=False)  # the same for `has_own_weights`
    entry: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)  # that names a file of estimates
    given: GivenEstimates | None = field(default=None, compare=False, repr=False)  # what that file holds

    @property
    def built_in(self) -> bool:
        return self.inner.built_in if self.inner else self.target.rpartition(".")[0] in _PACKAGES

    @property
    def is_given(self) -> bool:
        """Whether its estimates come from a file, in which case their hash is its revision."""
        return self.target == ESTIMATES

    @property
    def has_own_code(self) -> bool:
        return not (self.built_in or self.is_given)

    @property
    def inner(self) -> "Spec | None":
        if self.target not in WRAPPERS:
            return None
        options = dict(self.options["quantifier"])
        return Spec(options.pop("_target_"), options, self.revision, self.factory)

    @property
    def name(self) -> str:
        return self.target.rpartition(".")[2]

    @property
    def description(self) -> Description | None:
        """What the method says of itself."""
        if self.is_given:
            return Description("estimates from a file", definition="was computed elsewhere, on the exported draws")
        if self.stored_description and self.factory is None:
            return self.stored_description
        if not self.inner:
            return built_in_description(self.target) if self.built_in else _description_of(self.factory)
        within = self.inner.description or Description(self.inner.name)
        how = "with tuned options" if self.target in TUNED else "on each class against the rest"
        return replace(within, title=f"{within.title} {how}")

    @property
    def has_own_weights(self) -> bool:
        """Whether it is a user's `WeightedSweep`, tuned or not."""
        is_loaded = inspect.isclass(self.factory) and issubclass(self.factory, WeightedSweep)
        return self.stored_as_weighted or (is_loaded and not self.target.startswith("simstudy.multiclass."))

    @property
    def is_weighted_sweep(self) -> bool:
        """Whether it has a theory and weights to draw, both of which need its code."""
        return self.has_own_weights and not self.inner

    @property
    def hash_unusable(self) -> bool:
        """Whether this is a stored plug-in that only its behaviour can identify."""
        return not self.built_in and made_otherwise(self.revision)

    def note_run(self) -> None:
        if self.factory is not None and not self.built_in and not self.revision.startswith(_QUANTILES):
            note_run(self.factory, self.revision)

    def record(self) -> dict[str, Any]:
        return {"target": self.target, "options": self.options, "revision": self.revision}

    def loaded(self) -> Callable[..., Any]:
        """Return the callable. Of the targets that a folder names, this finds only the built-ins."""
        if self.factory is not None:
            return self.factory
        if self.is_given:
            return no_method
        if not self.built_in:
            raise UntrustedError.of([self.target])
        return locate(self.target)

    def object_name(self) -> str | None:
        """Return the target if that does not lead back to the code, as with a partial function or a bound method."""
        own = self.inner or self
        if own.built_in or own.factory is None:
            return None
        with contextlib.suppress(InputError):
            if locate(own.target) == own.factory:
                return None
        return own.target

    def with_code(self) -> "Spec":
        """Import the target of a stored one, which runs its file. Its code must still be what made the numbers."""
        if not self.has_own_code:
            return self
        if self.inner:
            return replace(self, factory=self.inner.with_code().factory)
        if self.revision.startswith(_QUANTILES):
            raise InputError(
                f"The study's {self.name} was given as an object, which is not stored. "
                "Call run_study with it again, and use the study that it returns."
            )
        factory = locate(self.target)
        if _revision(factory) != self.revision and not self.hash_unusable:
            raise InputError(f"The code of {self.target} has changed since this study ran. Restore it.")
        return replace(self, factory=factory)

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The values of options that a `Tuned` chooses among, in the order in which a store numbers them."""
        return settings_in(self.options["grid"]) if self.target in TUNED else []

    def quantifier(self, library: Library = BINARY) -> Any:
        """A class says itself what it is for. A function gets the arguments of the `library`."""
        if self.inner:
            within = self.inner.quantifier(_library_within(self.target))
            return locate(self.target)(**self.options | {"quantifier": within})
        factory: Any = self.loaded()
        if is_foreign(factory):
            return adapted(factory, self.options, many_classes=library is MULTICLASS)
        return factory(**self.options) if isinstance(factory, type) else library.from_function(factory, self.options)

    def runner(self, library: Library = BINARY) -> Runner:
        return Runner(self.quantifier(library))

    def suits(self, library: Library) -> bool:
        """A function is taken for one of any library, unless its first argument has the name of a binary one's."""
        factory: Any = locate(self.target) if self.inner else self.loaded()
        if is_foreign(factory):
            return not (library is MULTICLASS and is_binary_only(factory))
        if isinstance(factory, type):
            return issubclass(factory, library.package.Quantifier)
        first = next(iter(inspect.signature(factory).parameters), "")
        return first == library.arguments[0] or first != BINARY.arguments[0]

    def all_options(self) -> dict[str, Any]:
        """Return the options with their defaults. Those of a plug-in are known only while its code is loaded."""
        if self.inner:
            of_plugin = {} if self.built_in else self.inner.all_options()
            wrapper: Any = locate(self.target)
            params = default_options(wrapper) | {f"{OF_INNER}{name}": of_plugin[name] for name in of_plugin}
        elif self.built_in:
            params = self.quantifier().get_params(deep=False)
        elif _is_sweep(self.factory):
            params = _own_defaults(self.factory, self.options) | plain_options(_inherited_options(self.quantifier()))
        else:
            params = _own_defaults(self.factory, self.options) if self.factory else {}
        return {key: value for key, value in (params | self.options).items() if key not in _LIBRARY_ONLY}


def _library_within(wrapper: str) -> Library:
    return MULTICLASS if wrapper == "simstudy.multiclass.Tuned" else BINARY


def _own_defaults(factory: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a plug-in's defaults, as far as they are brief settings rather than its data."""
    if inspect.isclass(factory) and issubclass(factory, Params):
        built = factory(**options)  # a subclass may hand its parent another value than the parent's default
        defaults = {name: getattr(built, name, default) for name, default in default_options(factory).items()}
    else:
        defaults = {name: own.default for name, own in inspect.signature(factory).parameters.items()}
    if is_foreign(factory):
        defaults = {name: value for name, value in defaults.items() if name not in SET_BY_STUDY}
    found: dict[str, Any] = {}
    for name, value in defaults.items():
        if inspect.isroutine(value) or (isinstance(value, float) and not is_number(value)):
            value = getattr(value, "__name__", str(value))
        if isinstance(value, list | dict):  # it may fill these as it runs
            continue
        with contextlib.suppress(InputError):  # it has no default, or one that a folder cannot hold
            plain = plain_options({name: value})
            found |= plain if len(json.dumps(plain[name])) <= _LONGEST_DEFAULT else {}
    return found


def locate(target: Any) -> Callable[..., Any]:
    if callable(target):
        return target
    package, _, name = str(target).rpartition(".")
    if package in _PACKAGES and name not in _PACKAGES[package].__all__:
        raise unknown(f"name in {package}", name, [own for own in _PACKAGES[package].__all__ if own not in _NO_TARGETS])
    try:
        found = pkgutil.resolve_name(str(target))
    except Exception as error:  # importing runs the user's file, which may raise anything
        fix = "Give module.name, with the module installed or a .py file beside the config."
        if isinstance(error, FileNotFoundError):
            fix = "Put that file where the code looks for it."
        raise InputError(f"_target_={target!r} cannot be loaded: {describe(error)}. {fix}") from None
    if not callable(found):
        raise InputError(f"_target_={target!r} is not a function or a class. Give module.name.")
    return found


def describe(error: BaseException) -> str:
    """Word an exception from a user's code in one line, with the place where it arose."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith("<")]
    foreign = [f for f in frames if is_users_file(f.filename)]
    place = f" ({foreign[-1].filename}, line {foreign[-1].lineno})" if foreign else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{place}"


def built_in_target(factory: Any) -> str | None:
    """Return the public name of one of our quantifiers or families, whichever file defines it."""
    name = getattr(factory, "__name__", "")
    return next((f"{path}.{name}" for path, package in _PACKAGES.items() if vars(package).get(name) is factory), None)


def built_in_description(target: str) -> Description | None:
    package, _, name = target.rpartition(".")
    return _description_of(getattr(_PACKAGES.get(package), name, None))


def _description_of(factory: Any) -> Description | None:
    """One that is inherited belongs to another method."""
    found = getattr(factory, "__dict__", {}).get("description")
    return found if isinstance(found, Description) else None


def _revision(factory: Any) -> str:
    """A built-in's is constant, so that default folders keep their names; `corrections` lists what has changed."""
    return "1" if built_in_target(factory) else fingerprint(factory)


def _unpacked(value: Any) -> Any:
    """A Series would lose its names, so only NumPy's arrays become lists."""
    return value.tolist() if isinstance(value, np.ndarray) else value.item()


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options as a folder stores them."""
    try:
        return json.loads(json.dumps(dict(options), allow_nan=False, default=_unpacked))
    except (TypeError, ValueError, AttributeError):
        raise InputError("options must be finite numbers, text, booleans or lists of those.") from None


def _spec(given: Any, factory: Any, options: Mapping[str, Any]) -> Spec:
    own_name = f"{factory.__module__}.{getattr(factory, '__qualname__', type(factory).__name__)}"
    target = built_in_target(factory) or (given if isinstance(given, str) else own_name)
    return Spec(target, plain_options(options), _revision(factory), factory)


def check_names(factory: Any, what: str, names: Iterable[str], positional: Sequence[str] = ()) -> None:
    """Refuse keyword arguments that a callable does not take, and name those that are missing."""
    signature, names = inspect.signature(factory), list(names)
    parameters = list(signature.parameters.values())[len(positional) :]
    if _is_sweep(factory) or not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        taken = default_options(factory) if _is_sweep(factory) else [parameter.name for parameter in parameters]
        known = [name for name in taken if name not in (SET_BY_STUDY if is_foreign(factory) else _LIBRARY_ONLY)]
        for name in names:
            if name not in known:
                raise unknown(what, name, known)
    try:
        signature.bind(*positional, **dict.fromkeys(names))
    except TypeError as error:
        fix = f"Make it take ({', '.join(positional)}), and give its other arguments." if positional else "Give it."
        raise InputError(f"{error}. {fix}") from None


def _is_sweep(factory: Any) -> bool:
    return inspect.isclass(factory) and issubclass(factory, UsersSweep)


def _inherited_options(sweep: UsersSweep) -> dict[str, Any]:
    """Return the values that a user's sweep has for the options that its own ``__init__`` does not name."""
    base = base_of(type(sweep))
    named = inspect.signature(type(sweep)).parameters if type(sweep).__init__ is not base.__init__ else {}
    return {name: getattr(sweep, name) for name in default_options(base) if name not in (*named, *_LIBRARY_ONLY)}


def _as_entry(given: Params) -> dict[str, Any]:
    """A study builds its own copies from the options, so those must be the object's whole state."""

    def state(quantifier: Params) -> dict[str, str]:
        return {key: fingerprint(value) for key, value in unfitted_state(quantifier).items()}

    try:
        params, defaults = given.get_params(deep=False), default_options(type(given))
        faithful = state(type(given)(**params)) == state(given)
    except (AttributeError, TypeError):
        faithful = False
    if not faithful:
        raise InputError(
            f"{type(given).__name__} cannot be built again from its options. "
            "Make __init__ name each option, and keep it unchanged under that name."
        )
    # A library's option that was changed stays in, so that it is refused by name.
    options = {name: value for name, value in params.items() if name not in _LIBRARY_ONLY or value != defaults[name]}
    if isinstance(given, UsersSweep):  # what it inherits unchanged is left out, as a built-in's defaults are
        inherited = _inherited_options(given)
        own = {name: value for name, value in options.items() if name not in inherited}
        usual = _inherited_options(type(given)(**own))
        options = {name: value for name, value in options.items() if name in own or value != usual[name]}
    return {"_target_": type(given), **options}


def _is_quantifier_class(kind: type) -> bool:
    if not issubclass(kind, BaseQuantifier) or kind in (Quantifier, multiclass.Quantifier):
        return False
    if issubclass(kind, UsersSweep):
        return not missing_hook(kind)
    inherited = Quantifier.estimate_batch, multiclass.Quantifier.estimate_batch
    return bool(built_in_target(kind)) or getattr(kind, "estimate_batch", None) not in inherited


def function_spec(target: Any, constants: Mapping[str, Any]) -> Spec:
    return _spec(target, locate(target), constants)


def quantifier_entry(entry: Any) -> Mapping[str, Any]:
    """Return one entry of a set as a mapping with ``_target_``. Python may give a quantifier, class or function."""
    if isinstance(entry, BaseQuantifier):
        entry = _as_entry(entry)
    elif is_foreign(type(entry)):
        name = type(entry).__name__
        raise InputError(f"a study builds its own {name}. Give the class, or {{'_target_': {name}}} with its options.")
    elif callable(entry):
        entry = {"_target_": entry}
    if not isinstance(entry, Mapping) or "_target_" not in entry:
        raise InputError(f"{entry!r} has no _target_. Write it as {{_target_: simstudy.quantifiers.MS}}.")
    return entry


def is_multiclass_entry(entry: Mapping[str, Any]) -> bool:
    factory = locate(entry["_target_"])
    return isinstance(factory, type) and issubclass(factory, multiclass.Quantifier)


def is_for_vectors(spec: Spec) -> bool:
    """Say whether it needs a posterior per class. A function shows that by the name of its first argument."""
    factory: Any = locate(spec.target) if spec.inner else spec.loaded()
    if isinstance(factory, type):
        return issubclass(factory, multiclass.Quantifier)
    return next(iter(inspect.signature(factory).parameters), "") == MULTICLASS.arguments[0]


def check_class_options(runners: Mapping[str, Runner], classes: int) -> None:
    """Refuse, by its label, a quantifier whose options do not suit this number of classes."""
    for label, runner in runners.items():
        try:
            runner.check_classes(classes)
        except InputError as error:
            raise InputError(f"quantifiers.{label}: {error}") from None


def inner_entry(wrapper: str, given: Any) -> Mapping[str, Any]:
    """Return the entry of the quantifier within a wrapper, for which a built-in's name is enough."""
    entry = quantifier_entry({"_target_": given} if isinstance(given, str) else given)
    is_bare = isinstance(entry["_target_"], str) and entry["_target_"].isidentifier()
    package = _library_within(wrapper).package.__name__
    return {**entry, "_target_": f"{package}.{entry['_target_']}"} if is_bare else entry


def _wrapper_spec(wrapper: str, options: dict[str, Any]) -> Spec:
    library = _library_within(wrapper)
    try:
        entry = inner_entry(wrapper, options["quantifier"])
        if library is BINARY and is_multiclass_entry(entry):
            raise InputError("it is for many classes already. Give one from simstudy.quantifiers, such as MS.")
        inner = quantifier_spec(entry, library)
    except InputError as error:
        raise InputError(f"in its quantifier, {error}") from None
    factory: Any = locate(wrapper)
    defaults = default_options(factory)
    own = plain_options({key: value for key, value in options.items() if key != "quantifier"})
    changed = {key: value for key, value in own.items() if value != defaults[key]}
    written = {"quantifier": {"_target_": inner.target, **inner.options}, **changed}
    spec = Spec(wrapper, written, inner.revision, inner.factory)
    spec.runner()  # building it checks the options
    for setting in spec.settings:
        if any(name.partition("__")[0] == "classifier" for name in setting):
            raise InputError(
                "a study's classifier is tuned in its own entry. Write {tune: [...]} for its option there."
            )
        if is_foreign(inner.factory) and not inner.inner:
            quantifier_spec({"_target_": inner.factory, **inner.options, **setting}, library)
        elif not (inner.inner or inspect.isclass(inner.factory)):  # building a function checks nothing
            check_names(inner.factory, "option", inner.options | setting, library.arguments)
    return spec


def quantifier_spec(entry: Mapping[str, Any], library: Library = BINARY) -> Spec:
    factory = locate(entry["_target_"])
    options = {key: value for key, value in entry.items() if key != "_target_"}
    if is_foreign(factory):
        check_foreign(factory, options)
    for key in options.keys() & set(_LIBRARY_ONLY):
        advice = "Studies store unclipped estimates: use the study's own clip key" if key == "clip" else "Remove it"
        raise InputError(f"{key}={options[key]!r} does not belong in a set. {advice}.")
    if inspect.isclass(factory) and not (is_foreign(factory) or _is_quantifier_class(factory)):
        if issubclass(factory, UsersSweep):
            hook, base = missing_hook(factory), base_of(factory).__name__
            raise InputError(f"{factory.__name__} lacks {hook}(self, curve). Define it in a subclass of {base}.")
        package = library.package.__name__
        raise InputError(f"{factory.__name__} must subclass {package}.Quantifier and define estimate_batch.")
    check_names(factory, "option", options, () if inspect.isclass(factory) else library.arguments)
    if (target := built_in_target(factory)) in WRAPPERS:
        return _wrapper_spec(str(target), options)
    if built_in_target(factory):
        defaults = default_options(type(factory(**options)))  # building it checks the options
        options = {key: value for key, value in plain_options(options).items() if value != defaults[key]}
    spec = _spec(entry["_target_"], factory, options)
    try:
        built = spec.quantifier()
    except Exception as error:
        problem = str(error) if isinstance(error, InputError) else f"it cannot be built: {describe(error)}."
        if any(isinstance(value, list) for value in options.values()):
            problem += " A plug-in gets a list whole; to try its values in turn, write {each: [...]}."
        raise InputError(problem) from None
    if isinstance(built, UsersSweep):
        for name, value in _inherited_options(built).items():
            if spec.options.get(name, value) != value:
                base = base_of(type(built)).__name__
                raise InputError(f"{name} does not reach {base}. Call super().__init__(**options) in __init__.")
    return spec


def family_spec(target: Any, constants: Mapping[str, Any], parameters: Iterable[str]) -> Spec:
    factory = locate(target)
    check_names(factory, f"parameter of {getattr(factory, '__name__', target)}", [*parameters, *constants])
    return _spec(target, factory, constants)


def scores_spec(scores: Array) -> Spec:
    """Return a class whose population is these sorted scores. Their hash is its revision."""
    digest = hashlib.sha256((scores + 0.0).astype("<f8").tobytes()).hexdigest()[:12]
    return Spec("simstudy.families.Empirical", {}, digest, partial(families.Empirical, scores))


def object_spec(distribution: Any) -> Spec:
    """Return a class that is this one distribution. The hash of its quantiles is its revision."""
    family = as_family(distribution)
    quantiles = [*family.support(), *family.ppf((np.arange(1000) + 0.5) / 1000)]
    digest = hashlib.sha256(" ".join(f"{value:.9g}" for value in quantiles).encode()).hexdigest()[:12]
    kind = type(distribution)
    target = f"{kind.__module__}.{kind.__qualname__}"
    return Spec(target, {}, _QUANTILES + digest, partial(as_family, family))
