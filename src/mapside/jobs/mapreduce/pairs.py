"""A job's pairs as Python objects in a file, for later jobs to read with no trip through text.

The file is frames end to end. Each is its size in a word, and a pickle of a list of pairs or of an
Arrow batch.
"""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mapside.core.errors import JobError
from mapside.formats.extents import Extent, Scan
from mapside.formats.lines import PAIR_SCHEMA
from mapside.formats.sink import Chunk, Container
from mapside.storage.inputs import list_files
from mapside.storage.stores import open_buffered


class PairEncoder(Container):
    schema = PAIR_SCHEMA
    suffix = ""
    holds_objects = True

    def chunk(self, data: bytes, rows: int) -> Chunk:
        return Chunk(len(data).to_bytes(8, "little") + data, rows, len(data))

    def read_back(self, paths: Sequence[str]) -> Any:
        import pyarrow as pa

        schema = common_schema([as_batch(data, None).schema for data in frames(paths)])
        return pa.RecordBatchReader.from_batches(
            schema, (as_batch(data, schema) for data in frames(paths))
        )


def frames(paths: Sequence[str]) -> Iterator[bytes]:
    for path in paths:
        with open_buffered(path) as file:
            while size := file.read(8):
                yield file.read(int.from_bytes(size, "little"))


class Frame(NamedTuple):
    data: bytes  # none at the start of a file
    file: int

    @property
    def memory(self) -> int:
        return 16 * len(self.data)


def scan(paths: Sequence[str]) -> Scan:
    return Scan(list_files(paths), _read, whole=True)


def _read(extents: Sequence[Extent]) -> Iterator[Frame]:
    for extent in extents:
        for data in itertools.chain([b""], frames([extent.file.location])):
            yield Frame(data, extent.place)


def common_schema(schemas: Sequence[Any]) -> Any:
    """Types that hold the keys and values of every frame."""
    import pyarrow as pa

    try:
        return pa.unify_schemas(
            schemas or [pa.schema({"key": pa.string(), "value": pa.string()})],
            promote_options="permissive",
        )
    except pa.ArrowException as error:
        raise _no_table(error) from error


def as_batch(data: bytes, schema: Any) -> Any:
    import pyarrow as pa

    frame = pickle.loads(data)
    if not isinstance(frame, list):
        return frame if schema is None else frame.cast(schema)
    try:
        columns = [list(map(_tabular, column)) for column in zip(*frame, strict=True)]
        return (
            pa.record_batch(columns, schema)
            if schema
            else pa.record_batch(columns, names=["key", "value"])
        )
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise _no_table(error) from error


def _tabular(value: Any) -> Any:
    """A tuple's items may differ in type, as a struct's do and a list's do not."""
    if isinstance(value, tuple):
        names = getattr(value, "_fields", None) or [f"_{i + 1}" for i in range(len(value))]
        return dict(zip(names, map(_tabular, value), strict=True))
    return list(map(_tabular, value)) if isinstance(value, list) else value


def _no_table(error: Exception) -> JobError:
    return JobError(f"the job's pairs make no table, as each column needs one type ({error})")
