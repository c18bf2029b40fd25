"""Packs a row of numbers and dates as one cell. Rows of one size can be copied out in bulk."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mapside.core.cells import Bytes, Cells, buffer
from mapside.core.errors import InputError
from mapside.formats.arrow import buffers
from mapside.formats.source import Source


class FixedRows:
    """A row is its values, and then a byte for each that is 1 unless it is null."""

    def __init__(self, owner: str, types: Sequence[pa.DataType], widths: Sequence[int]) -> None:
        """An integer may be given fewer bytes than its type has."""
        self.owner, self.types = owner, types
        self._starts = np.cumsum([0, *widths]).tolist()
        self.size: int = self._starts[-1] + len(types)

    @classmethod
    def of(cls, source: Source, columns: Sequence[int]) -> FixedRows | None:
        types = list(map(source.type, columns))
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_date, pa.types.is_timestamp
        if not types or not all(
            kind is not None and any(test(kind) for test in tests) for kind in types
        ):
            return None
        widths = map(_width, types, source.bounds(columns))
        return cls(source.columns.owner, types, list(widths))

    def pack(self, arrays: Sequence[pa.Array], rows: int) -> Cells:
        text = buffer(rows * self.size)
        grid = text[: rows * self.size].reshape(rows, self.size)
        for column, array in enumerate(arrays):
            values, valid = self._column(grid, column)
            given = buffers.values(array, f"i{array.type.byte_width}")
            narrow, is_valid = given.astype(values.dtype, copy=False), buffers.validity(array)
            if narrow is not given and ((narrow != given) & is_valid).any():
                raise InputError(f"{self.owner} is damaged: a value lies outside its statistics")
            values[:], valid[:] = narrow, is_valid
        bounds = np.arange(0, (rows + 1) * self.size, self.size, dtype=np.int32)
        return Cells.grid(text, bounds - np.int32(1), bounds[1:], 1, rows)

    def unpack(self, grid: Bytes) -> list[pa.Array]:
        """`grid` has a line for each row. A line of zeros is all nulls."""
        columns = (self._column(grid, column) for column in range(len(self.types)))
        return [
            buffers.from_numpy(values.astype(f"i{kind.byte_width}"), valid.copy().view(bool)).view(
                kind
            )
            for (values, valid), kind in zip(columns, self.types, strict=True)
        ]

    def _column(self, grid: Bytes, column: int) -> tuple[np.ndarray, Bytes]:
        start, end = self._starts[column : column + 2]
        return grid[:, start:end].view(f"i{end - start}")[:, 0], grid[:, self._starts[-1] + column]


def _width(kind: pa.DataType, bounds: tuple[int, int] | None) -> int:
    bits = max(bounds[1], ~bounds[0]).bit_length() + 1 if bounds else kind.bit_width
    return int(min(next(width for width in (1, 2, 4, 8) if 8 * width >= bits), kind.byte_width))
