"""Table 1 of the Continuous Sweep paper, beside its published figures."""

from collections.abc import Mapping

import numpy as np

from simstudy._measures.measure import DECISIVE
from simstudy._utils.types import Array
from simstudy.figures._captions import joined
from simstudy.figures._table_cells import Entry, Heading
from simstudy.figures._table_columns import entries_of, marked
from simstudy.figures._table_formats import Table
from simstudy.figures._tables import BIAS_NOTE, key_note, with_undefined
from simstudy.figures._words import Words

_PUBLISHED = {
    "MS": (0.00650, 0.00129, 0.0289),
    "SCS": (-0.00916, 0.00151, 0.0317),
    "CS (kde)": (0.02565, 0.00302, 0.0473),
}
_HEADINGS = {
    "Bias": Heading("bias", "Bias", group="Simulated"),
    "Variance": Heading("variance", "Variance", group="Simulated"),
    "MAE": Heading("mae", "MAE", group="Simulated"),
    "Publ. bias": Heading("published_bias", "Bias", group="Published"),
    "Publ. var.": Heading("published_variance", "Variance", group="Published"),
    "Publ. MAE": Heading("published_mae", "MAE", group="Published"),
}


def _pooled(terms: Array) -> tuple[Array, Array]:
    """Return each quantifier's mean, and the means' covariance. A replication's sets share their validation scores."""
    counts, replications = np.isfinite(terms).sum(axis=(1, 2)), terms.shape[2]
    means = np.nansum(terms, axis=(1, 2)) / counts
    influence = np.nansum(terms - means[:, None, None], axis=1) / counts[:, None]
    return means, influence @ influence.T * replications / np.float64(replications - 1)


@np.errstate(all="ignore")
def paper_table(errors: Mapping[str, Array], words: Words, note: str) -> Table:
    """Pool the errors of all test sets as Table 1 does, from a row per prevalence and a column per replication."""
    stack = np.array(list(errors.values()))
    defined = np.isfinite(stack)
    counts = defined.sum(axis=(1, 2))
    given_up = (defined.sum(axis=2).max(axis=0).sum() - counts) / stack[0].size  # charged an error of 1
    signs = np.sign(np.nansum(stack, axis=2, keepdims=True))
    centred = stack - _pooled(stack)[0][:, None, None]
    columns = []
    for terms, ranked in ((stack, stack * signs), (centred**2, centred**2), (np.abs(stack), np.abs(stack))):
        (values, covariance), (losses, ranked_covariance) = _pooled(terms), _pooled(ranked)
        marks = marked(values, (1 - given_up) * losses + given_up, ranked_covariance)
        columns.append(entries_of(values, np.sqrt(covariance.diagonal()), marks))
    rows = {}
    for i, label in enumerate(errors):
        published = [Entry(value, missing="") for value in _PUBLISHED.get(label, [np.nan] * 3)]
        rows[label] = [*(column[i] for column in columns), *published]
    sentences = [
        f"Bias, variance and mean absolute error (MAE), pooled over {stack[0].size:,} test sets of all prevalences.",
        key_note(DECISIVE),
        BIAS_NOTE if stack.shape[1] > 1 else "",
        "Published: Table 1 of Kloos, Meertens and Karch (2022), on LeQua's reviews; their CS is CS (kde).",
        note,
    ]
    names = {label: words.quantifier(label) for label in rows}
    table = Table(list(_HEADINGS), rows, joined(*sentences), _headings=dict(_HEADINGS), _names=names)
    return with_undefined(table, 1 - counts / stack[0].size, len(columns))
