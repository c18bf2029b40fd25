"""Names types, and casts between them. Outside this package, the type None is text."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mapside.core.errors import UsageError
from mapside.formats.arrow import buffers

_ALIASES = {
    "text": "string",
    "int": "int64",
    "float": "float64",
    "date": "date32",
    "timestamp": "timestamp[us]",
}
_NUMBERS = "bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"
_TIMES = "date32", "date64", "time32[s]", "time64[us]", "timestamp[s]", "duration[s]"
_FIXED = frozenset(pa.type_for_alias(name).id for name in _NUMBERS + _TIMES)  # in any unit


def parse_type(name: str) -> pa.DataType:
    name = name.strip()
    try:
        if decimal := re.fullmatch(r"decimal\((\d+)[:,] ?(\d+)\)", name):
            return pa.decimal128(*map(int, decimal.groups()))
        if zoned := re.fullmatch(r"timestamp\[(\w+)[:,] ?(?:tz=)?(\S+)\]", name):
            return pa.timestamp(*zoned.groups())
        return plain_type(pa.type_for_alias(_ALIASES.get(name.lower(), name)))
    except ValueError:
        raise UsageError(
            f"--types does not know {name!r}; "
            "try string, int64, float64, bool, date, timestamp or decimal(18:2)"
        ) from None


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The one layout that mapside uses for values that Arrow can hold in several."""
    types = pa.types
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    if types.is_large_string(kind) or types.is_string_view(kind):
        return pa.string()
    if types.is_large_binary(kind) or types.is_binary_view(kind):
        return pa.binary()
    if types.is_struct(kind):
        return pa.struct([(field.name, plain_type(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(plain_type(kind.key_type), plain_type(kind.item_type))
    if types.is_fixed_size_list(kind):
        return pa.list_(plain_type(kind.value_type), kind.list_size)
    if types.is_union(kind):
        raise UsageError(f"columns of type {kind} are not supported; leave them out with --select")
    return pa.list_(plain_type(kind.value_type)) if types.is_nested(kind) else kind


def is_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_binary(kind))


def is_fixed(kind: pa.DataType) -> bool:
    """A number, a time or a flag, of up to 8 bytes."""
    return kind.id in _FIXED


def is_listlike(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and not pa.types.is_struct(kind))


def survives_text(kind: pa.DataType) -> bool:
    """Whether `cast` can read a value of this type back from its text."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in (*tests, pa.types.is_date, pa.types.is_timestamp))


def cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises ValueError for a value that the type cannot hold. Empty text becomes null."""
    if array.type == kind:
        return array
    if pa.types.is_string(kind):
        from mapside.formats.arrow.text import to_text

        return to_text(array)
    if pa.types.is_string(array.type):
        offsets, data = buffers.offsets_and_data(array)
        valid = buffers.validity(array) & (np.diff(offsets) > 0)
        array = buffers.from_offsets(pa.string(), data, offsets, valid)
        if pa.types.is_integer(kind) and (data | 32 == ord("x")).any():
            raise ValueError("Arrow would read this as hexadecimal, and let it wrap around")
    try:
        return array.cast(kind)
    except pa.ArrowNotImplementedError:
        raise UsageError(f"{array.type} cannot be converted to {kind}; see --types") from None


def uncastable(array: pa.Array, kind: pa.DataType, start: int = 0) -> Iterator[int]:
    """The rows that make `cast` fail, which Arrow does not tell."""
    try:
        cast(array, kind)
    except UsageError:
        raise
    except ValueError:
        if half := len(array) // 2:
            yield from uncastable(array[:half], kind, start)
            yield from uncastable(array[half:], kind, start + half)
        else:
            yield start
