"""The quick way between text and integers. Each function gives None for what it leaves to Arrow."""

import numpy as np
import pyarrow as pa

from mapside.core.cells import Cells, buffer
from mapside.formats.arrow import buffers
from mapside.kernels.integers import MOST_DIGITS, read_integers, write_integers


def parsed(cells: Cells, kind: pa.DataType) -> pa.Array | None:
    """The first column's values, if each is written just as `spelled` would write it."""
    if not pa.types.is_integer(kind):
        return None
    values = np.empty(cells.rows, np.int64)
    limits = np.iinfo(str(kind))
    if not read_integers(cells, values):
        return None
    if (
        kind != pa.int64()
        and not limits.min <= values.min(initial=0) <= values.max(initial=0) <= limits.max
    ):
        return None
    return buffers.from_numpy(values.astype(limits.dtype, copy=False), cells.sizes(0) > 0)


def spelled(array: pa.Array) -> pa.Array | None:
    if not pa.types.is_integer(array.type) or array.type == pa.uint64():
        return None
    values = np.require(buffers.values(array, str(array.type)), np.int64, ["C", "A"])
    text, offsets = buffer((MOST_DIGITS + 1) * len(array)), np.empty(len(array) + 1, np.int32)
    if not write_integers(values, len(array), text, offsets):
        return None
    valid = buffers.validity(array) if array.null_count else None
    return buffers.from_offsets(pa.string(), text[: offsets[-1]], offsets, valid)
