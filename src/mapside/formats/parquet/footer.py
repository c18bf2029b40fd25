"""Puts columns that tasks have encoded into one file, which pyarrow cannot do.

Field numbers are from `parquet.thrift`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mapside.formats.parquet import thrift
from mapside.formats.parquet.thrift import I64, LIST, STRUCT, Struct

MAGIC = b"PAR1"

_ROWS, _ROW_GROUPS = 3, 4  # of FileMetaData
_COLUMNS, _GROUP_SIZE, _GROUP_ROWS, _GROUP_OFFSET, _GROUP_STORED = 1, 2, 3, 5, 6  # of RowGroup
_CHUNK_OFFSET, _METADATA = 2, 3  # of ColumnChunk
SIZE, STORED, DATA_OFFSET, DICTIONARY_OFFSET = 6, 7, 9, 11  # of ColumnMetaData


class Column(NamedTuple):
    """Of one row group. The offsets in its metadata count from its own first byte."""

    pages: bytes | memoryview
    metadata: Struct


def read_footer(file: memoryview) -> Struct:
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    footer: Struct = thrift.read(iter(bytes(file[start:-8])), STRUCT)
    return footer


def columns_of(file: memoryview) -> list[Column]:
    """Of a file with one row group."""
    (group,) = read_footer(file)[_ROW_GROUPS][1][1]
    columns = []
    for metadata in (chunk[_METADATA][1] for chunk in group[_COLUMNS][1][1]):
        start = metadata.get(DICTIONARY_OFFSET, metadata[DATA_OFFSET])[1]
        columns.append(Column(file[start : start + metadata[STORED][1]], _moved(metadata, -start)))
    return columns


def row_group(columns: Sequence[Column], rows: int, start: int) -> bytes:
    """Its entry in the footer, for columns that lie end to end from `start`."""
    chunks, at = [], start
    for pages, metadata in columns:
        chunks.append({_CHUNK_OFFSET: [I64, 0], _METADATA: [STRUCT, _moved(metadata, at)]})
        at += len(pages)
    group = {
        _COLUMNS: [LIST, (STRUCT, chunks)],
        _GROUP_SIZE: [I64, sum(column.metadata[SIZE][1] for column in columns)],
        _GROUP_ROWS: [I64, rows],
        _GROUP_OFFSET: [I64, start],
        _GROUP_STORED: [I64, at - start],
    }
    return thrift.write(group, STRUCT)


def file_end(model: Struct, row_groups: list[bytes], rows: int) -> bytes:
    """`model` is the footer of any file with the same schema."""
    own: Struct = {_ROWS: [I64, rows], _ROW_GROUPS: [LIST, (STRUCT, row_groups)]}
    footer = thrift.write(model | own, STRUCT)
    return footer + len(footer).to_bytes(4, "little") + MAGIC


def _moved(metadata: Struct, distance: int) -> Struct:
    offsets = metadata.keys() & {DATA_OFFSET, DICTIONARY_OFFSET}
    return metadata | {field: [I64, metadata[field][1] + distance] for field in offsets}
