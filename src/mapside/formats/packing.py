"""Packs each row's cells into one string of bytes."""

import numpy as np

from mapside.core.cells import Bytes, Cells, Offsets, buffer
from mapside.kernels.columns import pack_rows
from mapside.kernels.spans import count_bytes


def pack(cells: Cells) -> tuple[Offsets, Bytes]:
    """Where each row starts, and the rows."""
    data = buffer(count_bytes(cells) + 9 * cells.rows * cells.width)
    offsets = np.empty(cells.rows + 1, np.int32)
    pack_rows(cells, data, offsets)
    return offsets, data[: offsets[-1]]
