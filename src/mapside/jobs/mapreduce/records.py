"""Runs one step whose functions take a record at a time, in worker processes."""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mapside.core.budget import MIB
from mapside.core.cells import Cells, padded, words
from mapside.core.errors import JobError
from mapside.engine.processes import Children
from mapside.formats.packing import collect
from mapside.formats.sink import NEXT_PART
from mapside.jobs.job import Job, Tally
from mapside.jobs.mapreduce.inputs import MapInput, Portion, Records
from mapside.operators.shuffle import Route, Shuffle
from mapside.operators.sorting import FirstRanges, Piece
from mapside.storage.inputs import total_size
from mapside.worker.frames import Strings
from mapside.worker.tasks import Outcome, Shuffled, Step, map_task, reduce_task

_LARGEST_TASK = 32 * MIB  # in a large task, the combiner leaves less to shuffle
_SMALLEST_TASK = MIB // 4


@dataclass(frozen=True)
class _MapSplit:
    input: int
    portions: Sequence[Portion]
    memory: int


@dataclass(frozen=True)
class _ReduceSplit:
    pieces: Callable[[], Iterator[Piece]]
    consumed: int
    memory: int


class RecordRun:
    def __init__(self, job: Job, step: Step, children: Children) -> None:
        self.job, self.step, self.children = job, step, children
        self._chunk = job.sink.encoder.chunk  # type: ignore[attr-defined]

    def run(self, inputs: Sequence[MapInput]) -> None:
        job, total = self.job, total_size(inputs)
        self._ranges = FirstRanges(total, job.sorter(1).room)
        shuffle = job.shuffle(
            "pairs", self.step.partitions or self._ranges.partitions, job.budget.held // 4
        )
        job.report.add("records_read", 0)
        job.run(
            "mapping",
            partial(self._map, shuffle.route),
            self._map_splits(inputs, total),
            total,
            cancel=self.children.stop,
        )
        if self.step.reduces:
            job.report.add("bytes_shuffled", int(shuffle.sizes.sum()))
            job.run(
                "reducing",
                self._reduce,
                self._reduce_splits(shuffle),
                int(shuffle.sizes.sum()),
                cancel=self.children.stop,
            )
        shuffle.close()

    def _map_splits(self, inputs: Sequence[MapInput], total: int | None) -> Iterator[_MapSplit]:
        budget = self.job.budget
        size = min(_LARGEST_TASK, budget.flight // (4 * budget.workers))
        if budget.split_is_given:
            size = budget.split_size
        elif total is not None:  # whole waves of tasks
            tasks = budget.workers * max(math.ceil(total / (size * budget.workers)), 1)
            size = max(total // tasks + 1, _SMALLEST_TASK)
        for number, own in enumerate(inputs):
            portions: list[Portion] = []
            held = 0
            for portion in own.portions(min(size, budget.split_size, MIB // 4)):
                portions.append(portion)
                if (held := held + portion.size) >= size or isinstance(own.given, Records):
                    yield _MapSplit(number, portions, held)
                    portions, held = [], 0
            if portions:
                yield _MapSplit(number, portions, held)

    def _map(self, route: Route, split: _MapSplit) -> Iterator[Any]:
        def attempt() -> Iterator[Any]:
            bad: list[Any] = []

            def frames() -> Iterator[Any]:
                for portion in split.portions:
                    bad.extend((opened := portion.open()).bad)
                    yield portion.name, opened.frame

            for message in self.children.converse(
                partial(map_task, self.step, split.input), frames()
            ):
                if isinstance(message, Shuffled):
                    send = (
                        partial(route.send_to, words(message.partitions))
                        if self.step.partitions
                        else partial(self._ranges.send, route)
                    )
                    yield send(_cells(message.keys), _cells(message.values))
                elif isinstance(message, Outcome):
                    if isinstance(where := message.where, tuple):
                        where = "on " + split.portions[where[0]].open().place(max(where[1], 0))
                    consumed = sum(portion.consumed for portion in split.portions)
                    yield _tally(message._replace(where=where), "records_read", bad, consumed)
                else:
                    yield self._chunk(*message)

        return self.children.once(attempt, f"the worker that maps {split.portions[0].name}")

    def _reduce_splits(self, shuffle: Shuffle) -> Iterator[_ReduceSplit]:
        sorter = self.job.sorter(1)
        if self.step.partitions:
            for index, size in enumerate(shuffle.sizes.tolist()):
                yield _ReduceSplit(
                    partial(sorter.pieces, shuffle, index), size, min(4 * size, sorter.room)
                )
            return
        # With no fixed number of reducers, tasks take runs of ranges, so the output is in order.
        wanted = int(shuffle.sizes.sum()) // (4 * self.job.budget.workers)
        wanted = min(max(wanted, _SMALLEST_TASK), sorter.room // 2)
        group: list[Piece] = []
        held, pieces = 0, sorter.ranged_pieces(shuffle)
        for piece in itertools.chain(pieces, [None]):
            if piece is None or held >= wanted:
                yield _ReduceSplit(
                    partial(iter, group), held, max((own.memory for own in group), default=0)
                )
                group, held = [], 0
            if piece:
                group.append(piece)
                held += piece.consumed

    def _reduce(self, split: _ReduceSplit) -> Iterator[Any]:
        def attempt() -> Iterator[Any]:
            frames = (_strings(cells) for piece in split.pieces() for cells in piece.rows(1))
            for message in self.children.converse(partial(reduce_task, self.step), frames):
                is_last = isinstance(message, Outcome)
                yield (
                    _tally(message, "keys_reduced", (), split.consumed)
                    if is_last
                    else self._chunk(*message)
                )

        yield from [NEXT_PART] * bool(self.step.partitions)
        yield from self.children.once(attempt, "a reducer's worker")


def _tally(outcome: Outcome, name: str, bad: Sequence[Any], consumed: float) -> Tally:
    if outcome.failure is not None:
        where = f"the job's code failed {outcome.where or ''}".rstrip()
        raise JobError(
            f"{where}\n{outcome.failure}"
            if outcome.where or "\n" in outcome.failure
            else outcome.failure
        )
    return Tally({name: outcome.records}, bad, consumed, outcome.counters)


def _cells(strings: Strings) -> Cells:
    ends = np.concatenate([np.zeros(1, np.int32), np.frombuffer(strings.ends, np.int32)])
    return Cells.grid(padded(strings.data), ends - np.int32(1), ends[1:], 1, len(ends) - 1)


def _strings(cells: Cells) -> Strings:
    offsets, data, _ = collect(cells)
    return Strings(data.tobytes(), array("i", offsets[1:].tobytes()))
