"""What every input offers to a job: named columns, and splits that become batches."""

from __future__ import annotations

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mapside.core.budget import PAGES
from mapside.core.columns import Columns, fold
from mapside.core.errors import InputError
from mapside.core.report import Tally
from mapside.formats.batch import Batch, Type
from mapside.formats.extents import Extent, Scan, whole
from mapside.formats.sink import Schema
from mapside.storage.inputs import InputFile, total_size

_MEMORY_PER_BYTE = 6  # about what a task needs for each byte of its split
_MOST_SAMPLED = 32


@dataclass(frozen=True)
class Request:
    """What a job asks of a source."""

    columns: Sequence[int]
    split_size: int
    longest_record: int
    set_aside: bool = False  # whether bad rows go to `Batch.bad`, or stop the job
    casts: dict[int, Type] = field(default_factory=dict)
    threads: bool = False  # whether a library may use its own
    pages: int = PAGES  # the room for a library's pages
    temp_dir: str | None = None
    files_apart: bool = False  # whether each split must be of one file


@dataclass(frozen=True)
class Split(ABC):
    request: Request
    consumed: float  # its share of the source's size, for the progress bar

    @property
    @abstractmethod
    def memory(self) -> int: ...

    @abstractmethod
    def parse(self) -> Batch: ...

    def read(self) -> Batch:
        batch = self.parse()
        for column, kind in self.request.casts.items():
            if column in self.request.columns:
                batch = _cast(batch, column, kind, self.request.set_aside)
        return batch


class Source(ABC):
    columns: Columns
    stored_types: list[Type]
    files: Sequence[InputFile] = ()
    separator: str | None = None
    overhead = 0  # the bytes that its library needs
    pages = 0  # those that it would like for pages, to read all columns at once
    rows: int | None = None  # if known without reading them

    def __init__(self) -> None:
        self.casts: dict[int, Type] = {}  # from --types
        self.notes: list[str] = []

    def __getstate__(self) -> dict[str, Any]:
        """A task needs the columns. What is private stays with the process that opened it."""
        known = {name: own for name, own in vars(self).items() if not name.startswith("_")}
        return known | {"files": (), "notes": []}

    @property
    def size(self) -> int | None:
        """The bytes as stored; None if the source can be read only once."""
        return total_size(self.files)

    @property
    def schema(self) -> Schema:
        types = [self.type(column) for column in range(len(self.columns))]
        return Schema(self.columns.names, types, self.columns.header is not False)

    def type(self, column: int) -> Type:
        kind = self.casts.get(column, self.stored_types[column])
        return None if str(kind) == "string" else kind

    def bounds(self, columns: Sequence[int]) -> list[tuple[int, int] | None]:
        """Between which each column of signed integers lies, if that is quick to tell."""
        return [None] * len(columns)

    @abstractmethod
    def splits(self, request: Request) -> Generator[Split, None, None]: ...

    def scan(self, request: Request) -> Iterable[Split]:
        """The splits, in the form that suits an engine best."""
        return self.splits(request)

    def sample(self, request: Request, count: int) -> Generator[Split, None, None]:
        """Enough for `count` splits, from several places if the source allows."""
        room = count * request.split_size * _MEMORY_PER_BYTE
        with contextlib.closing(self.splits(request)) as splits:
            for split in itertools.islice(splits, _MOST_SAMPLED):
                yield split
                if (room := room - split.memory) <= 0:
                    return

    def close(self) -> None:  # noqa: B027
        """Lets go of what was opened to learn the columns."""


class FileSource(Source):
    """Any process can read some of it."""

    @abstractmethod
    def read(self, request: Request, extents: Sequence[Extent]) -> Generator[Split, None, None]: ...

    def splits(self, request: Request) -> Generator[Split, None, None]:
        return self.read(request, whole(self.files))

    def scan(self, request: Request) -> Iterable[Split]:
        return Scan(self.files, partial(self.read, request))

    def end_task(self) -> Iterable[Tally]:
        return [Tally(notes=self.notes)]


def match_columns(first: Columns, other: Columns) -> list[int]:
    """Where each column of an input's first file is in another of its files."""
    if first.names == other.names:
        return list(range(len(first)))
    wanted, held = ([fold(name) for name in columns.names] for columns in (first, other))
    if sorted(wanted) != sorted(held) or len(set(held)) < len(held):
        odd = sorted(set(wanted) ^ set(held)) or [name for name in held if held.count(name) > 1]
        raise InputError(
            f"{other.owner} and {first.owner} are one input, but their columns differ "
            f"({', '.join(map(repr, odd[:3])) or 'in number'}); give them the same columns"
        )
    return [held.index(name) for name in wanted]


def _cast(batch: Batch, column: int, kind: Type, set_aside: bool) -> Batch:
    from mapside.formats.arrow.types import cast, uncastable

    if (quick := batch.integers(column, kind)) is not None:
        return replace(batch, arrays=batch.arrays | {column: quick})
    array = batch.array(column)
    try:
        return replace(batch, arrays=batch.arrays | {column: cast(array, kind)})
    except ValueError:
        rows = itertools.islice(uncastable(array, kind), None if set_aside else 1)
        problems = {row: f"{str(array[row])[:60]!r} is not {kind}, as --types says" for row in rows}
    return _cast(batch.reject(problems, set_aside), column, kind, set_aside)
