"""Reads files that hold their own types, Parquet and Arrow's format, as one table."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from mapside.core.columns import Columns
from mapside.core.errors import InputError
from mapside.formats.arrow.buffers import text_scalar
from mapside.formats.arrow.source import ArrowSource, Stretch
from mapside.formats.arrow.types import plain_type
from mapside.formats.source import Request, match_columns
from mapside.storage.inputs import InputFile

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Contents(NamedTuple):
    schema: pa.Schema
    rows: int


class TypedFiles(ArrowSource):
    def __init__(self, files: Sequence[InputFile]) -> None:
        self.files = files
        self._contents = [self._checked_contents(file) for file in files]
        self._constants = [
            _folder_values(file, own.schema)
            for file, own in zip(files, self._contents, strict=True)
        ]
        schemas = [
            pa.schema([*own.schema, *((name, pa.string()) for name in constants)])
            for own, constants in zip(self._contents, self._constants, strict=True)
        ]
        super().__init__(files[0].name, schemas[0])
        self.rows = sum(contents.rows for contents in self._contents)
        self._orders = []
        for file, schema in zip(files, schemas, strict=True):
            order = match_columns(self.columns, Columns(file.name, tuple(schema.names)))
            self._orders.append(order)
            for column, place in enumerate(order):
                self._widen(column, plain_type(schema.field(place).type), file.name)

    @abstractmethod
    def contents(self, file: InputFile) -> Contents: ...

    @abstractmethod
    def read(
        self, file: InputFile, places: list[int], size: int, start: float
    ) -> Iterator[pa.RecordBatch]:
        """Batches of about `size` bytes, from about the fraction `start` of the file on."""

    def stretches(self, request: Request, start: float) -> Iterator[Stretch]:
        first, inside = divmod(start * len(self.files), 1)
        for i in range(int(first), len(self.files)):
            file = self.files[i]
            batches = self._batches(i, request, inside if i == first else 0)
            yield Stretch(file.name, batches, (file.size or 0) / max(self._contents[i].rows, 1))

    def _batches(self, index: int, request: Request, start: float) -> Iterator[pa.RecordBatch]:
        width, constants = len(self._contents[index].schema), list(self._constants[index].values())
        places = [self._orders[index][column] for column in request.columns]
        stored = [place for place in places if place < width] or [0]  # a column, to count rows by
        for batch in self.read(self.files[index], stored, request.split_size, start):
            arrays = dict(zip(stored, batch.columns, strict=True))
            arrays |= {p: pa.repeat(constants[p - width], len(batch)) for p in places if p >= width}
            yield pa.record_batch(list(arrays.values()), names=list(map(str, arrays))).select(
                list(map(str, places))
            )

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
    folders = Path(file.path).relative_to(file.folder or file.path).parent.parts
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {
        name: pa.nulls(1, pa.string())[0] if value == _HIVE_NULL else text_scalar(value)
        for name, value in pairs
        if name not in schema.names
    }


class IpcFiles(TypedFiles):
    def contents(self, file: InputFile) -> Contents:
        with pa.memory_map(file.path) as mapped:
            reader = pa.ipc.open_file(mapped)
            return Contents(reader.schema, reader.count_rows())

    def read(
        self, file: InputFile, places: list[int], size: int, start: float
    ) -> Iterator[pa.RecordBatch]:
        with pa.memory_map(file.path) as mapped:
            reader = pa.ipc.open_file(mapped)
            for i in range(int(start * reader.num_record_batches), reader.num_record_batches):
                yield reader.get_batch(i).select(places)
