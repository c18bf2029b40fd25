"""Joins the footers of Parquet files, so that tasks can encode row groups for one file at once.

pyarrow cannot append a row group that is already encoded. So this reads and writes the footer's
Thrift compact protocol, just well enough to move offsets. Field numbers are from `parquet.thrift`.
"""

from collections.abc import Iterator
from typing import Any

MAGIC = b"PAR1"

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = *range(1, 10), 12
_ROWS, _ROW_GROUPS = 3, 4  # of FileMetaData
_COLUMNS, _GROUP_OFFSET, _ORDINAL = 1, 5, 7  # of RowGroup
_CHUNK_OFFSET, _METADATA = 2, 3  # of ColumnChunk
_PAGE_OFFSETS = 9, 10, 11  # of ColumnMetaData

Struct = dict[int, list[Any]]  # field number: [wire type, value]


def split_file(file: memoryview) -> tuple[memoryview, Struct]:
    """A file's row groups, and its footer."""
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    return file[len(MAGIC) : start], _read(iter(bytes(file[start:-8])), _STRUCT)


def moved_row_groups(footer: Struct, start: int) -> list[bytes]:
    """The footer's row groups, encoded, for data that now begins at `start`."""
    groups = footer[_ROW_GROUPS][1][1]
    for group in groups:
        group.pop(_ORDINAL, None)
        offsets = [group.get(_GROUP_OFFSET)]
        for chunk in group[_COLUMNS][1][1]:
            offsets += [chunk.get(_CHUNK_OFFSET), *map(chunk[_METADATA][1].get, _PAGE_OFFSETS)]
        for offset in offsets:
            if offset and offset[1]:  # zero stands for none
                offset[1] += start - len(MAGIC)
    return [_write(group, _STRUCT) for group in groups]


def file_end(model: Struct, row_groups: list[bytes], rows: int) -> bytes:
    """`model` is the footer of any file with the same schema."""
    footer = _write(
        model | {_ROWS: [_I64, rows], _ROW_GROUPS: [_LIST, (_STRUCT, row_groups)]}, _STRUCT
    )
    return footer + len(footer).to_bytes(4, "little") + MAGIC


def _read(data: Iterator[int], kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _read_varint(data)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields: Struct = {}
        number = 0
        while head := next(data):
            number = number + (head >> 4) if head >> 4 else _read(data, _I16)
            fields[number] = [head & 15, b"" if head & 15 <= _FALSE else _read(data, head & 15)]
        return fields
    if kind == _LIST:
        head = next(data)
        count = head >> 4 if head >> 4 < 15 else _read_varint(data)
        return head & 15, [_read(data, head & 15) for _ in range(count)]
    size = _read_varint(data) if kind == _BINARY else 8 if kind == _DOUBLE else 1
    return bytes(next(data) for _ in range(size))


def _write(value: Any, kind: int) -> bytes:
    if isinstance(value, bytes):  # as it was read, or a struct that is encoded already
        return _varint(len(value)) + value if kind == _BINARY else value
    if isinstance(value, int):
        return _varint(value << 1 ^ value >> 63)
    if kind == _LIST:
        inner, items = value
        head = bytes([min(len(items), 15) << 4 | inner]) + _varint(len(items)) * (len(items) >= 15)
        return head + b"".join(_write(item, inner) for item in items)
    parts: list[bytes] = []
    last = 0
    for number, (own, item) in value.items():
        near = 0 < number - last < 16
        head = bytes([number - last << 4 | own]) if near else bytes([own]) + _write(number, _I16)
        parts += head, _write(item, own)
        last = number
    return b"".join(parts) + b"\0"


def _read_varint(data: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(data)) & 128:
        value |= (byte & 127) << shift
        shift += 7
    return value | byte << shift


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
