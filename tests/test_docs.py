"""The examples in the README and the docs run. A block that starts with a path in a comment is that file."""

import re
import shlex
import subprocess
import sys

import pytest
from helpers import ROOT, command, write

BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if BLOCK.search(page.read_text(encoding="utf-8"))]


@pytest.mark.filterwarnings("error")
def test_the_readmes_library_example():
    (code,) = [
        code for kind, code in BLOCK.findall((ROOT / "README.md").read_text(encoding="utf-8")) if kind == "python"
    ]
    names = {}
    exec(code, names)
    low, high = names["interval"]
    assert low < names["estimate"] < high
    assert names["estimate"] == pytest.approx(names["y_test"][names["shifted"]].mean(), abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples(page, tmp_path):
    for kind, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.match(r"# (my_conf/\S+)\n", code):
            write(tmp_path / file[1], code)
            continue
        commands = [["-c", code]] if kind == "python" else [shlex.split(line)[1:] for line in code.splitlines()]
        for arguments in commands:
            smaller = ["replications=50"] * (arguments[:2] == ["-m", "simstudy"])
            done = subprocess.run([sys.executable, *arguments, *smaller], cwd=tmp_path, capture_output=True, text=True)
            assert (done.returncode, "Warning" in done.stderr) == (0, False), f"{code}\n{done.stderr}"


def commands_shown(cwd):
    pages = [page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))]
    modules = ["simstudy", *(f"simstudy.{name}" for name in ("report", "quantify", "plan", "lequa"))]
    helps = [command("--help", module=module, cwd=cwd).stdout for module in modules]
    text = "\n".join(pages + helps).replace("\\\n", "")
    return re.findall(r"(?:python -m simstudy\S* |^simstudy -)(?!\[-h)[^`\n]*", text, re.MULTILINE)


def test_commands_are_quoted_for_every_shell(tmp_path):
    """zsh refuses bare brackets, and cmd.exe keeps single quotes. A $ needs those, and the manual says so."""
    commands = commands_shown(tmp_path)
    assert len(commands) > 50
    bare = {line: re.sub(r"\"[^\"$]*\"|'[^']*\$[^']*'| #.*", "", line) for line in commands}
    assert [line for line in commands if re.search(r"['\[{(*]", bare[line])] == []
