"""Questions about the source of a user's module."""

import ast
import copy
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Module(NamedTuple):
    tree: ast.Module
    code: CodeType


def read_module(file: str | None) -> Module | None:
    try:
        return _parsed(Path(file or "").read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


@lru_cache(maxsize=16)
def _parsed(source: bytes) -> Module:
    return Module(ast.parse(source), compile(source, "", "exec", dont_inherit=True))


def normalised(tree: ast.AST) -> str:
    """Return source without comments, docstrings or layout."""
    tree = copy.deepcopy(tree)
    for node in ast.walk(tree):
        if isinstance(node, (*_DEFINITIONS, ast.Module)) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return ast.unparse(tree)


def names_in(tree: ast.AST) -> set[str]:
    """Return the names and attributes that some source reads, less its own local names."""
    nodes = list(ast.walk(tree))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return {node.id for node in names} - local | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def imported_modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def statements_about(block: ast.AST, name: str) -> list[ast.stmt]:
    """Return the statements outside any function that bind a name, or change what it holds."""
    found: list[ast.stmt] = []
    for node in ast.iter_child_nodes(block):
        if isinstance(node, _DEFINITIONS):
            found += [node] * (node.name == name)
        elif isinstance(node, ast.ImportFrom):
            aliases = [alias for alias in node.names if (alias.asname or alias.name) == name]
            found += [ast.ImportFrom(node.module, [alias], node.level) for alias in aliases]
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            found += [node] * any(
                _root(part) == name for target in targets for part in getattr(target, "elts", [target])
            )
        elif isinstance(node, ast.Expr):
            found += [node] * (
                isinstance(node.value, ast.Call) and _root(getattr(node.value.func, "value", None)) == name
            )
        else:
            found += statements_about(node, name)
    return found


def _root(node: ast.AST | None) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", None)
