"""A study's answer in a few sentences: who wins, by how much, where, and where that reverses."""

import json
from collections.abc import Iterable

import numpy as np
import xarray as xr

from simstudy._measures.comparison import (
    charged_losses,
    common_cells,
    covariance_of,
    ranking_measure,
    tallies,
    undefined_share,
    verdicts,
)
from simstudy._measures.own_losses import own_losses_in
from simstudy._measures.registry import measure_named, ranked_by
from simstudy._results.pairwise import datasets_in
from simstudy._results.varied_options import variants_in
from simstudy._results.wording import CHARGE_NOTE, cells_in, combined_note, percent
from simstudy._utils.text import counted
from simstudy.figures._numbers import listing, measured, number
from simstudy.figures._report.design_findings import (
    MOST_NAMED,
    across_datasets,
    along_factors,
    in_only,
    is_about_theory,
    on_further_measures,
    on_intervals,
    on_options,
    on_theory,
    overall,
    ranked_labels,
    setting_of,
    tied_with_first,
)
from simstudy.figures._view import OFTEN, factors_of, varying
from simstudy.figures._words import Words

_MOST = 0.8  # the share of some cells that counts as "mostly"
_MOST_FACTORS = 4
_ON_ONE_REPLICATION = "A single replication gives no Monte Carlo errors, so any of these differences may be chance."
_SWEEPS = {"simstudy.quantifiers.MS", "simstudy.quantifiers.CS"}
_NOTABLE = 0.03  # the least spread of log ratios that is worth a sentence


def findings(summary: xr.Dataset, words: Words, axes: Iterable[str | None] = ()) -> list[str]:
    """Lead with what the design varies and measures. The `axes` are those that the user has chosen for figures."""
    ranked = ranked_labels(summary)
    if not ranked:
        return ["No quantifier has a defined estimate."]
    theory, theory_leads = on_theory(summary, words), is_about_theory(summary)
    sentences = [
        *across_datasets(summary, words),
        *on_intervals(summary, words),
        *on_options(summary, words, ranked),
        *along_factors(summary, words, axes),
        *(theory if theory_leads else []),
        *_comparisons(summary, words, ranked),
        _best_per_cell(summary, words) if len(ranked) > 2 else "",
        *on_further_measures(summary, words),
        *([] if theory_leads else theory),
        combined_note(summary),
        _ON_ONE_REPLICATION if summary.attrs.get("splits", summary.attrs.get("replications")) == 1 else "",
    ]
    return list(filter(None, sentences))


def _comparisons(summary: xr.Dataset, words: Words, ranked: list[str]) -> list[str]:
    """Only differences from the baseline are paired, so the winner is set against that, or that against the next.

    A small set with Median Sweep and Continuous Sweep is about those two, whoever wins.
    """
    baseline, winner = summary.attrs["baseline"], _winner(summary, words, ranked)
    rivals = [label for label in ranked if label != baseline]
    if baseline not in ranked or not rivals:
        return [winner]
    best, sweep = rivals[0], _opposite_sweep(summary, rivals)
    duels = {label: _Duel(summary, words, label, ranked) for label in filter(None, [best, sweep])}
    others = _others(summary, words, [label for label in rivals if label not in duels])
    if sweep and len(ranked) <= MOST_NAMED and not datasets_in(summary):
        duel = duels.pop(sweep)
        lead = [duel.margin(), duel.where(_MOST_FACTORS), duel.bias_and_variance(), duel.reversal()]
        return [*lead, winner, *(own.margin() for own in duels.values()), others]
    duel = duels.pop(best)
    return [winner, duel.margin(), duel.where(), duel.reversal(), *(own.margin() for own in duels.values()), others]


def _opposite_sweep(summary: xr.Dataset, rivals: list[str]) -> str:
    """Name the first CS if the baseline is an MS, and the other way round. Variants have findings of their own."""
    options, baseline = json.loads(summary.attrs.get("quantifier_options", "{}")), summary.attrs["baseline"]
    targets = {label: own["_target_"] for label, own in options.items() if label not in variants_in(summary)}
    return next(
        (label for label in targets if label in rivals and {targets[label], targets.get(baseline)} == _SWEEPS), ""
    )


def _has_ratios(summary: xr.Dataset) -> bool:
    name = ranked_by(summary)
    return measure_named(name).never_negative or (name in own_losses_in(summary) and not (summary[name] < 0).any())


@np.errstate(all="ignore")
def _relative(summary: xr.Dataset, label: str) -> tuple[float, float]:
    """Return the mean loss over the baseline's on the cells that both have, and its standard error if known."""
    name, pair = ranked_by(summary), [label, summary.attrs["baseline"]]
    if name == "mse":
        return overall(summary, label, "relative_mse")
    cells = summary[name].where(common_cells(summary)).sel(quantifier=pair).transpose("quantifier", ...).values
    is_shared = ~np.isnan(cells).any(axis=0)
    if not (_has_ratios(summary) and is_shared.any()):
        return np.nan, np.nan
    own, other = cells[:, is_shared].mean(axis=1)
    slopes = np.array([1, -own / other]) / other
    error = np.sqrt(np.maximum(slopes @ covariance_of(summary, name, pair) @ slopes, 0))
    # The covariance is that of the averages over each one's own cells.
    return float(own / other), float(error) if np.isnan(cells[:, ~is_shared]).all() else np.nan


def _on_some_cells(summary: xr.Dataset, label: str) -> str:
    """Say if a ratio to the baseline leaves out cells in which only one of the two has estimates."""
    own, baseline = (summary.n_ok.sel(quantifier=name) > 0 for name in (label, summary.attrs["baseline"]))
    shared, whole = int((own & baseline).sum()), int((own | baseline).sum())
    return in_only(shared, whole)


def _on_undefined(summary: xr.Dataset, label: str) -> str:
    share = undefined_share(summary, factors_of(summary)).sel(quantifier=label).item()
    return f" ({percent(share)} undefined)" if share > OFTEN else ""


def _winner(summary: xr.Dataset, words: Words, ranked: list[str]) -> str:
    measure, cells = ranked_by(summary), cells_in(summary)
    name, value = words.quantifier(ranked[0]), measured(*overall(summary, ranked[0], measure))
    over = f", averaged over {counted(cells, 'cell')}" if cells > 1 else ""
    in_full = words.within_sentence(measure, in_full=True)
    with_value = f"{'an' if in_full[0] in 'aeiou' else 'a'} {in_full} of {value}{over}"
    if summary.sizes["quantifier"] == 1:
        return f"{name} has {with_value}."
    if summary.n_undefined.any():
        sentence = f"{name} ranks first, with {with_value}. {CHARGE_NOTE}"
        if share := undefined_share(summary, factors_of(summary)).sel(quantifier=ranked[0]).item():
            sentence += (
                f" The {words.ranked} of {name} leaves out {percent(share)} of its estimates, which are undefined."
            )
    elif measure == "coverage":
        share = overall(summary, ranked[0], measure)[0]
        sentence = f"{name} comes nearest to the intervals' level, with a coverage of {percent(share)}{over}."
    else:
        sentence = f"{name} has the lowest {in_full}{over}: {value}."
    if tied := tied_with_first(summary, ranked):
        sentence += f" {words.quantifiers(tied)} {'is' if len(tied) == 1 else 'are'} within Monte Carlo error of it."
    return sentence


class _Duel:
    """One of the baseline's rivals against the baseline."""

    def __init__(self, summary: xr.Dataset, words: Words, label: str, ranked: list[str]) -> None:
        self._summary, self._words, self._label = summary, words, label
        self._is_ahead = ranked.index(label) < ranked.index(summary.attrs["baseline"])
        self._name = words.quantifier(label)
        self._verdicts = verdicts(summary).sel(quantifier=label)
        self._own = summary.sel(quantifier=label)
        self._measure = measure = ranked_by(summary)
        self._of_baseline = summary[measure].sel(quantifier=summary.attrs["baseline"], drop=True)
        self._is_paired_ratio = measure == "mse" and "mse_ratio" in summary
        ratios = self._own.mse_ratio if self._is_paired_ratio else self._own[measure] / self._of_baseline
        self._logs = xr.ufuncs.log(ratios.where((ratios > 0) & np.isfinite(ratios) & _has_ratios(summary)))

    def margin(self) -> str:
        ratio, error = _relative(self._summary, self._label)
        sentences = []
        if np.isfinite(ratio):
            loss = f"mean {self._words.ranked}" if self._logs.size > 1 else self._words.ranked
            sentences.append(
                f"The {loss} of {self._name} is {measured(ratio, error)} times that of {self._words.baseline}"
                f"{_on_some_cells(self._summary, self._label)}."
            )
        paired = f"{self._measure}_diff"
        difference = overall(self._summary, self._label, paired) if paired in self._summary else (np.nan, np.nan)
        pair = self._summary.sel(quantifier=[self._label, self._summary.attrs["baseline"]])
        if sentences and pair.n_undefined.any() and np.isfinite(difference[0]):
            sentences.append(
                "Within a cell, each leaves out its own undefined estimates. On the replications where both are "
                f"defined, that of {self._name} is {'higher' if difference[0] > 0 else 'lower'} by "
                f"{measured(abs(difference[0]), difference[1])}."
            )
        if self._logs.size > 1 and self._verdicts.count():
            beats, ties, loses = tallies(self._summary)[self._label]
            sentences.append(
                f"{self._name} beats {self._words.baseline} in {counted(beats, 'cell')}, ties in {ties:,} and loses "
                f"in {loses:,}."
            )
        return " ".join(sentences)

    def where(self, most: int = 1) -> str:
        """Name the factors along which the ratio changes the most, in the cells that there are at each value."""
        if self._logs.isnull().all() or not (self._verdicts.fillna(0) != 0).any():
            return ""
        own, baseline = self._own[self._measure], self._of_baseline
        is_shared, means = own.notnull() & baseline.notnull(), {}
        for name in varying(self._summary):
            others = [dim for dim in own.dims if dim != name]
            totals = [loss.where(is_shared.all(name)).sum(others) for loss in (own, baseline)]
            means[name] = xr.ufuncs.log(totals[0].where(totals[0] > 0) / totals[1].where(totals[1] > 0)).to_series()
        spreads = {name: own.max() - own.min() for name, own in means.items()}
        notable = sorted((name for name in spreads if spreads[name] >= _NOTABLE), key=lambda name: -spreads[name])
        sentences: list[str] = []
        for name in notable[:most]:
            low, high = (
                f"{number(np.exp(means[name][level]), 3)} at {self._words.phrases({name: level}, brief=True)[0]}"
                for level in (means[name].idxmin(), means[name].idxmax())
            )
            the = self._words.the(name)
            start = (
                f"With {the}, it runs"
                if sentences
                else f"The ratio of {self._name} to {self._words.baseline} varies most with {the}:"
            )
            sentences.append(f"{start} from {low} to {high}.")
            used, shared = int(is_shared.all(name).sum()) * is_shared.sizes[name], int(is_shared.sum())
            if used < shared:
                sentences.append(
                    f"That uses only {used:,} of {counted(shared, 'cell')}. It leaves out each setting of the other "
                    f"factors in which one of the two has no estimate for some value of {the}."
                )
        return " ".join(sentences)

    def bias_and_variance(self) -> str:
        """Means over different cells could reverse the order, so those are not given."""
        pair, parts = [self._label, self._summary.attrs["baseline"]], []
        for name in ("variance", "abs_bias"):
            own, other = (overall(self._summary, label, name) for label in pair)
            has_value = self._summary[name].sel(quantifier=pair).notnull()
            if np.isnan(own[0] + other[0]) or (has_value.any("quantifier") != has_value.all("quantifier")).any():
                return ""
            title = f"{'mean ' * (self._logs.size > 1)}{self._words.within_sentence(name)}"
            of_baseline = f"{measured(*other, like=own[0])} for {self._words.baseline}"
            parts.append(f"{title} is {measured(*own)} for {self._name} and {of_baseline}")
        return f"The {parts[0]}. The {parts[1]}."

    def reversal(self) -> str:
        if self._logs.size == 1 or not self._verdicts.count():
            return ""
        baseline = self._words.baseline
        leader, other = (self._name, baseline) if self._is_ahead else (baseline, self._name)
        direction = 1 if self._is_ahead else -1
        cells = self._verdicts == direction
        if not cells.any():
            return f"In no cell is {other} better than {leader} beyond Monte Carlo error."
        count, place = int(cells.sum()), _place(cells, self._summary, self._words)
        sentence = f"The order reverses in {counted(count, 'cell')}, where {other} is better than {leader}.{place}"
        logs = (direction * self._logs).where(cells)
        if logs.notnull().any():
            worst = self._own.isel(logs.argmax(...))
            setting = setting_of(worst, self._summary, self._words)
            ratio = number(float(np.exp(direction * logs.max())), 3)
            if self._is_paired_ratio:
                ratio = measured(float(worst.mse_ratio), float(worst.mse_ratio_mcse))
            sentence += f" At the extreme, with {setting}, the ratio is {ratio}."
        return sentence


def _place(cells: xr.DataArray, summary: xr.Dataset, words: Words) -> str:
    """Find the factor of which the smallest share of values holds most of these cells, if that is half or less."""
    places = []
    for name in varying(summary):
        counts = cells.sum([dim for dim in cells.dims if dim != name]).to_series()
        counts = counts.sort_values(ascending=False, kind="stable")
        needed = int((counts.cumsum() < _MOST * counts.sum()).sum()) + 1
        held = counts[counts >= counts.iloc[needed - 1]]  # a tie must not make one value stand for another
        if len(held) <= len(counts) / 2 and len(held) <= 6:
            places.append((len(held) / len(counts), -int(held.sum()), name, sorted(held.index)))
    if not places or cells.sum() == 1:
        return ""
    _, minus_held, name, levels = min(places)
    share = "all" if -minus_held == cells.sum() else f"{-minus_held:,}"
    return f" In {share} of these, {words.the(name)} is {listing(map(number, levels), last='or')}."


def _others(summary: xr.Dataset, words: Words, others: list[str]) -> str:
    ratios = {label: _relative(summary, label)[0] for label in others}
    finite = sorted((label for label in others if np.isfinite(ratios[label])), key=ratios.__getitem__)
    caveats = {label: _on_some_cells(summary, label) or _on_undefined(summary, label) for label in finite}
    texts = [f"{number(ratios[label], 3)} for {words.quantifier(label)}{caveats[label]}" for label in finite]
    ratio = f"{'mean ' * (summary.truth.size > 1)}{words.ranked} over that of {words.baseline}"
    if len(texts) > MOST_NAMED:
        return f"For the {len(texts)} others, the {ratio} runs from {texts[0]} to {texts[-1]}."
    return f"The {ratio} is {listing(texts)}." if texts else ""


def _best_per_cell(summary: xr.Dataset, words: Words) -> str:
    if summary.truth.size == 1:
        return ""
    charged = charged_losses(summary)
    plain = charged.copy(data=ranking_measure(ranked_by(summary)).losses(summary).values).where(charged.notnull())
    by_loss, by_rank = (_least_in(losses, words) for losses in (plain, charged))
    best = "least" if _has_ratios(summary) else "best"
    sentences = [f"Cell by cell, the one with the {best} simulated {words.ranked} is {by_loss}."] if by_loss else []
    if by_rank and by_rank != by_loss:
        sentences.append(f"With undefined estimates ranked as the worst possible, the best is {by_rank}.")
    return " ".join(sentences)


def _least_in(losses: xr.DataArray, words: Words) -> str:
    """Count the cells in which each quantifier has the least loss, and those in which several have it."""
    least = losses.min("quantifier")
    is_least = losses <= least + 1e-9 * abs(least)
    is_best = is_least & (is_least.sum("quantifier") == 1)
    cells = [dim for dim in losses.dims if dim != "quantifier"]
    counts = is_best.sum(cells).to_series().sort_values(ascending=False, kind="stable")
    parts = [f"{words.quantifier(label)} in {count:,}" for label, count in counts[counts > 0].items()]
    if len(parts) > MOST_NAMED:
        parts[MOST_NAMED:] = [f"another in {counts.iloc[MOST_NAMED:].sum():,}"]
    tied = int((is_least.sum("quantifier") > 1).sum())
    return listing(parts) + (f", with a tie in {tied:,} more" if parts and tied else "")
