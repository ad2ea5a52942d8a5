"""Slow, literal versions of the quantifiers. Each takes (pos, neg, test) and gives NaN where it is undefined."""

import statistics
from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy import optimize, special, stats

NAN = float("nan")


def rate(scores, threshold):
    return Fraction(int(np.sum(np.asarray(scores) >= threshold)), len(scores))


def gap(pos, neg, threshold):
    return rate(pos, threshold) - rate(neg, threshold)


def cc(pos, neg, test, threshold=0.5):
    return float(rate(test, threshold))


def tac(pos, neg, test, threshold=0.5):
    delta = gap(pos, neg, threshold)
    return float((rate(test, threshold) - rate(neg, threshold)) / delta) if delta else NAN


def policy(loss):
    def estimate(pos, neg, test):
        usable = [t for t in {*pos, *neg} if gap(pos, neg, t)]
        if not usable:
            return NAN
        return tac(pos, neg, test, min(usable, key=lambda t: (loss(rate(pos, t), rate(neg, t)), -gap(pos, neg, t), t)))

    return estimate


def median_over(thresholds, pos, neg, test):
    return statistics.median(tac(pos, neg, test, t) for t in thresholds) if thresholds else NAN


def ms(pos, neg, test, min_gap="1/4"):
    return median_over([t for t in test if gap(pos, neg, t) > Fraction(str(min_gap))], pos, neg, test)


def ms2(pos, neg, test, min_gap="1/4"):
    return median_over([t for t in {*pos, *neg} if abs(gap(pos, neg, t)) > Fraction(str(min_gap))], pos, neg, test)


def calibration(pos, neg, test):
    total = 0
    for side in (lambda s: np.sum(np.asarray(s) >= 0.5), lambda s: np.sum(np.asarray(s) < 0.5)):
        if side(test):
            if not side(pos) + side(neg):
                return NAN
            total += side(test) / len(test) * side(pos) / (side(pos) + side(neg))
    return total


def mixed(pos, neg, test, base):
    return calibration(pos, neg, base) + tac(pos, neg, test) - tac(pos, neg, base)


def pacc(pos, neg, test):
    difference = np.mean(pos) - np.mean(neg)
    return (np.mean(test) - np.mean(neg)) / difference if abs(difference) > 1e-13 else NAN


def maximise(objective):
    with np.errstate(divide="ignore"):
        if np.ptp([objective(alpha) for alpha in (0.1, 0.5, 0.9)]) < 1e-13:
            return NAN
        inner = optimize.minimize_scalar(lambda a: -objective(a), bounds=(0, 1), options={"xatol": 1e-10}).x
        return max((0, inner, 1), key=objective)


def most_likely(f_pos, f_neg):
    return maximise(lambda alpha: np.log(alpha * f_pos + (1 - alpha) * f_neg).sum())


def sld(pos, neg, test):
    prior, s = len(pos) / (len(pos) + len(neg)), np.asarray(test)
    return most_likely(s / prior, (1 - s) / (1 - prior))


def hellinger(p, q):
    return np.sum((np.sqrt(p) - np.sqrt(q)) ** 2)


def topsoe(p, q):
    return np.sum(special.rel_entr(p, (p + q) / 2) + special.rel_entr(q, (p + q) / 2))


def dys(pos, neg, test, bins=8, unit=True, distance=hellinger):
    low, high = (0, 1) if unit else (min(*pos, *neg), max(*pos, *neg))
    edges = low + np.arange(1, bins) / bins * (high - low)
    p, n, t = (np.bincount(np.digitize(s, edges), minlength=bins) / len(s) for s in (pos, neg, test))
    return maximise(lambda alpha: -distance(alpha * p + (1 - alpha) * n, t))


def hdy(pos, neg, test, unit=True):
    found = [value for bins in range(10, 111, 10) if not np.isnan(value := dys(pos, neg, test, bins, unit))]
    return np.median(found) if found else NAN


def mismatches(pos, neg, test, thresholds):
    """Return (gap, C - fpr) at each threshold: the mixture misses the test curve there by alpha * gap - (C - fpr)."""
    return [(gap(pos, neg, t), rate(test, t) - rate(neg, t)) for t in thresholds]


def stretches(pos, neg, test):
    """Return the widths between all distinct scores, as they would be typed, and the mismatches on them."""
    ends = sorted({*pos, *neg, *test})
    typed = [Fraction(repr(float(end))) for end in ends]
    return [high - low for low, high in pairwise(typed)], mismatches(pos, neg, test, ends[1:])


def least_absolute(weights, terms):
    """The loss is convex and piecewise linear, so its least value is at a corner, or between two."""
    corners = {excess / delta for delta, excess in terms if delta}
    losses = {
        alpha: sum(weight * abs(alpha * delta - excess) for weight, (delta, excess) in zip(weights, terms, strict=True))
        for alpha in corners
    }
    best = [alpha for alpha in corners if losses[alpha] == min(losses.values())]
    return float((min(best) + max(best)) / 2) if best else NAN


def sord(pos, neg, test):
    return least_absolute(*stretches(pos, neg, test))


def fmm(pos, neg, test):
    terms = mismatches(pos, neg, test, {*pos, *neg})
    return least_absolute([1] * len(terms), terms)


def edy(pos, neg, test):
    """From the mean distances between the samples, with no curve."""

    def distance(first, second):
        return sum(abs(Fraction(a) - Fraction(b)) for a in first for b in second) / (len(first) * len(second))

    between = 2 * distance(pos, neg) - distance(pos, pos) - distance(neg, neg)
    towards = distance(test, neg) - distance(test, pos) + distance(pos, neg) - distance(neg, neg)
    return float(towards / between) if between else NAN


def fm(pos, neg, test):
    prior = len(pos) / (len(pos) + len(neg))
    p, n, t = (np.array([np.mean(np.less_equal(s, prior)), np.mean(np.less_equal(prior, s))]) for s in (pos, neg, test))
    return (p - n) @ (t - n) / ((p - n) @ (p - n)) if (p != n).any() else NAN


def kdey(pos, neg, test, bandwidth=0.1):
    def log_density(scores):
        squares = ((np.c_[test, 1 - np.array(test)][:, None] - np.c_[scores, 1 - np.array(scores)]) ** 2).sum(axis=2)
        return special.logsumexp(-squares / (2 * bandwidth**2), axis=1) - np.log(len(scores))

    log_ratio = log_density(pos) - log_density(neg)
    return most_likely(special.expit(log_ratio), special.expit(-log_ratio))


def bcts(pos, neg, test):
    from sklearn.linear_model import LogisticRegression

    def logit(s):
        return np.c_[np.log(np.maximum(s, 1e-12)) - np.log(np.maximum(1 - s, 1e-12))]

    model = LogisticRegression(C=1e15, solver="newton-cholesky", tol=1e-12)
    model.fit(logit(np.r_[pos, neg]), np.r_[np.ones(len(pos)), np.zeros(len(neg))])
    return [model.predict_proba(logit(s))[:, 1] for s in (pos, neg, test)]


def isotonic(pos, neg, test):
    from sklearn.isotonic import IsotonicRegression

    model = IsotonicRegression(out_of_bounds="clip").fit(np.r_[pos, neg], np.r_[np.ones(len(pos)), np.zeros(len(neg))])
    return [model.predict(s) for s in (pos, neg, test)]


def density_ratio(pos, neg, unit=True):
    def features(s):
        s = np.asarray(s)
        return np.c_[np.log(np.maximum(s, 1e-12)), -np.log(np.maximum(1 - s, 1e-12))] if unit else np.c_[s, s * s]

    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(C=1e3, solver="newton-cholesky", tol=1e-12))
    model.fit(features(np.r_[pos, neg]), np.r_[np.ones(len(pos)), np.zeros(len(neg))])
    return lambda s: np.exp(model.decision_function(features(s))) * len(neg) / len(pos)


def calibrated(twin, unit=True):
    def estimate(pos, neg, test):
        ratio = density_ratio(pos, neg, unit)
        return twin(*(ratio(s) * len(pos) / (ratio(s) * len(pos) + len(neg)) for s in (pos, neg, test)))

    return estimate


def mid_ranks(scores, among):
    twice = np.array([np.sum(among < score) + np.sum(among <= score) for score in scores])
    return twice.clip(1, 2 * len(among) - 1) / (2 * len(among))


def ows(pos, neg, test, unit=True):
    if not unit:
        pos, neg, test = (mid_ranks(scores, np.r_[pos, neg]) for scores in (pos, neg, test))
    ratio, alpha = density_ratio(pos, neg, unit), 0.5
    for update in range(3):
        a = alpha / len(test) + alpha**2 / len(pos)
        b = (1 - alpha) / len(test) + (1 - alpha) ** 2 / len(neg)
        estimate = pacc(*(a * ratio(s) / (a * ratio(s) + b) for s in (pos, neg, test)))
        if update == 1 and 0.02 <= estimate <= 0.98:
            break
        alpha = np.clip(estimate, 0.002, 0.998) if update else np.clip(estimate, 0.02, 0.98)
    return estimate


def normal_derivative(order, z):
    return special.eval_hermitenorm(order, z) * stats.norm.pdf(z)


def psi(x, order, next_psi):
    g = (-2 * normal_derivative(order, 0) / (len(x) * next_psi)) ** (1 / (order + 3))
    return normal_derivative(order, np.subtract.outer(x, x) / g).mean() / g ** (order + 1)


def bandwidth(x):
    psi6 = -15 / (16 * np.sqrt(np.pi) * np.std(x, ddof=1) ** 7)
    return (-1 / (np.sqrt(np.pi) * len(x) * psi(x, 2, psi(x, 4, psi6)))) ** (1 / 3)


def density_bandwidth(x):
    psi8 = 105 / (32 * np.sqrt(np.pi) * min(np.std(x, ddof=1), stats.iqr(x) / 1.349) ** 9)
    return (1 / (2 * np.sqrt(np.pi) * len(x) * psi(x, 4, psi(x, 6, psi8)))) ** (1 / 5)


def epanechnikov_cdf(z):
    u = np.clip(z / np.sqrt(5), -1, 1)
    return (2 + 3 * u - u**3) / 4


def kernel_curve(x, unit=True, width=bandwidth, cdf=special.ndtr, reflect=False):
    x = np.asarray(x)
    h, centres = width(x), np.r_[x, -x, 2 - x] if reflect else x

    def k(t):
        return cdf(np.subtract.outer(t, centres) / h).mean(axis=-1)

    return (lambda t: (k(1) - k(t)) / (k(1) - k(0))) if unit else (lambda t: 1 - k(t))


def step_curve(x):
    return lambda t: 1 - np.searchsorted(np.sort(x), t) / len(x)


def sweeps(tpr, fpr, count, low=0.0, high=1.0, min_gap=0.25, weight=None, steps=4000):
    """Return SCS and CS by the midpoint rule, on a grid that holds the ends of the region."""
    edges = np.linspace(low, high, steps + 1)

    def excess(t):
        return tpr(t) - fpr(t) - min_gap - 1e-12

    changes = np.flatnonzero(np.diff(excess(edges) > 0))
    edges = np.union1d(edges, [optimize.brentq(excess, edges[i], edges[i + 1]) for i in changes])
    middle = (edges[1:] + edges[:-1]) / 2
    inside = excess(middle) > 0
    if not inside.any():
        return NAN, NAN
    c, at = count(edges), middle[inside]
    adjusted = (((c[1:] + c[:-1]) / 2)[inside] - fpr(at)) / (tpr(at) - fpr(at))
    mass, weights = -np.diff(c)[inside], -np.diff((weight or count)(edges))[inside]
    cs = adjusted @ weights / mass.sum() if mass.sum() >= 1e-6 else NAN
    return np.average(adjusted, weights=np.diff(edges)[inside]), cs


def kernel_sweeps(pos, neg, test, **options):
    return sweeps(*(kernel_curve(s, **options) for s in (pos, neg, test)))


EXACT = {
    "CC": cc,
    "TAC": tac,
    "TX": policy(lambda tpr, fpr: abs(fpr - (1 - tpr))),
    "TMAX": policy(lambda tpr, fpr: fpr - tpr),
    "T50": policy(lambda tpr, fpr: abs(tpr - Fraction(1, 2))),
    "MS": ms,
    "MSAll": lambda pos, neg, test: ms2(pos, neg, test, 0),
    "MS2": ms2,
    "Calibration": calibration,
    "PCC": lambda pos, neg, test: np.mean(test),
    "PACC": pacc,
    "SORD": sord,
    "FMM": fmm,
    "EDy": edy,
    "FM": fm,
}
NUMERICAL = {"SLD": sld, "DyS": dys, "HDy": hdy}
