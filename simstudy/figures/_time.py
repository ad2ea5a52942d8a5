"""The quantifiers' errors against the time that they take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy._measures.comparison import ranking_measure
from simstudy._measures.measure import decisive
from simstudy._results.pairwise import ranking_name
from simstudy._utils.errors import InputError
from simstudy.figures import _notes as notes
from simstudy.figures._numbers import listing, power_of_ten
from simstudy.figures._scales import MeasureScale
from simstudy.figures._sheet import Sheet
from simstudy.figures._style import Style, line_styles, styled
from simstudy.figures._view import StudyOrSummary, part_of, selected, summary_of, varying
from simstudy.figures._words import Labels, Words


@styled
def error_by_time(
    study: StudyOrSummary,
    measure: str | None = None,
    *,
    quantifiers: Sequence[str] | None = None,
    width: str = "double",
    labels: Labels = None,
    style: Style = None,
    ax: Axes | None = None,
    **where: Any,
) -> Figure:
    """Draw each quantifier's mean error against its CPU time for one estimate. See `surface`.

    The study must have ``timing=true``. Both are averaged over the factors that are not fixed, and the measure is by
    default that of ``rank_by``.
    """
    source, shown, where = selected(study, quantifiers, where)
    if "seconds" not in source.summary:
        raise InputError("The study has no times. Run it with timing=true.")
    measure, part = ranking_measure(ranking_name(source.summary, measure)).name, part_of(source, where)
    words, own = Words(summary_of(source), labels), part.sel(quantifier=shown)
    times, errors = own.overall_seconds.values, own[f"overall_{measure}"].values
    margins = [decisive(part) * own[f"overall_{name}_mcse"].values for name in (measure, "seconds")]

    sheet = Sheet(width, style, ax, notes.unfinished_mark(part))
    (panel,) = sheet.panels(1, 1, 2.8)
    looks: Any = {label: look | {"linestyle": "none", "markersize": 6} for label, look in line_styles(shown).items()}
    for place, label in enumerate(shown):
        bars = (margin[place] for margin in margins)
        panel.errorbar(times[place], errors[place], *bars, elinewidth=0.7, label=label, **looks[label])
    if (is_timed := times > 0).any():
        decades = np.arange(np.floor(np.log10(times[is_timed].min())), np.log10(times[is_timed].max()) + 1)
        panel.set(xscale="log", xlim=(10 ** decades[0] / 1.3, 1.3 * 10 ** decades[-1]))
        panel.set_xticks(10**decades, [power_of_ten(int(exponent)) for exponent in decades])
        panel.xaxis.set_minor_formatter(ticker.NullFormatter())
    scale = MeasureScale(measure, [errors], None, [margins[0]])
    scale.apply(panel, 2.6)
    sheet.label_axes("CPU seconds per estimate", words.measure(measure))
    sheet.legend({words.quantifier(label): looks[label] for label in shown})
    averaged = varying(part)
    return sheet.finish(
        f"{words.measure_in_full(measure)} against the CPU time of one estimate, without the classifier's.",
        f"Both are means over {listing(map(words.the, averaged))}." if averaged else "",
        "Bars show the 95% Monte Carlo error. Times hold for the machine that ran the study.",
        scale.note,
        notes.setting_note(part, words),
        notes.state_note(part),
        notes.undefined_note(part, shown, words),
        words.glossary(shown),
    )
