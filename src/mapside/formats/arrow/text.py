"""Spells typed values as text. Most numbers need no `pyarrow.compute`, a slow import."""

import base64

import pyarrow as pa

from mapside.formats.arrow.buffers import text_scalar
from mapside.formats.arrow.numbers import spelled


def to_text(array: pa.Array) -> pa.Array:
    """Nested values become JSON, and binary ones base64."""
    kind = array.type
    if kind == pa.string():
        return array
    if (digits := spelled(array)) is not None:
        return digits
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return to_text(array.storage)
    if pa.types.is_nested(kind):
        return _spell_nested(array)
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return pa.array(
            [value and base64.b64encode(value) for value in array.to_pylist()], pa.string()
        )
    return _spell_floats(array) if pa.types.is_floating(kind) else array.cast(pa.string())


def _spell_nested(array: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    from mapside.formats.arrow.json_text import to_json

    return pc.if_else(array.is_valid(), to_json(array), pa.nulls(len(array), pa.string()))


def _spell_floats(array: pa.Array) -> pa.Array:
    """Whole values get `.0`, to stay floats for whoever reads them."""
    import pyarrow.compute as pc

    text = array.cast(pa.string())
    if array.type == pa.float64() and not pc.equal(array, pc.floor(array)).true_count:
        return text
    pointed = pc.binary_join_element_wise(text, text_scalar("0"), text_scalar("."))
    return pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), pointed, text)
