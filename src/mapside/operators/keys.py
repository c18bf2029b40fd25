"""The one key encoding: bytes that compare equal, and sort, as the keys do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mapside.core.cells import Cells, Words, buffer, words
from mapside.core.errors import UsageError
from mapside.formats.batch import Batch, Type
from mapside.formats.source import Source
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


class KeySample(NamedTuple):
    """Some keys to look at. Only a phase's first matters, so a cluster sends back no other."""

    keys: Cells
    memory: int = 0


@dataclass(frozen=True)
class Key:
    """Some columns of a source, and how they are compared."""

    columns: tuple[int, ...]
    names: tuple[str, ...]
    types: tuple[Type, ...]
    trim: bool = False
    ignore_case: bool = False

    @classmethod
    def of(
        cls, source: Source, names: Sequence[str], trim: bool = False, ignore_case: bool = False
    ) -> Key:
        """A key that is compared only with itself."""
        columns = tuple(map(source.columns.find, names))
        types = (
            meeting_type(name, source.type(c), source.type(c))
            for name, c in zip(names, columns, strict=True)
        )
        return cls(columns, tuple(names), tuple(types), trim, ignore_case)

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
        parts = self._parts(batch, exact=True)
        return Keys.of(
            parts if parts.width == 1 else _combined(parts, [False] * parts.width, False)
        )

    def encode_for_order(self, batch: Batch, descending: Sequence[bool]) -> Cells:
        """Here a null or empty part is the least value, and leaves the other parts in force."""
        parts = self._parts(batch, exact=False)
        return parts if list(descending) == [False] else _combined(parts, descending, True)

    def _parts(self, batch: Batch, exact: bool) -> Cells:
        if self.is_text and not (self.trim or self.ignore_case):
            return batch.text(self.columns)
        from mapside.operators.typed_keys import key_parts

        return key_parts(self, batch, exact)


def _combined(parts: Cells, descending: Sequence[bool], keep_missing: bool) -> Cells:
    keys = Cells.blank(buffer(2 * count_bytes(parts) + parts.rows * parts.width), 1, parts.rows)
    combine_parts(parts, words(descending), keep_missing, keys)
    return keys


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
