"""Lines as Hadoop Streaming reads them."""

from mapside.core.cells import Bytes, Cells, Offsets, Words
from mapside.kernels.intrinsics import drop_lowest_bit, find_byte, low_bits, trailing_zeros
from mapside.kernels.jit import kernel
from mapside.kernels.scan import LF
from mapside.kernels.spans import cell, set_cell


@kernel
def split_pairs(text: Bytes, size: int, separator: int, nth: int, pairs: Cells) -> None:
    """Cuts each line at its nth separator. With fewer, all of it is the key."""
    row = begin = seen = 0
    middle = -1
    for at in range(0, size, 64):
        rest = (find_byte(text, at, LF) | find_byte(text, at, separator)) & low_bits(size - at)
        while rest:
            place = at + trailing_zeros(rest)
            rest = drop_lowest_bit(rest)
            if text[place] != LF:
                seen += 1
                middle = place if seen == nth else middle
                continue
            middle = place if middle < 0 else middle
            set_cell(pairs, 2 * row, begin, middle - begin)
            set_cell(pairs, 2 * row + 1, middle + 1, max(place - middle - 1, 0))
            row, begin, seen, middle = row + 1, place + 1, 0, -1


@kernel
def java_partitions(keys: Cells, seed: int, partitions: int, out: Words) -> None:
    """Java's hash of an array of signed bytes, as Hadoop's partitioners reduce it."""
    for row in range(keys.rows):
        start, size = cell(keys, row, 0)
        hashed = seed
        for at in range(start, start + size):
            hashed = 31 * hashed + (keys.text[at] ^ 128) - 128 & 0xFFFFFFFF
        out[row] = (hashed & 0x7FFFFFFF) % partitions


@kernel
def split_fields(text: Bytes, size: int, separator: int, fields: Cells, widths: Offsets) -> None:
    """Cuts lines of any width. Fields that a line lacks are null, and those too many are lost."""
    row = begin = seen = 0
    for at in range(0, size, 64):
        rest = (find_byte(text, at, LF) | find_byte(text, at, separator)) & low_bits(size - at)
        while rest:
            place = at + trailing_zeros(rest)
            rest = drop_lowest_bit(rest)
            if seen < fields.width:
                set_cell(fields, row * fields.width + seen, begin, place - begin)
            begin, seen = place + 1, seen + 1
            if text[place] == LF:
                for column in range(seen, fields.width):
                    set_cell(fields, row * fields.width + column, place, 0)
                widths[row], row, seen = seen, row + 1, 0
