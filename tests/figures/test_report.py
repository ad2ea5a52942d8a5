"""What the report says. `test_browser.py` has how it behaves."""

import base64
import json
import re

import numpy as np
import pytest
from helpers import BUILT_IN, beta_sample, command, run, score_file
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import trim_mean

from simstudy import figures, multiclass
from simstudy._config.figure_options import FigureOptions
from simstudy._design.specs import built_in_description
from simstudy._utils.citations import Work, citation_keys
from simstudy.figures._catalogue import Catalogue
from simstudy.figures._markup import broken
from simstudy.figures._report import explorer
from simstudy.figures._report.contents import Contents
from simstudy.figures._report.findings import findings
from simstudy.figures._report.paths import portable_command, without_folders
from simstudy.figures._words import Words
from simstudy.quantifiers import CC, MS, SCS, SLD, TAC, Sweep


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """CC is hard to beat at a prevalence of a half, and far off elsewhere."""
    settings = {"prevalence": [0.1, 0.5, 0.8, 0.9], "n_test": [200, 400], "n_val": 400, "replications": 200}
    drawn = {"include": ["mse_split", "zip"], "formats": ["png"]}
    with pytest.warns(UserWarning, match="zip left out, as it needs intervals"):
        return run(
            tmp_path_factory.mktemp("report"), quantifiers=["CC", "TAC"], baseline="CC", figures=drawn, **settings
        )


def test_the_findings_say_who_wins_by_how_much_and_where_that_reverses(study):
    winner, margin, where, reversal = findings(study.summary, Words(study.summary))
    ratios = study.summary.mse_ratio.sel(quantifier="TAC")
    assert winner.startswith("TAC has the lowest mean squared error")
    mean_mse = study.summary.mse.groupby("quantifier").mean(...).to_series()
    stated = float(re.search(r"is ([\d.]+) \(", margin)[1])
    assert stated == pytest.approx(mean_mse["TAC"] / mean_mse["CC"], abs=0.001)
    assert "TAC beats CC in 6 cells, ties in 0 and loses in 2." in margin
    assert where.endswith("at 𝛼 = 0.5.")
    assert reversal.startswith("The order reverses in 2 cells, where CC is better than TAC. In all of these, the prev")
    assert "𝛼 is 0.5." in reversal
    assert float(re.search(r"ratio is ([\d.]+)", reversal)[1]) == pytest.approx(ratios.values.max(), abs=0.1)


def test_both_documents_state_the_design_and_what_is_left_out(study):
    tex, html = ((study.folder / name).read_text(encoding="utf-8") for name in ("exhibits.tex", "report.html"))
    assert r"the prevalence $\alpha$ (0.1, 0.5, 0.8 and 0.9)" in tex
    assert "the prevalence <i>α</i> (0.1, 0.5, 0.8 and 0.9)" in html
    assert r"Classify and Count (CC)~\cite{forman2008}" in tex
    assert "<code>zip</code>: it needs intervals" in html
    page = html[: html.index("<script")]
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r' id="(.*?)"', page))


@pytest.mark.parametrize(
    "target",
    [f"quantifiers.{name}" for name in BUILT_IN]
    + [f"multiclass.{name}" for name in multiclass.__all__ if name != "Quantifier"],
)
def test_every_built_in_quantifier_is_cited(target):
    works = built_in_description(f"simstudy.{target}").works
    assert works
    assert all(isinstance(work, Work) for work in works)


def test_citation_keys_are_plain_and_differ():
    works = [Work("Demšar", 2006, "A"), Work("Demšar and others", 2006, "B"), Work("日本 }%", None, "C")]
    assert list(citation_keys(2 * works).values()) == ["demsar2006", "demsar2006b", "work"]


def findings_of(folder, **keys):
    summary = run(folder, **keys).summary
    return " ".join(findings(summary, Words(summary))), summary


def test_a_gap_that_gives_up_on_hard_samples_is_neither_the_best_nor_called_the_worst(tmp_path):
    quantifiers = {"SCS": {"_target_": SCS, "min_gap": {"each": [0.02, 0.4, 0.68, 0.99]}}}
    text, summary = findings_of(tmp_path, quantifiers=quantifiers, baseline="SCS min_gap=0.4", n_test=500)
    means = summary.overall_mse.to_series()
    assert means.idxmin() == "SCS min_gap=0.68"
    assert re.match(r"For SCS, the best minimum gap by mean MSE is 0.4, .* or the best would be 0.68, with", text)
    assert f"The worst is {means.idxmax().split('=')[1]}," in text
    assert "It has no estimate with 0.99." in text


def test_numbers_that_leave_out_cells_say_so(tmp_path):
    """With so many wrong labels, the weaker classifier never has the gap that SCS asks for."""
    keys = {"family": {"auc": [0.8, 0.99]}, "label_noise": [0, 0.3], "n_val": 4000, "prevalence": [0.1, 0.5]}
    quantifiers = {"SCS": SCS(min_gap=0.28), "TAC": TAC()}
    study = run(tmp_path, "label_noise", quantifiers=quantifiers, baseline="SCS", theory=False, **keys)
    summary = study.summary.squeeze()
    assert (summary.n_ok == 0).sum() == 2
    text = " ".join(findings(study.summary, Words(study.summary)))
    assert re.search(r"The best mean MSE there is \S+ and \S+\. ", text)  # and not that of SCS, which lacks cells
    assert re.search(r"varies most with .* That uses only 4 of 6 cells", text)
    assert "count against being best" in figures.table(study).to_latex().partition(r"\caption")[2].replace("\n", " ")
    with pytest.warns(UserWarning, match="include a penalty"):
        study.tests()


def test_a_single_replication_is_not_said_to_be_tested(tmp_path):
    text, _ = findings_of(tmp_path, quantifiers=["MS", "TAC"], replications=1)
    assert not re.search("beats|beyond Monte Carlo", text)
    assert text.endswith("may be chance.")


def test_a_best_quantifier_that_a_factor_leaves_alone_does_not_hide_what_it_does(tmp_path):
    text, summary = findings_of(
        tmp_path, quantifiers=["CC", "TAC"], baseline="TAC", prevalence=0.5, label_noise=[0, 0.3]
    )
    assert text.startswith("The results are best with label noise = 0, and worst with label noise = 0.3.")
    stated = re.search(r"that of TAC is (\S+) and (\S+)\.", text).groups()
    assert list(map(float, stated)) == pytest.approx(summary.mse.sel(quantifier="TAC").values.ravel(), rel=0.005)


@pytest.mark.parametrize(
    ("most", "levels", "has_average", "note"),
    [
        (30 * 4, ["0.1", "0.5", "0.8", "0.9"], True, "only summary.nc has Bias, "),
        (16 * 4, ["0.1", "0.5", "0.8", "0.9"], False, "has no averages."),
        (12 * 4, ["0.1", "0.8"], False, "only some values of the prevalence"),
    ],
)
def test_the_explorer_says_what_a_large_grid_leaves_no_room_for(study, monkeypatch, most, levels, has_average, note):
    monkeypatch.setattr(explorer, "MAX_NUMBERS", most)
    data = explorer.explorer_data(Contents(study, FigureOptions(measures=["mse"]), {}, []))
    data = json.loads(json.dumps(data, allow_nan=False))
    prevalence = data["dimensions"][0]
    assert ([level["text"] for level in prevalence["levels"]], prevalence["has_average"]) == (levels, has_average)
    assert note in data["note"].replace("MSE ratio to CC, ", "")
    assert sum(len(base64.b64decode(own["values"])) // 4 for own in data["measures"]) < most / 2


def test_a_label_with_a_full_stop_does_not_cut_the_list_of_figures(tmp_path):
    options = {"include": ["curves"], "measures": ["mse_ratio"], "formats": ["png"]}
    run(
        tmp_path,
        quantifiers={"Forman et al. (2008)": TAC(), "CC": CC()},
        baseline="Forman et al. (2008)",
        figures=options,
    )
    tex, html = ((tmp_path / name).read_text(encoding="utf-8") for name in ("exhibits.tex", "report.html"))
    heading = "Ratio of the mean squared error (MSE) to that of Forman et al. (2008) against the prevalence"
    assert f'<a href="#figure-curves_mse_ratio">{heading} <i>α</i></a>' in html
    assert rf"\caption[{heading} $\alpha$]" in " ".join(tex.split())


def test_captions_keep_their_own_setting_and_leave_the_shared_one_to_the_methods(study):
    methods, _, exhibits = " ".join((study.folder / "exhibits.tex").read_text("utf-8").split()).partition(
        r"\begin{figure}"
    )
    for shared in ("validation set size $m$~=~400", "200 replications", "Classify and Count", "within 1.96 standard"):
        assert shared in methods
        assert shared not in exhibits
    assert r"\hspace" not in methods + exhibits
    comment, _, source = figures.table(study, n_test=200).to_latex().partition(r"\begin{table}")
    assert "Setting: $n$~=~200." in " ".join(source.split())
    assert "validation set size $m$~=~400" in " ".join(comment.replace("% ", "").split())


def test_the_figure_of_weights_has_the_studys_labels_but_only_beside_their_own_weights(tmp_path):
    entries = {"narrow": MS(min_gap=0.4), "Forman's": MS(), "wide": SCS(min_gap=0.1)}
    study = run(tmp_path, quantifiers=entries, theory=True, prevalence=0.3, replications=2)
    (exhibit, *_) = Catalogue(study, FigureOptions(include=["weights"], labels={"Forman's": "Forman (2008)"})).exhibits
    names = [text.get_text() for text in exhibit.make().legends[0].texts]
    assert names == ["Forman (2008)", "SCS with its defaults", "Least variance"]


@given(st.lists(st.text("abcdefghij", min_size=1, max_size=24), min_size=1, max_size=6), st.integers(8, 30))
def test_titles_never_break_inside_a_word(words, columns):
    text = " = ".join(words)
    assert " ".join(broken(text, columns)) == text


@pytest.mark.parametrize(
    ("text", "portable"),
    [
        ("failed in /home/a/b.py, line 3", "failed in b.py, line 3"),
        ("No file '/data/my scores/x.csv'", "No file 'x.csv'"),
        (r"file = C:\Users\a\x.csv", "file = x.csv"),
        ("1/4 of data/x.csv, a / b", "1/4 of data/x.csv, a / b"),
    ],
)
def test_folders_are_left_out(text, portable):
    assert without_folders(text) == portable


def test_the_command_loses_what_belongs_to_the_machine():
    typed = "python -m simstudy --config-dir /srv/a/conf 'family.file=/my data/x.csv' output=o cluster.queue=q seed=3"
    assert portable_command(typed) == "python -m simstudy --config-dir conf family.file=x.csv seed=3"


@pytest.mark.slow
def test_the_documents_hold_no_path_of_the_machine(tmp_path):
    scores = score_file(tmp_path / "my data" / "scores.csv", *beta_sample(0)[:2])
    (tmp_path / "own.py").write_text("def q(val_pos, val_neg, test):\n    return open(__file__ + '.missing')\n")
    keys = ["family=empirical", f"family.file={scores}", f"output={tmp_path / 'out'}", "replications=5"]
    command(*keys, "quantifiers=[TAC]", "+quantifiers.own._target_=own.q", "figures.include=[]", cwd=tmp_path)
    tex, html = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("exhibits.tex", "report.html"))
    assert "scores.csv" in html
    assert "own.py.missing" in html
    assert not re.search(f"{tmp_path.parent.name}|my data", tex + html)


class Trimmed(Sweep):
    def __init__(self, trim=0.1, min_gap=0.3, **options):
        super().__init__(min_gap=min_gap, thresholds="validation", **options)
        self.trim = trim

    def combine(self, curve):
        return trim_mean(curve.adjusted, self.trim)


class TrimmedMore(Trimmed):
    def __init__(self, **options):
        super().__init__(trim=0.3, **options)


def mean_power(val_pos, val_neg, test, power=2, token="x" * 40):
    return np.mean(test**power)


def settings_in_report(folder, **keys):
    html = (run(folder, **keys, replications=2, figures={"include": []}).folder / "report.html").read_text("utf-8")
    rows = re.findall(r"<tr><td>([^<]*)</td><td>[^<]*</td><td>([^<]*)</td></tr>", html)
    return {name: set(options.split("; ")) for name, options in rows}, html


def test_the_methods_name_the_options_that_are_in_effect(tmp_path):
    entries = {"steps": Trimmed, "smooth": {"_target_": Trimmed, "rates": "kernel"}, "power": mean_power}
    entries["more"] = TrimmedMore
    rows, html = settings_in_report(tmp_path, quantifiers=entries | {"CC": CC, "SLD": SLD}, prevalence=0.3)
    steps = {"trim = 0.1", "min_gap = 0.3", "thresholds = validation", "counts = empirical"}
    assert rows["steps"] == steps | {"rates = empirical"}
    assert rows["smooth"] == steps | {
        "rates = kernel",
        "bandwidth = plugin",
        "kernel = gaussian",
        "boundary = truncate",
    }
    assert "trim = 0.3" in rows["more"]
    assert (rows["power"], rows["CC"]) == ({"power = 2"}, {"threshold = 0.5"})
    assert "The prior of SLD is 1/2." in html


def test_they_do_so_within_one_against_the_rest(tmp_path):
    entries = {"each": {"_target_": "OneVsRest", "quantifier": {"_target_": Trimmed, "trim": 0.2}}}
    rows, _ = settings_in_report(tmp_path, scenario="gaussian", prevalence="equal", quantifiers=entries)
    assert {"its trim = 0.2", "its min_gap = 0.3"} <= rows["each"]
    assert "its kernel = gaussian" not in rows["each"]


def test_the_methods_say_whose_interval_each_quantifier_has(tmp_path):
    entries = {name: {"_target_": f"simstudy.quantifiers.{name}"} for name in ("CC", "OWS", "SLD", "MS")}
    _, html = settings_in_report(tmp_path, quantifiers=entries, prevalence=0.3, intervals=0.9)
    assert "For CC and OWS, the interval is analytic" in html
    assert re.search(r"For SLD, the interval is that of the optimally weighted sweep, widened [^.]*estimate\.", html)
    assert re.search(r"For MS, the interval is [^.]*simulated test sets", html)
