"""Puts lines of text together by copying, with no column ever parsed or formatted."""

import itertools
from collections.abc import Iterable, Iterator

from mapside.core.cells import Bytes, Cells
from mapside.formats.batch import Batch
from mapside.formats.sink import Chunk
from mapside.formats.text.writer import TextEncoder
from mapside.jobs.join.assemble import Assembler, Match
from mapside.jobs.join.query import OutputColumn, Query, Side
from mapside.kernels.splice import STORED, Template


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
