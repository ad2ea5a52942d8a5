"""The set of quantifiers, with the options that are factors, and its baseline."""

import contextlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simstudy import multiclass
from simstudy._design.estimators import is_tuned
from simstudy._design.given_estimates import ESTIMATES, ONLY_IN_STUDY, is_given
from simstudy._design.other_libraries import is_foreign
from simstudy._design.specs import (
    BINARY,
    MULTICLASS,
    ONE_VS_REST,
    WRAPPERS,
    Library,
    Spec,
    built_in_target,
    function_spec,
    inner_entry,
    is_for_vectors,
    is_multiclass_entry,
    locate,
    plain_options,
    quantifier_entry,
    quantifier_spec,
)
from simstudy._design.variants import Variant, option_text
from simstudy._utils.errors import InputError, one_of
from simstudy._utils.rounding import tidy

MAX_QUANTIFIERS = 200
MAX_LABEL_LENGTH = 80
_LONGEST_VALUE = 80  # as a label shows it


def read_quantifiers(block: Any, library: Library = BINARY, takes_estimates: bool = False) -> dict[str, Spec]:
    """Return a spec per label."""
    specs: dict[str, Spec] = {}
    for label, entry in _entries(block, library).items():
        try:
            if not label.strip() or not label.isprintable() or len(label) > MAX_LABEL_LENGTH:
                raise InputError(f"a label is 1 to {MAX_LABEL_LENGTH} printable characters. Rename it.")
            if is_given(entry):
                own = {label: _given_spec(entry, takes_estimates)}
            else:
                own = _specs(label, quantifier_entry(entry), MAX_QUANTIFIERS - len(specs), library)
            _check_library(next(iter(own.values())), library)
            for taken in own.keys() & specs.keys():
                raise InputError(f"the set would hold the label {taken!r} twice. Rename or remove one.")
        except InputError as error:
            raise InputError(f"quantifiers.{label}: {error}") from None
        specs |= own
    return specs


def _given_spec(entry: Mapping[str, Any], takes_estimates: bool) -> Spec:
    """Its file is read once the study's cells are known."""
    if not takes_estimates:
        raise InputError(ONLY_IN_STUDY)
    for key in entry:
        one_of("key", key, (ESTIMATES, "encoding"))
    return Spec(ESTIMATES, {}, "", entry=entry)


def holds_multiclass(block: Any) -> bool:
    """Say whether a set has a quantifier that is made for many classes. What is wrong with it is left for later."""
    entries = block.values() if isinstance(block, dict) else block if isinstance(block, list) else []
    for entry in entries:
        with contextlib.suppress(InputError):
            if is_multiclass_entry(quantifier_entry(_with_package(entry, BINARY))):
                return True
    return False


def suits_many_classes(block: Any) -> bool:
    """Say whether a set holds only names that both libraries have, and functions that are not plainly binary."""
    try:
        return bool(read_quantifiers(block, MULTICLASS, takes_estimates=True))
    except InputError:
        return False


def _check_library(spec: Spec, library: Library) -> None:
    if library.if_unsuited and not spec.suits(library):
        name = spec.name if spec.built_in else spec.target
        namesake = f"{library.package.__name__}.{name} or " if name in library.package.__all__ else ""
        raise InputError(library.if_unsuited.format(name=name, namesake=namesake))


def _with_package(entry: Any, library: Library) -> Any:
    """Complete a built-in's bare name. One that only the binary library has stays so, to be refused with advice."""
    name = entry.get("_target_") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.isidentifier():
        return entry
    packages = (library.package, BINARY.package, *([] if library.if_unsuited else [multiclass]))
    package = next((own for own in packages if name in own.__all__), library.package)
    return entry | {"_target_": f"{package.__name__}.{name}"}


def _entries(block: Any, library: Library) -> dict[str, Any]:
    if isinstance(block, list):  # built-ins by name
        labels = [
            entry if isinstance(entry, str) else getattr(entry, "__name__", repr(entry).removesuffix("()"))
            for entry in block
        ]
        if len(set(labels)) < len(labels):
            raise InputError(f"quantifiers={labels} repeats a name. Give each once.")
        named = [{"_target_": entry} if isinstance(entry, str) else entry for entry in block]
        block = dict(zip(labels, named, strict=True))
    entries = {label: entry for label, entry in block.items() if entry is not None} if isinstance(block, dict) else {}
    if not 0 < len(entries) <= MAX_QUANTIFIERS:
        raise InputError(
            f"quantifiers={block!s:.60} is not allowed. "
            f"Give a set of 1 to {MAX_QUANTIFIERS}, such as quantifiers=sweeps."
        )
    return {label: _with_package(entry, library) for label, entry in entries.items()}


def _specs(label: str, entry: Mapping[str, Any], room: int, library: Library) -> dict[str, Spec]:
    entry = _with_tuning(entry, library)
    inner = _inner_entry(entry)
    of_inner = _varied_options(inner) if inner else {}
    if "calibrate" in of_inner and locate(entry["_target_"]) is multiclass.OneVsRest:
        raise InputError("calibrate can vary only for OneVsRest itself. Move it there, or give each value a label.")
    varied = _varied_options(entry) | of_inner
    if (count := math.prod(map(len, varied.values()))) > room:
        raise InputError(
            f"with its {count:,} more, the set passes the limit of {MAX_QUANTIFIERS} labels. Shorten a list."
        )
    if not varied:
        return {label: quantifier_spec(entry, library)}
    specs = {}
    for values in itertools.product(*(_checked_values(name, given) for name, given in varied.items())):
        variant = Variant(label, dict(zip(varied, values, strict=True)))
        try:
            own = {**entry, **{name: value for name, value in variant.values.items() if name not in of_inner}}
            if of_inner:
                own["quantifier"] = {**inner, **{name: variant.values[name] for name in of_inner}}
            spec = quantifier_spec(own, library)
            specs[variant.label] = replace(spec, variant=variant)
        except InputError as error:
            raise InputError(f"in {variant.label!r}, {error}") from None
    return specs


def _with_tuning(entry: Mapping[str, Any], library: Library) -> Mapping[str, Any]:
    """Write an entry with options such as ``{tune: [...]}`` as the `Tuned` that it stands for."""
    grid = {name: given["tune"] for name, given in entry.items() if is_tuned(given)}
    inner = {name: given for name, given in entry.items() if name not in grid}
    if within := {name: own["tune"] for name, own in _inner_entry(inner).items() if is_tuned(own)}:
        inner["quantifier"] = {name: own for name, own in _inner_entry(inner).items() if name not in within}
        grid |= {f"quantifier__{name}": values for name, values in within.items()}
    if not grid:
        return entry
    factory = locate(entry["_target_"])
    if isinstance(factory, type) and not is_foreign(factory):
        library = MULTICLASS if is_multiclass_entry(entry) else BINARY
    elif is_for_vectors(function_spec(factory, {})):
        library = MULTICLASS
    return {"_target_": library.package.Tuned, "quantifier": inner, "grid": grid}


def _inner_entry(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the entry of the quantifier within a wrapper, if that is written with its options."""
    target = built_in_target(locate(entry["_target_"]))
    inner = entry.get("quantifier") if target in WRAPPERS else None
    if isinstance(inner, list) or (isinstance(inner, Mapping) and "each" in inner):
        kind = "binary quantifier" if target == ONE_VS_REST else "quantifier"
        raise InputError(f"quantifier takes one {kind}. Give each of the others a label of its own.")
    return inner_entry(str(target), inner) if isinstance(inner, Mapping) else {}


def _varied_options(entry: Mapping[str, Any]) -> dict[str, list[Any]]:
    """A plain list varies a built-in's option too, unless it is one vector of shares. A plug-in gets it whole."""
    target = built_in_target(locate(entry["_target_"]))
    varied = {}
    for name, given in entry.items():
        if isinstance(given, Mapping) and list(given) == ["each"]:
            given = given["each"]
        elif not (target and isinstance(given, list)) or (target, name) == ("simstudy.multiclass.SLD", "prior"):
            continue
        if isinstance(given, Mapping) and "stop" in given:  # what Hydra makes of range(...)
            raise InputError(f"{name} has each=range(...), which is for --multirun. Write the values out, as in [1,2].")
        values = given.tolist() if hasattr(given, "tolist") else given
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"{name} has each={values!r:.60}. Give a list of one or more values, as in [0.1,0.2].")
        varied[name] = list(values)
    return varied


def _checked_values(name: str, given: list[Any]) -> list[Any]:
    values: dict[str, Any] = {}
    for own in plain_options({name: given})[name]:
        value = tidy(own) if isinstance(own, float) else own
        text = option_text(value)
        if not text.strip() or not text.isprintable() or len(text) > _LONGEST_VALUE:
            raise InputError(
                f"{name}={own!r:.60} cannot be part of a label. Give 1 to {_LONGEST_VALUE} printable characters."
            )
        if text in values:
            raise InputError(f"{name}={given!s:.80} repeats {text}. Give each value once.")
        values[text] = value
    return list(values.values())


def as_written(quantifiers: Mapping[str, Spec]) -> dict[str, dict[str, Any]]:
    """Return the block that `read_quantifiers` makes these specs of."""
    block: dict[str, dict[str, Any]] = {}
    for label, part in quantifiers.items():
        if part.is_given:
            block[label] = {key: str(value) for key, value in part.entry.items()}
            continue
        base_label, values = part.variant or Variant(label, {})
        constants = {name: value for name, value in part.options.items() if name not in values}
        entry = block.setdefault(base_label, {"_target_": part.target, **constants})
        of_inner = values.keys() - part.all_options().keys() if part.inner else set()
        if of_inner and entry["quantifier"] is part.options["quantifier"]:
            entry["quantifier"] = {name: own for name, own in entry["quantifier"].items() if name not in of_inner}
        for name, value in values.items():
            holder = entry["quantifier"] if name in of_inner else entry
            each = holder.setdefault(name, {"each": []})["each"]
            if option_text(value) not in map(option_text, each):
                each.append(value)
    return block


def read_baseline(given: str | None, quantifiers: Mapping[str, Spec], default: str = "MS") -> str:
    """The label of a built-in whose options vary stands for its variant with the defaults, if there is one."""
    wanted = default if given is None else given
    if wanted in quantifiers:
        return wanted
    variants = {label: own for label, part in quantifiers.items() if (own := part.variant) and own.base_label == wanted}
    for label, variant in variants.items():
        if quantifiers[label].built_in and quantifiers[label].options.keys().isdisjoint(variant.values):
            return label
    if given is None:
        return next(iter(variants or quantifiers))
    if variants:
        raise InputError(f"baseline={wanted} has options that vary. Choose one of its labels: {', '.join(variants)}.")
    return one_of("baseline", wanted, quantifiers)
