"""Moves values between cells and Arrow's layouts."""

from mapside.core.cells import NULL, Bytes, Cells, Offsets
from mapside.kernels.intrinsics import store_word
from mapside.kernels.jit import kernel
from mapside.kernels.spans import append, cell, read_packed, set_cell, write_size


@kernel
def collect_column(cells: Cells, least: int, data: Bytes, offsets: Offsets, valid: Bytes) -> None:
    """Lays the first column's values end to end. A null is `least` zeros."""
    to = offsets[0] = 0
    before, after = cells.first[0], cells.last[0]
    for row in range(cells.rows):
        start = cells.before[before + row * cells.stride] + 1
        size = cells.after[after + row * cells.stride] - start
        append(data, to, cells.text, start, size)
        if size < least:
            for at in range(to, to + least, 8):
                store_word(data, at, 0)
        to = offsets[row + 1] = to + max(size, least)
        valid[row] = size != NULL


@kernel
def pack_rows(cells: Cells, data: Bytes, offsets: Offsets) -> None:
    """Writes each row as its packed cells."""
    to = offsets[0] = 0
    for row in range(cells.rows):
        for column in range(cells.width):
            start, size = cell(cells, row, column)
            to = append(data, write_size(data, to, size), cells.text, start, max(size, 0))
        offsets[row + 1] = to


@kernel
def unpack_column(cells: Cells, items: Cells, offsets: Offsets) -> None:
    """Points `items` at the packed cells inside the first column's values."""
    count = offsets[0] = 0
    for row in range(cells.rows):
        at, size = cell(cells, row, 0)
        end = at + size
        while at < end:
            start, size = read_packed(cells.text, at)
            set_cell(items, count, start, size)
            at = start + max(size, 0)
            count += 1
        offsets[row + 1] = count
