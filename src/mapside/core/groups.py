"""Gathers small things into tasks' worth."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_groups(
    items: Iterable[T], size_of: Callable[[T], int], enough: int
) -> Iterator[tuple[list[T], int]]:
    """Runs of items, each with its size. A run ends as soon as that is `enough`."""
    group: list[T] = []
    size = 0
    for item in items:
        group.append(item)
        if (size := size + size_of(item)) >= enough:
            yield group, size
            group, size = [], 0
    if group:
        yield group, size
