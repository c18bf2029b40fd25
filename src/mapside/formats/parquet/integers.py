"""Encodes the integers that joins mostly give, several times as fast as pyarrow's writer.

Those that repeat, as a left row's do, become runs into a dictionary. Those in a narrow range become
deltas. Field numbers and codes are from `parquet.thrift`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mapside.core.cells import buffer
from mapside.formats.arrow import buffers
from mapside.formats.parquet import thrift
from mapside.formats.parquet.footer import DATA_OFFSET, DICTIONARY_OFFSET, SIZE, STORED, Column
from mapside.formats.parquet.thrift import BINARY, I32, I64, LIST, STRUCT, Struct, varint
from mapside.kernels.parquet import BLOCK, MINIBLOCKS, WIDEST_RANGE, pack_deltas, pack_runs

SMALLEST = 1 << 12  # rows, of a column and of its pages
_RUN = 4  # the mean length from which runs pay
_SAMPLE = 2048
_WASTE = 2  # how many times the bits of a dictionary's codes deltas may take

_TYPES = {pa.int32(): 1, pa.int64(): 2}
_PLAIN, _RLE, _DELTAS, _DICTIONARY = 0, 3, 5, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_UNCOMPRESSED, _ZSTD = 0, 6


class _Rows(NamedTuple):
    """Of one page."""

    rows: int
    levels: bytes  # which are not null
    values: Any  # those


class _Page(NamedTuple):
    data: bytes
    size: int  # before it was compressed


def encode_integers(name: str, column: pa.ChunkedArray) -> Column | None:
    """None for a column that is better left to pyarrow."""
    if column.type not in _TYPES or len(column) - column.null_count < SMALLEST:
        return None
    if len(column) < SMALLEST * column.num_chunks:
        column = pa.chunked_array([column.combine_chunks()])
    pages = [_rows(chunk) for chunk in column.chunks if len(chunk)]
    filled = [page.values for page in pages if len(page.values)]
    least, most = min(int(own.min()) for own in filled), max(int(own.max()) for own in filled)
    sample = np.concatenate([own[: _SAMPLE // len(filled) + 64] for own in filled])
    if _RUN * np.count_nonzero(sample[1:] != sample[:-1]) <= len(sample):
        encoded, encodings, codec = _as_runs(pages), [_PLAIN, _RLE, _DICTIONARY], _ZSTD
    elif most - least < WIDEST_RANGE and _suits_deltas(sample, most - least):
        encoded, encodings, codec = list(map(_as_deltas, pages)), [_RLE, _DELTAS], _UNCOMPRESSED
    else:
        return None

    data, width = b"".join(page.data for page in encoded), column.type.byte_width
    bounds = (own.to_bytes(width, "little", signed=True) for own in (most, least))
    statistics = {3: [I64, column.null_count], 5: [BINARY, next(bounds)], 6: [BINARY, next(bounds)]}
    metadata: Struct = {
        1: [I32, _TYPES[column.type]],
        2: [LIST, (I32, encodings)],
        3: [LIST, (BINARY, [name.encode()])],
        4: [I32, codec],
        5: [I64, len(column)],
        SIZE: [I64, sum(page.size for page in encoded)],
        STORED: [I64, len(data)],
        DATA_OFFSET: [I64, len(encoded[0].data) * (_DICTIONARY in encodings)],
    }
    metadata |= {DICTIONARY_OFFSET: [I64, 0]} if _DICTIONARY in encodings else {}
    return Column(data, metadata | {12: [STRUCT, statistics]})


def _suits_deltas(sample: Any, span: int) -> bool:
    """A few values that lie far apart are much smaller in a dictionary."""
    return span.bit_length() <= _WASTE * len(np.unique(sample)).bit_length() + 4


def _rows(chunk: pa.Array) -> _Rows:
    values = buffers.values(chunk, str(chunk.type))
    if chunk.null_count:
        valid = buffers.validity(chunk)
        bits = np.packbits(valid, bitorder="little")
        values, levels = values[valid], varint(len(bits) << 1 | 1) + bits.tobytes()
    else:
        levels = varint(len(chunk) << 1) + b"\1"
    return _Rows(len(chunk), len(levels).to_bytes(4, "little") + levels, values)


def _as_deltas(page: _Rows) -> _Page:
    values = np.require(page.values, np.int64, ["C", "A"])
    out = buffer(4 * len(values) + 16 * (len(values) // BLOCK) + 4 * BLOCK + 16)
    size = pack_deltas(values, len(values), out)
    first = thrift.write(int(values[0]) if len(values) else 0, I64)
    header = varint(BLOCK) + varint(MINIBLOCKS) + varint(len(values)) + first
    return _data_page(page, _DELTAS, header, out.data[:size])


def _as_runs(pages: Sequence[_Rows]) -> list[_Page]:
    """Only a run's first value is looked up."""
    starts = [np.flatnonzero(np.append(len(own) > 0, own[1:] != own[:-1])) for *_, own in pages]
    firsts = np.concatenate([page.values[own] for page, own in zip(pages, starts, strict=True)])
    distinct, codes = np.unique(firsts, return_inverse=True)
    bits = max((len(distinct) - 1).bit_length(), 1)
    about = {1: [I32, len(distinct)], 2: [I32, _PLAIN]}
    encoded = [_page(_DICTIONARY_PAGE, {7: [STRUCT, about]}, distinct.tobytes(), True)]
    for page, own in zip(pages, starts, strict=True):
        out, lengths = buffer(9 * len(own)), np.diff(own, append=len(page.values))
        size, codes = pack_runs(lengths, codes, len(own), -(-bits // 8), out), codes[len(own) :]
        encoded.append(_data_page(page, _DICTIONARY, bytes([bits]), out.data[:size]))
    return encoded


def _data_page(page: _Rows, encoding: int, header: bytes, values: memoryview) -> _Page:
    about = {1: [I32, page.rows], 2: [I32, encoding], 3: [I32, _RLE], 4: [I32, _RLE]}
    data = b"".join([page.levels, header, values])
    return _page(_DATA_PAGE, {5: [STRUCT, about]}, data, encoding == _DICTIONARY)


def _page(kind: int, about: Struct, data: bytes, compress: bool) -> _Page:
    stored = pa.compress(data, "zstd", asbytes=True) if compress else data
    sizes = {1: [I32, kind], 2: [I32, len(data)], 3: [I32, len(stored)]}
    header = thrift.write(sizes | about, STRUCT)
    return _Page(header + stored, len(header) + len(data))
