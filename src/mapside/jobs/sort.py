"""Sorts a table: ranges of keys from a sample, one shuffle, and each range sorted by a task."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from mapside.core.cells import Cells
from mapside.core.columns import Names, Pairs, parse_names
from mapside.core.errors import MapsideError
from mapside.core.report import Tally
from mapside.engine import Reduction
from mapside.formats.batch import Batch
from mapside.formats.sample import Sample
from mapside.formats.sink import Chunk, Encoder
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

if TYPE_CHECKING:
    from mapside.formats.arrow.rows import PackedRows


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
        order = _Order(key, [name.startswith("-") for name in given], _form(job, table, encoder))
        request = job.request(table, range(len(table.columns)))
        piece = encoder.task_size // 2 if encoder.wants_large_tasks else PIECE
        sorter = job.sorter(order.form.width, piece)
        ranges = _choose_ranges(job, table, request, order, min(piece, sorter.room / 8))
        shuffle = job.shuffle("rows", ranges.partitions, job.budget.held // 2)
        job.scan(
            "reading", partial(order.send, ranges, shuffle.route), table.scan(request), table.size
        )
        pieces = Reduction(sorter.ranged_pieces, [shuffle])
        job.run("sorting", order.write, pieces, int(shuffle.sizes.sum()))
        return job.finish()


@dataclass(frozen=True)
class _Lines:
    """For text output, a row crosses the shuffle as its finished line."""

    encoder: TextEncoder
    width = 1

    def pack(self, batch: Batch) -> Cells:
        columns = range(len(self.encoder.schema.names))
        return self.encoder.pieces(batch.text(columns), [len(columns)])

    def chunks(self, piece: Piece) -> Iterator[Chunk]:
        for data, found in piece.ordered():
            yield from self.encoder.splice_stored(found, data)


@dataclass(frozen=True)
class _Typed:
    encoder: Encoder
    rows: PackedRows
    scale: int

    @property
    def width(self) -> int:
        return self.rows.width

    def pack(self, batch: Batch) -> Cells:
        return self.rows.pack(batch)

    def chunks(self, piece: Piece) -> Iterator[Chunk]:
        steps = piece.rows(self.width, self.scale)
        return self.encoder.encode(Batch(own.rows, None, self.rows.unpack(own)) for own in steps)


def _form(job: Job, table: Source, encoder: Encoder) -> _Lines | _Typed:
    if isinstance(encoder, TextEncoder):
        return _Lines(encoder)
    from mapside.formats.arrow.rows import PackedRows

    count = len(table.columns)
    rows = PackedRows(table, range(count), narrow=True)
    return _Typed(encoder, rows, job.budget.typed_scale(count))


@dataclass(frozen=True)
class _Order:
    key: Key
    descending: Sequence[bool]
    form: _Lines | _Typed

    def keys(self, batch: Batch) -> Cells:
        return self.key.encode_for_order(batch, self.descending)

    def send(self, ranges: Ranges | FirstRanges, route: Route, batch: Batch) -> Iterator[Any]:
        yield ranges.send(route, self.keys(batch), self.form.pack(batch))

    def write(self, piece: Piece) -> Iterator[Any]:
        yield from self.form.chunks(piece)
        yield Tally(consumed=piece.consumed)


def _choose_ranges(
    job: Job, table: Source, request: Request, order: _Order, piece: float
) -> Ranges | FirstRanges:
    """A pipe has no sample. On a cluster it gets one range, which is divided later."""
    if not (sample := Sample.of(table, request)) and not job.engine.is_cluster:
        return FirstRanges(None, job.sorter(1).room)
    keys: list[bytes] = []
    size = 0.0
    with contextlib.suppress(MapsideError):  # the job itself will report it, with the right line
        for batch in sample.batches if sample else ():
            keys += order.keys(batch).values(0)
            size += count_bytes(order.form.pack(batch))
    size = (size + sum(map(len, keys))) / sample.fraction if sample else 0
    return Ranges.of(keys, size / piece + 1)
