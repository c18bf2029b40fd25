"""Writes joined lines by copying pieces that are already rendered as output text."""

from typing import NamedTuple

from mapside.core.cells import Bytes, Cells, Words
from mapside.kernels.intrinsics import prefetch
from mapside.kernels.jit import helper, kernel
from mapside.kernels.records import ABSENT, AHEAD, SKIPPED
from mapside.kernels.scan import LF, QUOTE
from mapside.kernels.spans import append, cell, read_packed

STORED = -1  # a step that takes the next piece of the stored row


class Template(NamedTuple):
    steps: Words  # each a column of the streamed pieces, or STORED
    step_count: int
    unused: int  # the pieces at the end of a stored row that no step takes
    nulls: Bytes  # a packed cell that holds the stored row for a key that is absent
    separator: int


@helper
def _end_line(out: Bytes, begin: int, to: int) -> int:
    """Turns the last separator into an LF. A line of one null gets quotes, or it would be blank."""
    if to == begin + 1:
        out[begin] = out[begin + 1] = QUOTE
        to += 2
    out[to - 1] = LF
    return to


@kernel
def splice(
    pieces: Cells,
    found: Words,
    table: Bytes,
    template: Template,
    row: int,
    resume: int,
    out: Bytes,
    room: int,
) -> tuple[int, int, int, int]:
    """Writes a line for each pair of a streamed row and a stored one, until `out` is full.

    Returns the bytes and lines written, and the `row` and `resume` to go on from.
    """
    to = lines = 0
    while row < pieces.rows:
        prefetch(table, found[min(row + AHEAD, pieces.rows - 1)])
        absent = found[row] == ABSENT
        if found[row] != SKIPPED:
            stored = template.nulls if absent else table
            at, size = read_packed(stored, 0 if absent else found[row])
            at, end = max(at, resume), at + size
            while at < end:
                begin, resume = to, at
                for step in range(template.step_count):
                    if template.steps[step] == STORED:
                        source = stored
                        start, size = read_packed(stored, at)
                        at = start + size
                    else:
                        source = pieces.text
                        start, size = cell(pieces, row, template.steps[step])
                    if to + size > room:
                        return begin, lines, row, resume
                    to = append(out, to, source, start, size) + 1
                    out[to - 1] = template.separator
                to = _end_line(out, begin, to)
                lines += 1
                for _ in range(template.unused):
                    start, size = read_packed(stored, at)
                    at = start + size
        row += 1
        resume = 0
    return to, lines, row, 0
