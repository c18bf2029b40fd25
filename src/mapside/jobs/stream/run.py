"""The map and reduce tasks of a streaming job."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mapside.core.budget import MIB
from mapside.core.cells import Cells
from mapside.formats.lines import PAIR_SCHEMA, pair_cells, read_lines
from mapside.formats.sink import NEXT_PART, Chunk
from mapside.formats.text.writer import TextEncoder
from mapside.jobs.job import Job, Tally
from mapside.jobs.stream.command import Command
from mapside.jobs.stream.keys import KeyRules
from mapside.jobs.stream.settings import Settings
from mapside.operators.shuffle import Blob, Route, Shuffle
from mapside.storage.inputs import InputFile, total_size
from mapside.worker.frames import unix_lines

_SPLIT = 32 * MIB  # as in Hadoop on a local disk, so that a smaller file meets one mapper


class _MapSplit(NamedTuple):
    number: int
    file: InputFile
    texts: list[bytes]
    consumed: int
    memory: int


class _Partition(NamedTuple):
    number: int
    memory: int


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
        self.job, self.settings, self.commands, self.rules = job, settings, commands, rules
        self.reducers, self.env, self.children = reducers, env, job.children()
        self._sorter = job.sorter(2)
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

    def run(self, files: Sequence[InputFile]) -> None:
        job, stop = self.job, self.children.stop
        shuffle = job.shuffle("pairs", max(self.reducers, 1), job.budget.held // 4)
        job.run(
            "mapping",
            partial(self._map, shuffle.route),
            self._splits(files),
            total_size(files),
            cancel=stop,
        )
        partitions = [
            _Partition(i, min(4 * int(shuffle.sizes[i]), self._sorter.room))
            for i in range(self.reducers)
        ]
        if partitions:
            job.report.add("bytes_shuffled", int(shuffle.sizes.sum()))
            job.run(
                "reducing",
                partial(self._reduce, shuffle),
                partitions,
                int(shuffle.sizes.sum()),
                cancel=stop,
            )

    def _splits(self, files: Sequence[InputFile]) -> Iterator[_MapSplit]:
        budget, numbers = self.job.budget, itertools.count()
        size = (
            budget.split_size
            if budget.split_is_given
            else min(_SPLIT, budget.flight // (4 * budget.workers))
        )
        for file in files:
            texts: list[bytes] = []
            held = consumed = 0
            for stretch in read_lines(file, None, min(size, MIB), budget.longest_record):
                if held >= size:
                    yield _MapSplit(next(numbers), file, texts, consumed, held)
                    texts, held, consumed = [], 0, 0
                texts.append(stretch.text)
                held, consumed = held + len(stretch.text), consumed + stretch.consumed
            yield _MapSplit(next(numbers), file, texts, consumed, held)

    def _map(self, route: Route, split: _MapSplit) -> Iterator[Any]:
        name = "file:" + os.path.abspath(split.file.path)
        env = self._env(split.number, "m", mapreduce_map_input_file=name, map_input_file=name)

        def attempt() -> Iterator[Any]:
            counters: Counter[str] = Counter()
            printed = self._piped("mapper", map(unix_lines, split.texts), env, counters)
            if not self.reducers:
                yield from self._written(printed)
            elif "combiner" in self.commands:
                yield from self._combined(route, printed, env, counters)
            else:
                yield from (self._send(route, pairs) for pairs in printed)
            records = sum(unix_lines(text).count(b"\n") for text in split.texts)
            yield Tally({"records_read": records}, (), split.consumed, counters)

        yield from [NEXT_PART] * (not self.reducers)
        yield from self.children.once(attempt, f"the mapper of {split.file.name}")

    def _combined(
        self, route: Route, printed: Iterable[Cells], env: dict[str, str], counters: Counter[str]
    ) -> Iterator[Blob]:
        """Once for each partition of a map task's output, which its own output stays in."""
        with contextlib.closing(Shuffle(route, self._sorter.memory, self.job.temp_dir)) as own:
            for pairs in printed:
                own.add(self._send(route, pairs))
            own.flush()
            for index in np.flatnonzero(own.sizes).tolist():
                feed = (chunk.data for chunk in self._sorted(own, index, self._to_reducer))
                for pairs in self._piped("combiner", feed, env, counters):
                    yield route.send_to(
                        np.full(pairs.rows, index), self.rules.sort_keys(pairs.select([0])), pairs
                    )

    def _reduce(self, shuffle: Shuffle, partition: _Partition) -> Iterator[Any]:
        def attempt() -> Iterator[Any]:
            counters: Counter[str] = Counter()
            feed = (
                chunk.data for chunk in self._sorted(shuffle, partition.number, self._to_reducer)
            )
            yield from self._written(
                self._piped("reducer", feed, self._env(partition.number, "r"), counters)
            )
            yield Tally(counters=counters)

        yield NEXT_PART
        # Hadoop drops what a reducer with no input prints.
        if "reducer" in self.commands and shuffle.sizes[partition.number]:
            yield from self.children.once(attempt, f"reducer {partition.number}")
        else:
            yield from self._sorted(shuffle, partition.number, self._to_output)
        yield Tally(consumed=int(shuffle.sizes[partition.number]))

    def _piped(
        self, role: str, feed: Iterable[Any], env: dict[str, str], counters: Counter[str]
    ) -> Iterator[Cells]:
        cut = self._cuts["map" if role == "mapper" else "reduce"]
        for text in self.commands[role].run(
            self.children, feed, env, counters, self.job.budget.longest_record
        ):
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
