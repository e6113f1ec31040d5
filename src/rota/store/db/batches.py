"""Splits long lists, since a statement takes only so many parameters."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


def in_batches(items: Iterable[_Item], size: int = 500) -> Iterator[list[_Item]]:
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))
