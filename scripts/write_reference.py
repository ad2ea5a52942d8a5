"""Write the manual's reference tables and the keys of ``--help``, from what the source declares.

    python scripts/write_reference.py [--check]

In a page, the table NAME stands between the lines ``<!-- table: NAME -->`` and ``<!-- end -->``.
With --check nothing is written, and the exit status is 1 if a file is out of date.
"""

import argparse
import re
import sys
from pathlib import Path

from reference import keys, limits, parts

ROOT = Path(__file__).parents[1]
TABLES = keys.TABLES | parts.TABLES | {"limits": limits.rows}
PLACE = re.compile(r"^<!-- table: (.+) -->\n(?s:.*?)<!-- end -->$", re.MULTILINE)


def markdown(name: str) -> str:
    header, *rows = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in TABLES[name]()]
    rule = "|---" * header.count(" |") + "|"
    return "\n".join([f"<!-- table: {name} -->", "", header, rule, *rows, "", "<!-- end -->"])


def current_texts() -> dict[Path, str]:
    pages = {path: path.read_text(encoding="utf-8") for path in (ROOT / "docs").rglob("*.md")}
    if unused := TABLES.keys() - {name for page in pages.values() for name in PLACE.findall(page)}:
        sys.exit(f"No page has a place for: {', '.join(sorted(unused))}.")
    texts = {path: PLACE.sub(lambda found: markdown(found[1]), page) for path, page in pages.items()}
    return texts | {ROOT / "simstudy/_cli/help" / f"{command}.txt": text for command, text in keys.helps().items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    outdated = {
        path: text
        for path, text in current_texts().items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }
    if only_checks and outdated:
        sys.exit(f"Out of date: {', '.join(path.name for path in outdated)}. Run python scripts/write_reference.py.")
    for path, text in outdated.items():
        path.write_text(text, encoding="utf-8", newline="\n")
