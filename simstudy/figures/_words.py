"""Factors, measures and quantifiers in words and symbols, or under the user's own labels.

Symbols are Unicode's italic letters. So a label is plain text, which each format sets in its own way.
"""

import copy
import json
from collections.abc import Iterable, Mapping
from string import Template
from typing import Any

import xarray as xr

from simstudy._config.figure_options import check_labels
from simstudy._design.distortions import DISTORTIONS
from simstudy._design.specs import built_in_description
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.registry import MEASURES, measure_named, ranked_by
from simstudy._results.varied_options import option_names, variants_in
from simstudy.figures._captions import caption_part
from simstudy.figures._numbers import listing, number
from simstudy.figures._option_words import CALIBRATIONS
from simstudy.figures._presentation import presentation_of

Labels = Mapping[str, str] | None
_FACTORS = {  # a noun, and a symbol if it has one
    "prevalence": ("prevalence", "𝛼"),
    "n_test": ("test set size", "𝑛"),
    "n_val": ("validation set size", "𝑚"),
    "val_prevalence": ("validation prevalence", "𝜋"),
    "n_train": ("training set size", ""),
    "auc": ("AUC", ""),
    "scenario.file": ("dataset", ""),
    "family.file": ("dataset", ""),
    "min_gap": ("minimum gap", ""),
}
_CLASSES = {"pos": "positives", "neg": "negatives"}
_SYMBOLS = {"a": "𝑎", "b": "𝑏", "low": "𝑙", "high": "𝑢", "mean": "𝜇", "sd": "𝜎", "shape": "𝜆"}
_PARAMETER_NOUNS = {"sd": "standard deviation", "low": "lower end", "high": "upper end"}
_FAMILIES = {  # how to write it, with its parameters in order
    "Beta": ("Beta({}, {})", "a", "b"),
    "Uniform": ("Uniform({}, {})", "low", "high"),
    "Normal": ("Normal({}, {}²)", "mean", "sd"),
    "LogitNormal": ("Logit-normal({}, {}²)", "mean", "sd"),
    "SkewNormal": ("Skew-normal(mean {}, SD {}, shape {})", "mean", "sd", "shape"),
}
_KINDS = {"binormal": "binormal scores", "beta_mixture": "beta-mixture scores", "Empirical": "resampled scores"}
_MOST_EXPLAINED = 6  # quantifiers in a caption


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


class Words:
    """Names what a summary holds. A class's distribution is written with the parameters that are known."""

    def __init__(self, summary: xr.Dataset, labels: Labels = None) -> None:
        self._variants = variants_in(summary)
        self._attrs, self._ranked_by = summary.attrs, ranked_by(summary)
        self._coordinates = [str(name) for name in summary.coords if name not in ("quantifier", "base_label")]
        quantifiers = [*map(str, summary.quantifier.values), *(own.base_label for own in self._variants.values())]
        self._presentation = presentation_of(summary)
        distortions = {name: (kind.noun, "") for name, kind in DISTORTIONS.items()}
        self._factors = _FACTORS | distortions | self._presentation.factors()
        names = [*self._coordinates, *quantifiers, *self._presentation.factors(), *own_losses_in(summary)]
        self._own = check_labels("labels", {} if labels is None else labels, dict.fromkeys(names))
        of_cells = set(self._coordinates) - set(option_names(summary))
        self._known = {name: summary[name].item() for name in of_cells if summary[name].size == 1}
        self._varying = of_cells - self._known.keys()
        self._families = json.loads(summary.attrs.get("families", "{}"))

    def given(self, fixed: Mapping[str, Any]) -> "Words":
        words = copy.copy(self)
        words._known = self._known | dict(fixed)
        return words

    # Factors and options

    def varies(self, name: str) -> bool:
        """Say whether a factor has several values in the whole study."""
        return name in self._varying

    def noun(self, name: str) -> str:
        """Name a factor within a sentence, as in "test set size 𝑛"."""
        if name in self._own:
            return self._own[name]
        side, _, parameter = name.partition("_")
        if side in _CLASSES:
            if self._family(side):
                noun = _PARAMETER_NOUNS.get(parameter, "parameter" if len(parameter) == 1 else parameter)
                return f"{_CLASSES[side]}' {noun} {_SYMBOLS[parameter]}"
            return f"{_CLASSES[side]}' {_PARAMETER_NOUNS.get(parameter, parameter.replace('_', ' '))}"
        return " ".join(self._factors.get(name, [name.replace("_", " ")])).strip()

    def the(self, name: str) -> str:
        return self._own.get(name, f"the {self.noun(name)}")

    def axis(self, name: str) -> str:
        side, _, parameter = name.partition("_")
        if name in self._own:
            return self._own[name]
        if not self._family(side):
            return capitalised(self.noun(name))
        known = {key: value for key, value in self._known.items() if key != name}
        unknown = [own for own in self._family(side)[1:] if f"{side}_{own}" not in known]
        which = f"{_SYMBOLS[parameter]} in " if len(unknown) > 1 else ""
        return f"{capitalised(_CLASSES[side])}: {which}{self._distribution(side, known)}"

    def phrases(self, setting: Mapping[str, Any], brief: bool = False) -> list[str]:
        """Say which values some factors have. In brief, a symbol stands for its noun."""
        phrases = []
        for name, value in setting.items():
            side = name.partition("_")[0]
            text = number(value, 3 if name == "auc" else 6)
            if name not in self._own and self._family(side):
                phrases.append(f"{_CLASSES[side]} {self._distribution(side, self._known | dict(setting))}")
            elif name not in self._own and brief and self._factors.get(name, ("", ""))[1]:
                phrases.append(f"{self._factors[name][1]} = {text}")
            else:
                phrases.append(f"{self.noun(name)} = {text}")
        return list(dict.fromkeys(phrases))

    def phrase(self, name: str, value: Any) -> str:
        """Say one factor's value on its own. A distribution is written out only if no other parameter varies."""
        side = name.partition("_")[0]
        unknown = [own for own in self._family(side)[1:] if f"{side}_{own}" not in self._known]
        return self.phrases({name: value})[0] if len(unknown) < 2 else f"{self.noun(name)} = {number(value)}"

    def title(self, setting: Mapping[str, Any]) -> str:
        text = ", ".join(self.phrases(setting, brief=True))
        return text if next(iter(setting), None) in self._own else capitalised(text)

    def classes(self) -> list[str]:
        """Give each class's distribution if it has a short form, or else the kind that both are of."""
        if (family := self._families.get("pos")) in _KINDS and family == self._families.get("neg"):
            return [_KINDS[family]]
        return [f"{_CLASSES[side]} {self._distribution(side, self._known)}" for side in _CLASSES if self._family(side)]

    def is_of_a_class(self, name: str) -> bool:
        return name == "auc" or name.partition("_")[0] in _CLASSES

    def is_in_distribution(self, name: str) -> bool:
        return bool(self._family(name.partition("_")[0]))

    def _family(self, side: str) -> tuple[str, ...]:
        family = _FAMILIES.get(self._families.get(side), ())
        return family if all(f"{side}_{name}" in self._coordinates for name in family[1:]) else ()

    def _distribution(self, side: str, known: Mapping[str, Any]) -> str:
        form, *parameters = self._family(side)
        return form.format(*(number(known.get(f"{side}_{name}", _SYMBOLS[name])) for name in parameters))

    # Measures and quantifiers

    @property
    def baseline(self) -> str:
        return self.quantifier(self._attrs.get("baseline", ""))

    @property
    def ranked(self) -> str:
        """Name the measure that ranks, within a sentence."""
        return self.within_sentence(self._ranked_by)

    def within_sentence(self, name: str, in_full: bool = False) -> str:
        text = self.measure_in_full(name) if in_full else self.measure(name)
        is_users = name in self._own or not (in_full or name in MEASURES)
        return text[0].lower() + text[1:] if text[1:2].islower() and not is_users else text

    def measure(self, name: str, with_baseline: bool = True) -> str:
        if name in self._own:
            return self._own[name]
        measure = measure_named(name)
        return f"{measure.title} to {self.baseline}" if measure.paired and with_baseline else measure.title

    def measure_in_full(self, name: str) -> str:
        measure = measure_named(name)
        spelled_out = f"{capitalised(measure.long_name)} ({measure.title})" if measure.long_name else measure.title
        return self._own.get(name) or self.filled(measure.in_full) or spelled_out

    def filled(self, text: str, **more: str) -> str:
        """Put this study's words into a measure's text."""
        level = number(100 * self._attrs.get("interval_level", 0))
        units = self._presentation.biases_of
        return Template(text).safe_substitute(
            more, baseline=self.baseline, level=level, units=units, ranked=self.ranked
        )

    def quantifier(self, label: str) -> str:
        """A new name for a base label also holds for its variants."""
        if label in self._own:
            return self._own[label]
        for base_label, values in self._variants.values():
            if any(label.startswith(f"{base_label} {name}=") for name in values):
                options = label.removeprefix(base_label)
                for name in values:
                    options = options.replace(f" {name}=", f", {self.noun(name)} = ")
                return f"{self._own.get(base_label, base_label)} ({options.removeprefix(', ')})"
        return label

    def quantifiers(self, labels: Iterable[str], most: int = 6) -> str:
        return listing(map(self.quantifier, labels), most)

    def glossary(self, labels: Iterable[str]) -> str:
        """Spell out the built-in quantifiers' abbreviations or, if they are many, only the baseline's."""
        options = json.loads(self._attrs.get("quantifier_options", "{}"))
        entries = {}
        for label in labels:
            target = options.get(label, {}).get("_target_", "")
            name = target.rpartition(".")[2]
            description = built_in_description(target)
            if description and self.quantifier(label).split()[0] == name:
                entries[name] = f"{name}: {description.title}"
                if (calibration := options[label].get("calibrate")) in self.quantifier(label).split():
                    entries[calibration] = f"{calibration}: with {CALIBRATIONS[calibration]}"
        texts = list(entries.values())
        if len(texts) > _MOST_EXPLAINED:
            texts = [entries[self.baseline]] if self.baseline in entries else []
            texts.append("the methods section explains all abbreviations")
        return caption_part(f"{capitalised('; '.join(texts))}.") if texts else ""
