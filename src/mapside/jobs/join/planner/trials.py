"""Runs a join's own steps on the samples, to learn what they cost for these rows and formats."""

from __future__ import annotations

import itertools
from functools import cached_property

import numpy as np

from mapside.formats.sample import timed
from mapside.jobs.join.assemble import Assembler
from mapside.jobs.join.planner.estimates import SideEstimate
from mapside.jobs.join.query import Side
from mapside.kernels.records import ABSENT
from mapside.operators.keys import Keys
from mapside.operators.records import Records, unpack
from mapside.operators.shuffle import Route, Shuffle
from mapside.operators.table import KeyTable, Partition, table_size

_ROOM = 1 << 40
_TRIAL_ROWS = 1 << 16
_TRIAL_CHUNKS = 8


class SideTrial:
    """All figures are for the whole side."""

    def __init__(self, assembler: Assembler, side: Side, estimate: SideEstimate) -> None:
        self.estimate, self._width = estimate, assembler.widths[side.name]
        self.packed, seconds = timed(
            lambda batch: assembler.pack(side, batch), estimate.sample.batches
        )
        self.pack_seconds = seconds / estimate.fraction
        self._shuffle = Shuffle(Route("", 1), _ROOM, None)
        blobs, seconds = timed(
            lambda rows: self._shuffle.route.send(*rows),
            zip(estimate.keys, self.packed, strict=True),
        )
        for blob in blobs:
            self._shuffle.add(blob)
        self._shuffle.flush()
        self.send_seconds = seconds / estimate.fraction
        self.bytes = self._shuffle.held / estimate.fraction
        self.most_table_bytes = table_size(self.bytes, estimate.records)

    @cached_property
    def built(self) -> tuple[KeyTable, float]:
        """The sample's table, and the seconds for the side's."""
        (part,), seconds = timed(Partition.build, [Partition(self._shuffle, 0, _ROOM, None)])
        return KeyTable(part.data, [part.shape]), seconds / self.estimate.fraction

    @cached_property
    def unpack_seconds(self) -> float:
        def unpack_all(records: Records) -> None:
            for found, key_sizes in records.walk():
                Keys.of(records.keys(found, key_sizes))
                for _ in unpack(records.data, found, self._width):
                    pass

        return (
            timed(unpack_all, [self._shuffle.read(0, self._shuffle.runs)])[1]
            / self.estimate.fraction
        )

    def probe_seconds(self, table: KeyTable) -> float:
        """With the table in a cache."""
        return timed(table.probe, self.estimate.keys)[1] / self.estimate.fraction


def try_output(assembler: Assembler, streamed: SideTrial, stored: SideTrial) -> tuple[float, float]:
    """The seconds and the bytes for each output row, from pairing the samples' rows at will."""
    table, batches = stored.built[0], streamed.estimate.sample.batches
    if not batches:
        return 0, 0
    found, _ = next(table.records(0).walk(), (np.array([ABSENT]), None))
    per_key = stored.estimate.rows * stored.estimate.fraction / max(table.shapes[0].keys, 1)
    count = min(batches[0].rows, int(_TRIAL_ROWS / max(per_key, 1)) + 1)
    # Equal keys get equal partners, as that bears on how well the output compresses.
    partners = found[streamed.estimate.keys[0].hashes[:count] % len(found)]
    rows = streamed.packed[0]._replace(rows=count)

    def write(_: object) -> tuple[int, int]:
        chunks = itertools.islice(assembler.joined([(rows, partners)], table.data), _TRIAL_CHUNKS)
        return assembler.encoder.weigh(chunks)

    ((written, size),), seconds = timed(write, [None])
    return seconds / max(written, 1), size / max(written, 1)
