"""What the quantifiers that work with posterior probabilities have in common."""

from simstudy._utils.errors import InputError
from simstudy.quantifiers._batch import Batch
from simstudy.quantifiers._binary import Quantifier
from simstudy.quantifiers._common.options import check_choice, check_support, on_unit_support
from simstudy.quantifiers._common.status import Estimates, Status
from simstudy.quantifiers._numerics.posteriors import Calibrating, calibration_failed


class PosteriorBased(Quantifier):
    """Turns options into posteriors. It adds no option itself: each subclass declares these, with its defaults."""

    support: str | None
    calibrate: str

    _inverted = False  # a method that matches distributions has the interval of OWS, to which it comes close

    def _check_options(self) -> None:
        super()._check_options()
        check_support(self.support)
        check_choice("calibrate", self.calibrate)
        if self.calibrate == "bcts" and self.support == "real":
            raise InputError("calibrate='bcts' needs probabilities. Remove support='real', or calibrate with beta.")

    def _needs_unit(self, unit: bool) -> bool:
        if self.calibrate in ("none", "bcts"):
            return True
        return on_unit_support(self.support, by_default=unit and self.calibrate == "beta")

    def _known_options(self) -> list[str]:
        return ["calibrate"] if self.calibrate == "known" else []

    def _calibrating(self, unit: bool) -> Calibrating:
        return Calibrating(self.calibrate, on_unit_support(self.support, unit))

    def _estimate(self, batch: Batch) -> Estimates:
        how = self._calibrating(batch.validation.unit)
        estimates = self._estimate_calibrated(batch, how)
        if how.method in ("none", "known", "isotonic"):
            return estimates
        return estimates.unless(calibration_failed(batch.validation, how), Status.FIT_FAILED)

    def _estimate_calibrated(self, batch: Batch, how: Calibrating) -> Estimates:
        raise NotImplementedError
