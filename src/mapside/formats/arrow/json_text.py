"""Spells typed values as JSON."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapside.core.errors import InputError
from mapside.formats.arrow import buffers
from mapside.formats.arrow.buffers import text_scalar
from mapside.formats.arrow.cells import list_items
from mapside.formats.arrow.text import to_text
from mapside.formats.arrow.types import is_listlike

_BARE_IN_JSON = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean


def to_json(array: pa.Array) -> pa.Array:
    """The JSON of each value; `null` for a null."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType) and pa.types.is_nested(kind.storage_type):
        return to_json(array.storage)
    if pa.types.is_struct(kind):
        text = json_objects([field.name for field in kind], array.flatten(), len(array))
    elif is_listlike(kind):
        bounds, items = list_items(array)
        lists = pa.ListArray.from_arrays(buffers.from_numpy(bounds), to_json(items))
        text = _join("[", pc.binary_join(lists, text_scalar(",")), "]")
    elif pa.types.is_floating(kind) and pc.is_finite(array).false_count:
        raise InputError("JSON has no NaN or infinity; pass --types COL=string, or write Parquet")
    elif any(test(kind) for test in _BARE_IN_JSON):
        text = to_text(array)
    else:
        text = _join('"', _escaped(to_text(array)), '"')
    return pc.if_else(array.is_valid(), text, text_scalar("null")) if array.null_count else text


def json_objects(names: list[str], arrays: list[pa.Array], rows: int, end: str = "") -> pa.Array:
    if not names:
        return pa.repeat(text_scalar("{}" + end), rows)
    parts: list[str | pa.Array] = []
    for name, array in zip(names, arrays, strict=True):
        parts += [
            ("," if parts else "{") + json.dumps(name, ensure_ascii=False) + ":",
            to_json(array),
        ]
    return _join(*parts, "}" + end)


def _join(*parts: str | pa.Array) -> pa.Array:
    pieces = [text_scalar(part) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*pieces)


def _escaped(text: pa.Array) -> pa.Array:
    _, data = buffers.offsets_and_data(text)
    present = np.unique(data[(data < 32) | (data == ord('"')) | (data == ord("\\"))])
    for character in map(chr, present[::-1]):  # the backslash first, as the others add more
        text = pc.replace_substring(text, character, json.dumps(character)[1:-1])
    return text
