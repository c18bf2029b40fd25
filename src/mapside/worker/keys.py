"""Python keys as bytes that are equal, and sort, as the keys do, in every process.

None sorts before numbers, and those before text, bytes and tuples. Numbers go by value, so `1`,
`1.0` and `True` are one key, as they are in a dictionary.
"""

import contextlib
import numbers
import struct
from typing import Any

_NONE, _NUMBER, _TEXT, _BYTES, _TUPLE = (bytes([tag]) for tag in range(2, 7))
_pack_float = struct.Struct(">d").pack


class BadKey(Exception):
    pass


def encode(key: Any) -> bytes:
    if isinstance(key, str):
        return _TEXT + closed(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, tuple):
        return _TUPLE + b"".join(map(encode, key)) + b"\0"
    if isinstance(key, int | float | numbers.Number):
        return _NUMBER + _number(key)
    if isinstance(key, bytes):
        return _BYTES + closed(key)
    if key is None:
        return _NONE
    if hasattr(key, "dtype") and key.dtype.kind == "b" and not key.shape:  # NumPy's bool
        return encode(bool(key))
    raise BadKey(
        f"a key is text, bytes, a number, None or a tuple of them, not {type(key).__name__}"
    )


def encode_all(keys: list[Any]) -> list[bytes]:
    """The same for each key, and quickly for plain text."""
    with contextlib.suppress(TypeError, UnicodeError):
        joined = f"\0\1{_TEXT.decode()}".join(keys)
        if joined.count("\0") == joined.count("\1") == len(keys) - 1:
            return (_TEXT + joined.encode() + b"\0").split(b"\1")
    return list(map(encode, keys))


def closed(data: bytes) -> bytes:
    """As in `kernels.keys`: 0 and 1 are escaped, and a 0 ends the part."""
    if 0 in data or 1 in data:
        data = data.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")
    return data + b"\0"


def _number(key: Any) -> bytes:
    """The nearest float, and then what a large integer has beyond it."""
    try:
        nearest = float(key) + 0.0  # which turns -0.0 into 0.0
        rest = int(key) - int(nearest) if 2**53 <= abs(nearest) < float("inf") else 0
        exact = key == (int(nearest) + rest if rest else nearest)
    except (OverflowError, TypeError, ValueError):
        exact = False
    if not exact:
        raise BadKey(f"the key {key!r:.60} is NaN, or equals no float or integer below 1e308")
    bits = int.from_bytes(_pack_float(nearest))
    ordered = (bits ^ (1 << 64) - 1 if nearest < 0 else bits | 1 << 63).to_bytes(8)
    size = (abs(rest).bit_length() + 7) // 8
    return (
        ordered
        + bytes([128 + (size if rest > 0 else -size)])
        + (rest % (1 << 8 * size)).to_bytes(size)
    )
