"""Runs one step whose functions take and give Arrow batches. Arrow frees the GIL, so on threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mapside import task
from mapside.core.errors import JobError
from mapside.formats.arrow import buffers
from mapside.formats.arrow.cells import to_array
from mapside.formats.arrow.ipc import record_batch
from mapside.formats.arrow.source import plain
from mapside.formats.arrow.types import plain_type
from mapside.formats.batch import Batch
from mapside.formats.lines import LineEncoder, pair_cells
from mapside.jobs.job import Job, Tally
from mapside.jobs.mapreduce import pairs
from mapside.jobs.mapreduce.inputs import MapInput, Portion
from mapside.operators.keys import Key, meeting_type
from mapside.operators.shuffle import Route
from mapside.operators.sorting import FirstRanges, Piece
from mapside.storage.inputs import total_size
from mapside.worker import frames
from mapside.worker.program import Functions, dumps, mapper_for, users_traceback

_LARGEST_BATCH = 8 << 20  # in a large one, a combiner leaves less to shuffle


class _Split(NamedTuple):
    input: int
    portion: Portion
    memory: int


class BatchRun:
    """The first column of what the mapper gives is the key."""

    def __init__(self, job: Job, functions: Functions, files: dict[str, str]) -> None:
        self.job, self.functions, self.files = job, functions, files
        self._schemas: dict[str, pa.Schema] = {}

    def run(self, inputs: Sequence[MapInput]) -> None:
        job = self.job
        size = (
            job.budget.split_size
            if job.budget.split_is_given
            else min(job.budget.flight // (12 * job.budget.workers), _LARGEST_BATCH)
        )
        splits = (
            _Split(number, portion, 6 * portion.size)
            for number, own in enumerate(inputs)
            for portion in own.portions(size)
        )
        self._ranges = FirstRanges(total_size(inputs), job.sorter(1).room)
        shuffle = job.shuffle("rows", self._ranges.partitions, job.budget.held // 4)
        job.report.add("records_read", 0)
        job.run("mapping", partial(self._map, shuffle.route), splits, total_size(inputs))
        if shuffled := int(shuffle.sizes.sum()):
            job.report.add("bytes_shuffled", shuffled)
            pieces = job.sorter(len(self._schemas["mapped"])).ranged_pieces(shuffle)
            job.run("reducing", self._reduce, pieces, shuffled)
        shuffle.close()

    def _map(self, route: Route, split: _Split) -> Iterator[Any]:
        opened = split.portion.open()
        self._begin(split.portion.name)
        batch = _as_batch(opened.frame)
        for mapped in (
            self._call(
                mapper_for(self.functions, split.input, "batch_mapper"),
                batch,
                lambda: f"on the batch from {opened.place(0)}",
            )
            if len(batch)
            else ()
        ):
            if "batch_reducer" not in self.functions:
                yield self._chunk(self._alike("written", mapped))
                continue
            for combined in self._call(
                self.functions.get("batch_combiner"), mapped, lambda: "in the combiner"
            ):
                yield self._send(route, self._alike("mapped", combined))
        yield Tally(
            {"records_read": len(batch)}, opened.bad, split.portion.consumed, task.current.counters
        )

    def _send(self, route: Route, rows: pa.RecordBatch) -> Any:
        batch = Batch(len(rows), None, dict(enumerate(rows.columns)))
        name, kind = (
            rows.schema.names[0],
            None if rows.schema.types[0] == pa.string() else rows.schema.types[0],
        )
        keys = Key((0,), (name,), (meeting_type(name, kind, kind),)).encode_for_order(
            batch, [False]
        )
        return self._ranges.send(route, keys, batch.binary(range(rows.num_columns)))

    def _reduce(self, piece: Piece) -> Iterator[Any]:
        self._begin("")
        schema = self._schemas["mapped"]
        batches = [
            record_batch(Batch.of_binary(cells, schema.types), schema)
            for cells in piece.rows(len(schema))
        ]
        for reduced in self._call(
            self.functions["batch_reducer"], pa.concat_batches(batches), lambda: "in the reducer"
        ):
            yield self._chunk(self._alike("written", reduced))
        yield Tally(consumed=piece.consumed, counters=task.current.counters)

    def _begin(self, name: str) -> None:
        task.current.counters, task.current.files, task.current.input_name = {}, self.files, name

    def _call(
        self, function: Any, batch: pa.RecordBatch, where: Callable[[], str]
    ) -> Iterator[pa.RecordBatch]:
        """It returns a batch, a table, a dictionary of arrays or None, or yields several."""
        try:
            given = function(batch) if function else batch
            for own in (
                given if isinstance(given, Iterator | list) else [] if given is None else [given]
            ):
                table = (
                    own
                    if isinstance(own, pa.Table)
                    else pa.Table.from_batches([own])
                    if isinstance(own, pa.RecordBatch)
                    else pa.table(own)
                )
                yield from filter(len, table.combine_chunks().to_batches())
        except Exception as error:
            raise JobError(f"the job's code failed {where()}\n{users_traceback(error)}") from error

    def _alike(self, stage: str, batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [plain(array, plain_type(array.type)) for array in batch.columns]
        batch = pa.RecordBatch.from_arrays(arrays, names=batch.schema.names)
        if batch.schema != (first := self._schemas.setdefault(stage, batch.schema)):
            shown = (
                ", ".join(f"{field.name}: {field.type}" for field in own)
                for own in (first, batch.schema)
            )
            raise JobError(
                "the job's batches differ in their columns: ({}) and ({})".format(*shown)
            )
        return batch

    def _chunk(self, batch: pa.RecordBatch) -> Any:
        encoder: Any = self.job.sink.encoder
        if not isinstance(encoder, LineEncoder):
            return encoder.chunk(dumps(batch), len(batch))
        return encoder.chunk(frames.key_value_lines(frames.as_pairs(batch)), len(batch))


def _as_batch(frame: Any) -> pa.RecordBatch:
    if isinstance(frame, frames.Rows):
        return frame.batch
    if isinstance(frame, frames.Pickled):
        return pairs.as_batch(frame.data, None)
    text = np.frombuffer(frame.text, np.uint8)
    breaks = text == ord("\n")
    if b"\r" in frame.text:
        breaks |= (text == ord("\r")) & ~np.append(breaks[1:], False)
    offsets = np.concatenate([[0], np.flatnonzero(breaks)[:-1] + 1]) + frame.offset
    lines = to_array(pair_cells(frames.unix_lines(frame.text), ord("\n")), 0, pa.string())
    lines = pa.Array.from_buffers(
        pa.string(), len(lines), [None, *lines.buffers()[1:]]
    )  # blank is not null
    return pa.RecordBatch.from_arrays(
        [buffers.from_numpy(offsets), lines], names=["offset", "line"]
    )
