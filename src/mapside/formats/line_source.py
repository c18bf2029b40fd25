"""What sources of text share. Small files make one split, as a task costs more than their rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mapside.core.cells import buffer
from mapside.core.errors import InputError
from mapside.formats.batch import BadRow, Batch
from mapside.formats.cutter import Cut
from mapside.formats.extents import Extent, Scan
from mapside.formats.source import FileSource, Request, Split
from mapside.formats.survey import Survey


@dataclass(frozen=True)
class CutSplit(Split):
    """Whole records of one file. A subclass's fields say how they are read."""

    name: str
    cut: Cut

    def reads_like(self, other: CutSplit) -> bool:
        apart = dict.fromkeys(["consumed", "name", "cut"])
        return vars(self) | apart == vars(other) | apart


class LineSource(FileSource):
    @abstractmethod
    def survey(self, extent: Extent) -> Survey | None: ...

    @abstractmethod
    def cut(
        self, request: Request, extents: Sequence[Extent]
    ) -> Generator[CutSplit, None, None]: ...

    def read(self, request: Request, extents: Sequence[Extent]) -> Generator[Split, None, None]:
        splits = self.cut(request, extents)
        return splits if request.files_apart or len(extents) == 1 else _merged(splits)

    def scan(self, request: Request) -> Iterable[Split]:
        return Scan(self.files, partial(self.read, request), self.survey, request.set_aside)


def _merged(splits: Iterable[CutSplit]) -> Generator[Split, None, None]:
    waiting: list[CutSplit] = []
    size = 0
    for split in splits:
        most = split.request.split_size
        if waiting and (size + split.cut.size > most or not split.reads_like(waiting[0])):
            yield _as_one(waiting)
            waiting, size = [], 0
        waiting.append(split)
        if 4 * (size := size + split.cut.size) > 3 * most:
            yield _as_one(waiting)
            waiting, size = [], 0
    if waiting:
        yield _as_one(waiting)


def _as_one(parts: Sequence[CutSplit]) -> Split:
    consumed = sum(part.consumed for part in parts)
    return _Merged(parts[0].request, consumed, parts) if parts[1:] else parts[0]


@dataclass(frozen=True)
class _Merged(Split):
    """Only to say where a row is from are the parts parsed one by one."""

    parts: Sequence[CutSplit]

    @property
    def memory(self) -> int:
        return sum(part.memory + part.cut.size for part in self.parts)

    def parse(self) -> Batch:
        cuts = [part.cut for part in self.parts]
        text = np.concatenate([*(cut.text[: cut.size] for cut in cuts), buffer(0)])
        size, fields = sum(cut.size for cut in cuts), sum(cut.most_fields for cut in cuts)
        try:
            batch = replace(self.parts[0], cut=Cut(text, size, fields, 1, 0)).parse()
        except InputError:
            _ = self._apart
            raise
        bad = [row for own in self._apart for row in own.bad] if batch.bad else ()
        return replace(batch, bad=bad, locate=self._locate)

    @cached_property
    def _apart(self) -> list[Batch]:
        return [part.parse() for part in self.parts]

    def _locate(self, row: int, problem: str) -> BadRow:
        for own in self._apart:
            if row < own.rows:
                break
            row -= own.rows
        return own.locate(row, problem)
