"""Packs a row of numbers and dates as one cell. Rows of one size can be copied out in bulk."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mapside.core.cells import Bytes, Cells, buffer
from mapside.formats.arrow import buffers
from mapside.formats.batch import Type


class FixedRows:
    """A row is its values, and then a byte for each that is 1 unless it is null."""

    def __init__(self, types: Sequence[pa.DataType]) -> None:
        self.types = types
        self._starts = np.cumsum([0, *(kind.byte_width for kind in types)]).tolist()
        self.size: int = self._starts[-1] + len(types)

    @classmethod
    def of(cls, types: Sequence[Type]) -> FixedRows | None:
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_date, pa.types.is_timestamp
        suits = all(kind is not None and any(test(kind) for test in tests) for kind in types)
        return cls(types) if suits and types else None

    def pack(self, arrays: Sequence[pa.Array], rows: int) -> Cells:
        text = buffer(rows * self.size)
        grid = text[: rows * self.size].reshape(rows, self.size)
        for column, array in enumerate(arrays):
            values, valid = self._column(grid, column)
            values[:], valid[:] = buffers.values(array, values.dtype), buffers.validity(array)
        bounds = np.arange(0, (rows + 1) * self.size, self.size, dtype=np.int32)
        return Cells.grid(text, bounds - np.int32(1), bounds[1:], 1, rows)

    def unpack(self, grid: Bytes) -> list[pa.Array]:
        """`grid` has a line for each row. A line of zeros is all nulls."""
        columns = (self._column(grid, column) for column in range(len(self.types)))
        return [
            buffers.from_numpy(values.copy(), valid.copy().view(bool)).view(kind)
            for (values, valid), kind in zip(columns, self.types, strict=True)
        ]

    def _column(self, grid: Bytes, column: int) -> tuple[np.ndarray, Bytes]:
        start, end = self._starts[column : column + 2]
        return grid[:, start:end].view(f"u{end - start}")[:, 0], grid[:, self._starts[-1] + column]
