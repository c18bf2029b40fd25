"""Turns scanned fields into values: strips quotes, undoes escapes and checks each row."""

from mapside.core.cells import EMPTY, NO_BYTE, NULL, Bytes, Cells, Offsets
from mapside.kernels.intrinsics import copy32, find_byte, low_bits, trailing_zeros
from mapside.kernels.jit import helper, kernel
from mapside.kernels.scan import CR, LF, SPACE, TAB, Syntax
from mapside.kernels.spans import set_cell

WRONG_WIDTH, AFTER_QUOTE, QUOTED_BREAK = 1, 2, 3
FAULT_FIELDS = 4  # start, end, kind, width

_N = ord("N")


@helper
def _holds(text: Bytes, start: int, end: int, one: int, other: int) -> bool:
    found = 0
    while start < end:
        found |= (find_byte(text, start, one) | find_byte(text, start, other)) & low_bits(
            end - start
        )
        start += 64
    return found != 0


@helper
def _is_blank(text: Bytes, start: int, end: int) -> bool:
    while start < end and (text[start] == SPACE or text[start] == TAB):
        start += 1
    return start == end


@helper
def _unescaped(byte: int) -> int:
    """What MySQL means by a backslash and this byte."""
    for letter, meaning in ((48, 0), (98, 8), (110, LF), (114, CR), (116, TAB), (90, 26)):  # 0bnrtZ
        if byte == letter:
            return meaning
    return byte + 0


@helper
def _unescape(text: Bytes, at: int, end: int, quote: int, escape: int, values: Bytes) -> int:
    """Rewrites a field's inside at the same place in `values`. Returns its new end, or -1."""
    to = at
    while True:
        special = find_byte(text, at, quote) | find_byte(text, at, escape) | 1 << 32
        plain = min(trailing_zeros(special), end - at)
        copy32(values, to, text, at)
        at += plain
        to += plain
        if at == end:
            return to
        byte = text[at] + 0
        if byte in (quote, escape):
            at += 1
            if at == end or (byte == quote and text[at] != quote):
                return -1
            byte = _unescaped(text[at]) if byte == escape else quote
        values[to] = byte
        at += 1
        to += 1


@helper
def _value(
    text: Bytes, start: int, end: int, syntax: Syntax, values: Bytes
) -> tuple[int, int, int]:
    """The start and size of a quoted or escaped field's value, and its fault."""
    quote = NO_BYTE
    if text[start] == syntax.quote:
        quote = syntax.quote
        if not syntax.quoted_breaks and _holds(text, start, end, LF, CR):
            return start, 0, QUOTED_BREAK
        if text[end - 1] != quote:
            return start, 0, AFTER_QUOTE
        start += 1
        end -= 1
    elif end - start == 2 and text[start] == syntax.escape and text[start + 1] == _N:
        return start, NULL, 0
    if _holds(text, start, end, quote, syntax.escape):
        old_end, end = end, _unescape(text, start, end, quote, syntax.escape, values)
        copy32(values, old_end, text, old_end)  # its last copy ran into the next field
        if end < 0:
            return start, 0, AFTER_QUOTE
    return start, end - start if end > start else EMPTY, 0


@kernel
def decode(
    text: Bytes, marks: Offsets, fields: int, syntax: Syntax, cells: Cells, faults: Offsets
) -> tuple[int, int]:
    """Fills `cells`, whose text is a copy of `text`. Returns the sound rows and the faulty ones."""
    rows = faulty = column = fault = begin = 0
    for field in range(fields):
        start, end = marks[field] + 1, marks[field + 1] + 0
        if syntax.padded and column and start < end and text[start] == SPACE:
            start += 1
        size = end - start
        if text[start] == syntax.quote or syntax.escape != NO_BYTE:
            start, size, found = _value(text, start, end, syntax, cells.text)
            fault = max(fault, found)
        if column < cells.stride:
            set_cell(cells, rows * cells.stride + column, start, size)
        column += 1
        if text[end] == LF or text[end] == CR:
            if column == cells.stride and not fault:
                rows += end > begin
            elif column > 1 or not _is_blank(text, begin, end):
                at = faulty * FAULT_FIELDS
                faults[at], faults[at + 1] = begin, end
                faults[at + 2], faults[at + 3] = max(fault, WRONG_WIDTH), column
                faulty += 1
            column = fault = 0
            begin = end + 1
    return rows, faulty
