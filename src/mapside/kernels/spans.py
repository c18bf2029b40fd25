"""Copies, compares and packs spans of bytes.

A packed cell is its size and then its bytes. The size takes one byte, or a flag and a word.
"""

from mapside.core.cells import EMPTY, Bytes, Cells
from mapside.kernels.intrinsics import copy32, load_word, low_bits, prefetch, store_word
from mapside.kernels.jit import helper, kernel

_LONG = 255


@helper
def cell(cells: Cells, row: int, column: int) -> tuple[int, int]:
    """Where a cell starts, and its size."""
    start = cells.before[row * cells.stride + cells.first[column]] + 1
    return start, cells.after[row * cells.stride + cells.last[column]] - start


@helper
def set_cell(cells: Cells, field: int, start: int, size: int) -> None:
    cells.before[field] = start - 1
    cells.after[field] = start + size


@helper
def prefetch_span(data: Bytes, at: int) -> None:
    """Even a short span often runs into a second cache line."""
    prefetch(data, at)
    prefetch(data, at + 56)


@helper
def append(target: Bytes, to: int, source: Bytes, at: int, size: int) -> int:
    """Copies `size` bytes, and up to 32 more. Returns the position past the `size`."""
    copy32(target, to, source, at)
    done = 32
    while done < size:
        copy32(target, to + done, source, at + done)
        done += 32
    return to + size


@helper
def append_exactly(target: Bytes, to: int, source: Bytes, at: int, size: int) -> int:
    """Like `append`, but leaves what follows in `target` as it is."""
    done = 0
    while done + 32 <= size:
        copy32(target, to + done, source, at + done)
        done += 32
    while done < size:
        new = low_bits(8 * (size - done))
        word = load_word(source, at + done) & new | load_word(target, to + done) & ~new
        store_word(target, to + done, word)
        done += 8
    return to + size


@helper
def last_words(data: Bytes, at: int, size: int, wide: bool) -> tuple[int, int]:
    """Up to 16 bytes, and zeros after them; only 8 unless `wide`.

    A loop keeps `wide` set after its first longer key, as each size is hard to predict.
    """
    low = load_word(data, at) & low_bits(8 * size)
    return low, load_word(data, at + 8) & low_bits(8 * max(size - 8, 0)) if wide else 0


@helper
def same_bytes(one: Bytes, at: int, other: Bytes, other_at: int, size: int, wide: bool) -> bool:
    difference = done = 0
    while wide and size - done > 16:
        difference |= load_word(one, at + done) ^ load_word(other, other_at + done)
        difference |= load_word(one, at + done + 8) ^ load_word(other, other_at + done + 8)
        done += 16
    low, high = last_words(one, at + done, size - done, wide)
    other_low, other_high = last_words(other, other_at + done, size - done, wide)
    return difference | low ^ other_low | high ^ other_high == 0


@helper
def packed_size(size: int) -> int:
    return max(size, 0) + (1 if size - EMPTY < _LONG else 9)


@helper
def write_size(target: Bytes, to: int, size: int) -> int:
    if size - EMPTY < _LONG:
        target[to] = size - EMPTY
        return to + 1
    target[to] = _LONG
    store_word(target, to + 1, size)
    return to + 9


@helper
def read_packed(source: Bytes, at: int) -> tuple[int, int]:
    """Where a packed cell's bytes start, and its size."""
    if source[at] == _LONG:
        return at + 9, load_word(source, at + 1)
    return at + 1, source[at] + EMPTY


@kernel
def count_bytes(cells: Cells) -> int:
    total = 0
    for row in range(cells.rows):
        for column in range(cells.width):
            total += max(cell(cells, row, column)[1], 0)
    return total
