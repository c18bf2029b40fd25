"""Gives each distinct key the next number, in a table that can grow, as the key table cannot.

A slot is two words: the key's mark, and its number over the place of its bytes. A key of up to 7
bytes or 8 digits is its own mark, so finding it costs one cache miss. A longer key's is its size
and hash. Keys that spell small integers need no slot: their numbers are in a plain array.
"""

from typing import NamedTuple

from mapside.core.cells import Bytes, Cells, Offsets, Words
from mapside.kernels.integers import read_digits
from mapside.kernels.intrinsics import load_word, low_bits, mix, prefetch, scale, store_word
from mapside.kernels.jit import helper, kernel
from mapside.kernels.keys import hash_bytes
from mapside.kernels.spans import append, cell, same_bytes

NO_NUMBER = -1

_SHORT = 7
_INTEGER, _LONG = 8 << 56, -(1 << 63)
_HASH_BITS = 36
_SPREAD = 0x2545F4914F6CDD1D
_PLACE = (1 << 32) - 1
_AHEAD = 32


class Slots(NamedTuple):
    words: Bytes
    capacity: int
    direct: Offsets  # for each integer, one more than its number
    integers: int
    text: Bytes
    offsets: Offsets  # of each number's key in `text`
    left: Words  # how many more keys `offsets` has room for, and how many more `words`


@helper
def _home(mark: int, capacity: int) -> int:
    return 16 * scale(mix(mark, _SPREAD) * _SPREAD, capacity)


@helper
def _next(slot: int, capacity: int) -> int:
    return slot + 16 if slot + 16 < 16 * capacity else 0


@kernel
def mark_keys(keys: Cells, hash_mask: int, marks: Words) -> int:
    """A missing key's mark is zero. Returns the keys' bytes."""
    total = 0
    for row in range(keys.rows):
        start, size = cell(keys, row, 0)
        size = max(size, 0)
        total += size
        may_be_integer = 0 < size <= 8 and (keys.text[start] != 48 or size == 1)
        value = read_digits(keys.text, start, size) if may_be_integer else -1
        if value >= 0:
            marks[row] = _INTEGER | value
        elif size <= _SHORT:
            marks[row] = load_word(keys.text, start) & low_bits(8 * size) | size << 56
        else:
            hashed = hash_bytes(keys.text, start, size, True) & hash_mask & low_bits(_HASH_BITS)
            marks[row] = _LONG | size << _HASH_BITS | hashed
    return total


@helper
def _slot_of(slots: Slots, keys: Cells, marks: Words, row: int) -> int:
    """The key's, or the empty one where it would go."""
    words, mark, last = slots.words, marks[row], keys.rows - 1
    prefetch(words, _home(marks[min(row + _AHEAD, last)], slots.capacity))
    if mark < 0:
        near = _home(marks[min(row + _AHEAD // 2, last)], slots.capacity)
        prefetch(slots.text, load_word(words, near + 8) & _PLACE)
    slot = _home(mark, slots.capacity)
    while load_word(words, slot):
        if load_word(words, slot) == mark:
            start, size = cell(keys, row, 0) if mark < 0 else (0, 0)
            place = load_word(words, slot + 8) & _PLACE
            if mark > 0 or same_bytes(slots.text, place, keys.text, start, size, True):
                break
        slot = _next(slot, slots.capacity)
    return slot


@kernel
def number_keys(
    slots: Slots, count: int, adds: int, keys: Cells, marks: Words, row: int, numbers: Offsets
) -> tuple[int, int]:
    """From `row` on, while there is room. Returns the next row, and how many keys the table has."""
    last = keys.rows - 1
    while row <= last:
        integer, slot = marks[row] ^ _INTEGER, -1
        if 0 <= integer < slots.integers:
            prefetch(slots.direct, marks[min(row + 2 * _AHEAD, last)] & _PLACE)
            number = slots.direct[integer] - 1
        else:
            slot = _slot_of(slots, keys, marks, row)
            is_held = load_word(slots.words, slot) != 0
            number = load_word(slots.words, slot + 8) >> 32 if is_held else NO_NUMBER
        if number == NO_NUMBER and adds and marks[row]:
            if not slots.left[0] or (slot >= 0 and not slots.left[1]):
                break
            if slot < 0:
                slots.direct[integer] = count + 1
            else:
                store_word(slots.words, slot, marks[row])
                store_word(slots.words, slot + 8, count << 32 | slots.offsets[count])
                slots.left[1] -= 1
            start, size = cell(keys, row, 0)
            slots.offsets[count + 1] = append(
                slots.text, slots.offsets[count], keys.text, start, size
            )
            number, count, slots.left[0] = count, count + 1, slots.left[0] - 1
        numbers[row] = number
        row += 1
    return row, count


@kernel
def move_slots(old: Bytes, old_capacity: int, new: Bytes, capacity: int) -> None:
    """Homes keep their order in a larger table, so both are gone through in sequence."""
    for at in range(0, 16 * old_capacity, 16):
        mark = load_word(old, at)
        if mark:
            slot = _home(mark, capacity)
            while load_word(new, slot):
                slot = _next(slot, capacity)
            store_word(new, slot, mark)
            store_word(new, slot + 8, load_word(old, at + 8))
