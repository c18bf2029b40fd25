"""Reads files that hold their own types, Parquet and Arrow's format, as one table."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from mapside.core.columns import Columns
from mapside.core.errors import InputError
from mapside.formats.arrow.buffers import text_scalar
from mapside.formats.arrow.source import ArrowSource, Stretch
from mapside.formats.arrow.types import plain_type
from mapside.formats.extents import Extent, whole
from mapside.formats.source import FileSource, Request, Split, match_columns
from mapside.storage.inputs import InputFile
from mapside.storage.paths import is_remote

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Contents(NamedTuple):
    schema: pa.Schema
    groups: Sequence[int]  # the rows of each stretch that can be read by itself


class TypedFiles(ArrowSource, FileSource):
    _contents: Mapping[InputFile, Contents] = {}

    def __init__(self, files: Sequence[InputFile]) -> None:
        self.files = files
        self._contents = {file: self._checked_contents(file) for file in files}
        schemas = [_with_folder_columns(file, self._contents[file].schema) for file in files]
        super().__init__(files[0].name, schemas[0])
        self.rows = sum(sum(self._contents[file].groups) for file in files)
        for file, schema in zip(files, schemas, strict=True):
            order = () if schema == schemas[0] else self._order(file, schema)
            for column, place in enumerate(order):
                self._widen(column, plain_type(schema.field(place).type), file.name)

    @abstractmethod
    def contents(self, file: InputFile) -> Contents: ...

    @abstractmethod
    def batches(
        self, file: InputFile, places: list[int], request: Request, groups: range
    ) -> Iterator[pa.RecordBatch]:
        """Of about the request's split size each."""

    def read(self, request: Request, extents: Sequence[Extent]) -> Generator[Split, None, None]:
        return self.cut(request, (self._stretch(request, extent) for extent in extents))

    def stretches(self, request: Request, start: float) -> Iterator[Stretch]:
        first, inside = divmod(start * len(self.files), 1)
        extent, *others = whole(self.files[int(first) :])
        size, count = extent.file.size or 0, len(self._contents[extent.file].groups) or 1
        for own in (replace(extent, start=int(inside * count) * size // count, stop=size), *others):
            yield self._stretch(request, own)

    def _stretch(self, request: Request, extent: Extent) -> Stretch:
        file = extent.file
        schema, sizes = self._contents.get(file) or self._checked_contents(file)
        groups = extent.share(len(sizes))
        batches = self._requested(request, file, schema, groups)
        row_size = (file.size or 0) / max(sum(sizes), 1)
        return Stretch(file.name, batches, row_size, 1 + sum(sizes[: groups.start]))

    def _requested(
        self, request: Request, file: InputFile, schema: pa.Schema, groups: range
    ) -> Iterator[pa.RecordBatch]:
        width, constants = len(schema), list(_folder_values(file, schema).values())
        order = self._order(file, _with_folder_columns(file, schema))
        places = [order[column] for column in request.columns]
        stored = [place for place in places if place < width] or [0]  # a column, to count rows by
        for batch in self.batches(file, stored, request, groups) if groups else ():
            if stored != places:
                arrays = dict(zip(stored, batch.columns, strict=True))
                rows = len(batch)
                arrays |= {p: pa.repeat(constants[p - width], rows) for p in places if p >= width}
                batch = pa.record_batch(list(arrays.values()), names=list(map(str, arrays)))
                batch = batch.select(list(map(str, places)))
            yield batch

    def _order(self, file: InputFile, schema: pa.Schema) -> list[int]:
        return match_columns(self.columns, Columns(file.name, tuple(schema.names)))

    def _checked_contents(self, file: InputFile) -> Contents:
        if file.size is None:
            raise InputError(f"{file.name} is a pipe, but its format needs a file; save it first")
        try:
            return self.contents(file)
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{file.name} is damaged, or of another format than the first file: {error}"
            ) from error

    def _widen(self, column: int, kind: pa.DataType, name: str) -> None:
        """Files may differ where no value changes: a column of nulls, or narrower integers."""
        own = self.stored_types[column]
        if own == kind:
            return
        integers = all(map(pa.types.is_signed_integer, (own, kind)))
        try:
            schemas = [pa.schema([("", own)]), pa.schema([("", kind)])]
            merged = pa.unify_schemas(
                schemas, promote_options="permissive" if integers else "default"
            )
        except pa.ArrowException:
            raise InputError(
                f"the column {self.columns.names[column]!r} is {kind} in {name} but {own} in the "
                "files before it; give it one type"
            ) from None
        self.stored_types[column] = merged.types[0]


def _folder_values(file: InputFile, schema: pa.Schema) -> dict[str, pa.Scalar]:
    """The columns that Hive and Spark keep in folder names such as `year=2020`, as text."""
    if "=" not in file.path:
        return {}
    folders = Path(file.path).relative_to(file.folder or file.path).parent.parts
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {
        name: pa.nulls(1, pa.string())[0] if value == _HIVE_NULL else text_scalar(value)
        for name, value in pairs
        if name not in schema.names
    }


def _with_folder_columns(file: InputFile, schema: pa.Schema) -> pa.Schema:
    more = [(name, pa.string()) for name in _folder_values(file, schema)]
    return pa.schema([*schema, *more]) if more else schema


def open_native(file: InputFile, mapped: bool) -> pa.NativeFile:
    if is_remote(file.path):
        return pa.PythonFile(file.open(), mode="r")
    return pa.memory_map(file.location) if mapped else pa.OSFile(file.location)


class IpcFiles(TypedFiles):
    """A file is one group, as its footer does not give each batch's rows."""

    def contents(self, file: InputFile) -> Contents:
        with open_native(file, mapped=True) as native:
            reader = pa.ipc.open_file(native)
            return Contents(reader.schema, [reader.count_rows()])

    def batches(
        self, file: InputFile, places: list[int], request: Request, groups: range
    ) -> Iterator[pa.RecordBatch]:
        with open_native(file, mapped=True) as native:
            reader = pa.ipc.open_file(native)
            for i in range(reader.num_record_batches):
                yield reader.get_batch(i).select(places)
