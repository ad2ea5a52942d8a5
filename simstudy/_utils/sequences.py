"""Cutting a sequence into parts."""

from typing import Any, TypeVar

_Items = TypeVar("_Items", list[Any], range)


def cut(items: _Items, length: int) -> list[_Items]:
    """Return consecutive parts of this length. The last may be shorter."""
    return [items[first : first + length] for first in range(0, len(items), length)]
