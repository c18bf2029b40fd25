"""The one key encoding: bytes that compare equal, and sort, as the keys do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mapside.core.cells import Cells, Words, buffer
from mapside.core.errors import UsageError
from mapside.formats.batch import Batch, Type
from mapside.kernels.keys import combine_parts, hash_keys
from mapside.kernels.spans import count_bytes

HASH_MASK = -1  # tests clear bits of it, to make keys collide


class Keys(NamedTuple):
    cells: Cells  # one column; a missing key has no bytes
    hashes: Words
    missing: int

    @classmethod
    def of(cls, cells: Cells) -> Keys:
        hashes = np.empty(cells.rows, np.int64)
        return cls(cells, hashes, hash_keys(cells, HASH_MASK, hashes))

    def take(self, rows: Words) -> Keys:
        return Keys.of(self.cells.take(rows))


@dataclass(frozen=True)
class Key:
    """Some columns of a source, and how they are compared."""

    columns: tuple[int, ...]
    names: tuple[str, ...]
    types: tuple[Type, ...]
    trim: bool = False
    ignore_case: bool = False

    @property
    def is_text(self) -> bool:
        return all(kind is None for kind in self.types)

    def encodes_like(self, other: Key) -> bool:
        if (self.columns, self.trim, self.ignore_case) != (
            other.columns,
            other.trim,
            other.ignore_case,
        ):
            return False
        if self.is_text or other.is_text:
            return self.is_text and other.is_text
        from mapside.operators.typed_keys import compared_as

        return list(map(compared_as, self.types)) == list(map(compared_as, other.types))

    def encode(self, batch: Batch) -> Keys:
        if self.is_text and not (self.trim or self.ignore_case):
            parts = batch.text(self.columns)
        else:
            from mapside.operators.typed_keys import key_parts

            parts = key_parts(self, batch)
        if parts.width == 1:
            return Keys.of(parts)
        cells = Cells.blank(
            buffer(2 * count_bytes(parts) + parts.rows * parts.width), 1, parts.rows
        )
        combine_parts(parts, cells)
        return Keys.of(cells)


def meeting_type(name: str, one: Type, other: Type) -> Type:
    """The type in which two key columns are compared."""
    if one is None and other is None:
        return None
    from mapside.operators.typed_keys import common_type

    try:
        return common_type(one, other)
    except TypeError:
        raise UsageError(
            f"the key {name} cannot be compared as {one or 'text'} with {other or 'text'}; "
            f"pass --types {name}=TYPE"
        ) from None
