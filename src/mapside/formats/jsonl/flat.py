"""The quick way to parse JSON lines of numbers, strings and flags. The rest is left to pyarrow."""

import pyarrow as pa

from mapside.core.cells import Bytes, Cells, buffer, cells_of, words
from mapside.formats.arrow import buffers
from mapside.formats.arrow.cells import to_array
from mapside.formats.arrow.numbers import parsed
from mapside.kernels.json_fields import FLAG, FRACTION, INTEGER, NOTHING, STRING, find_fields
from mapside.kernels.scan import LF, is_utf8

_KINDS = {
    pa.null(): NOTHING,
    pa.string(): NOTHING | STRING,
    pa.int64(): NOTHING | INTEGER,
    pa.float64(): NOTHING | INTEGER | FRACTION,
    pa.bool_(): NOTHING | FLAG,
}


def parse_flat(text: Bytes, most_rows: int, schema: pa.Schema, others: str) -> pa.Table | None:
    if not schema.names or not _KINDS.keys() >= set(schema.types):
        return None
    copy = buffer(len(text) + 1)  # as strings are unescaped where they lie
    copy[: len(text)], copy[len(text) :] = text, LF
    if not is_utf8(copy, len(text)):
        return None
    fields = Cells.blank(copy, len(schema), most_rows)
    fields.before[:], fields.after[:] = -1, 0
    names = cells_of([[name.encode() for name in schema.names]])
    kinds = words([_KINDS[kind] for kind in schema.types])
    rows = find_fields(len(text), names, kinds, -(others == "ignore"), fields)
    if rows < 0:
        return None
    columns = (fields._replace(rows=rows).select([column]) for column in range(len(schema)))
    return pa.Table.from_arrays(list(map(_array, columns, schema.types)), schema=schema)


def _array(cells: Cells, kind: pa.DataType) -> pa.Array:
    if kind == pa.bool_():
        sizes = cells.sizes(0)
        return buffers.from_numpy(sizes == len("true"), sizes > 0)
    if kind in (pa.null(), pa.string()):
        return to_array(cells, 0, kind)
    integers = parsed(cells, kind)
    return to_array(cells, 0, pa.string()).cast(kind) if integers is None else integers
