"""Writes lines whose values are numbers into lists of rendered text."""

from typing import NamedTuple

from mapside.core.cells import Bytes, Offsets, Words
from mapside.kernels.intrinsics import prefetch
from mapside.kernels.jit import kernel
from mapside.kernels.scan import LF
from mapside.kernels.spans import append

LARGE = -1  # in place of where a column's values begin among the small ones
_AHEAD = 16


class Texts(NamedTuple):
    text: Bytes
    offsets: Offsets


@kernel
def write_lines(
    large: Texts,
    small: Texts,
    bases: Words,
    codes: Offsets,
    shape: Words,
    separator: int,
    row: int,
    out: Bytes,
    room: int,
) -> tuple[int, int]:
    """From `row` on, while they fit. `codes` is a column at a time; `shape` is rows and columns.

    Returns the next row, and the bytes written.
    """
    rows, width, to = shape[0], shape[1], 0
    while row < rows:
        begin, near, far = to, min(row + _AHEAD, rows - 1), min(row + 2 * _AHEAD, rows - 1)
        for column in range(width):
            code, texts = codes[column * rows + row] + bases[column], small
            if bases[column] == LARGE:
                code, texts = code - LARGE, large
                prefetch(large.offsets, codes[column * rows + far])
                prefetch(large.text, large.offsets[codes[column * rows + near]])
            start = texts.offsets[code]
            size = texts.offsets[code + 1] - start
            if to + size > room:
                return row, begin
            to = append(out, to, texts.text, start, size) + 1
            out[to - 1] = separator
        out[to - 1] = LF
        row += 1
    return row, to
