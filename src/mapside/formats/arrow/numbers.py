"""The quick way between text and numbers. Each function gives None for what it leaves to Arrow."""

from typing import Any

import numpy as np
import pyarrow as pa

from mapside.core.cells import Cells, buffer
from mapside.formats.arrow import buffers
from mapside.kernels.integers import MOST_DIGITS, read_integers, write_decimals, write_integers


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
    is_float = array.type == pa.float64()
    if not (is_float or pa.types.is_integer(array.type)) or array.type == pa.uint64():
        return None
    own, wide = (np.float64, np.float64) if is_float else (str(array.type), np.int64)
    values: Any = np.require(buffers.values(array, own), wide, ["C", "A"])
    text, offsets = buffer((MOST_DIGITS + 1) * len(array)), np.empty(len(array) + 1, np.int32)
    if not (write_decimals if is_float else write_integers)(values, len(array), text, offsets):
        return None
    valid = buffers.validity(array) if array.null_count else None
    return buffers.from_offsets(pa.string(), text[: offsets[-1]], offsets, valid)
