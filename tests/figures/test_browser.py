"""The report in Chromium, with no network."""

import ast
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import command, feature_table, run
from matplotlib import image
from sklearn.naive_bayes import GaussianNB

import simstudy
from simstudy import figures
from simstudy.quantifiers import CC, MS, SCS, TAC

pytestmark = pytest.mark.system
MARKUP = '=</script><img src=x> $$a$$ @x "),1#&%41+'
SIZE = "Size <b>n</b> $$b$$"
POSITIVES, MAP = "Positives: Beta(a, 2)", "Vertical axis"
GAPS = [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.55]


def too_high(estimate, truth):
    return np.maximum(estimate - truth, 0).reshape(len(estimate), -1).sum(axis=1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    quantifiers = {"MS": MS(), MARKUP: CC(), "TAC": {"_target_": TAC, "threshold": {"each": [0.4, 0.5]}}}
    settings = {"prevalence": [0.1, 0.5, 0.8], "n_test": [50, 100, 400], "family.pos.a": [3, 6], "theory": True}
    options = {"include": ["overview", "curves"], "measures": ["mse"], "labels": {"n_test": SIZE}}
    return run(tmp_path_factory.mktemp("browsed"), quantifiers=quantifiers, figures=options, **settings)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # which only the extra "dev" has

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Any request for something but the page, and any error, fails the test."""
    pages, faults = [], []

    def open_page(study, address="", **options):
        page = browser.new_page(offline=True, **options)
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.goto(address or (study.folder / "report.html").as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(opened, study):
    return opened(study)


def menu(page, title):
    return page.get_by_role("combobox", name=title, exact=True)


def choose(page, choices):
    for title, text in choices.items():
        menu(page, title).select_option(label=text)


def chosen(page):
    return page.locator("select").evaluate_all("menus => menus.map(own => own.selectedOptions[0].text)")


def last_row(page):
    return page.locator("#explorer-table tbody tr").last.locator("td").all_text_contents()


def assert_reads(text, value, error):
    read = re.match(r"(\S+) \((\S+)\)", text.replace("−", "-"))
    assert float(read[1]) == pytest.approx(value, rel=5.01e-4)
    assert float(read[2]) == pytest.approx(error, rel=0.05)


def stored(study, measure, **cell):
    summary = xr.load_dataset(study.folder / "summary.nc").sel(cell)
    return summary[measure].item(), summary[f"{measure}_mcse"].item()


def saved(page, kind, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save as {kind}").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def drawn_by_python(page, study):
    return eval(page.locator("#explorer-python").text_content(), {"figures": figures, "study": study})


def test_back_reload_and_a_link_give_the_view_back(opened, study):
    page, labels = opened(study), [MARKUP, "TAC threshold=0.5"]
    at_first = chosen(page), last_row(page)
    page.get_by_label("MS", exact=True).uncheck()
    choose(page, {"Measure": "Bias", SIZE: "400", "Threshold": "0.5", POSITIVES: "6"})
    menus = chosen(page)

    def assert_is_back(page):
        assert chosen(page) == menus
        assert page.locator("#explorer-table thead th").all_text_contents() == ["Prevalence α", MARKUP, "TAC"]
        assert page.locator("#explorer-plot .key").count() == 2
        for text, label in zip(last_row(page), labels, strict=True):
            assert_reads(text, *stored(study, "bias", quantifier=label, prevalence=0.8, n_test=400, pos_a=6))

    assert_is_back(page)
    page.goto((study.folder / "figures" / "overview.png").as_uri())
    page.go_back()
    assert_is_back(page)
    page.reload()
    assert_is_back(page)
    assert re.fullmatch(r"[\w&=.%+*-]+", page.url.partition("#")[2])
    linked = opened(study, page.url)
    assert_is_back(linked)
    assert 0 <= linked.locator("#explorer").bounding_box()["y"] + 1 < 100
    linked.get_by_role("link", name="Methods").click()
    linked.reload()
    assert_is_back(linked)
    for _ in range(5):
        page.go_back()
    assert (chosen(page), last_row(page)) == at_first


def test_a_link_to_what_the_report_lacks_says_so(opened, study):
    page = opened(study, (study.folder / "report.html").as_uri() + "#explorer&at.n_test=7&show=<b>gone&show=MS&x=%")
    assert "asks for at.n_test=7, show=<b>gone, x=%" in page.locator("#explorer-gaps").text_content()
    assert_reads(*last_row(page), *stored(study, "mse", quantifier="MS", prevalence=0.8, n_test=100, pos_a=3))


def test_an_average_is_that_of_the_table_and_its_python_draws_it(page, study):
    for title, measure in (("MSE ratio to MS", "mse_ratio"), ("Variance", "variance")):
        choose(page, {"Measure": title, SIZE: "Average", POSITIVES: "Average"})
        rows = figures.table(study, measure, prevalence=0.8, threshold=0.4).rows
        for text, (entry, *_) in zip(last_row(page), rows.values(), strict=True):
            assert_reads(text, entry.value, entry.error)
    (panel,) = drawn_by_python(page, study).axes
    assert [line.get_ydata()[-1] for line in panel.lines] == pytest.approx([own[0].value for own in rows.values()])


def test_the_reports_first_figure_can_be_had(page, study, tmp_path):
    choose(page, {"Measure": "MSE ratio to MS", MAP: POSITIVES, SIZE: "Average"})
    frame = pd.read_csv(saved(page, "CSV", tmp_path))
    for figure in (figures.surface(study, "mse_ratio", average=True, facets=[]), drawn_by_python(page, study)):
        np.testing.assert_allclose(figure.axes[0].collections[0].get_array().ravel(), frame.mse_ratio[:6], rtol=1e-6)


def test_the_csv_names_the_fixed_values_and_keeps_labels_as_text(page, study, tmp_path):
    choose(page, {"Measure": "Bias", SIZE: "400"})
    frame = pd.read_csv(saved(page, "CSV", tmp_path))
    assert frame.quantifier.unique().tolist() == ["MS", f"'{MARKUP}", "TAC threshold=0.4"]
    assert frame.iloc[0][["n_test", "pos_a", "pos_b", "n_val", "val_prevalence"]].tolist() == [400, 3, 2, 100, 0.5]
    assert len(frame) == 9
    for row in frame.itertuples():
        cell = {"quantifier": row.quantifier.lstrip("'"), "prevalence": row.prevalence, "n_test": 400, "pos_a": 3}
        assert (row.bias, row.bias_mcse) == pytest.approx(stored(study, "bias", **cell), rel=1e-6)


def test_labels_stay_text_in_the_line_of_python(page, study):
    call = ast.parse(page.locator("#explorer-python").text_content(), mode="eval").body
    keywords = {own.arg: ast.literal_eval(own.value) for own in call.keywords}
    assert (keywords["quantifiers"], keywords["labels"]) == (["MS", MARKUP, "TAC"], {"n_test": SIZE})
    line = drawn_by_python(page, study).axes[0].lines[1]
    assert line.get_ydata()[-1] == stored(study, "mse", quantifier=MARKUP, prevalence=0.8, n_test=100, pos_a=3)[0]


def test_the_picture_is_saved_as_svg_and_png(page, tmp_path):
    choose(page, {MAP: SIZE})
    picture = ElementTree.parse(saved(page, "SVG", tmp_path)).getroot()
    text = " ".join(picture.itertext())
    assert all(own in text for own in ("MSE", "positives Beta(3, 2)", "</script><img", SIZE))
    assert {own.tag.partition("}")[2] for own in picture.iter()} == {"svg", "rect", "g", "path", "text"}
    pixels = image.imread(saved(page, "PNG", tmp_path))
    assert pixels.shape[:2] == (3 * int(picture.get("height")), 3 * int(picture.get("width")))
    assert (np.ptp(pixels[..., :3], axis=2) > 0.2).mean() > 0.2  # coloured


def values_shown(page):
    rows = page.locator("#explorer-values tr")
    return dict(zip(rows.locator("th").all_text_contents(), rows.locator("td").all_text_contents(), strict=True))


def test_a_tap_on_a_phone_gives_all_values_and_hides_no_line(opened, study):
    page = opened(study, viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    line = page.locator("#explorer-plot .line").first
    line.scroll_into_view_if_needed()
    marker = line.locator("polygon").nth(1).bounding_box()
    page.touchscreen.tap(marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2)
    shown = values_shown(page)
    for name, label in (("MS", "MS"), (MARKUP, MARKUP), ("TAC", "TAC threshold=0.4")):
        assert_reads(shown[name], *stored(study, "mse", quantifier=label, prevalence=0.5, n_test=100, pos_a=3))
    box = page.locator("#explorer-values").bounding_box()
    for own in (other.bounding_box() for other in page.locator("#explorer-plot .line").all()):
        assert box["y"] >= own["y"] + own["height"] or box["y"] + box["height"] <= own["y"]
    assert 0 <= box["x"] <= 360 - box["width"] and 0 <= box["y"] <= 700 - box["height"]
    assert line.get_attribute("class") == "line"  # and not faded
    for axis in (SIZE, "The measure"):
        choose(page, {MAP: axis})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("#explorer-plot svg").bounding_box()["width"] > 300
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1400] * 3


def test_hovering_over_a_map_gives_a_value_and_its_error(page, study):
    choose(page, {MAP: SIZE, POSITIVES: "6"})
    page.locator("#explorer-plot .map").nth(1).hover(position={"x": 5, "y": 5})
    assert page.locator("#explorer-values div").text_content() == f"prevalence α = 0.1, {SIZE} = 400"
    assert page.locator("#explorer-values .chosen th").text_content() == MARKUP
    assert_reads(
        values_shown(page)[MARKUP], *stored(study, "mse", quantifier=MARKUP, prevalence=0.1, n_test=400, pos_a=6)
    )


def test_a_quantifier_keeps_its_marker(page):
    def look():
        return [page.locator("#explorer-plot .key polygon").last.get_attribute(own) for own in ("points", "fill")]

    before = look()
    page.get_by_label("MS", exact=True).uncheck()
    assert look() == before


def test_theory_is_not_called_clipped(page):
    assert "are clipped" in page.locator("#explorer-note").text_content()
    choose(page, {"Measure": "Predicted MSE"})
    assert re.findall(r"\w*clipped", page.locator("#explorer-note").text_content()) == ["unclipped"]


@pytest.fixture(scope="module")
def picky(tmp_path_factory):
    """With the weaker classes, the baseline is mostly undefined and `never` always."""
    quantifiers = {"picky": SCS(min_gap=0.375), "never": SCS(min_gap=0.9), "TAC": TAC(), "CC": CC(), "SCS": SCS()}
    options = {"include": [], "measures": ["mse_ratio"], "quantifiers": ["TAC", "never"], "slice": {"pos_a": 2}}
    keys = {"family.pos.a": [2, 6], "prevalence": [0.05, 0.5, 0.95], "n_test": [1000, 2000], "intervals": 0.9}
    options |= {"x": "n_test", "average": True}
    return run(
        tmp_path_factory.mktemp("picky"), quantifiers=quantifiers, baseline="picky", n_val=400, figures=options, **keys
    )


def test_it_opens_on_the_studys_keys_and_explains_marks_and_gaps(opened, picky):
    page = opened(picky)
    assert chosen(page)[:2] == ["MSE ratio to picky", "Test set size n"]
    assert [menu(page, own).evaluate("own => own.selectedOptions[0].text") for own in ("Prevalence α", POSITIVES)] == [
        "Average",
        "2",
    ]
    never, tac = last_row(page)
    share = picky.summary.n_undefined.sel(quantifier="picky", pos_a=2, n_test=2000).mean().item() / 40
    assert 0.5 < share < 1
    assert tac.endswith(f", {100 * share:.1f}% undefined for picky")
    assert page.locator("#explorer-plot .crosses").count() == 1
    assert never == "no value"
    assert (
        "No value for never: all its estimates are undefined, as no threshold"
        in page.locator("#explorer-gaps").text_content()
    )


def test_scales_end_where_the_measure_does_and_an_outlier_leaves_the_others_their_colours(opened, picky):
    address = (picky.folder / "report.html").as_uri() + "#explorer&x=prevalence&at.pos_a=6&show=TAC&show=CC&show=SCS"
    for measure, choose_end, end in (("coverage", max, 1), ("mse", min, 0)):
        page = opened(picky, f"{address}&measure={measure}")
        assert choose_end(map(float, page.locator("#explorer-plot .tick").all_text_contents())) == end
    page = opened(picky, f"{address}&measure=bias&y=n_test")
    biases = abs(picky.summary.bias.sel(pos_a=6)).max(["prevalence", "n_test"]).squeeze().to_series()
    assert biases["CC"] > 10 * biases["TAC"]
    fills = (
        page.locator("#explorer-plot .map")
        .first.locator("path")
        .evaluate_all("all => all.map(own => own.getAttribute('fill'))")
    )
    assert max(np.ptp(list(bytes.fromhex(fill[1:]))) for fill in fills) > 80  # 0 is grey


def test_many_classes_have_a_menu_and_the_signed_bias(opened, tmp_path):
    keys = {
        "scenario": "gaussian",
        "prevalence": [[0.1, 0.2, 0.7], "equal"],
        "n_test": [50, 90],
        "quantifiers": ["CC", "ACC"],
    }
    study = run(tmp_path, figures={"include": []}, **keys)
    page, last = opened(study), study.summary.prevalence.values[-1]
    assert not menu(page, "Class").is_visible()
    choose(page, {"Measure": "Variance"})
    entry = figures.table(study, "variance", prevalence=last, n_test=50).rows["CC"][0]
    assert_reads(last_row(page)[0], entry.value, entry.error)
    choose(page, {"Measure": "Bias", "Class": "2"})
    value, error = stored(study, "bias", quantifier="CC", prevalence=last, n_test=50, category=2)
    assert_reads(last_row(page)[0], value, error)
    assert drawn_by_python(page, study).axes[0].lines[0].get_ydata()[-1] == value
    choose(page, {"Test set size n": "Average"})
    entry = figures.table(study, "bias", prevalence=last, category=2).rows["CC"][0]
    assert_reads(last_row(page)[0], entry.value, entry.error)
    assert drawn_by_python(page, study).axes[0].lines[0].get_ydata()[-1] == pytest.approx(entry.value)


def test_datasets_classifiers_and_a_users_measure_are_like_the_rest(opened, tmp_path):
    keys = {"scenario.datasets": {"average": feature_table(2), "=b, 'c": feature_table(3)}, "scenario.test_sets": 4}
    keys["scenario.classifiers"] = {"NB": GaussianNB(), "smooth": GaussianNB(var_smoothing=1)}
    keys |= {"prevalence": "uniform", "replications": 3, "measures": {"too_high": too_high}, "figures": {"include": []}}
    study = run(tmp_path, "benchmark", quantifiers=["CC", "PACC"], **keys)
    page = opened(study)
    choose(page, {"Measure": "too_high", "Horizontal axis": "Classifier"})
    for text, where in (("Average", {}), ("average", {"dataset": "average"}), ("=b, 'c", {"dataset": "=b, 'c"})):
        choose(page, {"Dataset": text})
        page.reload()
        entry = figures.table(study, "too_high", classifier="smooth", **where).rows["CC"][0]
        assert_reads(last_row(page)[0], entry.value, entry.error)
        assert drawn_by_python(page, study).axes[0].lines[0].get_ydata()[-1] == pytest.approx(entry.value)


def test_combined_runs(opened, tmp_path):
    folders = [run(tmp_path / str(size), quantifiers=["CC", "TAC"], n_test=size, seed=size).folder for size in (30, 60)]
    keys = [f"study=[{folders[0]},{folders[1]}]", f"output={tmp_path / 'both'}", "figures.include=[]"]
    assert command(*keys, module="simstudy.report", cwd=tmp_path).returncode == 0
    page = opened(None, (tmp_path / "both" / "report.html").as_uri() + "#explorer&average=n_test&average=seed")
    cube = simstudy.combine_studies(folders)
    entry = figures.table(cube, "mse", prevalence=0.7).rows["CC"][0]
    assert_reads(last_row(page)[0], entry.value, entry.error)
    assert drawn_by_python(page, cube).axes[0].lines[0].get_ydata()[-1] == pytest.approx(entry.value)


def test_on_a4_nothing_is_cut_and_the_colour_bar_shows(opened, tmp_path):
    quantifiers = {"TAC": TAC(), "W" * 70: CC(), "MS": {"_target_": MS, "min_gap": {"each": GAPS}}}
    study = run(tmp_path, quantifiers=quantifiers, figures={"include": [], "x": "min_gap", "y": "prevalence"})
    page = opened(study, viewport={"width": 1600, "height": 900})
    page.locator("summary").click()
    page.pdf(path=tmp_path / "printed.pdf", format="A4")

    def printed(program, *arguments):
        return subprocess.check_output([program, "printed.pdf", *arguments], cwd=tmp_path, text=True)

    pages = printed("pdftotext", "-layout", "-").split("\f")
    text = " ".join(" ".join(pages).split())
    table = figures.table(study, by="min_gap").to_markdown().splitlines()
    last_of_ms = next(line for line in table if line.startswith("| MS")).split(" | ")[len(GAPS)].strip("*| ")
    assert re.search(rf"0\.45 0\.55.*{re.escape(last_of_ms)}", text[text.index("mse_by_min_gap") :])
    assert_reads(last_row(page)[-1], *stored(study, "mse", quantifier="MS min_gap=0.55", prevalence=0.7))
    assert last_row(page)[-1].split()[0] in text
    assert max(map(float, re.findall(r'xMax="(.*?)"', printed("pdftotext", "-bbox", "-")))) < 595.3 - 40  # the margin

    number = str(next(place for place, own in enumerate(pages, 1) if "Minimum gap" in own))
    printed("pdftoppm", "-png", "-singlefile", "-f", number, "-r", "60", "page")
    pixels = image.imread(tmp_path / "page.png")[..., :3]
    is_coloured = np.ptp(pixels, axis=2) > 0.2
    bar = pixels[is_coloured.sum(axis=1).argsort()[::-1][: (is_coloured.sum(axis=1) > 150).sum()].min() + 1]
    assert len(np.unique(bar, axis=0)) > 50
    assert not is_coloured[:, -33:].any() and pages[int(number) - 1].count("Prevalence α") >= 3
