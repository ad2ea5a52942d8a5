"""What the quantifiers that work with true and false positive rates have in common."""

import copy
from typing import ClassVar

from simstudy.quantifiers._base import options
from simstudy.quantifiers._batch import Batch, Validation
from simstudy.quantifiers._common.options import (
    check_choice,
    check_smoothing,
    check_support,
    on_unit_support,
)
from simstudy.quantifiers._common.thresholded import Thresholded
from simstudy.quantifiers._common.warning_signs import Unsmoothed
from simstudy.quantifiers._numerics.linear import linear_estimate
from simstudy.quantifiers._numerics.rates import RateModel, curves_stray, mid_ranks
from simstudy.quantifiers._numerics.smoothing import Smoothing, parse_bandwidth


@options
class RateBased(Thresholded):
    """Turns the options that all of them take into curves."""

    support: str | None = None
    rates: str = "empirical"
    bandwidth: float | str = "plugin"
    kernel: str = "gaussian"
    boundary: str = "truncate"

    _at_validation_scores: ClassVar[bool] = False  # whether those are its thresholds

    def _check_options(self) -> None:
        super()._check_options()
        check_support(self.support)
        check_choice("rates", self.rates)
        check_smoothing(self.bandwidth, self.kernel, self.boundary, in_use=self._smooths())

    def _smooths(self) -> bool:
        return self.rates == "kernel"

    def _needs_unit(self, unit: bool) -> bool:
        if self.rates in ("beta", "logitnormal") or self.boundary == "reflect":
            return True
        return on_unit_support(self.support, by_default=unit and self._smooths())

    def _needs_all_classes(self, validation: Validation) -> bool:
        has_pilot = getattr(self, "min_gap", None) == "optimal" and getattr(self, "pilot", None) != "truth"
        return self.rates != "known" or has_pilot or self._at_validation_scores

    def _known_options(self) -> list[str]:
        known = {"rates": self.rates == "known", "pilot": getattr(self, "pilot", None) == "truth"}
        return [option for option, used in known.items() if used]

    def _smoothing(self, unit: bool) -> Smoothing:
        bandwidth, fixed = parse_bandwidth(self.bandwidth)
        reflect = self.boundary == "reflect"
        return Smoothing(on_unit_support(self.support, unit), bandwidth, fixed, self.kernel, reflect)

    def _rate_model(self, unit: bool) -> RateModel:
        return RateModel(self.rates, self._smoothing(unit) if self.rates == "kernel" else None)

    def _unsmoothed(self, batch: Batch) -> Unsmoothed | None:
        # Another method also differs by chance, so it is asked only where the curves miss the scores.
        if self.rates == "empirical" or not curves_stray(batch.validation, self._rate_model(batch.validation.unit)):
            return None
        return self._with_steps(batch)

    def _with_steps(self, batch: Batch) -> Unsmoothed:
        stepped = copy.copy(self)  # a user's subclass may have any __init__
        vars(stepped).update(rates="empirical", counts="empirical")
        # Most of these methods have no formula for their standard error. That of the mean rank is near theirs.
        ranks = linear_estimate([mid_ranks(batch.validation, scores) for scores in batch.samples])
        return Unsmoothed(stepped._estimate_with_ends(batch)[0].value, ranks.standard_error(), "Set rates=empirical.")


class CountBased(RateBased):
    """Its option `counts` chooses the curve of the test scores as well."""

    counts: str

    def _check_options(self) -> None:
        check_choice("counts", self.counts)
        super()._check_options()

    def _smooths(self) -> bool:
        return "kernel" in (self.rates, self.counts)

    def _count_smoothing(self, unit: bool) -> Smoothing | None:
        return self._smoothing(unit) if self.counts == "kernel" else None
