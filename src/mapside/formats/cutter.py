"""Cuts a stream of text into runs of whole records.

Cutting starts from the top and never guesses, so a quoted line that looks like a row cannot
mislead it, and each run knows its line number. Files, pipes and compressed files all go this way.
"""

from collections.abc import Iterator
from typing import NamedTuple

from mapside.core.budget import LONGEST_RECORD, show_size
from mapside.core.cells import Bytes, buffer
from mapside.core.errors import BudgetError, InputError
from mapside.formats.source import Request
from mapside.kernels.scan import LF, Syntax, cut
from mapside.storage.streams import Stream


class Cut(NamedTuple):
    text: Bytes
    size: int
    most_fields: int
    first_line: int
    consumed: int


def cut_stream(
    stream: Stream, syntax: Syntax, line: int, request: Request, size: int | None
) -> Iterator[Cut]:
    """`size` is the file's size, if known: a small file then gets a small buffer."""
    tail = buffer(0)[:0]
    consumed = 0
    step = min(request.split_size, size + 1) if size and not stream.codec else request.split_size
    while True:
        if len(tail) > request.longest_record + 1:
            raise _too_long(stream.name, line, request.longest_record)
        # A long record doubles the buffer, so that it is scanned only a few times over.
        room = min(len(tail) + max(step, len(tail)), request.longest_record + 2)
        text = buffer(room + 1)
        text[: len(tail)] = tail
        filled = len(tail) + stream.fill(text.data[len(tail) : room])
        if ended := filled < room:
            if not filled:
                return
            if text[filled - 1] != LF:
                text[filled] = LF
                filled += 1
        whole, lines, fields = cut(text, filled, syntax)
        tail = text[whole:filled]
        if whole:
            yield Cut(text, whole, fields, line, stream.consumed - consumed)
            line, consumed = line + lines, stream.consumed
        if ended and len(tail):
            raise InputError(
                f"{stream.name}, line {line}: the file ends inside a quoted or escaped value; "
                "close the quote, or pass --quote none if quotes are plain text"
            )
        if ended:
            return


def _too_long(name: str, line: int, longest: int) -> Exception:
    cause = "look for an unclosed quote, or pass --quote none"
    if longest == LONGEST_RECORD:
        return InputError(f"{name}, line {line}: a record is longer than 64 MiB; {cause}")
    return BudgetError(
        f"{name}, line {line}: a record over {show_size(longest)} needs more --memory; else {cause}"
    )
