"""Key parts that are typed, trimmed or case-folded."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapside.core.cells import Cells
from mapside.formats.arrow import buffers
from mapside.formats.arrow.cells import to_cells
from mapside.formats.arrow.types import cast, is_bytes, uncastable
from mapside.formats.batch import Batch, Type

if TYPE_CHECKING:
    from mapside.operators.keys import Key


def common_type(one: Type, other: Type) -> Type:
    """The type in which two key columns meet. Raises TypeError if they cannot."""
    kinds = [kind for kind in (one, other) if kind is not None and not pa.types.is_null(kind)]
    if any(pa.types.is_nested(getattr(kind, "storage_type", kind)) for kind in kinds):
        raise TypeError
    if len(set(map(str, kinds))) < 2:
        return kinds[0] if kinds else None
    integers = [kind for kind in kinds if pa.types.is_integer(kind)]
    if len(integers) == 2:
        if pa.uint64() not in integers:
            return pa.int64()
        return (
            pa.uint64() if all(map(pa.types.is_unsigned_integer, kinds)) else pa.decimal128(20, 0)
        )
    if integers and any(map(pa.types.is_floating, kinds)):
        return pa.float64()
    raise TypeError


def compared_as(kind: Type) -> Type:
    """Integers of most widths share one encoding, so a prepared table serves them all."""
    widens = kind is not None and pa.types.is_integer(kind) and kind != pa.uint64()
    return pa.int64() if widens else kind


def key_parts(key: "Key", batch: Batch, exact: bool) -> Cells:
    """`exact` is for keys that are to be matched, which a rounded float cannot be."""
    parts = []
    for column, name, kind in zip(key.columns, key.names, key.types, strict=True):
        if kind is not None and (quick := batch.integers(column, compared_as(kind))) is not None:
            parts.append(_ordered_bytes(quick))
            continue
        array = batch.array(column)
        if pa.types.is_string(array.type):
            array = pc.utf8_trim_whitespace(array) if key.trim else array
            array = _fold_case(array) if key.ignore_case and kind is None else array
        if kind is not None:
            array = _ordered_bytes(_meet(array, compared_as(kind), name, batch, exact))
        parts.append(array)
    return to_cells(parts, batch.rows)


def _fold_case(text: pa.Array) -> pa.Array:
    """Arrow has no full case folding, so Python does the values that are not ASCII."""
    others = pc.invert(pc.string_is_ascii(text))
    lower = pc.ascii_lower(text)
    if not others.true_count:
        return lower
    folded = [value.casefold() for value in text.filter(others).to_pylist()]
    return pc.replace_with_mask(lower, others, pa.array(folded, pa.string()))


def _meet(array: pa.Array, kind: pa.DataType, name: str, batch: Batch, exact: bool) -> pa.Array:
    """Casts a key part to the common type, where that changes no value."""

    def refuse(row: int, problem: str, mend: str) -> Exception:
        return batch.locate(row, f"the key {str(array[row])[:60]!r} {problem}").error(f"; {mend}")

    mismatch = f"is not written as {kind}, the type of the other side's key"
    mend = f"pass --types {name}=string to compare as text, or --types {name}={kind} to convert"
    try:
        typed = cast(array, kind)
    except ValueError:
        if (row := next(uncastable(array, kind), None)) is None:
            raise
        raise refuse(row, mismatch, mend) from None
    if pa.types.is_string(array.type) and not is_bytes(kind):
        # A whole float may be written with its `.0`, as mapside writes it, or without.
        spellings = cast(typed, pa.string()), typed.cast(pa.string())
        changed = pc.and_(*(pc.not_equal(spelling, array) for spelling in spellings))
        if changed.true_count:
            raise refuse(pc.indices_nonzero(changed)[0].as_py(), mismatch, mend)
    if exact and pa.types.is_floating(kind):
        own = array if pa.types.is_floating(array.type) else typed
        sizes = np.abs(buffers.values(own, f"f{own.type.byte_width}"))
        inexact = (sizes >= 2.0 ** (np.finfo(sizes.dtype).nmant + 1)) & buffers.validity(own)
        if inexact.any():
            mend = f"store it as text or as an integer, or pass --types {name}=string"
            raise refuse(int(inexact.argmax()), "is a float too large to be exact", mend)
    return typed


def _ordered_bytes(array: pa.Array) -> pa.Array:
    """Big-endian with the sign flipped, so that bytes sort as the values do."""
    array = array.storage if isinstance(array.type, pa.BaseExtensionType) else array
    if is_bytes(array.type) or pa.types.is_fixed_size_binary(array.type):
        return array
    valid = buffers.validity(array)
    if pa.types.is_floating(array.type):
        floats = buffers.values(array.cast(pa.float64()), np.float64)
        bits = np.where(np.isnan(floats), np.nan, np.where(floats == 0, 0.0, floats)).view(np.int64)
        array = buffers.from_numpy(bits ^ (bits >> 63 & np.iinfo(np.int64).max))
    elif pa.types.is_boolean(array.type):
        array = array.cast(pa.uint8())
    width = array.type.byte_width
    unit = min(width, 8)
    limbs = buffers.values(array, f"V{width}").view(f"u{unit}").reshape(-1, width // unit)
    data = limbs[:, ::-1].astype(f">u{unit}").view(np.uint8)
    if not pa.types.is_unsigned_integer(array.type):
        data[:, 0] ^= 128
    return pa.Array.from_buffers(
        pa.binary(width), len(valid), [buffers.bitmap(valid), pa.py_buffer(data)]
    )
