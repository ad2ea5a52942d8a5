"""Print the lower bounds of the dependencies as pip constraints."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    if ">=" in requirement:
        print(re.sub(r">=([^,]+).*", r"==\1", requirement))
