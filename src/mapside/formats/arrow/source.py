"""Sources that come as Arrow batches: tables in memory, and the base of typed files."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from mapside.core.columns import Columns
from mapside.core.errors import InputError
from mapside.formats.arrow.types import plain_type
from mapside.formats.batch import BadRow, Batch
from mapside.formats.source import Request, Source, Split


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

    def parse(self) -> Batch:
        def locate(row: int, problem: str) -> BadRow:
            values = ", ".join(str(array[row]) for array in self.arrays.values())
            return BadRow(self.name, self.first_row + row, problem, values, "row")

        arrays = {
            column: _plain(array, self.types[column]) for column, array in self.arrays.items()
        }
        return Batch(self.rows, None, arrays, (), locate)


class ArrowSource(Source):
    def __init__(self, name: str, schema: pa.Schema) -> None:
        super().__init__()
        self.columns = Columns(name, tuple(schema.names))
        self.stored_types = [plain_type(kind) for kind in schema.types]

    @abstractmethod
    def batches(self, request: Request) -> Iterator[tuple[str, Iterable[pa.RecordBatch], float]]:
        """For each file: its name, batches of the requested columns, and its stored bytes per row."""

    def splits(self, request: Request) -> Generator[Split, None, None]:
        for name, batches, row_size in self.batches(request):
            row = 1
            try:
                for batch in batches:
                    for piece, size in _cut(batch, request.split_size):
                        arrays = dict(zip(request.columns, piece.columns, strict=True))
                        consumed = int(len(piece) * row_size)
                        yield ArrowSplit(
                            request,
                            consumed,
                            name,
                            row,
                            len(piece),
                            arrays,
                            self.stored_types,
                            size,
                        )
                        row += len(piece)
            except (pa.ArrowException, OSError) as error:
                raise InputError(f"{name} is damaged at or after row {row}: {error}") from error


class TableSource(ArrowSource):
    """Anything with Arrow's stream interface: pyarrow, pandas, Polars, DuckDB."""

    def __init__(self, name: str, table: Any) -> None:
        if type(table).__module__.partition(".")[0] == "pandas":
            table = _from_pandas(name, table)
        self._reader = (
            pa.RecordBatchReader.from_stream(table) if not isinstance(table, pa.Table) else None
        )
        self._given = table
        super().__init__(name, (self._reader or table).schema)
        # A frame is in memory already; a query or a reader may be larger than memory.
        self._is_frame = (
            hasattr(table, "__sizeof__")
            and hasattr(table, "__getitem__")
            and not hasattr(table, "fetchall")
        )

    @cached_property
    def table(self) -> pa.Table:
        return self._reader.read_all() if self._reader else self._given

    @property
    def size(self) -> int | None:
        return self.table.nbytes if self._is_frame else None

    def batches(self, request: Request) -> Iterator[tuple[str, Iterable[pa.RecordBatch], float]]:
        batches = self.table.to_batches() if self._is_frame else self._reader
        row_size = (self.size or 0) / max(len(self.table), 1) if self._is_frame else 0
        yield self.columns.owner, (batch.select(request.columns) for batch in batches), row_size


def _from_pandas(name: str, frame: Any) -> pa.Table:
    """An index with a name is data; row numbers that a filter has left are not."""
    try:
        return pa.Table.from_pandas(frame, preserve_index=any(frame.index.names))
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{name} cannot be read as columns of one type each: {error}") from error


def decoded_size(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type) and len(array.dictionary):
        return int(len(array) * (4 + array.dictionary.nbytes / len(array.dictionary)))
    return int(array.nbytes)


def _cut(batch: pa.RecordBatch, split_size: int) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Slices of about the split size, even where some rows are far larger than the rest."""
    size = max(sum(map(decoded_size, batch.columns)), 8 * len(batch))
    if size <= 2 * split_size or len(batch) == 1:
        yield from [(batch, size)] if len(batch) else []
        return
    step = -(-len(batch) // min(size // split_size, len(batch)))
    for start in range(0, len(batch), step):
        yield from _cut(batch.slice(start, step), split_size)


def _plain(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    if pa.types.is_dictionary(array.type):
        return _plain(array.dictionary, kind).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        import pyarrow.compute as pc

        return _plain(pc.run_end_decode(array), kind)
    return array.cast(kind)
