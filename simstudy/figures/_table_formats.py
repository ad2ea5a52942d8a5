"""A table of numbers with standard errors, and the formats that it comes in."""

import math
import statistics
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from simstudy._results.notebook import NO_MATH
from simstudy._utils.errors import one_of
from simstudy._utils.text import inert
from simstudy.figures._captions import Caption, joined
from simstudy.figures._markup import html_text, latex_text, markdown_text, source_lines
from simstudy.figures._numbers import number
from simstudy.figures._table_cells import IN_BRACKETS, Entry, Heading, Printed, printed, spans, split, turned
from simstudy.figures._table_latex import PAGES, Page, table_source

_MOST_WITH_ERRORS = 8
_ON_A4 = 94  # characters across a table of the report


@dataclass
class Table:
    """A row per quantifier. In LaTeX, Markdown and HTML its numbers are scaled and aligned; in data they are not.

    Attributes
    ----------
    columns : list of str
    rows : dict
        From each label to its entries, which have a ``value``, an ``error``, and whether they are ``best`` or tie.
    caption : str

    References
    ----------
    The manual, ``docs/reference/figures.md``, under "Tables".

    Examples
    --------
    `table` makes one from a study:

    >>> import tempfile
    >>> import simstudy
    >>> from simstudy import figures
    >>> settings = {"prevalence": 0.3, "n_test": 100, "replications": 50, "theory": False, "figures": False}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study = simstudy.run_study(quantifiers=["CC", "TAC"], output=folder, progress=False, **settings)
    ...     result = figures.table(study, ["mse", "rank"])
    >>> list(result.rows)
    ['CC', 'TAC']
    >>> result.to_markdown().splitlines()[0]
    '| Quantifier | MSE × 10³ | Mean rank |'
    >>> list(result.to_frame().columns)
    ['quantifier', 'measure', 'value', 'mcse', 'best']
    """

    columns: list[str]
    rows: dict[str, list[Entry]]
    caption: str
    _headings: dict[str, Heading] = field(default_factory=dict, repr=False, kw_only=True)  # by column
    _names: dict[str, str] = field(default_factory=dict, repr=False, kw_only=True)  # the user's, by label
    _is_turned: bool = field(default=False, repr=False, kw_only=True)  # printed with a column per quantifier

    def __post_init__(self) -> None:
        self._caption = joined(self.caption)
        self.caption = str(self.caption)

    def _extend_caption(self, *sentences: str) -> None:
        self._caption = joined(self._caption, *sentences)
        self.caption = str(self._caption)

    def _heading(self, column: str) -> Heading:
        return self._headings.get(column, Heading(column, column))

    def _printed(self) -> Printed:
        names = [self._names.get(label, label) for label in self.rows]
        headings = [self._heading(column) for column in self.columns]
        table = printed(headings, names, list(self.rows.values()))
        return turned(table, headings) if self._is_turned else table

    def _on_paper(self) -> tuple[Printed, Caption]:
        """Return it with its caption. Many quantifiers side by side fit a page only without their standard errors."""
        table, caption = self._printed(), self._caption if self.caption == self._caption else joined(self.caption)
        errors = [entry.error for row in self.rows.values() for entry in row if math.isfinite(entry.error)]
        if not (self._is_turned and len(self.rows) > _MOST_WITH_ERRORS and errors):
            return table, caption
        left_out = f"Monte Carlo standard errors are left out; their median is {number(statistics.median(errors), 2)}."
        cells = [[cell._replace(error="") for cell in row] for row in table.cells]
        return table._replace(cells=cells), caption.with_sentence(IN_BRACKETS, left_out)

    def to_latex(self, caption: str | None = None, label: str | None = None, *, width: str = "double") -> str:
        """Return a ``table`` environment, which needs the packages booktabs and graphicx.

        Columns that do not fit go on below the others, and what does not fit a page goes on in a further environment.
        The caption is brief. A comment above the table has the whole of it, for your methods text.

        Parameters
        ----------
        caption : str, optional
            Plain text, in place of the table's own caption.
        label : str, optional
            The key for ``\\ref``.
        width : {"double", "single"}
            The text width of the class ``article``, or one journal column.
        """
        page = PAGES[one_of("width", width, PAGES)]
        table, own = self._on_paper()
        if caption is not None:
            return table_source(table, caption, "", label, page)
        comment = "".join(f"% {line}\n" for line in source_lines(latex_text(own)).splitlines() if own != own.brief)
        return comment + table_source(table, own.brief, own.heading, label, page)

    def to_markdown(self) -> str:
        """Return a pipe table, and the caption."""
        table = self._printed()
        corner = f"{table.corner} ({table.tiers[0][0]})" if self._is_turned else table.corner  # there is one header row
        lines = [
            [markdown_text(corner), *map(markdown_text, table.titles)],
            [":--"] + ["--:"] * len(table.titles),
        ]
        for name, cells in zip(table.names, table.cells, strict=True):
            lines.append([markdown_text(name), *(f"**{cell.text}**" if cell.best else cell.text for cell in cells)])
        return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", markdown_text(self.caption), ""])

    def to_csv(self) -> str:
        """Return CSV text, with three columns for each: the value, its standard error, and whether it is best."""
        names = [inert(f"{name}{suffix}") for name in self.columns for suffix in ("", " mcse", " best")]
        rows = [
            [inert(label), *(part for entry in entries for part in _parts(entry))]
            for label, entries in self.rows.items()
        ]
        return pd.DataFrame(rows, columns=["quantifier", *names]).to_csv(index=False, lineterminator="\n")

    def to_frame(self) -> pd.DataFrame:
        """Return a row per entry, unrounded: ``quantifier``, the factors of `by`, ``measure``, ``value``, ``mcse``
        and ``best``.
        """
        headings = [self._heading(column) for column in self.columns]
        factors = list(dict.fromkeys(name for heading in headings for name in heading.setting))
        records = [
            [label, *(heading.setting.get(name) for name in factors), heading.measure, *entry[:3]]
            for label, entries in self.rows.items()
            for heading, entry in zip(headings, entries, strict=True)
            if not entry.is_blank
        ]
        return pd.DataFrame(records, columns=["quantifier", *factors, "measure", "value", "mcse", "best"])

    def _repr_html_(self) -> str:
        return f'<div class="{NO_MATH}">{table_html(self)}<p>{html_text(self.caption)}</p></div>'


def latex_on(page: Page, table: Table, label: str) -> str:
    shown, caption = table._on_paper()
    return table_source(shown, caption.brief, caption.heading, label, page)


def caption_of(table: Table) -> Caption:
    return table._on_paper()[1]


def table_html(table: Table) -> str:
    return _html(table._printed())


def html_for_paper(table: Table) -> list[str]:
    """Return it in parts that fit a printed page, on which it cannot scroll; in none, if it fits whole."""
    parts = split(table._printed(), _ON_A4)
    return list(map(_html, parts)) if len(parts) > 1 else []


def _html(shown: Printed) -> str:
    """Give a value and its error a cell each, so that the decimal points line up."""
    lines = ["<table>", "<thead>"]
    for tier in range(len(shown.tiers[0]) if shown.tiers else 0):
        corner = html_text(shown.corner) if tier == len(shown.tiers[0]) - 1 else ""
        headers = "".join(
            f'<th colspan="{2 * len(span)}" style="text-align:center">{html_text(shown.tiers[span[0]][tier])}</th>'
            for span in spans(shown.tiers, tier)
        )
        lines.append(f'<tr><th style="text-align:left">{corner}</th>{headers}</tr>')
    lines += ["</thead>", "<tbody>"]
    for name, cells in zip(shown.names, shown.cells, strict=True):
        numbers = "".join(
            f'<td style="text-align:right;padding-right:0">{_marked(escape(cell.value), cell.best)}</td>'
            f'<td style="text-align:left;padding-left:0.3em">{escape(cell.error)}</td>'
            for cell in cells
        )
        lines.append(f'<tr><th scope="row" style="text-align:left">{html_text(name)}</th>{numbers}</tr>')
    return "\n".join([*lines, "</tbody>", "</table>"])


def _marked(html: str, best: bool) -> str:
    return f"<b>{html}</b>" if best else html


def _parts(entry: Entry) -> tuple[str, str, bool]:
    value, _, error = entry._replace(missing="").text.partition(" (")
    return value, error.rstrip(")"), entry.best
