"""Puts output rows together as Arrow columns, for every format but text."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from mapside.core.cells import Bytes, Cells, Words
from mapside.formats.arrow import buffers
from mapside.formats.arrow.cells import to_array
from mapside.formats.arrow.fixed import FixedRows
from mapside.formats.batch import Batch
from mapside.formats.sink import Chunk, Encoder
from mapside.jobs.join.assemble import Assembler, Match
from mapside.jobs.join.query import OutputColumn, Query, Side
from mapside.operators.records import unpack, unpack_fixed

Arrays = dict[int, pa.Array]  # by the column's number in its source


class Gatherer(Assembler):
    """Rows are packed as neutral cells, and come back as Arrow columns."""

    def __init__(
        self, query: Query, streamed: Side, stored: Side, encoder: Encoder, prepared: bool
    ) -> None:
        super().__init__(query, streamed, stored)
        self.encoder = encoder
        own = {c.origins[streamed.name] for c in query.columns if self.is_streamed(c)}
        self._used = {
            c.origins[stored.name]
            for c in query.columns
            if stored.name in c.origins and (self.stored_alone or not self.is_streamed(c))
        }
        held = list(range(len(stored.source.columns))) if prepared else sorted(self._used)
        self._columns = {streamed.name: sorted(own), stored.name: held}
        self._fixed = None if prepared else FixedRows.of(stored.source, held)
        self.widths = {streamed.name: len(own), stored.name: 1 if self._fixed else len(held)}

    def pack(self, side: Side, batch: Batch) -> Cells:
        columns = self._columns[side.name]
        if self._fixed and side is self.stored:
            return self._fixed.pack(list(map(batch.array, columns)), batch.rows)
        return batch.binary(columns)

    def joined(self, matches: Iterable[Match], table: Bytes) -> Iterator[Chunk]:
        return self.encoder.encode(
            batch for match in matches for batch in self._pairs(*match, table)
        )

    def alone(self, rows: Iterable[Cells]) -> Iterator[Chunk]:
        return self.encoder.encode(
            self._batch(cells.rows, {self.stored.name: self._stored_arrays(cells)})
            for cells in rows
        )

    def _pairs(self, rows: Batch | Cells, found: Words, table: Bytes) -> Iterator[Batch]:
        arrays = {
            column: rows.array(column)
            if isinstance(rows, Batch)
            else _array(rows, i, self.streamed, column)
            for i, column in enumerate(self._columns[self.streamed.name])
        }
        row_size = sum(array.nbytes for array in arrays.values()) // rows.rows
        for stored, owners in self._partners(table, found, row_size):
            first, count = int(owners[0]), len(owners)
            if owners[-1] - first == count - 1 and (np.diff(owners) == 1).all():
                own = {column: array.slice(first, count) for column, array in arrays.items()}
            else:
                own = {column: buffers.take(array, owners) for column, array in arrays.items()}
            yield self._batch(count, {self.streamed.name: own, self.stored.name: stored})

    def _partners(self, table: Bytes, found: Words, extra: int) -> Iterator[tuple[Arrays, Words]]:
        if self._fixed:
            for grid, owners in unpack_fixed(table, found, self._fixed.size, extra):
                yield self._fixed_arrays(self._fixed, grid), owners
        else:
            for cells, owners in unpack(table, found, self.widths[self.stored.name], extra):
                yield self._stored_arrays(cells), owners

    def _stored_arrays(self, cells: Cells) -> Arrays:
        if self._fixed:
            lines = to_array(cells, 0, pa.binary(self._fixed.size))
            return self._fixed_arrays(
                self._fixed, buffers.values(lines, (np.uint8, (self._fixed.size,)))
            )
        columns = enumerate(self._columns[self.stored.name])
        return {
            column: _array(cells, i, self.stored, column)
            for i, column in columns
            if column in self._used
        }

    def _fixed_arrays(self, layout: FixedRows, grid: Bytes) -> Arrays:
        return dict(zip(self._columns[self.stored.name], layout.unpack(grid), strict=True))

    def _batch(self, rows: int, sides: dict[str, Arrays]) -> Batch:
        """Each output column comes from the first of these sides that has it."""

        def array(column: OutputColumn) -> pa.Array:
            for name in filter(column.origins.__contains__, sides):
                return sides[name][column.origins[name]]
            return pa.nulls(rows, column.type or pa.string())

        return Batch(rows, None, dict(enumerate(map(array, self.query.columns))))


def _array(cells: Cells, place: int, side: Side, column: int) -> pa.Array:
    return to_array(cells, place, side.source.type(column) or pa.string())
