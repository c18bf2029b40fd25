"""Splits that are ranges of numbers: of concepts, nodes or documents."""

from typing import NamedTuple


class Numbers(NamedTuple):
    numbers: range
    memory: int = 4 << 20


def number_ranges(count: int, step: int = 1 << 15) -> list[Numbers]:
    return [Numbers(range(at, min(at + step, count))) for at in range(0, count, step)]
