"""pdfLaTeX compiles the documents and the tables, with nothing sticking out."""

import runpy
import subprocess

import pytest
from helpers import ODD_LABELS, ROOT, run

from simstudy import figures
from simstudy.figures._markup import latex_text
from simstudy.quantifiers import TAC

pytestmark = pytest.mark.system
tex_faults = runpy.run_path(str(ROOT / "scripts" / "compile_exhibits.py"))["tex_faults"]
LONG = [f"Adjusted count with the rather well hidden threshold number {k}" for k in range(14)] + ["W" * 80, "m_" * 40]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    quantifiers = {label: TAC(threshold=0.3 + k / 50) for k, label in enumerate(ODD_LABELS + LONG)}
    labels = {"prevalence": "The share of positives & 100% of what {else} one might care to say about it"}
    options = {"paper": True, "formats": ["pdf"], "measures": ["mse"], "labels": labels}
    settings = {"prevalence": [0.1, 0.3, 0.5, 0.7, 0.9], "n_test": [50, 90], "theory": True}
    return run(tmp_path_factory.mktemp("long"), quantifiers=quantifiers, figures=options, **settings)


def faults_in(folder, body, options="10pt", preamble=""):
    start = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}{preamble}\begin{{document}}"
    (folder / "exhibits.tex").write_text(rf"{start}{body}\end{{document}}", encoding="utf-8")
    return tex_faults(folder)


def test_twenty_quantifiers_with_long_and_odd_labels(study):
    assert tex_faults(study.folder) == []
    text = " ".join(subprocess.check_output(["pdftotext", "exhibits.pdf", "-"], cwd=study.folder, text=True).split())
    assert "50% <b>$x" in text
    assert f"Figure {len(list((study.folder / 'figures').iterdir()))}:" in text


@pytest.mark.parametrize(("options", "width"), [("10pt", "double"), ("12pt", "double"), ("twocolumn", "single")])
def test_tables_fit_a_plain_article(study, tmp_path, options, width):
    tables = [figures.table(study), figures.table(study, ["mse", "rank"], by=["n_test", "prevalence"])]
    body = r"\clearpage".join(table.to_latex(width=width) for table in tables)
    assert faults_in(tmp_path, body, options) == []


def test_every_character_compiles(tmp_path):
    codes = [*range(0x20, 0x400), *range(0x2010, 0x2080), *range(0x1D434, 0x1D468), *range(0x1D6FC, 0x1D715)]
    assert faults_in(tmp_path, "\n\n".join(latex_text(chr(code)) for code in codes)) == []


def test_the_check_finds_an_overfull_box(tmp_path):
    assert faults_in(tmp_path, r"\noindent\mbox{" + "W" * 80 + "}")[0].startswith("Overfull")
