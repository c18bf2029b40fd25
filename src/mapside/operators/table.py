"""The key table: built once from a shuffle, and shared by every task that probes it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mapside.core.cells import PAD, Bytes, Words
from mapside.core.pages import Pages
from mapside.kernels.records import ABSENT
from mapside.kernels.table import BUCKET, Groups, Table, group_records, mark, probe, write_part
from mapside.operators import keys as key_encoding
from mapside.operators.keys import Keys
from mapside.operators.records import Records
from mapside.operators.shuffle import Shuffle
from mapside.storage.scratch import Allocate, mapped_zeros

_MARKS_AT_ONCE = 1 << 22
_KEYS_PER_BUCKET = 4  # of 8 slots, so that few buckets overflow
_WORK_PER_RECORD = 36  # bytes, while a part is built


class PartShape(NamedTuple):
    size: int
    buckets: int
    keys: int


class Part(NamedTuple):
    data: Bytes  # with padding past its size
    shape: PartShape
    memory: int


def table_size(record_bytes: float, records: float, parts: int = 1) -> int:
    """The most that a table of these records can take."""
    return int(record_bytes + records * BUCKET / _KEYS_PER_BUCKET) + 2 * BUCKET * parts


@dataclass(frozen=True)
class Partition:
    """One partition of a shuffle, as the split of a task that builds its part of a table."""

    shuffle: Shuffle
    index: int
    room: int  # past this, the work is done in mapped files
    temp_dir: str | None

    @property
    def memory(self) -> int:
        return self._needed if self._needed <= self.room else 0

    @property
    def consumed(self) -> int:
        return int(self.shuffle.sizes[self.index])

    @property
    def _needed(self) -> int:
        count = int(self.shuffle.counts[self.index])
        return self.consumed + table_size(self.consumed, count) + count * _WORK_PER_RECORD

    def build(self) -> Part:
        allocate: Allocate = (
            np.empty if self.memory else functools.partial(mapped_zeros, self.temp_dir)
        )
        data, _, count = self.shuffle.read(self.index, self.shuffle.runs, allocate)
        seen = allocate(2 * count + 1, np.int32)
        seen[:] = 0
        groups = Groups(allocate(count, np.int32), *(allocate(count, np.int64) for _ in range(3)))
        distinct, size = group_records(data, count, key_encoding.HASH_MASK, seen, len(seen), groups)
        buckets = distinct // _KEYS_PER_BUCKET + 1
        end = buckets * BUCKET + size
        shape = PartShape(end + -end % BUCKET, buckets, distinct)
        part = _aligned(allocate(shape.size + BUCKET + PAD, np.uint8))
        part[: buckets * BUCKET] = 0
        write_part(data, count, groups, distinct, buckets, part)
        part[end:] = 0
        return Part(part, shape, shape.size if self.memory else 0)


class KeyTable:
    def __init__(self, data: Bytes, shapes: Sequence[PartShape]) -> None:
        """`data` is the parts end to end, with padding."""
        self.data, self.shapes = data, shapes
        data.flags.writeable = False  # so that a cluster is sent it only once
        sizes, buckets, _ = np.array(shapes, np.int64).T
        self._starts = np.cumsum(sizes) - sizes
        self._table = Table(data, np.stack([self._starts, buckets], axis=1).ravel(), len(shapes))

    def probe(self, keys: Keys, miss: int = ABSENT) -> tuple[Words, int]:
        """Where each key's rows are, and how many keys were found."""
        found = np.empty(keys.cells.rows, np.int64)
        return found, probe(self._table, keys.cells, keys.hashes, found, miss)

    def part(self, part: int) -> Bytes:
        return self.data[self._starts[part] :][: self.shapes[part].size]

    def records(self, part: int) -> Records:
        shape = self.shapes[part]
        return Records(self.data, int(self._starts[part]) + shape.buckets * BUCKET, shape.keys)


class Marked(NamedTuple):
    at: int
    bits: bytes  # compressed
    memory: int = 0


class Marks:
    """Which of a table's keys have been found: a bit at the position of each one's rows."""

    _changed = False

    def __init__(self, table: KeyTable, room: int, temp_dir: str | None) -> None:
        size = len(table.data) // 8 + 1
        self._bits = (
            np.zeros(size, np.uint8) if size <= room else mapped_zeros(temp_dir, size, np.uint8)
        )

    def set(self, found: Words) -> None:
        self._changed = True
        mark(found, len(found), self._bits)

    def end_task(self) -> Iterator[Marked]:
        """On a cluster, each task has marks of its own, which the driver merges."""
        from isal import isal_zlib

        for at in range(0, len(self._bits) * self._changed, _MARKS_AT_ONCE):
            if (some := self._bits[at : at + _MARKS_AT_ONCE]).any():
                yield Marked(at, isal_zlib.compress(some.data, 1))

    def merge(self, marked: Marked) -> None:
        from isal import isal_zlib

        bits = np.frombuffer(isal_zlib.decompress(marked.bits), np.uint8)
        self._bits[marked.at : marked.at + len(bits)] |= bits

    def get(self, found: Words) -> np.ndarray:
        return np.asarray(self._bits[found >> 3] >> (found & 7) & 1, bool)


class TableMemory:
    """Takes a table's parts as a file would."""

    def __init__(self, most: int) -> None:
        self.data = Pages(most).data
        self.size = 0

    def write(self, data: memoryview) -> None:
        self.data[self.size : self.size + len(data)] = np.asarray(data)
        self.size += len(data)

    def mapped(self) -> Bytes:
        return self.data[: self.size + PAD]


def _aligned(data: Bytes) -> Bytes:
    return data[-data.ctypes.data % BUCKET :]
