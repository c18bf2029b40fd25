"""The one shuffle: tasks send rows to partitions by key, and later tasks read a partition whole.

Tasks hand over blobs, which are sorted by partition. Blobs are merged into runs, and a run stays in
memory while the budget allows. A partition keeps the order in which its rows were sent.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mapside.core.budget import MIB
from mapside.core.cells import PAD, Bytes, Cells, Words, buffer, cells_of
from mapside.core.pages import Pages
from mapside.core.report import ShuffleRecord
from mapside.kernels.records import SLACK, plan_records, scatter, write_records
from mapside.operators.keys import Keys
from mapside.operators.records import Records
from mapside.storage.scratch import Allocate, ScratchFile

_RUN = 32 * MIB
_RUNS_BEFORE_GROWING = 64


class Blob(NamedTuple):
    shuffle: str
    data: Bytes
    sizes: Words
    counts: Words

    @property
    def memory(self) -> int:
        return len(self.data) + 2 * self.sizes.nbytes


@dataclass(frozen=True)
class Route:
    """The sending end of a shuffle, which tasks hold."""

    shuffle: str
    partitions: int

    def send(self, keys: Keys, values: Cells, *, keep_missing: bool = False) -> Blob:
        if not values.width:  # a row needs a cell to be counted
            values = cells_of([[b""]])._replace(stride=0, rows=values.rows)
        runs = np.empty(3 * values.rows, np.int64)
        sizes, counts = np.zeros((2, self.partitions), np.int64)
        rows = keys.cells, keys.hashes, values
        found = plan_records(*rows, keep_missing, self.partitions, runs, sizes, counts)
        ends = np.cumsum(sizes + SLACK)
        data = buffer(int(ends[-1]))
        write_records(*rows, runs, found, self.partitions, ends - sizes - SLACK, data)
        return Blob(self.shuffle, data, sizes, counts)

    def send_to(self, partitions: Words, keys: Cells, values: Cells) -> Blob:
        """For any other partitioner. Each row is given a hash that leads to its partition."""
        step = np.uint64(min(-(-(1 << 64) // self.partitions), (1 << 64) - 1))
        return self.send(
            Keys(keys, (partitions.view(np.uint64) * step).view(np.int64), 0),
            values,
            keep_missing=True,
        )


class Received(NamedTuple):
    """A run's bytes that have come from another process."""

    data: Bytes

    def release(self, end: int) -> None:
        """They go all at once."""


@dataclass
class Run:
    place: Pages | Received | int  # its bytes, or where they are in the spill file
    bounds: Words
    counts: Words


def merge(blobs: Sequence[Blob]) -> Run:
    sizes = np.sum([blob.sizes for blob in blobs], axis=0)
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    pages, cursors = Pages(int(bounds[-1])), bounds[:-1].copy()
    for blob in blobs:
        scatter(blob.data, blob.sizes, len(sizes), pages.data, cursors)
    return Run(pages, bounds, np.sum([blob.counts for blob in blobs], axis=0))


class Shuffle:
    def __init__(self, route: Route, memory: int, temp_dir: str | None, first: int = 0) -> None:
        """On a cluster, a task has only some partitions: these, from the number `first` on."""
        self.route, self.memory, self._temp_dir, self.first = route, memory, temp_dir, first
        self.sizes, self.counts = np.zeros((2, route.partitions), np.int64)
        self.held = self.spilled = 0
        self.runs: list[Run] = []
        self._blobs: list[Blob] = []
        self._pending = 0
        self._file: ScratchFile | None = None

    def add(self, blob: Blob) -> None:
        self._blobs.append(blob)
        self._pending += blob.memory
        # Runs grow with the input, so that their index and the number of reads stay small.
        wanted = max(_RUN, min((self.held + self.spilled) // _RUNS_BEFORE_GROWING, 32 * _RUN))
        if self._pending >= min(wanted, self.memory // 2):
            self.flush()

    def flush(self) -> None:
        """Ends the run in hand. Call it before reading."""
        if not self._blobs:
            return
        self.shrink(self.memory - 2 * self._pending)
        run = merge(self._blobs)
        self._blobs, self._pending = [], 0
        self.add_run(run)

    def add_run(self, run: Run) -> None:
        self.runs.append(run)
        self.sizes += np.diff(run.bounds)
        self.counts += run.counts
        self.held += int(run.bounds[-1])
        self.shrink(self.memory)

    def shrink(self, memory: int) -> None:
        """Spills runs until those in memory take at most this much."""
        for run in reversed(self.runs):
            if self.held <= max(memory, 0):
                return
            if not isinstance(run.place, int):
                size = int(run.bounds[-1])
                # Writing in bulk takes a buffer that a small budget lacks, and small runs waste.
                bulk = self.memory >= 2 * _RUN and isinstance(run.place, Pages)
                self._file = self._file or ScratchFile(self._temp_dir, bulk=bulk)
                offset = self._file.size
                self._file.write(run.place.data.data[: size + PAD])
                self._file.flush()
                run.place = offset
                self.held -= size
                self.spilled += size

    def read(self, partition: int, runs: Sequence[Run], allocate: Allocate = np.empty) -> Records:
        spans = [
            (run.place, int(run.bounds[partition]), int(run.bounds[partition + 1])) for run in runs
        ]
        data = allocate(sum(end - start for _, start, end in spans) + PAD, np.uint8)
        to = 0
        for place, start, end in spans:
            if isinstance(place, int):
                assert self._file
                self._file.read_into(data[to : to + end - start], place + start)
            else:
                data[to : to + end - start] = place.data[start:end]
            to += end - start
        return Records(data, 0, sum(int(run.counts[partition]) for run in runs))

    def views(self, partition: int) -> Iterator[Records]:
        """The partition in each run in turn, where it lies."""
        for run in self.runs:
            start, end = map(int, run.bounds[partition : partition + 2])
            if end > start and isinstance(run.place, int):
                assert self._file
                yield Records(
                    self._file.view(run.place + start, end - start + PAD),
                    0,
                    int(run.counts[partition]),
                )
            elif end > start and not isinstance(run.place, int):
                yield Records(run.place.data, start, int(run.counts[partition]))

    def slices(
        self, partition: int, size: int, runs: Sequence[Run]
    ) -> Iterator[tuple[list[Run], int]]:
        """Groups of runs that hold about `size` bytes of a partition, and their bytes."""
        group: list[Run] = []
        total = 0
        for run in runs:
            own = int(run.bounds[partition + 1] - run.bounds[partition])
            if group and own and total + own > size:
                yield group, total
                group, total = [], 0
            group += [run] * bool(own)
            total += own
        if group:
            yield group, total

    def release(self, partition: int) -> None:
        """Frees the memory of this partition and of those before it."""
        for run in self.runs:
            if not isinstance(run.place, int):
                run.place.release(int(run.bounds[partition + 1]))

    def record(self) -> ShuffleRecord:
        sizes = sorted(filter(None, self.sizes.tolist()))
        name = self.route.shuffle.rpartition(" ")[0]
        usual = sizes[3 * (len(sizes) - 1) // 4]
        return ShuffleRecord(name, len(sizes), sum(sizes), usual, sizes[-1])

    def close(self) -> None:
        self.runs, self.held = [], 0
        if self._file:
            self._file.close()
