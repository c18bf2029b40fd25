"""Writes Parquet. Each task encodes whole row groups, and the writer only puts them end to end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapside.core.budget import PARQUET_OVERHEAD
from mapside.formats.arrow import buffers
from mapside.formats.arrow.ipc import arrow_schema, batch_reader, record_batch
from mapside.formats.batch import Batch
from mapside.formats.parquet.footer import MAGIC, file_end, moved_row_groups, split_file
from mapside.formats.parquet.reader import ParquetFiles
from mapside.formats.sink import Chunk, Encoder, File, Schema
from mapside.formats.source import Request, Source, Split
from mapside.storage.files import Writer
from mapside.storage.inputs import list_files

_GROUP_ROWS = 1 << 20
_WORTH_A_GROUP = 4  # a task's last rows wait for others' unless they are this share of a group
_SAMPLE = 2048
_FEW = 64  # distinct values
_DELTA = "DELTA_BINARY_PACKED"


@dataclass(frozen=True)
class ParquetEncoder(Encoder):
    schema: Schema
    group_size: int  # before it is encoded
    suffix: str = ".parquet"
    wants_large_tasks = True
    overhead = PARQUET_OVERHEAD

    @property
    def task_size(self) -> int:
        return 2 * self.group_size

    def encode(self, batches: Iterable[Batch]) -> Iterator[Chunk]:
        schema, group = arrow_schema(self.schema), _Group(self.group_size)
        for batch in batches:
            if group.add(record_batch(batch, schema)) >= 1:
                yield group.encoded()
        if group.fullness * _WORTH_A_GROUP >= 1:
            yield group.encoded()
        if group.batches:
            rest = pa.concat_batches(
                group.batches
            )  # a copy, as slices would hold their whole split
            yield Chunk(rest, len(rest), rest.nbytes)

    def weigh(self, chunks: Iterable[Chunk]) -> tuple[int, int]:
        rest, encoded = _Group(self.group_size), []
        for chunk in chunks:
            if isinstance(chunk.data, pa.RecordBatch):
                rest.add(chunk.data)
            else:
                encoded.append(chunk)
        return super().weigh(encoded + ([rest.encoded()] if rest.batches else []))

    def read_back(self, paths: Sequence[str]) -> pa.RecordBatchReader:
        request = Request(range(len(self.schema.names)), self.group_size, 0)
        return batch_reader(self.schema, map(Split.read, self.source(paths).splits(request)))

    def source(self, paths: Sequence[str]) -> Source:
        return ParquetFiles(list_files(paths))

    def start(self, writer: Writer) -> File:
        return _ParquetFile(writer, self)


class _Group:
    """The rows of the next row group."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.batches: list[pa.RecordBatch] = []
        self.fullness = 0.0

    def add(self, batch: pa.RecordBatch) -> float:
        self.batches.append(batch)
        self.fullness += max(batch.nbytes / self.size, len(batch) / _GROUP_ROWS)
        return self.fullness

    def encoded(self) -> Chunk:
        table = pa.Table.from_batches(self.batches)
        self.batches, self.fullness = [], 0.0
        data, footer = split_file(_encode(table))
        return Chunk((data, footer), len(table), len(data))


class _ParquetFile(File):
    def __init__(self, writer: Writer, encoder: ParquetEncoder) -> None:
        super().__init__(writer)
        _, self._model = split_file(
            _encode(pa.Table.from_batches([], arrow_schema(encoder.schema)))
        )
        self._waiting = _Group(encoder.group_size)
        self._row_groups: list[bytes] = []
        self._rows = 0
        writer.write(MAGIC)

    def append(self, chunk: Chunk) -> None:
        if not isinstance(chunk.data, pa.RecordBatch):
            self._flush()
            self._write(chunk)
        elif self._waiting.add(chunk.data) >= 1:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self.writer.write(file_end(self._model, self._row_groups, self._rows))
        super().finish()

    def _flush(self) -> None:
        if self._waiting.batches:
            self._write(self._waiting.encoded())

    def _write(self, chunk: Chunk) -> None:
        data, footer = chunk.data
        self._row_groups += moved_row_groups(footer, self.writer.size)
        self._rows += chunk.rows
        self.writer.write(data)


def _encode(table: pa.Table) -> memoryview:
    settings: dict[str, Any] = {"compression": "zstd"}
    if not any(pa.types.is_nested(kind) for kind in table.schema.types):  # else names are paths
        encodings = {name: _encoding(table[name]) for name in table.column_names}
        settings["use_dictionary"] = [name for name, own in encodings.items() if not own]
        settings["column_encoding"] = {name: own for name, own in encodings.items() if own}
        settings["compression"] = {
            name: "none" if own == _DELTA else "zstd" for name, own in encodings.items()
        }
    file = pa.BufferOutputStream()
    pq.write_table(
        table,
        file,
        row_group_size=max(len(table), 1),
        write_page_index=False,  # its offsets would have to move too
        write_batch_size=1 << 13,
        max_rows_per_page=1 << 17,
        **settings,
    )
    return memoryview(file.getvalue()).cast("B")


def _encoding(column: pa.ChunkedArray) -> str | None:
    """None for a dictionary. Some integers are smaller, and much quicker to write, without one."""
    if not pa.types.is_signed_integer(column.type) or len(column) < 2 * _SAMPLE:
        return None
    step = len(column) // _SAMPLE
    chunks = [buffers.values(chunk, str(column.type)) for chunk in column.chunks]
    sample, following = (
        np.concatenate([own[i : len(own) - 1 + i : step] for own in chunks]) for i in (0, 1)
    )
    distinct = np.unique(sample[sample != 0])  # nulls mostly hold zero
    if 2 * np.count_nonzero(sample == following) > len(sample) and len(distinct) > _FEW:
        return "PLAIN"  # zstd finds the runs
    is_narrow = len(distinct) and int(distinct[-1]) - int(distinct[0]) < 1 << 24
    return _DELTA if len(distinct) >= len(sample) * (0.5 if is_narrow else 1) else None
