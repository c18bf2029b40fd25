"""Puts output rows together from the side that streams and the side that is stored in the table.

`Splicer` is the fast way, for text output. `Gatherer` serves every other format.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mapside.core.cells import Bytes, Cells, Words
from mapside.formats.batch import Array, Batch
from mapside.formats.sink import Chunk, Encoder
from mapside.formats.text.writer import TextEncoder
from mapside.jobs.join.plan import Plan
from mapside.jobs.join.query import OutputColumn, Query, Side
from mapside.kernels.splice import STORED, Template
from mapside.operators.records import unpack

Match = tuple[
    Batch | Cells, Words
]  # streamed rows, as read or as packed, and where their partners are


class Assembler(ABC):
    """Packed rows hold only what the output needs, in the form that suits the output."""

    encoder: Encoder
    widths: dict[str, int]  # the cells in a packed row of each side

    def __init__(self, query: Query, streamed: Side, stored: Side) -> None:
        self.query, self.streamed, self.stored = query, streamed, stored
        self.stored_alone = stored.keeps_matched or stored.keeps_unmatched

    @abstractmethod
    def pack(self, side: Side, batch: Batch) -> Cells: ...

    @abstractmethod
    def joined(self, matches: Iterable[Match], table: Bytes) -> Iterator[Chunk]: ...

    @abstractmethod
    def alone(self, rows: Iterable[Cells]) -> Iterator[Chunk]:
        """Stored rows with no partner."""

    def is_streamed(self, column: OutputColumn) -> bool:
        return self.streamed.name in column.origins


class Splicer(Assembler):
    """Neighbouring columns of one side are rendered once, as a piece, and then only copied."""

    encoder: TextEncoder

    def __init__(self, query: Query, streamed: Side, stored: Side, encoder: TextEncoder) -> None:
        super().__init__(query, streamed, stored)
        self.encoder = encoder
        own: list[list[OutputColumn]] = []
        held: list[list[OutputColumn]] = []
        steps = []
        for is_streamed, run in itertools.groupby(query.columns, self.is_streamed):
            steps.append(len(own) if is_streamed else STORED)
            (own if is_streamed else held).append(list(run))
        if self.stored_alone:
            self._alone = self._plan_alone(held)
        self._pieces = {streamed.name: own, stored.name: held}
        self.widths = {name: len(pieces) for name, pieces in self._pieces.items()}
        self._joined = encoder.template(steps, [len(piece) for piece in held])

    def _plan_alone(self, held: list[list[OutputColumn]]) -> Template:
        """Adds the keys to the stored pieces: a row with no partner must bring its own."""
        steps, gaps, next_piece = [], [], 0
        sides = itertools.groupby(self.query.columns, lambda column: sorted(column.origins))
        for origins, run in ((origins, list(run)) for origins, run in sides):
            if self.stored.name not in origins:
                steps.append(STORED)
                gaps.append(len(run))
            elif self.streamed.name in origins:
                steps.append(len(held))
                held.append(run)
            else:
                steps.append(next_piece)
                next_piece += 1
        return self.encoder.template(steps, gaps)

    def pack(self, side: Side, batch: Batch) -> Cells:
        pieces = self._pieces[side.name]
        cells = batch.text([column.origins[side.name] for piece in pieces for column in piece])
        return self.encoder.pieces(cells, [len(piece) for piece in pieces])

    def joined(self, matches: Iterable[Match], table: Bytes) -> Iterator[Chunk]:
        for rows, found in matches:
            pieces = self.pack(self.streamed, rows) if isinstance(rows, Batch) else rows
            yield from self.encoder.splice(pieces, found, table, self._joined)

    def alone(self, rows: Iterable[Cells]) -> Iterator[Chunk]:
        for pieces in rows:
            yield from self.encoder.splice_alone(pieces, self._alone)


class Gatherer(Assembler):
    """Rows are packed as neutral cells, and come back as Arrow columns."""

    def __init__(
        self,
        query: Query,
        streamed: Side,
        stored: Side,
        encoder: Encoder,
        stored_columns: Sequence[int] | None = None,
    ) -> None:
        """`stored_columns` are those of a table that is already built."""
        super().__init__(query, streamed, stored)
        self.encoder = encoder
        own = {c.origins[streamed.name] for c in query.columns if self.is_streamed(c)}
        held = {
            c.origins[stored.name]
            for c in query.columns
            if stored.name in c.origins and (self.stored_alone or not self.is_streamed(c))
        }
        self._columns = {
            streamed.name: sorted(own),
            stored.name: list(stored_columns or sorted(held)),
        }
        self.widths = {name: len(columns) for name, columns in self._columns.items()}

    def pack(self, side: Side, batch: Batch) -> Cells:
        return batch.binary(self._columns[side.name])

    def joined(self, matches: Iterable[Match], table: Bytes) -> Iterator[Chunk]:
        return self.encoder.encode(
            batch for match in matches for batch in self._pairs(*match, table)
        )

    def alone(self, rows: Iterable[Cells]) -> Iterator[Chunk]:
        return self.encoder.encode(
            self._batch(cells.rows, {self.stored.name: self._arrays(self.stored, cells)})
            for cells in rows
        )

    def _pairs(self, rows: Batch | Cells, found: Words, table: Bytes) -> Iterator[Batch]:
        from mapside.formats.arrow.buffers import from_numpy

        arrays = self._arrays(self.streamed, rows)
        row_size = sum(array.nbytes for array in arrays.values()) // rows.rows
        for cells, owners in unpack(table, found, self.widths[self.stored.name], row_size):
            first, count = int(owners[0]), len(owners)
            if owners[-1] - first == count - 1 and (np.diff(owners) == 1).all():
                own = {column: array.slice(first, count) for column, array in arrays.items()}
            else:
                own = {column: array.take(from_numpy(owners)) for column, array in arrays.items()}
            yield self._batch(
                count, {self.streamed.name: own, self.stored.name: self._arrays(self.stored, cells)}
            )

    def _arrays(self, side: Side, rows: Batch | Cells) -> dict[int, Array]:
        import pyarrow as pa

        from mapside.formats.arrow.cells import to_array

        used = {c.origins.get(side.name) for c in self.query.columns}
        places = [
            (i, column) for i, column in enumerate(self._columns[side.name]) if column in used
        ]
        if isinstance(rows, Batch):
            return {column: rows.array(column) for _, column in places}
        return {
            column: to_array(rows, i, side.source.type(column) or pa.string())
            for i, column in places
        }

    def _batch(self, rows: int, sides: dict[str, dict[int, Array]]) -> Batch:
        """Each output column comes from the first of these sides that has it."""
        import pyarrow as pa

        def array(column: OutputColumn) -> Array:
            held = (
                arrays[column.origins[name]]
                for name, arrays in sides.items()
                if name in column.origins
            )
            return next(held, None) or pa.nulls(rows, column.type or pa.string())

        return Batch(rows, None, dict(enumerate(map(array, self.query.columns))))


def choose_assembler(query: Query, plan: Plan, encoder: Encoder) -> Assembler:
    streamed, stored = (query.right, query.left) if plan.swapped else (query.left, query.right)
    if plan.prepared:
        return Gatherer(query, streamed, stored, encoder, range(len(stored.source.columns)))
    if isinstance(encoder, TextEncoder):
        return Splicer(query, streamed, stored, encoder)
    return Gatherer(query, streamed, stored, encoder)
