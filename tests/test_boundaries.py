"""What the import contracts cannot see: private attributes and names stay within their package."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

import simstudy
from simstudy import multiclass

PACKAGE = Path(simstudy.__file__).parent
FILES = [path for path in PACKAGE.rglob("*.py") if "conf" not in path.relative_to(PACKAGE).parts]


@pytest.fixture(scope="module")
def trees():
    return {path.relative_to(PACKAGE): ast.parse(path.read_text(encoding="utf-8")) for path in FILES}


def is_private(name):
    return name.startswith("_") and not name.endswith("_")


def package_of(path):
    """The quantifiers for two classes and for many have one base."""
    return "quantifiers" if path.parts[0] == "multiclass" else path.parts[0]


def defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store) and isinstance(node, ast.Name):
            yield node.id
        elif isinstance(getattr(node, "ctx", None), ast.Store) and isinstance(node, ast.Attribute):
            yield node.attr


def test_no_package_touches_the_private_names_of_another(trees):
    owners = {}
    for path, tree in trees.items():
        for name in filter(is_private, defined_in(tree)):
            owners.setdefault(name, set()).add(package_of(path))
    assert "_estimate" in owners
    trespasses = []
    for path, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and package_of(path) not in owners.get(node.attr, [package_of(path)]):
                trespasses.append(f"{path}: {node.attr}")
            if isinstance(node, ast.ImportFrom):
                names = [alias.name for alias in node.names]
                trespasses += [
                    f"{path}: {name}" for name in names if package_of(path) not in owners.get(name, [package_of(path)])
                ]
    assert trespasses == []


def test_no_modules_import_each_other_in_a_cycle(trees):
    """Imports within functions, and those for type checking, count too."""
    modules = {".".join(("simstudy", *path.with_suffix("").parts)).removesuffix(".__init__"): path for path in trees}
    imported = {}
    for name, path in modules.items():
        imported[name] = set()
        for node in ast.walk(trees[path]):
            if isinstance(node, ast.ImportFrom):
                within = (f"{node.module}.{alias.name}" for alias in node.names)
                imported[name] |= {own if own in modules else node.module for own in within} & modules.keys() - {name}
    assert "simstudy.quantifiers._base" in imported["simstudy.multiclass._many_classes"]
    graphlib.TopologicalSorter(imported).prepare()


def test_no_two_files_or_classes_share_a_name(trees):
    stems = Counter(path.stem.lstrip("_") for path in trees if not path.stem.startswith("__"))
    assert [stem for stem, count in stems.items() if count > 1] == ["base"]  # of the families, and of the quantifiers
    classes = Counter(node.name for tree in trees.values() for node in tree.body if isinstance(node, ast.ClassDef))
    classes -= Counter(multiclass.__all__)  # which are named after their binary namesakes
    assert [name for name, count in classes.items() if count > 1 and not is_private(name)] == []
