"""``report.html``: the findings, an explorer, every exhibit and the methods, in one file that needs no network."""

import base64
import json
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import jinja2
import xarray as xr
from markupsafe import Markup

from simstudy._measures.comparison import is_paired, undefined_share
from simstudy._measures.measure import DECISIVE, decisive
from simstudy._measures.registry import ranked_by
from simstudy._results import wording
from simstudy._results.combined_runs import run_names
from simstudy._results.study import reader_of
from simstudy._results.varied_options import option_names
from simstudy._store.kept_files import kept_names
from simstudy._utils.citations import citation_keys
from simstudy._utils.text import counted, file_name
from simstudy.figures._markup import html_text, upright_text
from simstudy.figures._notes import tie_note
from simstudy.figures._numbers import listing, number
from simstudy.figures._report.contents import Contents
from simstudy.figures._report.findings import findings
from simstudy.figures._report.methods_text import method_settings, paragraphs
from simstudy.figures._report.paths import without_folders
from simstudy.figures._report.reproducing import steps, unkept_targets, unstored_objects
from simstudy.figures._table_formats import html_for_paper, table_html
from simstudy.figures._view import factors_of, summary_of
from simstudy.figures._words import Words

_MAIN_FIGURES = ("overview", "surface_mse_ratio", "curves_mse", "surface_mse")  # the first that there is
_SCRIPTS = ("numbers", "address", "scales", "picture", "curves", "maps", "exports", "controls")  # of the explorer
_TOO_LOW = 0.05  # below the intervals' level; a mean coverage under that gets a warning


def report_html(contents: Contents, explorer: dict[str, Any]) -> str:
    summary, studies, words = summary_of(contents.source), contents.studies, contents.words
    readers, methods = [reader_of(study) for study in studies], paragraphs(contents)
    quantifiers = counted(summary.sizes["quantifier"], "quantifier")
    cited = [work for passages in methods.values() for passage in passages for work in passage.works]
    no_theory = json.loads(summary.attrs.get("theory_reasons", "{}"))
    failures = [
        f"{label} failed with {own['message']}" for reader in readers for label, own in reader.failures().items()
    ]
    leading = ["ranks"] if "p_values" in contents.tables else []
    leading += [
        "curves_coverage",
        *(f"curves_{ranked_by(summary)}_by_{file_name(own)}" for own in option_names(summary)),
    ]
    if ranked_by(summary) != "mse" or (contents.options.x and not contents.options.y):
        leading.append(f"curves_{ranked_by(summary)}")
    main = next((name for name in (*leading, *_MAIN_FIGURES, *contents.pictures) if name in contents.pictures), None)
    return _template().render(
        attrs=summary.attrs,
        size=f"{quantifiers} in {counted(wording.cells_in(summary), 'cell')}",
        runs=run_names(studies) if len(studies) > 1 else [],
        decisive=decisive(summary),
        paired=is_paired(summary),
        warnings=map(without_folders, _warnings(contents)),
        findings=findings(summary, words, [contents.options.x, contents.options.y]),
        tie_note=tie_note(summary),
        main=main,
        explorer=explorer,
        tables=contents.tables,
        pictures=dict(sorted(contents.pictures.items(), key=lambda item: item[0] != main)),
        paragraphs=methods,
        settings=method_settings(contents),
        works=citation_keys(cited),
        undefined=[without_folders(line) for line in wording.undefined_lines(summary, words.quantifier) + failures],
        no_theory=[
            without_folders(f"{words.quantifier(label)}: {'; '.join(reasons)}.")
            for label, reasons in no_theory.items()
            if reasons
        ],
        left_out=contents.left_out,
        formats=sorted(
            {(study.summary.attrs["format_version"], study.summary.attrs["draw_scheme"]) for study in studies}
        ),
        steps=steps(studies),
        plugin_files=_each_once(kept_names(study.folder) for study in studies),
        objects=_each_once(map(unstored_objects, readers)),
        unkept=_each_once(map(unkept_targets, readers)),
        css=_own_file("report.css"),
        scripts=[_own_file(f"scripts/{name}.js") for name in _SCRIPTS],
        opener="open_study(FOLDER)" if len(studies) == 1 else "combine_studies(FOLDERS)",
    )


def _each_once(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _own_file(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "text": html_text,
        "upright": upright_text,
        "base64": lambda content: Markup(base64.b64encode(content).decode()),
        "table_html": lambda table: Markup(table_html(table)),
        "tables_for_paper": lambda table: list(map(Markup, html_for_paper(table))),
    }
    return environment.from_string(str(_own_file("report.html")))


def _warnings(contents: Contents) -> list[str]:
    summary = summary_of(contents.source)
    lines = [
        *wording.unfinished_lines(summary),
        *_each_once(wording.correction_lines(reader_of(study)) for study in contents.studies),
        _undefined_warning(summary, contents.words),
        _coverage_warning(summary, contents.words)
        if "coverage" in summary and "interval_level" in summary.attrs
        else "",
        *wording.idle_option_lines(contents.source.summary),
        *contents.problems,
    ]
    return list(filter(None, lines))


def _undefined_warning(summary: xr.Dataset, words: Words) -> str:
    shares = undefined_share(summary, factors_of(summary)).to_series().sort_values(ascending=False)
    named = [f"{words.quantifier(label)} {wording.percent(share)}" for label, share in shares.items() if share]
    return f"The averages leave out the undefined estimates: {listing(named, 8)}." if named else ""


def _coverage_warning(summary: xr.Dataset, words: Words) -> str:
    level = summary.attrs["interval_level"]
    at_most = (summary.overall_coverage + DECISIVE * summary.overall_coverage_mcse).to_series()
    coverages = summary.overall_coverage.to_series()[at_most < level - _TOO_LOW].sort_values()
    named = [f"{words.quantifier(label)} {wording.percent(share)}" for label, share in coverages.items()]
    return f"Some {number(100 * level)}% intervals hold the truth far less often: {listing(named, 8)}." if named else ""
