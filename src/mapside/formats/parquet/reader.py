"""Reads the columns that a job needs from Parquet files."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mapside.core.budget import PARQUET_OVERHEAD
from mapside.formats.arrow.files import Contents, TypedFiles, open_native
from mapside.formats.arrow.source import batch_size
from mapside.storage.inputs import InputFile
from mapside.storage.paths import is_remote

_FIRST_ROWS = 64
_GROWTH = 8
_FEW_FILES = 64
_MOST_ROWS = 1 << 20


class ParquetFiles(TypedFiles):
    overhead = PARQUET_OVERHEAD

    def contents(self, file: InputFile) -> Contents:
        with _open(file) as parquet:
            footer = parquet.metadata
            rows = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
            return Contents(parquet.schema_arrow, rows)

    def extremes(self, columns: Iterable[int]) -> dict[int, list[Any]]:
        """From the statistics. A few files' are worth a second look at their footers."""
        found: dict[int, list[Any]] = {column: [] for column in columns}
        for file in self.files if len(self.files) <= _FEW_FILES else ():
            with _open(file) as parquet:
                footer, paths = parquet.metadata, parquet.reader.column_paths
            places = {tuple(path): place for place, path in enumerate(paths)}
            groups = list(map(footer.row_group, range(footer.num_row_groups)))
            for column, ends in found.items():
                place = places.get((self.columns.names[column],))
                for group in groups:
                    told = None if place is None else group.column(place).statistics
                    ends += (told.min, told.max) if told and told.has_min_max else [None]
        return found

    def batches(
        self, file: InputFile, places: list[int], size: int, groups: range
    ) -> Iterator[pa.RecordBatch]:
        """Nothing in a footer tells how large rows decode, so batches start small and adapt."""
        with _open(file) as parquet:
            names = [parquet.schema_arrow.names[place] for place in places]
            paths = parquet.reader.column_paths
            leaves = [i for i, path in enumerate(paths) if path[0] in names]
            rows = _FIRST_ROWS
            for batch in parquet.reader.iter_batches(rows, groups, leaves, use_threads=False):
                yield batch.select(names)
                row_size = batch_size(batch) / len(batch)
                rows = int(min(rows * _GROWTH, _MOST_ROWS, size / max(row_size, 8) + 1))
                parquet.reader.set_batch_size(rows)


@contextlib.contextmanager
def _open(file: InputFile) -> Iterator[pq.ParquetFile]:
    # With a buffer, a column is read a page at a time however large its row group is.
    size = 1 << (20 if is_remote(file.path) else 18)
    with open_native(file, mapped=False) as native:
        yield pq.ParquetFile(
            native, buffer_size=size, pre_buffer=False, page_checksum_verification=True
        )
