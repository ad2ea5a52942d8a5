"""``exhibits.tex``: the methods, then every figure and table, as a whole document for pdfLaTeX."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from simstudy._results.study import reader_of
from simstudy._results.wording import correction_lines, undefined_lines, unfinished_lines
from simstudy._utils.citations import Work, citation_keys
from simstudy.figures._captions import Caption
from simstudy.figures._markup import latex_text, source_lines
from simstudy.figures._numbers import listing
from simstudy.figures._report.contents import Contents, Picture
from simstudy.figures._report.methods_text import Passage, method_settings, paragraphs
from simstudy.figures._table_formats import caption_of, latex_on
from simstudy.figures._table_latex import PAGES, Page, caption_source

_PREAMBLE = r"""% Compile in this folder with pdflatex, twice. Lift what you need: it takes only graphicx and booktabs.
\documentclass{article}
\usepackage[textwidth=7in,textheight=9.4in,centering]{geometry}
\usepackage{graphicx}
\usepackage{booktabs}
\sloppy
\renewcommand{\topfraction}{0.95}
\renewcommand{\textfraction}{0.02}
\renewcommand{\floatpagefraction}{0.6}
"""
_MOST_WAITING = 12  # floats; LaTeX can hold only so many back
_PAGE = Page(characters=130, lines=54)


def exhibits_tex(studies: Sequence[Contents]) -> str:
    """Give each study a section. They share one list of references."""
    methods = [paragraphs(own) for own in studies]
    passages = (passage for own in methods for paragraph in own.values() for passage in paragraph)
    keys = citation_keys(work for passage in passages for work in passage.works)
    parts = [
        _PREAMBLE,
        r"\begin{document}",
        *(part for own, texts in zip(studies, methods, strict=True) for part in _section(own, texts, keys)),
        _bibliography(keys),
        r"\end{document}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(contents: Contents, methods: dict[str, list[Passage]], keys: Mapping[Work, str]) -> list[str]:
    summary = contents.source.summary
    warnings = [line for study in contents.studies for line in correction_lines(reader_of(study))]
    warnings += unfinished_lines(summary)
    of_figures = _conventions(picture.caption for picture in contents.pictures.values())
    of_tables = _conventions(map(caption_of, contents.tables.values()))
    return [
        rf"\section*{{Exhibits: {latex_text(summary.attrs['name'])}}}",
        *(rf"\noindent\textbf{{{latex_text(warning)}}}" for warning in warnings),
        *(_paragraph(heading, (_passage(own, keys) for own in passages)) for heading, passages in methods.items()),
        _paragraph("Settings", _settings(contents)),
        _paragraph("Undefined estimates", _undefined(contents)),
        _paragraph("Reading the figures", of_figures),
        _paragraph("Reading the tables", [own for own in of_tables if own not in of_figures]),
        *_floats(contents),
        r"\clearpage",
    ]


def _paragraph(heading: str, sentences: Iterable[str]) -> str:
    text = "\n".join(map(source_lines, sentences))
    return f"\\paragraph{{{heading}.}}\n{text}" if text else ""


def _conventions(captions: Iterable[Caption]) -> list[str]:
    """Gather what the brief captions leave out."""
    return list(dict.fromkeys(latex_text(sentence) for own in captions for sentence in own.general))


def _passage(passage: Passage, keys: Mapping[Work, str]) -> str:
    citation = rf"~\cite{{{','.join(keys[work] for work in passage.works)}}}" if passage.works else ""
    return latex_text(passage.text) + citation + passage.then


def _settings(contents: Contents) -> list[str]:
    names_by_settings: dict[str, list[str]] = {}
    for row in method_settings(contents):
        if row.in_words:
            names_by_settings.setdefault(row.in_words, []).append(row.name)
    return [
        latex_text(f"{listing(names, 200)} {'uses' if len(names) == 1 else 'use'} {settings}.")
        for settings, names in names_by_settings.items()
    ]


def _undefined(contents: Contents) -> list[str]:
    return [
        latex_text(line.replace("gap tpr - fpr", "gap between the rates").replace("above min_gap", "above the minimum"))
        for line in undefined_lines(contents.source.summary, contents.words.quantifier)
    ]


def _bibliography(keys: Mapping[Work, str]) -> str:
    items = [rf"\bibitem{{{key}}} {latex_text(work.entry)}" for work, key in keys.items()]
    return "\n".join([r"\begin{thebibliography}{99}\small", *items, r"\end{thebibliography}"])


def _floats(contents: Contents) -> Iterator[str]:
    suffix = next((own for own in ("pdf", "png") if own in contents.options.formats), None)
    for place, (name, picture) in enumerate(contents.pictures.items(), 1):
        yield _figure(name, picture, suffix)
        is_last_of_many = place == len(contents.pictures) and place > 4
        if place % _MOST_WAITING == 0 or is_last_of_many:
            yield r"\clearpage"
    for place, (name, table) in enumerate(contents.tables.items(), 1):
        yield latex_on(PAGES["single"] if contents.options.width == "single" else _PAGE, table, f"tab:{name}")
        if place % 4 == 0:  # each may take several floats
            yield r"\clearpage"


def _figure(name: str, picture: Picture, suffix: str | None) -> str:
    """A figure has its printed size, and shrinks only if it would leave no room for its caption."""
    size = rf"width={picture.inches:g}in,height=0.82\textheight,keepaspectratio"
    image = rf"\includegraphics[{size}]{{figures/{name}.{suffix}}}"
    if suffix is None:
        image = r"\fbox{pdfLaTeX cannot read SVG. Add pdf to \texttt{figures.formats}.}"
    caption, label = caption_source(picture.caption.brief, picture.caption.heading), rf"\label{{fig:{name}}}"
    return "\n".join([r"\begin{figure}[!htbp]", r"\centering", image, caption, label, r"\end{figure}"])
