"""Sorts a table: ranges of keys from a sample, one shuffle, and each range sorted by a task."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from mapside.core.cells import Cells
from mapside.core.columns import Names, Pairs, parse_names
from mapside.core.errors import MapsideError
from mapside.core.report import Tally
from mapside.engine import Reduction
from mapside.formats.batch import Batch
from mapside.formats.sample import Sample
from mapside.formats.sink import Encoder
from mapside.formats.source import Request, Source
from mapside.formats.text.writer import TextEncoder
from mapside.jobs.inputs import declare_types, open_input
from mapside.jobs.job import Job
from mapside.jobs.options import ReadAndRun, apart, verb
from mapside.jobs.result import Result
from mapside.kernels.spans import count_bytes
from mapside.operators.keys import Key
from mapside.operators.shuffle import Route
from mapside.operators.sorting import PIECE, FirstRanges, Piece, Ranges
from mapside.storage.paths import PathLike


@verb
def sort(
    source: Any,
    by: Names,
    *,
    output: PathLike | None = None,
    types: Pairs | None = None,
    bad_rows: PathLike | None = None,
    **common: Unpack[ReadAndRun],
) -> Result:
    """Sorts rows by the columns `by`; `-name` is descending. Equal rows keep their order.

    Text sorts by its UTF-8 bytes unless `types` says otherwise, and a null or empty value is least.
    """
    given = parse_names("--by", by)
    names = [name.removeprefix("-") for name in given]
    options, running = apart(common)
    with Job("sort", output, bad_rows, **running) as job:
        table = open_input(job, source, "the table", options, names)
        declare_types([table], types)
        key = Key.of(table, names)
        job.writes(encoder := job.encoder(table.schema))
        rows = _Rows(key, [name.startswith("-") for name in given], encoder)
        request = job.request(table, range(len(table.columns)))
        ranges = _choose_ranges(job, table, request, rows)
        shuffle = job.shuffle("rows", ranges.partitions, job.budget.held // 2)
        job.scan(
            "reading", partial(rows.send, ranges, shuffle.route), table.scan(request), table.size
        )
        pieces = Reduction(job.sorter(rows.width).ranged_pieces, [shuffle])
        job.run("sorting", rows.write, pieces, int(shuffle.sizes.sum()))
        return job.finish()


@dataclass(frozen=True)
class _Rows:
    """For text output, a row crosses the shuffle as its finished line."""

    key: Key
    descending: Sequence[bool]
    encoder: Encoder

    @property
    def width(self) -> int:
        return 1 if isinstance(self.encoder, TextEncoder) else len(self.encoder.schema.names)

    def keys(self, batch: Batch) -> Cells:
        return self.key.encode_for_order(batch, self.descending)

    def pack(self, batch: Batch) -> Cells:
        columns = range(len(self.encoder.schema.names))
        if isinstance(self.encoder, TextEncoder):
            return self.encoder.pieces(batch.text(columns), [len(columns)])
        return batch.binary(columns)

    def send(self, ranges: Ranges | FirstRanges, route: Route, batch: Batch) -> Iterator[Any]:
        yield ranges.send(route, self.keys(batch), self.pack(batch))

    def write(self, piece: Piece) -> Iterator[Any]:
        if isinstance(self.encoder, TextEncoder):
            for data, found in piece.ordered():
                yield from self.encoder.splice_stored(found, data)
        else:
            types = self.encoder.schema.types
            yield from self.encoder.encode(
                Batch.of_binary(cells, types) for cells in piece.rows(self.width)
            )
        yield Tally(consumed=piece.consumed)


def _choose_ranges(job: Job, table: Source, request: Request, rows: _Rows) -> Ranges | FirstRanges:
    """A pipe has no sample. On a cluster it gets one range, which is divided later."""
    if not (sample := Sample.of(table, request)) and not job.engine.is_cluster:
        return FirstRanges(None, job.sorter(1).room)
    keys: list[bytes] = []
    size = 0.0
    with contextlib.suppress(MapsideError):  # the job itself will report it, with the right line
        for batch in sample.batches if sample else ():
            keys += rows.keys(batch).values(0)
            size += count_bytes(rows.pack(batch))
    size = (size + sum(map(len, keys))) / sample.fraction if sample else 0
    return Ranges.of(keys, size / min(PIECE, job.sorter(1).room / 8) + 1)
