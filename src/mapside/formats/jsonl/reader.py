"""Reads JSON Lines files as one table.

A field may first appear, or change from integer to float, on the last line. So the files are read
once for their types before the job begins. A pipe gets the types of its first lines.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from mapside.core.budget import LONGEST_RECORD, MIB
from mapside.core.columns import Columns
from mapside.core.errors import InputError
from mapside.core.report import Tally
from mapside.formats.arrow import buffers
from mapside.formats.batch import SET_ASIDE, BadRow, Batch
from mapside.formats.cutter import Cut
from mapside.formats.extents import Collect, Extent, Scan
from mapside.formats.jsonl.flat import parse_flat
from mapside.formats.jsonl.parse import FieldTypes, objects, parse, with_text
from mapside.formats.line_source import CutSplit
from mapside.formats.lines import LineFiles
from mapside.formats.source import Request
from mapside.storage.inputs import InputFile
from mapside.storage.streams import Stream

_PIPE_SAMPLE = 4 * MIB
_LONG_INTEGER = re.compile(rb"[:\[,]\s*-?\d{16,}\s*[,\]}]")


class JsonSource(LineFiles):
    def __init__(
        self,
        files: Sequence[InputFile],
        first: Stream,
        encoding: str | None,
        wanted: Sequence[str],
        collect: Collect,
    ) -> None:
        super().__init__(files, first, encoding, Columns(files[0].name, ()))
        fields = FieldTypes()
        for is_pipe, alike in itertools.groupby(files, lambda file: file.size is None):
            if not is_pipe:
                cuts = partial(self._all_cuts, Request((), MIB, LONGEST_RECORD))
                collect(
                    "learning the fields",
                    _learn,
                    Scan(list(alike), cuts, self.survey),
                    fields.merge,
                )
                continue
            for file in alike:
                stream = self._opened[file] = self._open(file)
                head = stream.peek(_PIPE_SAMPLE)
                fields.learn(head if len(head) < _PIPE_SAMPLE else head.rpartition(b"\n")[0])
        types = fields.types or dict.fromkeys(wanted or ["value"], pa.null())  # a file with no rows
        self.mixed = {column for column, kind in enumerate(types.values()) if kind is None}
        self.columns = Columns(files[0].name, tuple(types))
        self.stored_types = [pa.string() if kind is None else kind for kind in types.values()]

    def cut(self, request: Request, extents: Sequence[Extent]) -> Generator[CutSplit, None, None]:
        names = self.columns.names
        for column in self.mixed.intersection(request.columns) - request.casts.keys():
            raise InputError(
                f"{self.columns.owner}: the field {names[column]!r} mixes types; "
                f"pass --types {names[column]}=string, or leave it out with --select"
            )
        # Through a float, a declared type would lose digits.
        floats = {column for column in request.casts if "double" in str(self.stored_types[column])}
        as_text = {names[column] for column in self.mixed | floats}
        for extent in extents:
            file = extent.file
            # Only in a pipe can a field be new, and to see one all fields must be parsed.
            parsed = range(len(names)) if file.size is None else request.columns
            schema = pa.schema(
                [
                    (names[c], pa.string() if names[c] in as_text else self.stored_types[c])
                    for c in parsed
                ]
            )
            for _, cut in self.cuts(request, [extent]):
                others = "error" if file.size is None else "ignore"
                yield JsonSplit(
                    request,
                    cut.consumed,
                    file.name,
                    cut,
                    names,
                    schema,
                    others,
                    as_text.intersection(schema.names),
                )

    def _all_cuts(self, request: Request, extents: Sequence[Extent]) -> Iterator[Cut]:
        return (cut for _, cut in self.cuts(request, extents))


def _learn(cut: Cut) -> Iterator[Any]:
    fields = FieldTypes()
    fields.learn(_text(cut))
    yield fields
    yield Tally(consumed=cut.consumed)


@dataclass(frozen=True)
class JsonSplit(CutSplit):
    names: Sequence[str]
    schema: pa.Schema
    others: str
    as_text: set[str]

    @property
    def memory(self) -> int:
        return 12 * self.cut.size + 16 * self.cut.most_fields * len(self.schema)

    def parse(self) -> Batch:
        bad: list[BadRow] = []
        table = None if self.as_text else self._parse_at_once()
        if table is None:
            table = self._parse_each_line(_text(self.cut), bad)

        def locate(row: int, problem: str) -> BadRow:
            skipped = {own.line - self.cut.first_line for own in bad}
            lines = [
                (i, line)
                for i, line in enumerate(_text(self.cut).splitlines())
                if line.strip() and i not in skipped
            ]
            return self._bad_row(*lines[min(row, len(lines) - 1)], problem)

        arrays = {c: table[self.names[c]].combine_chunks() for c in self.request.columns}
        for column, array in arrays.items():
            if _has_large_floats(array) and (found := _LONG_INTEGER.search(_text(self.cut))):
                index = found.string.count(b"\n", 0, found.start())
                line = self._bad_row(index, b"", "an integer too long for a float")
                raise line.error(f"; pass --types {self.names[column]}=string")
        return Batch(len(table), None, arrays, bad, locate)

    def _parse_at_once(self) -> pa.Table | None:
        text = self.cut.text[: self.cut.size]
        try:
            flat = parse_flat(text, self.cut.most_fields, self.schema, self.others)
            return parse(text.tobytes(), self.schema, self.others) if flat is None else flat
        except pa.ArrowException:
            return None

    def _parse_each_line(self, text: bytes, bad: list[BadRow]) -> pa.Table:
        def refuse(index: int, line: bytes, problem: str) -> None:
            bad.append(self._bad_row(index, line, problem))
            if not self.request.set_aside:
                raise bad[-1].error(SET_ASIDE)

        def tables(lines: list[tuple[int, bytes, bytes]]) -> Iterator[pa.Table]:
            try:
                yield parse(b"\n".join(mended for _, _, mended in lines), self.schema, self.others)
            except pa.ArrowException as error:
                if half := len(lines) // 2:
                    yield from (*tables(lines[:half]), *tables(lines[half:]))
                else:
                    pipe = " (a pipe's first lines fix its fields)" * (self.others == "error")
                    refuse(*lines[0][:2], str(error).removesuffix(" in row 0") + pipe)

        sound = []
        for index, line, value in objects(text):
            if value is None:
                refuse(index, line, "not a JSON object in UTF-8")
            else:
                sound.append((index, line, with_text(line, value, self.as_text)))
        table = pa.concat_tables([*tables([]), *tables(sound)])
        bad.sort()
        return table

    def _bad_row(self, index: int, line: bytes, problem: str) -> BadRow:
        return BadRow(
            self.name, self.cut.first_line + index, problem, line.decode(errors="backslashreplace")
        )


def _text(cut: Cut) -> bytes:
    return cut.text[: cut.size].tobytes()


def _has_large_floats(array: pa.Array) -> bool:
    if pa.types.is_struct(array.type):
        return any(map(_has_large_floats, array.flatten()))
    if pa.types.is_list(array.type):
        return _has_large_floats(array.values)
    return pa.types.is_float64(array.type) and bool(
        (np.abs(buffers.values(array, np.float64)) >= 2**53).any()
    )
