"""The map and reduce tasks of a streaming job."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mapside.core.budget import MIB, Budget
from mapside.core.cells import Cells
from mapside.core.groups import in_groups
from mapside.core.report import Tally
from mapside.engine import Reduction
from mapside.formats.extents import Extent, Scan
from mapside.formats.lines import PAIR_SCHEMA, Stretch, pair_cells, read_lines, survey_lines
from mapside.formats.sink import Chunk, NewPart
from mapside.formats.text.writer import TextEncoder
from mapside.jobs.job import Job
from mapside.jobs.stream.command import Command
from mapside.jobs.stream.keys import KeyRules
from mapside.jobs.stream.settings import Settings
from mapside.operators.shuffle import Blob, Route, Shuffle
from mapside.storage.inputs import InputFile, total_size
from mapside.storage.paths import is_remote
from mapside.worker.frames import unix_lines

_SPLIT = 32 * MIB  # as in Hadoop on a local disk, so that a smaller file meets one mapper


class _MapSplit(NamedTuple):
    number: int
    file: InputFile
    stretches: Callable[[], Iterable[Stretch]]
    memory: int


class _Partition(NamedTuple):
    shuffle: Shuffle
    place: int
    memory: int


def _map_splits(budget: Budget, extents: Sequence[Extent]) -> Iterator[_MapSplit]:
    """On a cluster an extent meets one mapper, as in Hadoop. Here a file is cut as it is read."""
    numbers = itertools.count()
    size = min(_SPLIT, budget.flight // (4 * budget.workers))
    size = budget.split_size if budget.split_is_given else size
    for extent in extents:
        read = partial(read_lines, extent, None, min(size, MIB), budget.longest_record)
        if extent.stop is not None:
            yield _MapSplit(extent.number, extent.file, read, 0)
            continue
        groups = in_groups(read(), lambda stretch: len(stretch.text), size)
        for group, held in itertools.chain([next(groups, ([], 0))], groups):  # an empty file too
            yield _MapSplit(next(numbers), extent.file, group.copy, held)


def _partitions(room: int, shuffle: Shuffle) -> list[_Partition]:
    return [
        _Partition(shuffle, i, min(4 * int(size), room)) for i, size in enumerate(shuffle.sizes)
    ]


class StreamRun:
    def __init__(
        self,
        job: Job,
        settings: Settings,
        commands: dict[str, Command],
        rules: KeyRules,
        reducers: int,
        env: dict[str, str],
    ) -> None:
        self.settings, self.commands, self.rules = settings, commands, rules
        self.reducers, self.env, self.children = reducers, env, job.children()
        self._sorter, self._longest = job.sorter(2), job.budget.longest_record
        self._cuts = {
            side: (
                settings.separator(f"stream.{side}.output.field.separator"),
                settings.number(f"stream.num.{side}.output.key.fields", 1),
            )
            for side in ("map", "reduce")
        }
        self._to_reducer = TextEncoder(
            PAIR_SCHEMA, settings.separator("stream.reduce.input.field.separator")
        )
        self._to_output = TextEncoder(
            PAIR_SCHEMA, settings.separator("mapreduce.output.textoutputformat.separator")
        )

    def run(self, job: Job, files: Sequence[InputFile]) -> None:
        shuffle = job.shuffle("pairs", max(self.reducers, 1), job.budget.held // 4)
        splits = Scan(files, partial(_map_splits, job.budget), partial(survey_lines, None))
        route = shuffle.route if self.reducers else None
        job.run("mapping", partial(self._map, route), splits, total_size(files))
        if self.reducers:
            job.report.add("bytes_shuffled", shuffled := int(shuffle.sizes.sum()))
            partitions = Reduction(partial(_partitions, self._sorter.room), [shuffle])
            job.run("reducing", self._reduce, partitions, shuffled)

    def _map(self, route: Route | None, split: _MapSplit) -> Iterator[Any]:
        path = split.file.location
        name = path if is_remote(path) else "file:" + os.path.abspath(path)
        env = self._env(split.number, "m", mapreduce_map_input_file=name, map_input_file=name)

        def attempt() -> Iterator[Any]:
            counters: Counter[str] = Counter()
            records = consumed = 0

            def lines() -> Iterator[bytes]:
                nonlocal records, consumed
                for stretch in split.stretches():
                    text = unix_lines(stretch.text)
                    records, consumed = records + text.count(b"\n"), consumed + stretch.consumed
                    yield text

            printed = self._piped("mapper", feed := lines(), env, counters)
            if not route:
                yield from self._written(printed)
            elif "combiner" in self.commands:
                yield from self._combined(route, printed, env, counters)
            else:
                yield from (self._send(route, pairs) for pairs in printed)
            deque(feed, 0)  # what the mapper left unread
            yield Tally({"records_read": records}, (), consumed, counters)

        yield from [NewPart(split.number)] * (not route)
        yield from self.children.once(attempt, f"the mapper of {split.file.name}")

    def _combined(
        self, route: Route, printed: Iterable[Cells], env: dict[str, str], counters: Counter[str]
    ) -> Iterator[Blob]:
        """Once for each partition of a map task's output, which its own output stays in."""
        with contextlib.closing(Shuffle(route, self._sorter.memory, self._sorter.temp_dir)) as own:
            for pairs in printed:
                own.add(self._send(route, pairs))
            own.flush()
            for index in np.flatnonzero(own.sizes).tolist():
                feed = (chunk.data for chunk in self._sorted(own, index, self._to_reducer))
                for pairs in self._piped("combiner", feed, env, counters):
                    yield route.send_to(
                        np.full(pairs.rows, index), self.rules.sort_keys(pairs.select([0])), pairs
                    )

    def _reduce(self, partition: _Partition) -> Iterator[Any]:
        shuffle, place, _ = partition
        number = shuffle.first + place

        def attempt() -> Iterator[Any]:
            counters: Counter[str] = Counter()
            feed = (chunk.data for chunk in self._sorted(shuffle, place, self._to_reducer))
            yield from self._written(self._piped("reducer", feed, self._env(number, "r"), counters))
            yield Tally(counters=counters)

        yield NewPart(number)
        # Hadoop drops what a reducer with no input prints.
        if "reducer" in self.commands and shuffle.sizes[place]:
            yield from self.children.once(attempt, f"reducer {number}")
        else:
            yield from self._sorted(shuffle, place, self._to_output)
        yield Tally(consumed=int(shuffle.sizes[place]))

    def _piped(
        self, role: str, feed: Iterable[Any], env: dict[str, str], counters: Counter[str]
    ) -> Iterator[Cells]:
        cut = self._cuts["map" if role == "mapper" else "reduce"]
        for text in self.commands[role].run(self.children, feed, env, counters, self._longest):
            yield pair_cells(text, *cut)

    def _send(self, route: Route, pairs: Cells) -> Blob:
        keys = pairs.select([0])
        return route.send_to(self.rules.partitions(keys), self.rules.sort_keys(keys), pairs)

    def _sorted(self, shuffle: Shuffle, index: int, encoder: TextEncoder) -> Iterator[Chunk]:
        for piece in self._sorter.pieces(shuffle, index):
            for data, found in piece.ordered():
                yield from encoder.splice_stored(found, data, 2)

    def _written(self, printed: Iterable[Cells]) -> Iterator[Chunk]:
        template = self._to_output.template([0, 1], [])
        for pairs in printed:  # as bytes, since a chunk may have to be pickled
            yield from (
                chunk._replace(data=bytes(chunk.data))
                for chunk in self._to_output.splice_alone(pairs, template)
            )

    def _env(self, number: int, kind: str, **more: str) -> dict[str, str]:
        task = f"local_0001_{kind}_{number:06}"
        return (
            self.settings.environment(
                mapreduce_task_partition=number,
                mapred_task_partition=number,
                mapreduce_task_ismap=str(kind == "m").lower(),
                mapreduce_task_id=f"task_{task}",
                mapreduce_task_attempt_id=f"attempt_{task}_0",
                mapreduce_job_reduces=self.reducers,
                **more,
            )
            | self.env
        )
