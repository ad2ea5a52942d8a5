"""The manual is short and current, and its examples run. So do those of the released manual.

A block that starts with a path in a comment is that file. Blocks marked console or bash need a cluster, and are run
at a smaller size. `.ci/run` runs the README's commands.
"""

import contextlib
import re
import shlex
import socket
import subprocess
import sys
import tarfile

import pytest
import zarr
from helpers import ROOT, assert_succeeded, command, lequa_task, write

from simstudy._store.attributes import FORMAT_VERSION

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
GENERATED = re.compile(r"<!-- table: .*?<!-- end -->", re.DOTALL)
MANUAL = {
    page.relative_to(ROOT / "docs").as_posix(): page.read_text(encoding="utf-8")
    for page in sorted((ROOT / "docs").rglob("*.md"))
}
RELEASED = dict(
    re.findall(
        r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "tests" / "released_examples.md").read_text(encoding="utf-8")
    )
)
ON_ONE_NODE = {
    "beta_grid": "smoke figures=false theory=false",
    "replications=1e6": "replications=50",
    "parts=100": "parts=2",
    "--array=0-99": "--array=0-1",
    r"range\(\d+\)": "range(2)",
    "--nworkers 16": "--nworkers 1 --host 127.0.0.1 --dashboard-address 127.0.0.1:0",
    "--host SCHEDULER": "--host 127.0.0.1 --port 8786 --dashboard-address 127.0.0.1:0",
    "SCHEDULER": "127.0.0.1",
    r"(cpus.per.task|n_jobs)=4": r"\1=1",
    "--mem=2G": "--mem=1G",
    "cluster=ours": "cluster=ours cluster.workers=1 cluster.cores=1 cluster.memory=1GB cluster.host=127.0.0.1",
}


def on_one_node(code):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        changes = ON_ONE_NODE | {"8786": str(unused.getsockname()[1])}
    for pattern, replacement in changes.items():
        code = re.sub(pattern, replacement, code)
    return code


def arguments_of(line):
    program, *arguments = shlex.split(line, comments=True)
    return [sys.executable, *([] if program == "python" else ["-m", program]), *arguments]


def succeeds(arguments, folder):
    assert_succeeded(subprocess.run(arguments, cwd=folder, capture_output=True, text=True, timeout=600))


def run_lines(code, folder, for_studies):
    with contextlib.ExitStack() as services:
        for arguments in map(arguments_of, code.splitlines()):
            if arguments[2] == "dask":
                services.callback(services.enter_context(subprocess.Popen(arguments, cwd=folder)).terminate)
            else:
                succeeds(arguments + for_studies * (arguments[2] == "simstudy"), folder)


def run_examples(page, folder, for_studies=()):
    for kind, code in BLOCK.findall(page):
        if file := re.match(r"# (my_conf/\S+)\n", code):
            write(folder / file[1], code)
        elif kind == "python":
            succeeds([sys.executable, "-c", code], folder)
        elif kind == "sh":
            run_lines(code, folder, list(for_studies))
        elif kind == "console":
            run_lines(on_one_node(code), folder, [])
        else:
            assert kind == "bash", f"A block marked {kind!r} cannot be run."
            write(folder / "array.sh", on_one_node(code).replace("python", sys.executable))
            succeeds(["sbatch", "--wait", "array.sh"], folder)


def with_examples(pages):
    needs_slurm = re.compile("SBATCH|submitit_slurm")
    return [
        pytest.param(page, id=name, marks=pytest.mark.system if needs_slurm.search(page) else pytest.mark.slow)
        for name, page in pages.items()
        if BLOCK.search(page)
    ]


@pytest.mark.parametrize("page", with_examples(MANUAL))
def test_a_pages_examples(page, tmp_path):
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", with_examples(RELEASED))
def test_a_released_pages_examples(page, tmp_path):
    lequa_task(tmp_path / "T1A" / "public")
    run_examples(page, tmp_path, ["replications=50"])


@pytest.mark.filterwarnings("error")
def test_the_librarys_example_estimates_the_share():
    ((_, code),) = BLOCK.findall(MANUAL["reference/quantifiers.md"])
    names = {}
    exec(code, names)
    low, high = names["interval"]
    assert low < names["estimate"] < high
    assert names["estimate"] == pytest.approx(names["y_test"][names["shifted"]].mean(), abs=0.05)


def test_the_reference_tables_and_the_help_are_current():
    succeeds([sys.executable, ROOT / "scripts" / "write_reference.py", "--check"], ROOT)


def test_the_manual_is_short():
    words = {name: len(GENERATED.sub("", page).split()) for name, page in MANUAL.items()}
    assert sum(count for name, count in words.items() if name.startswith(("tutorials/", "guides/"))) < 6000
    assert sum(words.values()) < 16_000


def test_the_pages_that_the_source_and_the_readme_name_exist():
    files = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("simstudy/**/*.py"), *ROOT.glob("scripts/*.py")]
    named = {name for file in files for name in re.findall(r"docs/([\w/-]+\.md)", file.read_text(encoding="utf-8"))}
    assert named and named <= MANUAL.keys()


def test_the_formats_page_names_all_that_is_stored(tmp_path):
    page, stored = MANUAL["reference/format.md"], set()
    for version in range(1, FORMAT_VERSION + 1):
        with tarfile.open(ROOT / "tests" / "stored" / f"format-{version}.tar.gz") as archive:
            archive.extractall(tmp_path / str(version), filter="data")
    for cube in tmp_path.rglob("estimates.zarr"):
        group = zarr.open_group(cube, mode="r")
        arrays = {name: own for name, own in group.members(max_depth=None) if isinstance(own, zarr.Array)}
        coordinates = {name for name, own in arrays.items() if own.ndim == 1 and "/" not in name}
        stored |= {*group.attrs, *(re.sub("/.*/", "/HASH/", name) for name in arrays.keys() - coordinates)}
    assert f"stored in format {FORMAT_VERSION}" in page
    assert "estimate" in stored
    assert {name for name in stored if f"`{name}`" not in page} == set()


def commands_shown(cwd):
    modules = ["simstudy", *(f"simstudy.{name}" for name in ("report", "quantify", "plan", "lequa"))]
    helps = [command("--help", module=module, cwd=cwd).stdout for module in modules]
    text = "\n".join([(ROOT / "README.md").read_text(encoding="utf-8"), *MANUAL.values(), *helps])
    return re.findall(r"python -m simstudy[.\w]* (?!\[-h)[^`\n]*", text, re.MULTILINE)


def test_commands_are_quoted_for_every_shell(tmp_path):
    """zsh refuses bare brackets, and cmd.exe keeps single quotes. A $ needs those, and the manual says so."""
    commands = commands_shown(tmp_path)
    assert len(commands) > 20
    bare = {line: re.sub(r"\"[^\"$]*\"|'[^']*\$[^']*'| #.*", "", line) for line in commands}
    assert [line for line in commands if re.search(r"['\[{(*]", bare[line])] == []
