"""Arrow's own file format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from mapside.formats.arrow.files import IpcFiles, open_native
from mapside.formats.arrow.types import cast
from mapside.formats.batch import Batch
from mapside.formats.sink import Chunk, Encoder, File, Schema
from mapside.formats.source import Source
from mapside.storage.files import Writer
from mapside.storage.inputs import list_files


def arrow_schema(schema: Schema) -> pa.Schema:
    kinds = [pa.string() if kind is None else kind for kind in schema.types]
    return pa.schema(list(zip(schema.names, kinds, strict=True)))


def record_batch(batch: Batch, schema: pa.Schema) -> pa.RecordBatch:
    arrays = [cast(batch.array(column), kind) for column, kind in enumerate(schema.types)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def batch_reader(schema: Schema, batches: Iterable[Batch]) -> pa.RecordBatchReader:
    fields = arrow_schema(schema)
    return pa.RecordBatchReader.from_batches(
        fields, (record_batch(batch, fields) for batch in batches)
    )


@dataclass(frozen=True)
class IpcEncoder(Encoder):
    schema: Schema
    suffix: str = ".arrow"

    def encode(self, batches: Iterable[Batch]) -> Iterator[Chunk]:
        schema = arrow_schema(self.schema)
        for batch in batches:
            data = record_batch(batch, schema)
            yield Chunk(data, batch.rows, data.get_total_buffer_size())

    def read_back(self, paths: Sequence[str]) -> pa.RecordBatchReader:
        files = (open_native(file, mapped=True) for file in list_files(paths))
        return pa.concat_tables([pa.ipc.open_file(own).read_all() for own in files]).to_reader()

    def source(self, paths: Sequence[str]) -> Source:
        return IpcFiles(list_files(paths))

    def start(self, writer: Writer) -> File:
        return IpcFile(writer, arrow_schema(self.schema))


class IpcFile(File):
    closed = False  # with `write`, all that pyarrow asks of a file

    def __init__(self, writer: Writer, schema: pa.Schema) -> None:
        super().__init__(writer)
        self._arrow = pa.ipc.new_file(pa.PythonFile(self, mode="w"), schema)

    def write(self, data: Any) -> None:
        self.writer.write(data)

    def append(self, chunk: Chunk) -> None:
        self._arrow.write_batch(chunk.data)

    def finish(self) -> None:
        self._arrow.close()
        super().finish()
