"""Columns that are numbers into a list of values. As text, each value is rendered only once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mapside.core.cells import PAD, Bytes, Cells, Offsets, buffer, padded, words
from mapside.formats.batch import Array, Batch, Type
from mapside.formats.packing import collect
from mapside.formats.sink import Chunk, Encoder, bytes_chunk
from mapside.formats.text import writer
from mapside.kernels.coded import LARGE, Texts, write_lines


class Values:
    """Texts end to end. One with no bytes is null. `kind` is the type that they spell, if any."""

    def __init__(self, text: Bytes, offsets: Offsets, kind: Type = None) -> None:
        self.text, self.offsets, self.kind = text, offsets, kind
        self._rendered: Texts | None = None

    @classmethod
    def of(cls, cells: Cells, kind: Type = None) -> Values:
        offsets, data, _ = collect(cells)
        assert isinstance(data.base, np.ndarray)
        return cls(data.base, offsets, kind)  # with its padding

    @classmethod
    def of_strings(cls, strings: Iterable[str]) -> Values:
        encoded = [own.encode(errors="replace") for own in strings]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        return cls(padded(b"".join(encoded)), offsets)

    @classmethod
    def of_array(cls, array: Array) -> Values:
        values = cls.of(Batch(len(array), None, {0: array}).text([0]), array.type)
        values.array = array
        return values

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, number: int) -> str:
        return self.text[self.offsets[number] : self.offsets[number + 1]].tobytes().decode()

    def between(self, first: int, last: int) -> Values:
        return Values(self.text, self.offsets[first : last + 1], self.kind)

    def cells(self, numbers: Any = slice(None)) -> Cells:
        before, after = self.offsets[:-1][numbers] - np.int32(1), self.offsets[1:][numbers]
        return Cells.grid(self.text, before, after, 1, len(after))

    @cached_property
    def array(self) -> Array:
        from mapside.formats.arrow.types import cast

        array = Batch(len(self), self.cells()).array(0)
        return array if self.kind is None else cast(array, self.kind)

    def prepare(self, encoder: Encoder) -> Values:
        """Does now what each task would do for itself."""
        _ = self.rendered(encoder) if isinstance(encoder, writer.TextEncoder) else self.array
        return self

    def rendered(self, encoder: writer.TextEncoder) -> Texts:
        if not self._rendered:
            own = Values.of(encoder.pieces(self.cells(), [1]))
            self._rendered = Texts(own.text[: own.offsets[-1] + PAD], own.offsets)
        return self._rendered


class Coded(NamedTuple):
    values: Values
    codes: Any  # integers


def coded_numbers(numbers: Any, unit: int | None = None) -> Coded:
    """Of integers that are not negative. With a `unit`, they stand for floats: so many to 1."""
    from mapside.formats.arrow.buffers import from_numpy

    step = unit // 100 if unit and not (numbers % (unit // 100)).any() else 1
    steps = numbers // step if step > 1 else numbers
    if (most := int(steps.max(initial=0))) < len(numbers) // 16:
        distinct, codes = np.arange(most + 1), steps
    elif most < 4 * len(numbers):
        used = np.zeros(most + 1, bool)
        used[steps] = True
        distinct, codes = np.flatnonzero(used), (np.cumsum(used) - 1)[steps]
    else:
        distinct, codes = np.unique(steps, return_inverse=True)
    distinct = distinct.astype(np.int64) * step
    return Coded(Values.of_array(from_numpy(distinct / unit if unit else distinct)), codes)


def encode_coded(encoder: Encoder, blocks: Iterable[Sequence[Coded]]) -> Iterator[Chunk]:
    """Each block has the columns of some rows. Their arrays may be reused for the next block."""
    blocks = (columns for columns in blocks if len(columns[0].codes))
    if isinstance(encoder, writer.TextEncoder):
        return (chunk for columns in blocks for chunk in _lines(encoder, columns))
    return encoder.encode(map(_batch, blocks))


def _batch(columns: Sequence[Coded]) -> Batch:
    from mapside.formats.arrow.buffers import take

    arrays = (take(values.array, codes) for values, codes in columns)
    return Batch(len(columns[0].codes), None, dict(enumerate(arrays)))


def _lines(encoder: writer.TextEncoder, columns: Sequence[Coded]) -> Iterator[Chunk]:
    """The kernel takes two lists of values: the largest as it is, and the others end to end."""
    large = max((column.values for column in columns), key=len)
    bases, texts, offsets = {large: LARGE}, [], [np.zeros(1, np.int32)]
    for values in dict.fromkeys(column.values for column in columns if column.values is not large):
        own = values.rendered(encoder)
        bases[values] = sum(map(len, offsets)) - 1
        texts.append(own.text[:-PAD])
        offsets.append(own.offsets[1:] + offsets[-1][-1])
    small = Texts(np.concatenate([*texts, buffer(0)]), np.concatenate(offsets))
    codes = np.stack([column.codes for column in columns], dtype=np.int32, casting="unsafe")
    given = (
        words([bases[column.values] for column in columns]),
        codes.ravel(),
        words(codes.shape[::-1]),
    )
    row, room = 0, writer.CHUNK_SIZE
    while row < codes.shape[1]:
        first, out = row, buffer(room)
        row, size = write_lines(
            large.rendered(encoder), small, *given, encoder.separator, row, out, room
        )
        if row > first:
            data = out.data[:size]
            yield bytes_chunk(data if size > room // 4 else bytes(data), row - first, encoder.codec)
        room = writer.CHUNK_SIZE if row > first else 2 * room
