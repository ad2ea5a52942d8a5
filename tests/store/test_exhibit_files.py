"""Exhibits are never stale, and a user's files are never overwritten."""

import os
import re
import shutil
import warnings

import pytest
from helpers import report, run, write

import simstudy
from simstudy._store.summary_files import write_summary

TABLES = {"figures": {"include": []}, "replications": 4}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    figures = {"include": ["errors"], "formats": ["svg"]}
    return run(tmp_path_factory.mktemp("drawn"), **TABLES | {"figures": figures}).folder


@pytest.fixture
def folder(drawn, tmp_path):
    """A copy without the hidden files, as ``cp -r a/* b/`` makes it."""
    return shutil.copytree(drawn, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))


def exhibits_in(folder):
    paths = [*folder.glob("*.html"), *folder.glob("*.tex"), *folder.glob("figures/*"), *folder.glob("tables/*")]
    return {path.relative_to(folder).as_posix() for path in paths}


def test_a_users_own_and_edited_files_survive(tmp_path):
    run(tmp_path, replications=4)
    own = {"report.html": "mine", "tables/summary.md": "mine too", "figures/sketch.svg": "and this"}
    for name, text in own.items():
        write(tmp_path / name, text)
    with pytest.warns(
        UserWarning, match=r"is yours or edited, so it stays. The new one is (report|tables/summary).new"
    ):
        report(tmp_path)
    for name in ("exhibits.tex", "report.new.html"):
        own[name] = (tmp_path / name).read_text(encoding="utf-8") + "% edited"
        (tmp_path / name).write_text(own[name], encoding="utf-8")
    with warnings.catch_warnings(action="ignore"):
        for replications in (5, 6):
            run(tmp_path, **TABLES | {"replications": replications})
    assert {name: (tmp_path / name).read_text(encoding="utf-8") for name in own} == own
    assert {name for name in exhibits_in(tmp_path) if ".new" in name} == {
        "report.new.html",
        "report.new2.html",
        "exhibits.new.tex",
        "tables/summary.new.md",
    }
    assert "6 replications" in (tmp_path / "exhibits.new.tex").read_text(encoding="utf-8")


@pytest.mark.parametrize("change", [{"replications": 5}, {"theory": True}, {"replications": 9, "parts": 2, "part": 0}])
def test_growing_a_copy_removes_its_exhibits_and_says_how_to_draw_them(folder, change):
    assert len(exhibits_in(folder)) > 5
    with pytest.warns(UserWarning, match=f'are removed.*python -m simstudy.report "?study={re.escape(str(folder))}"?$'):
        study = run(folder, **{"replications": 4} | change)
    assert exhibits_in(folder) == set()
    assert study.provenance["exhibits"] is None


def test_exhibits_stay_unless_the_summary_changes(folder):
    before = exhibits_in(folder)
    with warnings.catch_warnings(action="error"):
        summary = run(folder, replications=4).summary
    assert exhibits_in(folder) == before
    write_summary(folder, summary.assign(mse=2 * summary.mse).assign_attrs(source="an older version"))
    with pytest.warns(UserWarning, match="are removed"):
        run(folder, replications=4)
    assert exhibits_in(folder) == set()


@pytest.mark.parametrize("has_hidden_list", [True, False])
@pytest.mark.parametrize("is_edited", [True, False])
def test_exhibits_without_checksums_are_moved_aside(folder, has_hidden_list, is_edited):
    """The folder is made to look like one of release 0.1.0."""
    before = exhibits_in(folder)
    (folder / "provenance.json").unlink()
    if has_hidden_list:
        write(folder / ".exhibits", "\n".join([*before, "../outside.txt"]))
    outside, own = write(folder.parent / "outside.txt", ""), write(folder / "figures" / "sketch.svg", "")
    written = own.stat().st_mtime + (60 if is_edited else 0.001)  # a copy may end with this file
    os.utime(folder / "exhibits.tex", (written, written))
    with warnings.catch_warnings(record=True, action="always") as caught:
        run(folder, replications=5)
    assert ["were moved to" in str(caught[0].message), "are removed" in str(caught[1].message)] == [True, True]
    stays = {"exhibits.tex"} if is_edited else set()
    assert exhibits_in(folder) == {"figures/sketch.svg"} | stays
    assert exhibits_in(folder / "earlier-exhibits") == before - stays
    assert outside.exists() and own.exists()
    assert len(simstudy.open_study(folder).provenance["estimates"]) == 2
