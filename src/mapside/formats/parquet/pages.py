"""Keeps a wide Parquet file within the budget, as pyarrow holds a page of each column it reads."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter

import pyarrow as pa
import pyarrow.parquet as pq

from mapside.core.budget import MIB
from mapside.formats.parquet import thrift
from mapside.storage.scratch import ScratchFile

_USUAL = 2 * MIB  # a page as most writers cut it, stored and decompressed
_SIZE = attrgetter("total_byte_size")
_HEADER_START = 18  # bytes that hold a page's kind and its two sizes


def page_memory(
    parquet: pq.ParquetFile, file: pa.NativeFile, groups: range, plenty: int
) -> Counter[str]:
    """By column, about what the largest row group needs; nothing if `plenty` is sure to do."""
    needs: Counter[str] = Counter()
    group = max(map(parquet.metadata.row_group, groups), key=_SIZE, default=None)
    if group is None or 2 * _SIZE(group) <= plenty:
        return needs
    for leaf, (name, *_) in enumerate(parquet.reader.column_paths):
        chunk = group.column(leaf)
        size = chunk.total_compressed_size + chunk.total_uncompressed_size
        if size > 2 * _USUAL:
            first = max(_page_size(file, chunk.data_page_offset), _USUAL)
            size = min(size, first + _page_size(file, chunk.dictionary_page_offset))
        needs[name] += size
    return needs


def _page_size(file: pa.NativeFile, offset: int | None) -> int:
    """Stored and decompressed. A damaged header is left for pyarrow to report."""
    if not offset:
        return 0
    file.seek(offset)
    header = itertools.chain(file.read(_HEADER_START), itertools.repeat(0))
    _, size, stored = (next(header) and thrift.read(header, thrift.I32) for _ in range(3))
    return abs(size) + abs(stored)


def sets_that_fit(needs: dict[str, int], room: int) -> list[list[str]]:
    sets: list[list[str]] = []
    left = -1
    for name, need in needs.items():
        if need > left:
            sets.append([])
            left = room
        sets[-1].append(name)
        left -= need
    return sets


def side_by_side(
    parts: Iterable[Iterator[pa.RecordBatch]], temp_dir: str | None
) -> pa.RecordBatchReader:
    """Puts together the same rows of several sets of columns, by way of the disk."""
    tables = [_mapped(part, temp_dir) for part in parts]
    columns = {name: table[name] for table in tables for name in table.column_names}
    return pa.table(columns).to_reader()


class _ArrowScratch(ScratchFile):
    closed = False  # with `write`, all that pyarrow asks of a file


def _mapped(batches: Iterator[pa.RecordBatch], temp_dir: str | None) -> pa.Table:
    first = next(batches)
    with contextlib.closing(_ArrowScratch(temp_dir)) as file:
        with pa.ipc.new_stream(pa.PythonFile(file, mode="w"), first.schema) as stream:
            for batch in itertools.chain([first], batches):
                stream.write_batch(batch)
        return pa.ipc.open_stream(pa.py_buffer(file.mapped())).read_all()
