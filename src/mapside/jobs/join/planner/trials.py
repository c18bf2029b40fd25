"""Runs a join's own steps on the samples, to learn what they cost for these rows and formats."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from mapside.formats.sample import Step
from mapside.jobs.join.assemble import Assembler
from mapside.jobs.join.planner.estimates import SideEstimate
from mapside.jobs.join.query import Side
from mapside.kernels.records import ABSENT
from mapside.operators.keys import Keys
from mapside.operators.records import Records, unpack
from mapside.operators.shuffle import Blob, Route, Shuffle
from mapside.operators.table import KeyTable, Part, Partition, table_size

T = TypeVar("T")

_ROOM = 1 << 40
_PARTITIONS = 256
_TRIAL_ROWS = 1 << 16
_TRIAL_BYTES = 4 << 20
_TRIAL_CHUNKS = 8


class SideTrial:
    """All figures are for the whole side."""

    def __init__(self, assembler: Assembler, side: Side, estimate: SideEstimate) -> None:
        self.estimate, self._width = estimate, assembler.widths[side.name]
        self._shuffle = Shuffle(Route("", 1), _ROOM, None)
        self.packing = self._step(partial(assembler.pack, side), estimate.sample.batches)
        self._blobs = self._send(self._shuffle.route).results
        self.bytes = sum(int(blob.sizes[0]) for blob in self._blobs) / estimate.fraction
        self.row_size = self.bytes / max(estimate.rows, 1)
        self.most_table_bytes = table_size(self.bytes, estimate.records)

    @cached_property
    def sending(self) -> Step[Blob]:
        return self._send(Route("", _PARTITIONS))

    @cached_property
    def building(self) -> Step[Part]:
        for blob in self._blobs:
            self._shuffle.add(blob)
        self._shuffle.flush()
        return self._step(Partition.build, [Partition(self._shuffle, 0, _ROOM, None)])

    @cached_property
    def table(self) -> KeyTable:
        (part,) = self.building.results
        return KeyTable(part.data, [part.shape])

    @cached_property
    def unpacking(self) -> Step[None]:
        def unpack_all(blob: Blob) -> None:
            records = Records(blob.data, 0, int(blob.counts[0]))
            for found, key_sizes in records.walk():
                Keys.of(records.keys(found, key_sizes))
                deque(unpack(records.data, found, self._width), maxlen=0)

        return self._step(unpack_all, self._blobs)

    @cached_property
    def probing(self) -> Step[Any]:
        """With the table in a cache."""
        return self._step(self.table.probe, self.estimate.keys)

    def _send(self, route: Route) -> Step[Blob]:
        rows = zip(self.estimate.keys, self.packing.results, strict=True)
        return self._step(lambda rows: route.send(*rows), rows)

    def _step(self, work: Callable[[Any], T], items: Iterable[Any]) -> Step[T]:
        return Step(work, items, self.estimate.fraction)


def try_output(assembler: Assembler, streamed: SideTrial, stored: SideTrial) -> tuple[float, float]:
    """The seconds and the bytes for each output row, from pairing the samples' rows at will."""
    table, batches = stored.table, streamed.estimate.sample.batches
    if not batches:
        return 0, 0
    found, _ = next(table.records(0).walk(), (np.array([ABSENT]), None))
    per_key = stored.estimate.rows * stored.estimate.fraction / max(table.shapes[0].keys, 1)
    most = min(_TRIAL_ROWS, _TRIAL_BYTES / (streamed.row_size + stored.row_size + 1))
    count = min(batches[0].rows, int(most / max(per_key, 1)) + 1)
    # Equal keys get equal partners, as that bears on how well the output compresses.
    partners = found[streamed.estimate.keys[0].hashes[:count] % len(found)]
    rows = streamed.packing.results[0]._replace(rows=count)

    def write(_: object) -> tuple[int, int]:
        chunks = itertools.islice(assembler.joined([(rows, partners)], table.data), _TRIAL_CHUNKS)
        return assembler.encoder.weigh(chunks)

    writing = Step(write, [None])
    written, size = writing.results[0]
    return writing.seconds / max(written, 1), size / max(written, 1)
