"""GO's annotation files: tabs, no header, `!` comments anywhere, and 15 to 17 columns."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from mapside.core.cells import Cells, padded
from mapside.core.columns import Columns
from mapside.formats.batch import BadRow, Batch
from mapside.formats.cutter import cut_extent
from mapside.formats.extents import Extent
from mapside.formats.lines import LINES, Stretch, skip_bom, survey_lines
from mapside.formats.source import LineSource, Request, Split
from mapside.formats.survey import Survey
from mapside.kernels.lines import split_fields
from mapside.kernels.scan import TAB
from mapside.storage.inputs import InputFile
from mapside.storage.streams import Stream
from mapside.worker.frames import unix_lines

NAMES = (
    *("db", "db_object_id", "db_object_symbol", "qualifier", "go_id", "db_reference"),
    *("evidence_code", "with_or_from", "aspect", "db_object_name", "db_object_synonym"),
    *("db_object_type", "taxon", "date", "assigned_by", "annotation_extension"),
    "gene_product_form_id",
)
_REQUIRED = 15


class GafSource(LineSource):
    separator = "\t"
    _opened: dict[InputFile, Stream] = {}  # noqa: RUF012

    def __init__(self, files: Sequence[InputFile], first: Stream, encoding: str | None) -> None:
        super().__init__()
        self.files, self.encoding, self._opened = files, encoding, {files[0]: first}
        self.columns, self.stored_types = Columns(files[0].name, NAMES), [None] * len(NAMES)

    def read(self, request: Request, extents: Sequence[Extent]) -> Generator[Split, None, None]:
        for extent in extents:
            file, is_open = extent.file, extent.file in self._opened
            stream = self._opened.pop(file) if is_open else Stream(file, self.encoding)
            with contextlib.closing(stream):
                for cut in cut_extent(skip_bom(stream), extent, LINES, 1, request):
                    yield _GafSplit(request, cut.consumed, Stretch.of(file.name, cut))

    def survey(self, extent: Extent) -> Survey | None:
        return survey_lines(self.encoding, extent)

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()


@dataclass(frozen=True)
class _GafSplit(Split):
    stretch: Stretch

    @property
    def memory(self) -> int:
        return 6 * len(self.stretch.text)

    def parse(self) -> Batch:
        self.stretch.decoded()
        text = unix_lines(self.stretch.text)
        cells = Cells.blank(padded(text), len(NAMES), text.count(b"\n"))
        widths = np.empty(cells.rows, np.int32)
        split_fields(cells.text, len(text), TAB, cells, widths)
        starts = cells.before[:: len(NAMES)] + 1

        def line(row: int) -> str:
            return text[starts[row] : text.index(b"\n", starts[row])].decode()

        def locate(row: int, problem: str) -> BadRow:
            return BadRow(self.stretch.name, self.stretch.first_line + row, problem, line(row))

        is_row = cells.text[starts] != ord("!")
        odd = np.flatnonzero(is_row & ((widths < _REQUIRED) | (widths > len(NAMES)))).tolist()
        is_row[[row for row in odd if not line(row).strip()]] = False
        rows = np.flatnonzero(is_row)
        problems = {
            int(np.searchsorted(rows, row)): f"{widths[row]} field(s), not 15 to 17"
            for row in odd
            if is_row[row] and (widths[row] < _REQUIRED or any(line(row).split("\t")[len(NAMES) :]))
        }
        return (
            Batch(cells.rows, cells, {}, (), locate)
            .take(rows)
            .reject(problems, self.request.set_aside)
        )
