"""Reads a shuffle's partition in the order of its keys, however large it is.

A partition that fits is sorted in memory. A larger one is shuffled again by ranges of its own keys.
Each key that bounds a range gets one to itself, which needs no sorting, so a huge key is no matter.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mapside.core.budget import MIB
from mapside.core.cells import Bytes, Cells, Words, cells_of
from mapside.kernels.sorting import find_ranges, sort_records
from mapside.operators.records import unpack
from mapside.operators.shuffle import Blob, Route, Shuffle

PIECE = 4 * MIB  # the size that ranges aim at; a piece is sorted in a core's share of the cache

_WORK_PER_RECORD = 72  # bytes
_UNKNOWN_SIZE = 512 * MIB
_MOST_SPLITTERS = 2047
_choosing = threading.Lock()


@dataclass(frozen=True)
class Ranges:
    """A partitioner that keeps order: see `find_ranges`."""

    splitters: Cells

    @classmethod
    def of(cls, keys: Sequence[bytes], count: float) -> Ranges:
        """About `count` ranges, from a sample of keys."""
        ordered, count = sorted(keys), int(min(count, _MOST_SPLITTERS + 1, len(keys) + 1))
        chosen = sorted({ordered[len(ordered) * i // count] for i in range(1, count)})
        return cls(cells_of([[key] for key in chosen or [b""]]))

    @property
    def partitions(self) -> int:
        return 2 * self.splitters.rows + 1

    def send(self, route: Route, keys: Cells, values: Cells) -> Blob:
        ranges = np.empty(keys.rows, np.int64)
        find_ranges(keys, self.splitters, np.empty(self.splitters.rows + 1, np.int64), ranges)
        return route.send_to(ranges, keys, values)


class FirstKeys(NamedTuple):
    keys: list[bytes]
    memory: int = 0


class FirstRanges:
    """Ranges from the first keys that come, for keys that no sample can foresee.

    If they prove uneven, `Sorter` divides the large ones again. The tasks of a cluster must agree
    on them, so there they are fixed beforehand, from the first keys of a rehearsal.
    """

    def __init__(self, expected_bytes: float | None, room: int) -> None:
        size = _UNKNOWN_SIZE if expected_bytes is None else expected_bytes
        self._count = int(min(size / min(PIECE, room / 5), _MOST_SPLITTERS)) + 2
        self.partitions = 2 * self._count - 1
        self._first: list[bytes] = []
        self._ranges: Ranges | None = None

    def fix(self, samples: Iterable[FirstKeys]) -> None:
        self._ranges = Ranges.of([key for own in samples for key in own.keys], self._count)

    def send(self, route: Route, keys: Cells, values: Cells) -> Blob:
        with _choosing:
            if not self._ranges:
                sample = keys.take(np.arange(0, keys.rows, keys.rows // (32 * self._count) + 1))
                self._first = sample.values(0)
                self._ranges = Ranges.of(self._first, self._count)
        return self._ranges.send(route, keys, values)

    def end_task(self) -> Iterator[FirstKeys]:
        yield from [FirstKeys(self._first)] * bool(self._first)


@dataclass(frozen=True)
class Piece:
    """All the rows of some neighbouring keys."""

    shuffle: Shuffle
    index: int
    has_one_key: bool

    @property
    def consumed(self) -> int:
        return int(self.shuffle.sizes[self.index])

    @property
    def memory(self) -> int:
        work = self.consumed + _WORK_PER_RECORD * int(self.shuffle.counts[self.index])
        return min(work, 4 * MIB) if self.has_one_key else work

    def ordered(self) -> Iterator[tuple[Bytes, Words]]:
        """Buffers, and where the rows of their records are, in order."""
        if self.has_one_key:
            for records in self.shuffle.views(self.index):
                yield from ((records.data, found) for found, _ in records.walk())
            return
        records = self.shuffle.read(self.index, self.shuffle.runs)
        found, key_sizes = map(np.concatenate, zip(*records.walk(), strict=True))
        work = np.empty(4 * len(found), np.int64)
        start = sort_records(records.data, found, key_sizes, len(found), work)
        yield records.data, found[work[start + 1 : start + 2 * len(found) : 2]]

    def rows(self, width: int, scale: int = 1) -> Iterator[Cells]:
        for data, found in self.ordered():
            yield from (cells for cells, _ in unpack(data, found, width, scale=scale))


@dataclass(frozen=True)
class Sorter:
    width: int  # the cells in a row
    room: int  # for sorting one piece
    memory: int  # for shuffling again
    temp_dir: str | None

    def pieces(self, shuffle: Shuffle, index: int, has_one_key: bool = False) -> Iterator[Piece]:
        piece = Piece(shuffle, index, has_one_key)
        if has_one_key or piece.memory <= self.room or shuffle.counts[index] == 1:
            yield from [piece] * bool(piece.consumed)
            return
        count = 1 + max(piece.consumed / PIECE, 3 * piece.memory / max(self.room, 1))
        ranges = Ranges.of(list(_sample(piece, min(count, _MOST_SPLITTERS))), count + 1)
        finer = Shuffle(Route("", ranges.partitions), self.memory, self.temp_dir)
        for records in shuffle.views(index):
            for found, key_sizes in records.walk():
                keys = records.keys(found, key_sizes)
                for cells, owners in unpack(records.data, found, self.width):
                    finer.add(ranges.send(finer.route, keys.take(owners), cells))
        finer.flush()
        yield from self.ranged_pieces(finer)

    def ranged_pieces(self, shuffle: Shuffle) -> Iterator[Piece]:
        """Of a whole shuffle that `Ranges` has filled."""
        for index in range(shuffle.route.partitions):
            yield from self.pieces(shuffle, index, has_one_key=bool((shuffle.first + index) % 2))


def _sample(piece: Piece, ranges: float) -> Iterator[bytes]:
    """Keys at even steps of the piece's bytes, so that the ranges come out even in bytes."""
    step = max(piece.consumed / (16 * ranges), 1)
    for records in piece.shuffle.views(piece.index):
        for found, key_sizes in records.walk():
            places = np.arange(found[0], found[-1] + 1, step)
            rows = np.searchsorted(found, places, side="right") - 1
            yield from records.keys(found, key_sizes).take(rows).values(0)
