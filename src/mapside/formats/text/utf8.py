"""Checks that text is UTF-8, without the cost of decoding it."""

from mapside.core.cells import Bytes
from mapside.kernels.scan import is_utf8


def first_invalid_byte(text: Bytes, size: int) -> int | None:
    """Of whole lines."""
    try:
        _ = is_utf8(text, size) or str(text.data[:size], "utf-8")
    except UnicodeDecodeError as error:
        return error.start
    return None
