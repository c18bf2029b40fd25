"""Checks that text is UTF-8."""

from mapside.core.cells import Bytes, buffer
from mapside.kernels.scan import collect_non_ascii


def first_invalid_byte(text: Bytes, size: int) -> int | None:
    """Only the stretches that are not ASCII are decoded, as decoding is slow and holds the GIL."""
    stretches = buffer(size)
    try:
        str(stretches.data[: collect_non_ascii(text, size, stretches)], "utf-8")
    except UnicodeDecodeError:
        try:
            str(text.data[:size], "utf-8")
        except UnicodeDecodeError as error:
            return error.start
    return None
