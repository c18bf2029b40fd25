"""Puts output rows together from the side that streams and the side that is stored in the table.

`Splicer` is the fast way, for text output. `Gatherer` serves every other format.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from mapside.core.budget import Budget
from mapside.core.cells import Bytes, Cells, Words
from mapside.formats.batch import Batch
from mapside.formats.sink import Chunk, Encoder
from mapside.formats.text.writer import TextEncoder
from mapside.jobs.join.plan import Plan
from mapside.jobs.join.query import OutputColumn, Query, Side
from mapside.operators.records import unpack

Match = tuple[
    Batch | Cells, Words
]  # streamed rows, as read or as packed, and where their partners are


class Assembler(ABC):
    """Packed rows hold only what the output needs, in the form that suits the output."""

    encoder: Encoder
    widths: dict[str, int]  # the cells in a packed row of each side
    scale = 1  # of the steps in which they are unpacked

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

    def unpack(
        self, side: Side, data: Bytes, found: Words, extra: int = 0
    ) -> Iterator[tuple[Cells, Words]]:
        """A side's packed rows at these positions, with each one's index in `found`."""
        return unpack(data, found, self.widths[side.name], extra, self.scale)

    def is_streamed(self, column: OutputColumn) -> bool:
        return self.streamed.name in column.origins


def choose_assembler(query: Query, plan: Plan, encoder: Encoder, budget: Budget) -> Assembler:
    streamed, stored = (query.right, query.left) if plan.swapped else (query.left, query.right)
    if isinstance(encoder, TextEncoder) and not plan.prepared:
        from mapside.jobs.join.splicer import Splicer

        return Splicer(query, streamed, stored, encoder)
    from mapside.jobs.join.gatherer import Gatherer

    scale = budget.typed_scale(len(query.columns))
    return Gatherer(query, streamed, stored, encoder, plan.prepared, scale)
