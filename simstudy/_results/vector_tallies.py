"""The tasks of a summary with many classes.

Each class of a cell is summed as a binary cell is, which gives its bias, variance and coverage. The errors of the whole
vector are one further cell. So a block of c cells has sums for c K + c of them, the classes first.
"""

import numpy as np

from simstudy._results import overall
from simstudy._results.measures import BY_CLASS, cell_measures
from simstudy._results.overall import Centres, add_influence
from simstudy._results.sums import COUNT, no_sums, sums_of, sums_of_terms
from simstudy._results.tallies import Read, Settled, Summing, Tally
from simstudy._results.terms import (
    ABSOLUTE,
    BASELINE,
    DIFFERENCE,
    KLD,
    NMD,
    NOWHERE,
    OWN,
    PAIRED,
    RELATIVE,
    SQUARE,
    TERMS,
    VECTOR_TERMS,
    WIDTH,
    Scoring,
)
from simstudy._utils.types import Array
from simstudy.quantifiers._common.status import OK

LOSSES = {"mse": SQUARE, "mae": ABSOLUTE, "rae": RELATIVE, "kld": KLD, "nmd": NMD}  # the terms of `vector_losses`


class VectorSumming(Summing):
    @property
    def _classes(self) -> int:
        return len(self.store.design.scenario.classes)

    def _no_sums(self, cells: int) -> Array:
        return no_sums(cells * (self._classes + 1), len(self.columns), VECTOR_TERMS)

    def _of_summed_cells(self, of_cells: Array) -> Array:
        return np.r_[of_cells.repeat(self._classes), of_cells]

    def _sums(self, read: Read) -> Array:
        cells = len(read.status)
        sums = self._no_sums(cells)
        sums[:-cells, ..., :TERMS] = sums_of(*_classes_as_cells(read))
        sums[-cells:] = sums_of_terms(*_vector_terms(read))
        return sums

    def _measures(self, tally: Tally) -> tuple[dict[str, Array], Array, Array, Array]:
        cells, intervals = len(tally.statuses), bool(self.store.design.intervals)
        of_classes = cell_measures(tally.sums[:-cells], intervals)
        found = cell_measures(tally.sums[-cells:], intervals, of_vectors=True)
        for name in found:
            if name.removesuffix("_mcse") in BY_CLASS:
                found[name] = of_classes[name].reshape(cells, self._classes, -1).swapaxes(1, 2)
        with_interval = tally.sums[: -cells : self._classes, :, COUNT, WIDTH]  # all classes have one, or none has
        return found, tally.sums, NOWHERE, with_interval

    @np.errstate(all="ignore")
    def _add_influence(self, read: Read, settled: Settled, influence: Array) -> None:
        """The mean over the classes is right for all that is a mean over them. The rest needs the vectors' terms."""
        cells, own = len(read.status), np.zeros(influence.shape)
        add_influence(*_classes_as_cells(read), Centres(*(part[:-cells] for part in settled.centres)), own)
        own /= self._classes
        terms, present = _vector_terms(read)
        means, weights = (part[-cells:, ..., None] for part in settled.centres[:2])
        moved = np.where(present, (terms - means) * weights, 0.0)
        for quantity, term in ((RELATIVE, RELATIVE), (overall.OF_KLD, KLD), (overall.OF_NMD, NMD)):
            own[:, quantity] = moved[:, :, term].sum(axis=0)
        has_error = means > overall.NO_ERROR
        to_root = moved[:, :, SQUARE] / (2 * np.sqrt(means[:, :, SQUARE]))
        own[:, overall.ROOT] = np.where(has_error[:, :, SQUARE], to_root, 0.0).sum(axis=0)
        to_ratio = moved[:, :, OWN] / means[:, :, OWN] - moved[:, :, BASELINE] / means[:, :, BASELINE]
        has_ratio = has_error[:, :, OWN] & has_error[:, :, BASELINE]
        own[:, overall.LOG_RATIO] = np.where(has_ratio, to_ratio, 0.0).sum(axis=0)
        influence += own


def _classes_as_cells(read: Read) -> tuple[Array, Array, Scoring]:
    values, status, scoring, _ = read
    names, cells, quantifiers, length, classes = values.shape
    return (
        np.ascontiguousarray(np.moveaxis(values, -1, 2)).reshape(names, cells * classes, quantifiers, length),
        status.repeat(classes, axis=0),
        scoring._replace(
            truths=np.ascontiguousarray(scoring.truths.swapaxes(1, 2)).reshape(cells * classes, length),
            n_test=scoring.n_test.repeat(classes),
        ),
    )


@np.errstate(all="ignore")
def vector_losses(estimates: Array, truths: Array, n_test: Array | int, clip: bool) -> dict[int, Array]:
    """Return each replication's errors, by term. The classes lie along the last axis."""
    clipped, classes, smoothing = estimates.clip(0, 1), estimates.shape[-1], 0.5 / n_test
    errors = (clipped if clip else estimates) - truths
    smooth_truths, smooth_estimates = ((own + smoothing) / (1 + classes * smoothing) for own in (truths, clipped))
    return {
        SQUARE: (errors**2).mean(axis=-1),
        ABSOLUTE: np.abs(errors).mean(axis=-1),
        RELATIVE: (np.abs(clipped - truths) / (truths + smoothing)).mean(axis=-1),
        KLD: (smooth_truths * np.log(smooth_truths / smooth_estimates)).sum(axis=-1),
        NMD: np.abs(errors.cumsum(axis=-1)[..., :-1]).mean(axis=-1),
    }


@np.errstate(all="ignore")
def _vector_terms(read: Read) -> tuple[Array, Array]:
    """Return the terms and where they exist, by cell, quantifier, term and replication."""
    values, status, scoring, _ = read
    cells, quantifiers, length = status.shape
    terms = np.zeros((cells, quantifiers, VECTOR_TERMS, length))
    present, is_defined = np.zeros(terms.shape, bool), status == OK
    n_test = scoring.n_test[:, None, None, None]
    for term, losses in vector_losses(values[0], scoring.truths[:, None], n_test, scoring.clip).items():
        terms[:, :, term], present[:, :, term] = losses, is_defined
    terms[:, :, OWN], terms[:, :, BASELINE] = terms[:, :, SQUARE], terms[:, [scoring.baseline], SQUARE]
    terms[:, :, DIFFERENCE] = terms[:, :, OWN] - terms[:, :, BASELINE]
    present[:, :, PAIRED] = (is_defined & is_defined[:, [scoring.baseline]])[:, :, None]
    return terms, present
