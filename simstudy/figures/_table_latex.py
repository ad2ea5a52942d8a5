"""A table as LaTeX. Columns and rows that are too many go on below, and graphicx shrinks what is still too wide."""

import re
from typing import NamedTuple

from simstudy._utils.errors import InputError
from simstudy.figures._markup import broken, latex_text, source_lines, with_glyphs
from simstudy.figures._table_cells import HEADER_LINE, NAME_LINE, Cell, Printed, column_sizes, spans, split


class Page(NamedTuple):
    characters: int  # across a table, with which it shrinks by a fifth at most
    lines: int  # of a float


PAGES = {"double": Page(92, 42), "single": Page(60, 42)}  # those of the class article
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
# The plain bold has digits as wide as the others, so that they stay aligned.
_TYPE = r"\medskip\small\renewcommand{\bfdefault}{b}"
_RULES = 2  # the lines that a tabular's rules and the space below it take
_MOST_WAITING = 8  # floats; LaTeX can hold only so many back


class _Row(NamedTuple):
    source: str
    lines: int


def check_key(label: str) -> str:
    if not isinstance(label, str) or not re.fullmatch(r"[A-Za-z0-9:._/+ -]+", label):
        raise InputError(f"label={label!r} is not a LaTeX label. Use letters, digits and : . _ -, as in 'tab:main'.")
    return label


def caption_source(caption: str, heading: str = "") -> str:
    """Give the list of figures or tables the `heading` alone."""
    listed = latex_text(heading) if heading not in ("", caption.removesuffix(".")) else ""
    listed = f"{{{listed}}}" if "]" in listed else listed
    whole = f"{{{latex_text(caption)}}}"
    return "\n".join(map(source_lines, [rf"\caption[{listed}]", whole] if listed else [rf"\caption{whole}"]))


def table_source(table: Printed, caption: str, heading: str, label: str | None, page: Page) -> str:
    key = "" if label is None else rf"\label{{{check_key(label)}}}"
    floats = []
    for place, tabulars in enumerate(_floats(table, len(broken(caption, page.characters * 3 // 4)), page)):
        # A further float keeps the first one's number.
        top = r"\addtocounter{table}{-1}\caption[]{Continued.}" if place else caption_source(caption, heading) + key
        start = [r"\begin{table}[!htbp]", r"\centering", top, _TYPE]
        floats.append("\n".join([*start, "\n\n\\bigskip\n".join(tabulars), r"\end{table}", ""]))
    return "\\clearpage\n".join(floats) if len(floats) > _MOST_WAITING else "".join(floats)


def _floats(table: Printed, caption_lines: int, page: Page) -> list[list[str]]:
    """Fill floats with tabulars. One that is longer than a page is cut between its rows."""
    floats: list[list[str]] = [[]]
    used = caption_lines
    for part in split(table, page.characters):
        header, rows = _header(part), _body(part)
        while True:
            if floats[-1] and used + header.lines + sum(row.lines for row in rows) > page.lines:
                floats.append([])
                used = 1
            used += header.lines
            fitting: list[_Row] = []
            while rows and (not fitting or used + rows[0].lines <= page.lines):
                used += rows[0].lines
                fitting.append(rows.pop(0))
            floats[-1].append(_tabular(part, header, fitting))
            if not rows:
                break
    return floats


def _with_errors(table: Printed) -> list[bool]:
    """Say which columns have standard errors. Those get a further column, so that the decimal points line up."""
    return [any(row[place].error for row in table.cells) for place in range(len(table.tiers))]


def _stacked(text: str, columns: int, place: str, alignment: str) -> _Row:
    lines = [latex_text(line) for line in broken(with_glyphs(text), columns)]
    lines = [f"{{}}{line}" if line.startswith(("[", "*")) else line for line in lines]  # or \\ would take it
    if len(lines) < 2:
        return _Row("".join(lines), 1)
    stack = r" \\ ".join(lines)
    return _Row(rf"\begin{{tabular}}[{place}]{{@{{}}{alignment}@{{}}}}{stack}\end{{tabular}}", len(lines))


def _header(table: Printed) -> _Row:
    sizes = [1 + has_errors for has_errors in _with_errors(table)]
    characters = column_sizes(table)
    source: list[str] = []
    lines, depth = _RULES, len(table.tiers[0]) if table.tiers else 0
    for tier in (tier for tier in range(depth) if any(own[tier] for own in table.tiers)):
        cells, rules = [_stacked(table.corner if tier == depth - 1 else "", NAME_LINE, "b", "l")], []
        for span in spans(table.tiers, tier):
            first, count = 2 + sum(sizes[: span[0]]), sum(sizes[place] for place in span)
            room = max(HEADER_LINE, sum(characters[place] for place in span))
            text = _stacked(table.tiers[span[0]][tier], room, "b", "c")
            cells.append(text._replace(source=rf"\multicolumn{{{count}}}{{c}}{{{text.source}}}"))
            if text.source and tier < depth - 1:
                rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
        source += filter(None, [" & ".join(own.source for own in cells) + r" \\", " ".join(rules)])
        lines += max(own.lines for own in cells) + bool(rules)
    return _Row("\n".join(source), lines)


def _body(table: Printed) -> list[_Row]:
    rows, with_errors = [], _with_errors(table)
    for place, (name, cells) in enumerate(zip(table.names, table.cells, strict=True)):
        rule = "\\midrule\n" if place and place == len(table.names) - table.footer else ""
        first = _stacked(name, NAME_LINE, "t", "l")
        numbers = map(_cell_source, cells, with_errors)
        rows.append(first._replace(source=rule + " & ".join([first.source, *numbers]) + r" \\"))
    return rows


def _tabular(table: Printed, header: _Row, rows: list[_Row]) -> str:
    alignment = "".join("r@{~}l" if has_errors else "r" for has_errors in _with_errors(table))
    start = [_SHRUNK_TO_FIT, rf"\begin{{tabular}}{{@{{}}l{alignment}@{{}}}}", r"\toprule", header.source, r"\midrule"]
    return "\n".join([*start, *(row.source for row in rows), r"\bottomrule", r"\end{tabular}}"])


def _cell_source(cell: Cell, with_error: bool) -> str:
    value = rf"\textbf{{{latex_text(cell.value)}}}" if cell.best else latex_text(cell.value)
    return f"{value} & {latex_text(cell.error)}" if with_error else value
