"""Sources that come as Arrow batches: the base of typed files and of tables in memory."""

from __future__ import annotations

import contextlib
import itertools
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from mapside.core.columns import Columns
from mapside.core.errors import InputError
from mapside.formats.arrow import buffers
from mapside.formats.arrow.types import plain_type
from mapside.formats.batch import BadRow, Batch
from mapside.formats.source import Request, Source, Split

_SPREAD_FROM = 1 << 21  # rows; fewer may all be in one row group


class Stretch(NamedTuple):
    """One file or table."""

    name: str
    batches: Iterable[pa.RecordBatch]  # of the requested columns
    row_size: float  # as stored
    first_row: int = 1


@dataclass(frozen=True)
class ArrowSplit(Split):
    name: str
    first_row: int
    rows: int
    arrays: dict[int, pa.Array]
    types: Sequence[pa.DataType]
    size: int

    @property
    def memory(self) -> int:
        return 8 * self.size + 48 * self.rows

    def __getstate__(self) -> dict[str, Any]:
        """A slice would be pickled with all of its buffers."""
        arrays = {
            c: pa.concat_arrays([plain(own, self.types[c])]) for c, own in self.arrays.items()
        }
        return vars(self) | {"arrays": arrays}

    def parse(self) -> Batch:
        def locate(row: int, problem: str) -> BadRow:
            values = ", ".join(str(array[row]) for array in self.arrays.values())
            return BadRow(self.name, self.first_row + row, problem, values, "row")

        arrays = {column: plain(array, self.types[column]) for column, array in self.arrays.items()}
        return Batch(self.rows, None, arrays, (), locate)


class ArrowSource(Source):
    def __init__(self, name: str, schema: pa.Schema) -> None:
        super().__init__()
        self.columns = Columns(name, tuple(schema.names))
        self.stored_types = [plain_type(kind) for kind in schema.types]
        self._bounds: dict[int, tuple[int, int] | None] = {}

    def bounds(self, columns: Sequence[int]) -> list[tuple[int, int] | None]:
        signed = {own for own in columns if pa.types.is_signed_integer(self.stored_types[own])}
        signed -= self.casts.keys()
        if new := signed - self._bounds.keys():
            for column, ends in self.extremes(new).items():
                self._bounds[column] = (min(ends), max(ends)) if ends and None not in ends else None
        return [self._bounds.get(own) if own in signed else None for own in columns]

    def extremes(self, columns: Iterable[int]) -> dict[int, list[Any]]:
        """By column, the least and the greatest value of each stretch; None where unknown."""
        return {}

    @abstractmethod
    def stretches(self, request: Request, start: float) -> Iterator[Stretch]:
        """The rows from about the fraction `start` of the source on."""

    def splits(self, request: Request, start: float = 0) -> Generator[Split, None, None]:
        return self.cut(request, self.stretches(request, start))

    def cut(self, request: Request, stretches: Iterable[Stretch]) -> Generator[Split, None, None]:
        for name, batches, row_size, row in stretches:
            try:
                for piece, size in _even(batches, request.split_size):
                    arrays = dict(zip(request.columns, piece.columns, strict=True))
                    consumed = len(piece) * row_size
                    yield ArrowSplit(
                        request, consumed, name, row, len(piece), arrays, self.stored_types, size
                    )
                    row += len(piece)
            except (pa.ArrowException, OSError) as error:
                raise InputError(f"{name} cannot be read from row {row} on: {error}") from error

    def sample(self, request: Request, count: int) -> Generator[Split, None, None]:
        if (self.rows or 0) < _SPREAD_FROM:
            yield from super().sample(request, count)
            return
        for start in range(count):
            with contextlib.closing(self.splits(request, start / count)) as splits:
                yield from itertools.islice(splits, 1)


def decoded_size(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type) and len(array.dictionary):
        return int(len(array) * (4 + array.dictionary.nbytes / len(array.dictionary)))
    if pa.types.is_string_view(array.type) or pa.types.is_binary_view(array.type):
        return 16 * len(array) + int(
            buffers.values(array, "(4,)i4")[:, 0].sum()
        )  # slices share data
    if pa.types.is_integer(array.type):  # `nbytes` is slow
        return int(len(array) * array.type.byte_width)
    return int(array.nbytes)


def _size(batch: pa.RecordBatch) -> int:
    return max(sum(map(decoded_size, batch.columns)), 16 * len(batch))


def _even(
    batches: Iterable[pa.RecordBatch], split_size: int
) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Joins small batches and slices large ones, to about the split size."""
    waiting: list[pa.RecordBatch] = []
    total = 0
    for batch in filter(len, batches):
        size = _size(batch)
        if waiting and total + size > split_size:
            yield pa.concat_batches(waiting) if waiting[1:] else waiting[0], total
            waiting, total = [], 0
        if size > 2 * split_size and len(batch) > 1:
            step = -(-len(batch) // min(size // split_size, len(batch)))
            yield from _even(
                (batch.slice(at, step) for at in range(0, len(batch), step)), split_size
            )
        else:
            waiting.append(batch)
            total += size
    if waiting:
        yield pa.concat_batches(waiting) if waiting[1:] else waiting[0], total


def plain(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    if pa.types.is_dictionary(array.type):
        return plain(array.dictionary, kind).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return plain(pc.run_end_decode(array), kind)
    return array.cast(kind)
