"""Reads the columns that a job needs from Parquet files."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from mapside.core.budget import PARQUET_OVERHEAD
from mapside.formats.arrow.files import Contents, TypedFiles
from mapside.formats.arrow.source import decoded_size
from mapside.storage.inputs import InputFile

_FIRST_ROWS = 64
_GROWTH = 8
_MOST_ROWS = 1 << 20


class ParquetFiles(TypedFiles):
    overhead = PARQUET_OVERHEAD

    def contents(self, file: InputFile) -> Contents:
        with _open(file) as parquet:
            return Contents(parquet.schema_arrow, parquet.metadata.num_rows)

    def read(
        self, file: InputFile, places: list[int], size: int, start: float
    ) -> Iterator[pa.RecordBatch]:
        """Nothing in a footer tells how large rows decode, so batches start small and adapt."""
        with _open(file) as parquet:
            names = [parquet.schema_arrow.names[place] for place in places]
            paths = parquet.reader.column_paths
            leaves = [i for i, path in enumerate(paths) if path[0] in names]
            groups = range(int(start * parquet.num_row_groups), parquet.num_row_groups)
            rows = _FIRST_ROWS
            batches = (
                parquet.reader.iter_batches(rows, groups, leaves, use_threads=False)
                if groups
                else ()
            )
            for batch in batches:
                yield batch.select(names)
                row_size = sum(map(decoded_size, batch.columns)) / len(batch)
                rows = int(min(rows * _GROWTH, _MOST_ROWS, size / max(row_size, 8) + 1))
                parquet.reader.set_batch_size(rows)


def _open(file: InputFile) -> pq.ParquetFile:
    # With a buffer, a column is read a page at a time however large its row group is.
    return pq.ParquetFile(
        file.path, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
    )
