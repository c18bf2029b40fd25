"""The instructions that Python cannot spell. They are portable LLVM, for any little-endian CPU.

A kernel calls these without the first argument, which is the compiler's `Emitter`.
"""

from typing import Any

from mapside.kernels.jit import intrinsic


def _load(e: Any, data: Any, at: Any, bits: int, lanes: int = 0) -> Any:
    pointer = e.pointer(data, at, e.integer(bits, lanes), bits // 8 * max(lanes, 1))
    return e.build.load(pointer, align=1)


def _store(e: Any, data: Any, at: Any, value: Any, size: int) -> None:
    e.build.store(value, e.pointer(data, at, value.type, size), align=1)


def _wide_product(e: Any, a: Any, b: Any) -> tuple[Any, Any]:
    wide = e.integer(128)
    product = e.build.mul(e.build.zext(a, wide), e.build.zext(b, wide))
    return e.build.trunc(e.build.lshr(product, wide(64)), a.type), e.build.trunc(product, a.type)


@intrinsic
def load_word(e: Any, data: Any, at: Any) -> Any:
    return _load(e, data, at, 64)


@intrinsic
def store_word(e: Any, data: Any, at: Any, word: Any) -> None:
    _store(e, data, at, word, 8)


@intrinsic
def copy32(e: Any, target: Any, to: Any, source: Any, at: Any) -> None:
    _store(e, target, to, _load(e, source, at, 8, 32), 32)


@intrinsic
def find_byte(e: Any, data: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the next 64 bytes that equals `byte`."""
    wanted = e.splat(e.build.trunc(byte, e.integer(8)), 64)
    return e.build.bitcast(e.build.icmp_signed("==", _load(e, data, at, 8, 64), wanted), at.type)


@intrinsic
def find_at_least(e: Any, data: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the next 64 bytes that is `byte` or more."""
    least = e.splat(e.build.trunc(byte, e.integer(8)), 64)
    return e.build.bitcast(e.build.icmp_unsigned(">=", _load(e, data, at, 8, 64), least), at.type)


@intrinsic
def find_word(e: Any, data: Any, at: Any, mask: Any, word: Any) -> Any:
    """A bit for each of the next 8 words that equals `word` under `mask`."""
    masked = e.build.and_(_load(e, data, at, 64, 8), e.splat(mask, 8))
    equal = e.build.icmp_signed("==", masked, e.splat(word, 8))
    return e.build.zext(e.build.bitcast(equal, e.integer(8)), at.type)


@intrinsic
def prefetch(e: Any, data: Any, at: Any) -> None:
    """Starts to load a cache line. Any address is safe."""
    read, keep, is_data = map(e.integer(32), (0, 3, 1))
    e.call("llvm.prefetch.p0", None, e.pointer(data, at, e.integer(8), 0), read, keep, is_data)


@intrinsic
def set_bits(e: Any, data: Any, at: Any, bits: Any) -> None:
    """An atomic `data[at] |= bits`."""
    byte = e.integer(8)
    e.build.atomic_rmw("or", e.pointer(data, at, byte, 1), e.build.trunc(bits, byte), "monotonic")


@intrinsic
def choose(e: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other` with no branch, for a condition that cannot be predicted."""
    chosen = e.build.select(e.build.icmp_signed("!=", condition, condition.type(0)), one, other)
    chosen.set_metadata("unpredictable", e.build.module.add_metadata([]))
    return chosen


@intrinsic
def trailing_zeros(e: Any, word: Any) -> Any:
    return e.build.cttz(word, e.integer(1)(0))


@intrinsic
def leading_zeros(e: Any, word: Any) -> Any:
    return e.build.ctlz(word, e.integer(1)(0))


@intrinsic
def swap_bytes(e: Any, word: Any) -> Any:
    return e.build.bswap(word)


@intrinsic
def count_ones(e: Any, word: Any) -> Any:
    return e.build.ctpop(word)


@intrinsic
def drop_lowest_bit(e: Any, word: Any) -> Any:
    """Unlike `word & (word - 1)` in Numba, this is defined when only the sign bit is set."""
    return e.build.and_(word, e.build.sub(word, word.type(1)))


@intrinsic
def low_bits(e: Any, count: Any) -> Any:
    """A word with its lowest `count` bits set: all of them from 64 up."""
    word = count.type
    some = e.build.not_(e.build.shl(word(-1), count))
    return e.build.select(e.build.icmp_signed("<", count, word(64)), some, word(-1))


@intrinsic
def scale(e: Any, fraction: Any, count: Any) -> Any:
    """Maps a word, read as an unsigned fraction of 2**64, to `range(count)`."""
    return _wide_product(e, fraction, count)[0]


@intrinsic
def mix(e: Any, a: Any, b: Any) -> Any:
    """Folds the two halves of the 128-bit product together."""
    return e.build.xor(*_wide_product(e, a, b))
