"""The options of quantifiers that work with true and false positive rates."""

from simstudy._errors import InputError, one_of
from simstudy.quantifiers._base import Quantifier, options
from simstudy.quantifiers._rates import FITTED, RateModel
from simstudy.quantifiers._smoothing import Smoothing, parse_bandwidth


@options
class WithSupport(Quantifier):
    support: str | None = None

    def _check_options(self) -> None:
        super()._check_options()
        if self.support is not None:
            one_of("support", self.support, ("unit", "real"))

    def _unit(self, by_default: bool) -> bool:
        return by_default if self.support is None else self.support == "unit"


@options
class WithRates(WithSupport):
    rates: str = "empirical"
    bandwidth: float | str = "plugin"
    kernel: str = "gaussian"
    boundary: str = "truncate"

    def _check_options(self) -> None:
        super()._check_options()
        one_of("rates", self.rates, ("empirical", "kernel", "known", *FITTED))
        if (self.bandwidth, self.kernel, self.boundary) == (WithRates.bandwidth, WithRates.kernel, WithRates.boundary):
            return
        one_of("kernel", self.kernel, ("gaussian", "epanechnikov"))
        one_of("boundary", self.boundary, ("truncate", "reflect"))
        parse_bandwidth(self.bandwidth)
        for key in ("bandwidth", "kernel", "boundary"):
            if getattr(self, key) != getattr(WithRates, key) and not self._smooths():
                raise InputError(f"{key}={getattr(self, key)!r} has no effect here. Remove it, or set rates='kernel'.")

    def _smooths(self) -> bool:
        return self.rates == "kernel"

    def _needs_unit(self, unit: bool) -> bool:
        needed = self.rates in ("beta", "logitnormal") or self.boundary == "reflect"
        return needed or self._unit(unit and self._smooths())

    def _known_options(self) -> list[str]:
        return ["rates"] * (self.rates == "known")

    def _smoothing(self, unit: bool) -> Smoothing:
        return Smoothing(self._unit(unit), *parse_bandwidth(self.bandwidth), self.kernel, self.boundary == "reflect")

    def _rate_model(self, unit: bool) -> RateModel:
        return RateModel(self.rates, self._smoothing(unit) if self.rates == "kernel" else None)
