"""The findings that only some designs have: on their datasets, intervals, options, special factors and theory."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr

from simstudy._design.factors import COMMON_ROLES
from simstudy._design.variants import Variant, option_text
from simstudy._measures.class_axis import class_axis
from simstudy._measures.comparison import (
    charged_losses,
    covariance_of,
    planned,
    ranking,
    ranking_measure,
    standings,
    undefined_share,
)
from simstudy._measures.measure import decisive, mean_over_cells
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.rank_tests import ranks_of, unit_losses
from simstudy._measures.registry import ranked_by
from simstudy._results.pairwise import compared, datasets_in
from simstudy._results.varied_options import variants_in
from simstudy._results.wording import cells_in, percent
from simstudy._utils.errors import is_number
from simstudy._utils.text import counted
from simstudy.figures._notes import fixed_values
from simstudy.figures._numbers import listing, measured, number
from simstudy.figures._table_columns import marked
from simstudy.figures._view import factors_of, varying
from simstudy.figures._words import Words

MOST_NAMED = 5  # quantifiers in a sentence
_MOST_COVERAGES = 8
_MOST_FACTORS = 2
_OF_RUNS = ("seed", "run")  # they tell combined runs apart, and are no part of a design
_CLOSE = 0.1  # of a simulated variance
_MOSTLY = 0.9


def overall(summary: xr.Dataset, label: str, measure: str) -> tuple[float, float]:
    own = summary.sel(quantifier=label)
    return float(own[f"overall_{measure}"]), float(own[f"overall_{measure}_mcse"])


def ranked_labels(summary: xr.Dataset) -> list[str]:
    """Return those that have a value, the best first."""
    values = summary[f"overall_{ranked_by(summary)}"]
    return [label for label in ranking(summary) if values.sel(quantifier=label).notnull()]


def tied_with_first(summary: xr.Dataset, ranked: list[str]) -> list[str]:
    measure = ranked_by(summary)
    places = summary.indexes["quantifier"].get_indexer(ranked)
    losses, values = standings(summary, measure)[places], summary[f"overall_{measure}"].values[places]
    signs = ranking_measure(measure).signs(values, summary)
    marks = marked(losses, losses, covariance_of(summary, measure, ranked), signs, decisive(summary))
    return [label for label, mark in zip(ranked[1:], marks[1:], strict=True) if mark]


def setting_of(cell: xr.Dataset | xr.DataArray, summary: xr.Dataset, words: Words) -> str:
    words = words.given(fixed_values(cell))  # with the parameters that are tied to others
    return listing(words.phrases({name: cell[name].item() for name in varying(summary)}, brief=True))


def in_only(count: int, whole: int) -> str:
    """Follow a number that leaves out some cells."""
    return f" (in only {count:,} of {counted(whole, 'cell')})" if count < whole else ""


def _within(cell: xr.Dataset | xr.DataArray, summary: xr.Dataset, words: Words) -> str:
    setting = setting_of(cell, summary, words)
    return words.quantifier(cell.quantifier.item()) + (f" with {setting}" if setting else "")


def _mean(summary: xr.Dataset, title: str) -> str:
    return f"mean {title}" if cells_in(summary) > 1 else title


def _range_of(summary: xr.Dataset, words: Words, measure: str, means: pd.Series) -> str:
    least, most = (
        f"{measured(*overall(summary, label, measure), like=means.max())} for {words.quantifier(label)}"
        for label in (means.idxmin(), means.idxmax())
    )
    return f"from {least} to {most}"


def across_datasets(summary: xr.Dataset, words: Words) -> list[str]:
    over, labels = datasets_in(summary), [str(label) for label in summary.quantifier.values]
    if not over or len(labels) < 2 or len(unit_losses(summary, labels, ranked_by(summary), over)) < 2:
        return []
    comparison = compared(summary, labels, None, over)
    means = ranks_of(comparison.tests.losses).mean(axis=0)
    best, *others = np.argsort(means, kind="stable").tolist()
    name, units = words.quantifier(labels[best]), comparison.units
    first = [labels[place] for place in (best, *others) if means[place] == means[best]]
    later = [
        f"{words.quantifier(labels[place])} ({means[place]:.2f})" for place in others if means[place] > means[best]
    ]
    lead = f"Across {units}, {words.quantifiers(first)} {'has' if len(first) == 1 else 'share'} the best mean rank "
    lead += f"by {words.ranked}, {means[best]:.2f}" + (f", ahead of {listing(later[:2])}." if later else ".")
    alike = [labels[place] for place in others if not comparison.tests.apart[best, place]]
    test = "Wilcoxon's signed-rank test, with Holm's correction,"
    told = f"does not tell {name} from {words.quantifiers(alike)}" if alike else f"tells {name} from all others"
    return [f"{lead} {comparison.power_note or f'{test} {told}.'}"]


def on_intervals(summary: xr.Dataset, words: Words) -> list[str]:
    """Say how often they hold the truth, where least often, and whose are narrowest among those that keep the level."""
    if "interval_level" not in summary.attrs or "coverage" not in summary or summary.overall_coverage.isnull().all():
        return []
    level, cells = summary.attrs["interval_level"], cells_in(summary)
    means = summary.overall_coverage.to_series().dropna().sort_values(kind="stable")
    texts = [f"{percent(share)} for {words.quantifier(label)}" for label, share in means.items()]
    listed = f"is {listing(texts)}" if len(texts) <= _MOST_COVERAGES else f"runs from {texts[0]} to {texts[-1]}"
    over = f", averaged over {counted(cells, 'cell')}," if cells > 1 else ""
    sentences = [f"The coverage of the {number(100 * level)}% intervals{over} {listed}."]

    if cells > 1:
        lowest = summary.isel(summary.coverage.argmin(...))
        is_low = summary.coverage + decisive(summary) * summary.coverage_mcse < level
        counts = is_low.sum(factors_of(summary)).to_series().sort_values(ascending=False, kind="stable")
        low = [f"{counted(count, 'cell')} for {words.quantifier(label)}" for label, count in counts.items() if count]
        if len(low) > MOST_NAMED:
            low[MOST_NAMED:] = ["no more for any other"]
        sentences.append(
            f"Coverage is lowest for {_within(lowest, summary, words)}: {percent(float(lowest.coverage))}. "
            f"It is below the level, beyond Monte Carlo error, in {listing(low) or 'no cell'}."
        )
    reach = summary.overall_coverage + decisive(summary) * summary.overall_coverage_mcse.fillna(0)
    widths = summary.overall_width.to_series()[(reach >= level).values].dropna()
    if len(widths) > 1:
        ends = _range_of(summary, words, "width", widths)
        sentences.append(f"Among those that keep the level on average, the mean width runs {ends}.")
    return sentences


def on_options(summary: xr.Dataset, words: Words, ranked: list[str]) -> list[str]:
    """Name the best and the worst values of each quantifier's options that vary."""
    variants, by_base_label = variants_in(summary), dict[str, list[str]]()
    for label in ranked:
        if label in variants:
            by_base_label.setdefault(variants[label].base_label, []).append(label)
    return [_on_variants(summary, words, labels) for labels in list(by_base_label.values())[:MOST_NAMED]]


def _on_variants(summary: xr.Dataset, words: Words, ranked: list[str]) -> str:
    variants, measure, best = variants_in(summary), ranked_by(summary), ranked[0]
    tried = {label: own for label, own in variants.items() if own.base_label == variants[best].base_label}
    if len(tried) < 2:
        return ""
    shares = undefined_share(summary, factors_of(summary)).to_series()
    losses = summary.n_ok.copy(data=ranking_measure(measure).losses(summary).values)
    losses = mean_over_cells(losses).to_series()[ranked]  # as they are printed, and not as they rank

    def values_of(label: str) -> str:
        texts = [number(own) if is_number(own) else option_text(own) for own in tried[label].values.values()]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    def result_of(label: str) -> str:
        value = measured(*overall(summary, label, measure), like=overall(summary, best, measure)[0])
        return f"{values_of(label)}, with {value}" + (
            f" and {percent(shares[label])} undefined" if shares[label] else ""
        )

    nouns, name = list(map(words.noun, tried[best].values)), words.quantifier(tried[best].base_label)
    sentences = [
        f"For {name}, the best {listing(nouns)} by {_mean(summary, words.ranked)} {_is(nouns)} {result_of(best)}.",
        _on_edge(tried[best], list(tried.values())),
    ]
    if tied := tied_with_first(summary, ranked):
        sentences.append(f"Within Monte Carlo error of it {_is(tied)} {listing(map(values_of, tied))}.")
    if losses.min() < losses[best] and shares[losses.idxmin()] > shares[best]:
        sentences.append(
            f"Undefined estimates count as the worst possible, or the best would be {result_of(losses.idxmin())}."
        )
    if losses.max() > losses[best]:
        sentences.append(f"The worst is {result_of(losses.idxmax())}.")
    if empty := [label for label in tried if label not in ranked]:
        sentences.append(f"It has no estimate with {listing(map(values_of, empty), last='or')}.")
    return " ".join(filter(None, sentences))


def _is(subjects: list[str]) -> str:
    return "is" if len(subjects) == 1 else "are"


def _on_edge(best: Variant, tried: list[Variant]) -> str:
    """A better value may lie past the last one that was tried."""
    values = [value for variant in tried for value in variant.values.values()]
    if len(best.values) > 1 or len(values) < 3 or not all(map(is_number, values)):
        return ""
    edge = {min(values): "least", max(values): "greatest"}.get(*best.values.values())
    return f"That is the {edge} value that was tried." if edge else ""


def along_factors(summary: xr.Dataset, words: Words, axes: Iterable[str | None]) -> list[str]:
    """Follow what sets this design apart: its figures' `axes`, and the factors beside the sizes and the classes."""
    special = [name for name in varying(summary) if name not in COMMON_ROLES and not words.is_of_a_class(name)]
    names = [name for name in dict.fromkeys([*axes, *special]) if name in varying(summary)]
    names = [name for name in names if name not in (datasets_in(summary), *_OF_RUNS)]
    return [_along(summary, words, str(name)) for name in names[:_MOST_FACTORS]]


def _along(summary: xr.Dataset, words: Words, name: str) -> str:
    """Only the cells count that there are at each of its values, or another factor could pass for this one."""
    charged, others = charged_losses(summary), [own for own in factors_of(summary) if own != name]
    charged = charged.where(charged.notnull().all(name))
    plain = summary[ranked_by(summary)].where(charged.notnull())

    def by_level(array: xr.DataArray) -> pd.DataFrame:
        return array.to_series().unstack("quantifier").reindex(summary.indexes[name])

    losses, values = (by_level(own.sum(others) / own.count(others)) for own in (charged, plain))
    counts, cells = by_level(plain.count(others)), by_level((planned(summary) > 0).sum(others))

    def mean_at(level: Hashable, label: str) -> str:
        return number(values.loc[level, label], 3) + in_only(counts.loc[level, label], cells.loc[level, label])

    typical = losses.mean(axis="columns")
    losses = losses.where(values.notna()).dropna(how="all")
    values, typical = values.loc[losses.index], typical[losses.index]
    if not typical.max() > typical.min():
        return ""
    best, ends, baseline = (
        losses.idxmin(axis="columns"),
        [typical.idxmin(), typical.idxmax()],
        summary.attrs["baseline"],
    )
    loss = f"mean {words.ranked}" if summary.truth.size > summary.sizes[name] else words.ranked
    of_best = listing(mean_at(level, best[level]) for level in ends)
    first, last = (words.phrase(name, level) for level in ends)
    sentence = f"The results are best with {first}, and worst with {last}."
    if summary.sizes["quantifier"] == 1:
        return f"{sentence} The {loss} there is {of_best}."
    of_baseline = ""
    if (counts.loc[ends, baseline] == cells.loc[ends, baseline]).all():  # means over different cells could mislead
        of_baseline = f", and that of {words.baseline} is {listing(mean_at(level, baseline) for level in ends)}"
    sentences = [sentence, f"The best {loss} there is {of_best}{of_baseline}."]
    if best.nunique() == 1:
        sentences.append(f"The best at every value is {words.quantifier(best.iloc[0])}.")
    else:
        parts = [
            f"{words.quantifier(label)} at {listing(map(number, best.index[best == label]), 8)}"
            for label in best.unique()
        ]
        if len(parts) > MOST_NAMED:
            parts[MOST_NAMED:] = ["another at the rest"]
        sentences.append(f"The best is {'; '.join(parts)}. This order is not tested against Monte Carlo error.")
    if (values.idxmin(axis="columns") != best).any() and summary.n_undefined.any():
        sentences.append(
            "These means leave out undefined estimates, but in choosing the best those count as the worst possible."
        )
    return " ".join(sentences)


def is_about_theory(summary: xr.Dataset) -> bool:
    return "variance_theory" in summary and float(summary.variance_theory.notnull().mean()) > _MOSTLY


@np.errstate(all="ignore")
def on_theory(summary: xr.Dataset, words: Words) -> list[str]:
    """Theory describes unclipped estimates, so only such a study can be set beside it."""
    if "variance_theory" not in summary or summary.attrs.get("clip", 1) or class_axis(summary).length > 1:
        return []
    ratios = (summary.variance_theory / summary.variance).where(summary.variance > 0)
    gaps, sentences = abs(summary.bias_theory - summary.bias), []
    if ratios.count():
        farthest, close = ratios.isel(abs(ratios - 1).argmax(...)), int((abs(ratios - 1) <= _CLOSE).sum())
        sentences.append(
            f"The predicted variance is within {_CLOSE:.0%} of the simulated one for {close:,} of "
            f"{counted(int(ratios.count()), 'prediction')}. It is farthest off for "
            f"{_within(farthest, summary, words)}, at {number(float(farthest), 3)} times the simulated one."
        )
    if gaps.count():
        close = int((gaps <= decisive(summary) * summary.bias_mcse).sum())
        sentences.append(
            f"The predicted bias is within Monte Carlo error of the simulated one for {close:,} of "
            f"{counted(int(gaps.count()), 'prediction')}, and the greatest difference is "
            f"{number(float(gaps.max()), 2)}."
        )
    return [" ".join(sentences)]


def on_further_measures(summary: xr.Dataset, words: Words) -> list[str]:
    """Give the range of the measures that a user has asked for, beside the one that ranks."""
    sentences = []
    for name in (*own_losses_in(summary), "seconds"):
        if name == ranked_by(summary) or f"overall_{name}" not in summary:
            continue
        if len(means := summary[f"overall_{name}"].to_series().dropna()) > 1:
            title = _mean(summary, words.within_sentence(name)) + " in seconds" * (name == "seconds")
            sentences.append(f"The {title} runs {_range_of(summary, words, name, means)}.")
    return sentences
