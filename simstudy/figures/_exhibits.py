"""The files of a study's figures, tables, LaTeX document and report."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from simstudy._config.figure_options import FigureOptions
from simstudy._engine.cores import in_processes
from simstudy._utils.errors import InputError, UntrustedError
from simstudy._utils.progress import progress_bar
from simstudy.figures._catalogue import Catalogue, Exhibit
from simstudy.figures._report.contents import Contents, Picture
from simstudy.figures._report.explorer import explorer_data
from simstudy.figures._report.html_page import report_html
from simstudy.figures._report.tex_document import exhibits_tex
from simstudy.figures._sheet import rendered
from simstudy.figures._table_formats import Table
from simstudy.figures._view import Averaging

_MOST_CORES = 8  # each holds a figure of its own in memory


class _Made(NamedTuple):
    """An exhibit as it comes back from another process."""

    files: dict[str, bytes]
    shown: Picture | Table  # in the documents


def exhibit_files(
    study: Averaging,
    options: FigureOptions,
    earlier: Mapping[str, bytes],
    problems: list[str],
    progress: bool,
    cores: int,
) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. An exhibit that fails is named in `problems`, and the rest go on.

    One that needs code which is not trusted keeps its `earlier` files, as nobody here can draw it again.
    """
    catalogue = Catalogue(study, options)
    contents = Contents(study, options, catalogue.left_out, problems)
    if options.names_kinds:
        for kind, reason in catalogue.left_out.items():
            warnings.warn(f"figures.include: {kind} left out, as {reason}.", stacklevel=1)

    # The explorer and the tables read the estimates again, which takes longest, so they start first.
    exhibits = sorted(catalogue.exhibits, key=lambda exhibit: exhibit not in catalogue.tables)
    jobs: list[tuple[str, Callable[[], Any]]] = [("The report's explorer", partial(explorer_data, contents))]
    jobs += [(exhibit.name, partial(_drawn, exhibit, options)) for exhibit in exhibits]

    def attempt(number: int) -> Any:
        name, job = jobs[number]
        try:
            return job()
        except UntrustedError as refusal:
            return refusal
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            return f"{name} could not be made ({cause}). The results are stored."

    refused = []
    elsewhere = in_processes(attempt, range(len(jobs)), min(cores, _MOST_CORES))
    # A fresh process lacks what a script has set up in this one, such as a font. So a failure is tried here again.
    attempts = (attempt(number) if isinstance(made, str) else made for number, made in enumerate(elsewhere))
    with progress_bar("Drawing", len(exhibits), progress) as bar:
        if not isinstance(explorer := next(attempts), dict):
            problems.append(str(explorer))
            explorer = {}
        for (name, _), made in zip(exhibits, attempts, strict=True):
            if isinstance(made, str):
                problems.append(made)
            elif isinstance(made, UntrustedError):
                contents.left_out[name] = "it needs the study's own code, and was drawn without trust=true"
                kept = {path: content for path, content in earlier.items() if PurePosixPath(path).stem == name}
                yield from kept.items()
                refused.append(
                    f"{name} is left out of the report{', and its files stay as they were' if kept else ''}. {made}"
                )
            else:
                _show(name, made.shown, contents)
                yield from made.files.items()
            bar.update()
    contents.tables = {name: contents.tables[name] for name, _ in catalogue.exhibits if name in contents.tables}
    for line in refused:
        warnings.warn(line, stacklevel=1)
    yield "exhibits.tex", exhibits_tex([contents]).encode()
    yield "report.html", report_html(contents, explorer).encode()


def filed(name: str, exhibit: Figure | Table, contents: Contents) -> dict[str, bytes]:
    """Add an exhibit to the documents' contents, and return its files."""
    made = _made(name, exhibit, contents.options)
    _show(name, made.shown, contents)
    return made.files


def _show(name: str, shown: Picture | Table, contents: Contents) -> None:
    if isinstance(shown, Table):
        contents.tables[name] = shown
    else:
        contents.pictures[name] = shown


def _drawn(exhibit: Exhibit, options: FigureOptions) -> _Made:
    return _made(exhibit.name, exhibit.make(), options)


def _made(name: str, exhibit: Figure | Table, options: FigureOptions) -> _Made:
    return _table_files(name, exhibit, options) if isinstance(exhibit, Table) else _images(name, exhibit, options)


def _table_files(name: str, table: Table, options: FigureOptions) -> _Made:
    latex = table.to_latex(label=f"tab:{name}", width=options.width)
    texts = {"tex": latex, "md": table.to_markdown(), "csv": table.to_csv()}
    return _Made({f"tables/{name}.{suffix}": text.encode() for suffix, text in texts.items()}, table)


def _images(name: str, figure: Any, options: FigureOptions) -> _Made:
    figure.settle()
    png = rendered(figure, "png")
    files = {
        f"figures/{name}.{suffix}": png if suffix == "png" else rendered(figure, suffix) for suffix in options.formats
    }
    FigureCanvasBase(figure)  # frees the old canvas's pixels now; the figure has cycles, and so goes much later
    return _Made(files, Picture(figure.caption_parts, png, figure.get_figwidth()))
