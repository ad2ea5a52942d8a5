"""Every sentence of each built-in experiment's findings, and each number in it, against plain sums over summary.nc."""

import html
import json
import re
import warnings

import numpy as np
import pytest
import xarray as xr
import yaml
from helpers import ROOT, run
from scipy import stats

EXPERIMENTS = sorted(path.stem for path in (ROOT / "conf" / "experiment").glob("*.yaml"))
OWN_KEYS = {
    "my_scores": {"family.file": str(ROOT / "tests" / "cases" / "val.csv"), "replications": 10},
    "benchmark": {"replications": 2, "scenario.test_sets": 10},
    "retraining": {"replications": 5},
    "normal_estimated": {"val_prevalence": 0.5, "prevalence": [0.3, 0.9], "n_test": 100, "family.neg.sd": 1},
    "skew_normal": {"prevalence": [0.3, 0.9], "n_test": 100, "family.neg.sd": 1.5},
}
LEADS = {
    "beta_grid": "The mean MSE of CS is",
    "auc_grid": "The mean MSE of CS is",
    "benchmark": "Across 12 datasets",
    "beta_theory": "The predicted variance",
    "coverage": "The coverage of the 95% intervals",
    "drift": "The results are best with drift of the positives",
    "gap_tuning": r"For \w+, the best minimum gap",
    "label_noise": "The results are best with label noise",
    "retraining": "The results are best with training set size",
}
FACTORS = {
    **{"α": "prevalence", "n": "n_test", "m": "n_val", "π": "val_prevalence", "AUC": "auc"},
    **{"prevalence α": "prevalence", "test set size n": "n_test", "validation set size m": "n_val"},
    **{"validation prevalence π": "val_prevalence", "training set size": "n_train", "label noise": "label_noise"},
    **{"drift of the positives": "drift_pos", "drift of the negatives": "drift_neg", "rounding step": "round_to"},
    **{name: name for name in ("temperature", "separation", "dataset", "classifier")},
}
PARAMETERS = {"a": "a", "b": "b", "l": "low", "u": "high", "μ": "mean", "σ": "sd", "λ": "shape"}
FAMILIES = {"Beta": "a b", "Normal": "mean sd", "Uniform": "low high", "Skew-normal": "mean sd shape"}
NUMBER = r"−?\d+(?:,\d{3})*(?:\.\d+)?"
POWER = r"(?: × 10[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)?"
PARTS = {
    "N": NUMBER + POWER,
    "MEASURED": rf"{NUMBER}(?: \({NUMBER}\))?{POWER}",
    "PERCENT": r"[<>]?[\d.]+%",
    "Q": r"«\d+»",
    "LOSS": "(?:mean )?(?:MSE|MAE)",
    "WORDS": "[a-z ]+",
    "TEXT": ".+?",
}
RULES = {}


def rule(pattern):
    """In a pattern, {X} is a part that the check is given, in order."""
    regex = re.sub(r"\\\{([A-Z]+)\\\}", lambda found: f"({PARTS[found[1]]})", re.escape(pattern))
    regex = regex.replace(r"\ cells", r"\ cells?").replace(r"\ predictions", r"\ predictions?")
    return lambda check: RULES.setdefault(regex, check)


def parsed(text):
    mantissa, _, power = text.replace("−", "-").replace(",", "").partition(" × 10")
    return mantissa, 10.0 ** int(power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")) or 0)


def same(text, value, digits=12):
    mantissa, scale = parsed(text)
    assert float(mantissa) * scale == pytest.approx(float(value), rel=5.01 * 10.0**-digits)


def same_measured(text, value, error):
    mantissa, scale = parsed(text)
    printed = re.findall(r"[-\d.]+", mantissa)
    assert len(printed) == 1 + np.isfinite(float(error))
    for own, expected in zip(printed, (value, error), strict=False):
        last_digit = 10.0 ** -len(own.partition(".")[2])
        assert float(own) == pytest.approx(float(expected) / scale, abs=0.501 * last_digit)


def same_percent(text, share):
    if text[0] in "<>":
        assert 0 < share < 0.001 if text[0] == "<" else 0.999 < share < 1
    else:
        assert float(text[:-1]) == pytest.approx(100 * float(share), abs=0.0501)


def items(text):
    return re.split(r", | and | or ", text)


def level_of(text):
    return float(parsed(text)[0]) if re.fullmatch(NUMBER, text) else text


class Twin:
    """What the findings speak of, computed anew. `rival` and `ranked` are what the last sentences were about."""

    def __init__(self, summary):
        self.s, self.name, self.baseline = summary, summary.attrs.get("rank_by", "mse"), summary.attrs["baseline"]
        self.labels, self.loss = summary.quantifier.values.tolist(), summary[self.name]
        self.cells = [dim for dim in self.loss.dims if dim != "quantifier"]
        self.errors = round(stats.t.ppf(0.975, summary.splits - 1), 2) if "splits" in summary.attrs else 1.96
        answered = (summary.n_ok / (summary.n_ok + summary.n_undefined)).where(self.loss.notnull(), 0)
        kept = answered / answered.max("quantifier")
        self.charged = kept * self.loss.fillna(0) + (1 - kept) * np.maximum(self.loss.max("quantifier"), self.worst())
        self.order = self.charged.mean(self.cells).to_series().sort_values(kind="stable").index.tolist()
        self.rival = self.ranked = self.factor = self.ends = None

    def worst(self):
        if "n_classes" in self.s or "classes" in self.s.attrs:
            return 2 / self.s.get("n_classes", self.s.attrs.get("classes"))
        truth = (
            self.s.truth.where(~self.s.random_shares.any("quantifier"), 0)
            if "random_shares" in self.s
            else self.s.truth
        )
        return np.maximum(truth, 1 - truth) ** (2 if self.name == "mse" else 1)

    def label(self, token):
        return self.labels[int(token.strip("«»"))]

    def undefined(self, label):
        undefined, defined = (self.of(label, name).sum() for name in ("n_undefined", "n_ok"))
        return undefined / (undefined + defined)

    def with_caveat(self, text):
        token, share = re.fullmatch(r"(«\d+»)(?: \((.*) undefined\))?", text).groups()
        label = self.label(token)
        same_percent(share or "0%", self.undefined(label) * (self.undefined(label) > 0.05))
        return label

    def of(self, label, name=None):
        return self.s[name or self.name].sel(quantifier=label, drop=True)

    def same_mean(self, text, label, name=None):
        mean = self.of(label, name).mean()
        mean = max(mean, 0) if name == "abs_bias" else mean
        same_measured(text, mean, self.of(label, f"overall_{name or self.name}_mcse"))

    def ratio(self, label, over=None):
        own, other = self.of(label), self.of(self.baseline)
        both = own.notnull() & other.notnull()
        both = both.all([name for name in self.cells if name not in over]) if over is not None else both
        return own.where(both).sum(over) / other.where(both).sum(over)

    def covariance(self, first, second):
        places = [self.labels.index(first), self.labels.index(second)]
        return np.array(json.loads(self.s.overall_covariances)[self.name], float)[np.ix_(places, places)]

    def verdicts(self):
        gap, error = self.of(self.rival, f"{self.name}_diff"), self.of(self.rival, f"{self.name}_diff_mcse")
        charged = self.charged.sel(quantifier=self.rival) - self.charged.sel(quantifier=self.baseline)
        is_clear = (abs(gap) > self.errors * error) & (np.sign(charged) == np.sign(gap))
        return (np.sign(gap) * is_clear).where(error.notnull())

    def reversed(self):
        return self.verdicts() == (1 if self.order.index(self.rival) < self.order.index(self.baseline) else -1)

    def ties(self):
        first, means = self.ranked[0], self.charged.mean(self.cells).to_series()
        spreads = {own: np.sqrt(max([1, -1] @ self.covariance(first, own) @ [1, -1], 0)) for own in self.ranked[1:]}
        return [own for own, spread in spreads.items() if means[own] - means[first] <= self.errors * spread + 1e-15]

    def factor_named(self, noun):
        if side := re.fullmatch(r"(pos|neg)\w+' .* (.)", noun):
            return f"{side[1]}_{PARAMETERS[side[2]]}"
        return FACTORS[noun]

    def at(self, values, setting):
        """Return the one value whose coordinates are all that a setting names."""
        named = {}
        for side, family, inside in re.findall(r"(pos|neg)\w+ ([\w-]+)\((.*?)\)", setting):
            for name, text in zip(FAMILIES[family].split(), inside.split(", "), strict=True):
                named |= {f"{side}_{name}": level_of(own) for own in re.findall(NUMBER, text)}
        for phrase in filter(None, items(re.sub(r"\w+ [\w-]+\(.*?\)", "", setting))):
            noun, text = phrase.split(" = ")
            named[FACTORS[noun]] = level_of(text)
        for name, level in named.items():
            if name in values.coords:
                values = values.where(
                    values[name] == level if isinstance(level, str) else abs(values[name] - level) < 1e-9
                )
            else:
                assert level in self.s[name].values
        (value,) = values.values[values.notnull().values]
        return value


# The winner


@rule("{Q} has the lowest {TEXT}, averaged over {N} cells: {MEASURED}.")
def lowest(twin, label, _, cells, value):
    twin.ranked = twin.order
    assert twin.label(label) == twin.order[0]
    same(cells, twin.of(twin.baseline).size)
    twin.same_mean(value, twin.order[0])


@rule("{Q} ranks first, with a {TEXT} of {MEASURED}, averaged over {N} cells.")
def first(twin, label, title, value, cells):
    lowest(twin, label, title, cells, value)


@rule("The {LOSS} of {Q} leaves out {PERCENT} of its estimates, which are undefined.")
def left_out(twin, _, label, share):
    same_percent(share, twin.undefined(twin.label(label)))


@rule("{TEXT} within Monte Carlo error of it.")
def tied(twin, text):
    named, rest = [twin.label(own) for own in re.findall(PARTS["Q"], text)], re.search(r"(\d+) others", text)
    assert named == twin.ties()[: len(named)]
    assert len(twin.ties()) == len(named) + int(rest[1] if rest else 0)


# Against the baseline


@rule("The {LOSS} of {Q} is {MEASURED} times that of {Q}.")
def margin(twin, _, label, ratio, baseline):
    twin.rival = twin.label(label)
    assert twin.label(baseline) == twin.baseline
    slopes = np.array([1, -twin.ratio(twin.rival)]) / float(twin.of(twin.baseline).mean())
    error = np.sqrt(slopes @ twin.covariance(twin.rival, twin.baseline) @ slopes)
    error = twin.of(twin.rival, "overall_relative_mse_mcse") if twin.name == "mse" else error
    same_measured(ratio, twin.ratio(twin.rival), error)


@rule("On the replications where both are defined, that of {Q} is {TEXT} by {MEASURED}.")
def paired(twin, label, direction, gap):
    mean = twin.of(twin.label(label), f"{twin.name}_diff").mean()
    assert direction == ("higher" if mean > 0 else "lower")
    same_measured(gap, abs(mean), twin.of(twin.rival, f"overall_{twin.name}_diff_mcse"))


@rule("{Q} beats {Q} in {N} cells, ties in {N} and loses in {N}.")
def tallied(twin, label, baseline, *counts):
    assert (twin.label(label), twin.label(baseline)) == (twin.rival, twin.baseline)
    for count, outcome in zip(counts, (-1, 0, 1), strict=True):
        same(count, (twin.verdicts() == outcome).sum())


@rule("The ratio of {Q} to {Q} varies most with the {TEXT}: from {N} at {TEXT} to {N} at {TEXT}.")
def varies_most(twin, label, baseline, noun, *ends):
    assert (twin.label(label), twin.label(baseline)) == (twin.rival, twin.baseline)
    along = {name: twin.ratio(twin.rival, [own for own in twin.cells if own != name]) for name in twin.cells}
    assert twin.factor_named(noun) == max(along, key=lambda name: (along[name].max() / along[name].min()).fillna(0))
    varies(twin, noun, *ends)


@rule("With the {TEXT}, it runs from {N} at {TEXT} to {N} at {TEXT}.")
def varies(twin, noun, low, at_low, high, at_high):
    ratios = twin.ratio(twin.rival, [own for own in twin.cells if own != twin.factor_named(noun)])
    for text, setting, expected in ((low, at_low, ratios.min()), (high, at_high, ratios.max())):
        same(text, expected, 3)
        assert twin.at(ratios, setting) == expected


@rule("The mean {WORDS} is {MEASURED} for {Q} and {MEASURED} for {Q}.")
def split(twin, title, own, label, other, baseline):
    name = {"variance": "variance", "absolute bias": "abs_bias"}[title]
    twin.same_mean(own, twin.label(label), name)
    twin.same_mean(other, twin.label(baseline), name)


@rule("In no cell is {Q} better than {Q} beyond Monte Carlo error.")
def never_reversed(twin, *_):
    assert not twin.reversed().any()


@rule("The order reverses in {N} cells, where {Q} is better than {Q}.")
def reverses(twin, count, better, worse):
    assert twin.order.index(twin.label(better)) > twin.order.index(twin.label(worse))
    same(count, twin.reversed().sum())


@rule("In {TEXT} of these, the {TEXT} is {TEXT}.")
def reverses_where(twin, count, noun, levels):
    held = twin.reversed().sel({twin.factor_named(noun): list(map(level_of, items(levels)))}).sum()
    assert held == twin.reversed().sum() if count == "all" else held == level_of(count)


@rule("At the extreme, with {TEXT}, the ratio is {MEASURED}.")
def extreme(twin, setting, text):
    ratios = twin.of(twin.rival, "mse_ratio") if twin.name == "mse" else twin.of(twin.rival) / twin.of(twin.baseline)
    ratio = twin.at(ratios, setting)
    assert abs(np.log(ratio)) == abs(np.log(ratios.where(twin.reversed() & (ratios > 0)))).max()
    if twin.name == "mse":
        same_measured(text, ratio, twin.at(twin.of(twin.rival, "mse_ratio_mcse"), setting))
    else:
        same(text, ratio, 3)


@rule("The {LOSS} over that of {Q} is {TEXT}.")
def others(twin, _, baseline, listed):
    for item in items(listed):
        ratio, label = item.split(" for ")
        same(ratio, twin.ratio(twin.with_caveat(label)), 3)


@rule("For the {N} others, the {LOSS} over that of {Q} runs from {N} for {TEXT} to {N} for {TEXT}.")
def range_of_others(twin, count, _, baseline, low, lowest, high, highest):
    ratios = {label: twin.ratio(label) for label in twin.labels if label not in (twin.baseline, *twin.compared)}
    same(count, len(ratios))
    for text, label, choose in ((low, lowest, min), (high, highest, max)):
        assert ratios[twin.with_caveat(label)] == choose(ratios.values())
        same(text, choose(ratios.values()), 3)


@rule("Cell by cell, the one with the least simulated {LOSS} is {TEXT}.")
def least(twin, _, listed, losses=None):
    losses = twin.loss if losses is None else losses
    is_least = losses <= losses.min("quantifier") * (1 + 1e-9)
    wins = (is_least & (is_least.sum("quantifier") == 1)).sum(twin.cells).to_series()
    listed, _, ties = listed.removesuffix(" more").partition(", with a tie in ")
    same(ties or "0", (is_least.sum("quantifier") > 1).sum())
    for label, count in (item.split(" in ") for item in items(listed)):
        same(count, wins.sum() if label == "another" else wins.max())
        wins = wins[:0] if label == "another" else wins.drop(twin.label(label))
    assert not wins.any()


@rule("With undefined estimates ranked as the worst possible, the best is {TEXT}.")
def least_charged(twin, listed):
    least(twin, None, listed, twin.charged)


# Datasets


@rule("Across {N} datasets, {TEXT} the best mean rank by MAE, {N}, ahead of {Q} ({N}) and {Q} ({N}).")
def ranks(twin, count, best, best_rank, *later):
    losses = twin.charged.mean([own for own in twin.cells if own != "dataset"]).transpose("dataset", ...).to_pandas()
    means = losses.rank(axis="columns").mean().sort_values(kind="stable")
    same(count, len(losses))
    named = [(own, best_rank) for own in re.findall(PARTS["Q"], best)] + [later[:2], later[2:]]
    for place, (label, text) in enumerate(named):
        assert means[twin.label(label)] == means.iloc[place] == pytest.approx(float(text), abs=0.00501)


# Intervals


@rule("The coverage of the {N}% intervals, averaged over {N} cells, is {TEXT}.")
def coverages(twin, level, cells, listed):
    same(level, 100 * twin.s.interval_level)
    same(cells, twin.of(twin.baseline).size)
    assert len(items(listed)) == len(twin.labels)
    for share, label in (item.split(" for ") for item in items(listed)):
        same_percent(share, twin.of(twin.label(label), "coverage").mean())


@rule("Coverage is lowest for {Q} with {TEXT}: {PERCENT}.")
def lowest_coverage(twin, label, setting, share):
    assert twin.at(twin.of(twin.label(label), "coverage"), setting) == twin.s.coverage.min()
    same_percent(share, twin.s.coverage.min())


@rule("It is below the level, beyond Monte Carlo error, in {TEXT}.")
def low_cells(twin, listed):
    counts = (twin.s.coverage + 1.96 * twin.s.coverage_mcse < twin.s.interval_level).sum(twin.cells).to_series()
    for count, label in re.findall(r"(\d+) cells? for («\d+»)", listed):
        assert int(count) == counts.max() == counts.pop(twin.label(label))
    assert "any other" in listed or not counts.any()


@rule("Among those that keep the level on average, the mean width runs from {MEASURED} for {Q} to {MEASURED} for {Q}.")
def widths(twin, low, narrowest, high, widest):
    keeps = twin.s.coverage.mean(twin.cells) + 1.96 * twin.s.overall_coverage_mcse >= twin.s.interval_level
    means = twin.s.width.mean(twin.cells).where(keeps).to_series()
    assert [twin.label(narrowest), twin.label(widest)] == [means.idxmin(), means.idxmax()]
    twin.same_mean(low, means.idxmin(), "width")
    twin.same_mean(high, means.idxmax(), "width")


# Options and factors


def same_variant(twin, label, gap, text):
    value, _, share = text.removesuffix(" undefined").partition(" and ")
    assert label.endswith(f"min_gap={gap}")
    twin.same_mean(value, label)
    same_percent(share or "0%", twin.undefined(label))


@rule("For {TEXT}, the best minimum gap by mean MSE is {N}, with {TEXT}.")
def best_gap(twin, base_label, gap, text):
    twin.ranked = [label for label in twin.order if label.startswith(f"{base_label} min_gap=")]
    same_variant(twin, twin.ranked[0], gap, text)


@rule("That is the {TEXT} value that was tried.")
def on_edge(twin, which):
    gaps = [float(label.split("=")[1]) for label in twin.ranked]
    assert gaps[0] == {"least": min, "greatest": max}[which](gaps)


@rule("Within Monte Carlo error of it {TEXT}.")
def tied_gaps(twin, listed):
    assert items(listed.split(" ", 1)[1]) == [label.split("=")[1] for label in twin.ties()]


@rule("The worst is {N}, with {TEXT}.")
def worst_gap(twin, gap, text):
    same_variant(twin, max(twin.ranked, key=lambda label: twin.of(label).mean()), gap, text)


@rule("Undefined estimates count as the worst possible, or the best would be {N}, with {TEXT}.")
def flattered_gap(twin, gap, text):
    same_variant(twin, min(twin.ranked, key=lambda label: twin.of(label).mean()), gap, text)


def along(twin, losses):
    return losses.mean([own for own in twin.cells if own != twin.factor]).transpose(twin.factor, ...).to_pandas()


@rule("The results are best with {TEXT} = {TEXT}, and worst with {TEXT} = {TEXT}.")
def across(twin, noun, first, _, last):
    twin.factor = twin.factor_named(noun)
    typical = along(twin, twin.charged).mean(axis="columns")
    twin.ends = [level_of(first), level_of(last)]
    assert twin.ends == [typical.idxmin(), typical.idxmax()]


@rule("The best {LOSS} there is {N} and {N}, and that of {Q} is {N} and {N}.")
def at_the_ends(twin, _, best_first, best_last, baseline, *of_baseline):
    charged, plain = along(twin, twin.charged), along(twin, twin.loss)
    for level, best, own in zip(twin.ends, (best_first, best_last), of_baseline, strict=True):
        same(best, plain.loc[level, charged.loc[level].idxmin()], 3)
        same(own, plain.loc[level, twin.label(baseline)], 3)


@rule("The best at every value is {Q}.")
def always(twin, label):
    assert set(along(twin, twin.charged).idxmin(axis="columns")) == {twin.label(label)}


@rule("The best is {TEXT}.")
def by_level(twin, listed):
    named = {
        level_of(own): twin.label(part.split()[0])
        for part in listed.split("; ")
        for own in items(part.split(" at ")[1])
    }
    assert named == along(twin, twin.charged).idxmin(axis="columns").to_dict()


# Theory


@rule("The predicted variance is within {N}% of the simulated one for {N} of {N} predictions.")
def predicted_variance(twin, percent, close, count):
    gaps = abs(twin.s.variance_theory / twin.s.variance - 1).where(twin.s.variance > 0)
    same(close, (gaps <= float(percent) / 100).sum())
    same(count, gaps.count())


@rule("It is farthest off for {Q} with {TEXT}, at {N} times the simulated one.")
def farthest(twin, label, setting, text):
    ratios = (twin.s.variance_theory / twin.s.variance).where(twin.s.variance > 0)
    ratio = twin.at(ratios.sel(quantifier=twin.label(label), drop=True), setting)
    assert abs(ratio - 1) == abs(ratios - 1).max()
    same(text, ratio, 3)


@rule(
    "The predicted bias is within Monte Carlo error of the simulated one for {N} of {N} predictions, and the greatest "
    "difference is {N}."
)
def predicted_bias(twin, close, count, most):
    gaps = abs(twin.s.bias_theory - twin.s.bias)
    same(close, (gaps <= 1.96 * twin.s.bias_mcse).sum())
    same(count, gaps.count())
    same(most, gaps.max(), 2)


def findings_in(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    bullets = re.findall("<li>(.*?)</li>", page[page.index('id="findings"') : page.index('id="explorer"')])
    return [html.unescape(re.sub("</?i>", "", bullet)) for bullet in bullets]


def check_findings(findings, summary):
    """A sentence with a number must meet a rule."""
    twin = Twin(summary)
    names = {re.sub(r" min_gap=(.*)", r" (minimum gap = \1)", label): place for place, label in enumerate(twin.labels)}
    any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    text = re.sub(rf"(?<!\w)({any_name})(?!\w)", lambda found: f"«{names[found[1]]}»", " ".join(findings))
    twin.compared = [twin.label(own) for own in re.findall(r"(«\d+») beats", text)]
    for sentence in re.split(r"(?<=\.) ", text):
        matches = [(check, found) for regex, check in RULES.items() if (found := re.fullmatch(regex, sentence))]
        assert matches or not re.search(r"\d", re.sub(PARTS["Q"], "", sentence)), sentence
        for check, found in matches[:1]:
            check(twin, *found.groups())


@pytest.mark.slow
@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_every_number_in_the_findings_follows_from_the_summary(tmp_path, experiment):
    config = yaml.safe_load((ROOT / "conf" / "experiment" / f"{experiment}.yaml").read_text(encoding="utf-8"))
    keys = {"replications": 40, "theory": config.get("clip") is False} | OWN_KEYS.get(experiment, {})
    axes = {key: value for key, value in config.get("figures", {}).items() if key in ("x", "y")}
    with warnings.catch_warnings(action="ignore"):
        run(tmp_path, experiment, figures={"include": [], **axes}, **keys)
    findings = findings_in(tmp_path)
    assert len(findings) > 3
    assert re.match(LEADS.get(experiment, ""), findings[0])
    check_findings(findings, xr.load_dataset(tmp_path / "summary.nc"))


@pytest.mark.slow
def test_the_check_notices_any_number_that_is_changed(tmp_path):
    run(tmp_path, "smoke", replications=60, figures={"include": []})
    text, summary = " ".join(findings_in(tmp_path)), xr.load_dataset(tmp_path / "summary.nc")
    check_findings([text], summary)
    numbers = list(re.finditer(r"(?<!× )(?<![\d.])\d+(?:\.\d+)?", text))
    assert len(numbers) > 30
    for found in numbers:
        wrong = re.sub("[1-9]|0$", lambda digit: str(int(digit[0]) % 8 + 2), found[0], count=1)
        with pytest.raises((AssertionError, ValueError, KeyError)):
            check_findings([text[: found.start()] + wrong + text[found.end() :]], summary)
