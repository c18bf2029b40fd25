"""What a join is asked for: its two sides, their keys and the output's columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mapside.core.columns import Columns, Pairs, fold, number_name, parse_pairs
from mapside.core.errors import UsageError
from mapside.formats.batch import Type
from mapside.formats.sink import Schema
from mapside.formats.source import Source
from mapside.operators.keys import Key, meeting_type
from mapside.operators.prepared import PreparedTable

KINDS = ("left", "inner", "semi", "anti", "right", "full")
VALIDATIONS = ("1:1", "m:1", "1:m")


@dataclass(frozen=True)
class Side:
    name: str  # "left" or "right"
    source: Source
    key: Key
    unique: bool
    # Whether its rows come out on their own, with no partner, when they match or do not.
    keeps_matched: bool
    keeps_unmatched: bool


@dataclass(frozen=True)
class OutputColumn:
    name: str
    type: Type
    origins: dict[str, int]  # its column in each side that has it: both, for a key


@dataclass(frozen=True)
class Query:
    left: Side
    right: Side
    how: str
    columns: Sequence[OutputColumn]
    header: bool

    @property
    def pairs(self) -> bool:
        return self.how not in ("semi", "anti")

    @property
    def schema(self) -> Schema:
        return Schema([c.name for c in self.columns], [c.type for c in self.columns], self.header)

    @property
    def has_verbatim_keys(self) -> bool:
        """Whether keys that match are the same value, so that either side can supply it."""
        key = self.left.key
        loose = any(str(kind) in ("double", "float", "halffloat") for kind in key.types)
        return not (key.trim or key.ignore_case or loose)

    @property
    def prepared(self) -> PreparedTable | None:
        """The right table, if it was prepared with just the key that this join needs."""
        table, key = self.right.source, self.right.key
        if not isinstance(table, PreparedTable) or not table.key.encodes_like(key):
            return None
        retyped = any(table.type(c) != table.stored_types[c] for c in table.casts)
        return None if retyped or (self.right.unique and not table.is_unique) else table

    def needed(self, side: Side) -> list[int]:
        used = (column.origins[side.name] for column in self.columns if side.name in column.origins)
        return sorted({*used, *side.key.columns})


def make_query(
    sources: tuple[Source, Source],
    names: tuple[list[str], list[str]],
    how: str,
    select: Pairs | None,
    validate: str | None,
    trim: bool,
    ignore_case: bool,
) -> Query:
    keys = [Key(*key, trim, ignore_case) for key in _keys(sources, names)]
    unique = [count == "1" for count in (validate or "m:m").split(":")]
    left = Side(
        "left", sources[0], keys[0], unique[0], how == "semi", how in ("left", "anti", "full")
    )
    right = Side("right", sources[1], keys[1], unique[1], False, how in ("right", "full"))
    columns = _joined_columns(left, right, how)
    header = any(
        side.source.columns.header is not False
        for side in (left, right)
        if any(side.name in c.origins for c in columns)
    )
    if select is not None:
        picks = parse_pairs("--select", select)
        columns = _select(columns, picks, left, right)
        header |= any(old is not None for _, old in picks)
    return Query(left, right, how, columns, header)


def _keys(
    sources: tuple[Source, Source], names: tuple[list[str], list[str]]
) -> list[tuple[tuple[int, ...], tuple[str, ...], tuple[Type, ...]]]:
    if len(names[0]) != len(names[1]):
        raise UsageError(f"--on has {len(names[0])} column(s), and --right-on {len(names[1])}")
    left, right = sources
    columns = [
        tuple(map(source.columns.find, own)) for source, own in zip(sources, names, strict=True)
    ]
    types = []
    for name, one, other in zip(names[0], *columns, strict=True):
        # A type declared for a key holds for its partner too, whatever that is called.
        if one in left.casts:
            right.casts.setdefault(other, left.casts[one])
        if other in right.casts:
            left.casts.setdefault(one, right.casts[other])
        types.append(meeting_type(name, left.type(one), right.type(other)))
    return [(own, tuple(called), tuple(types)) for own, called in zip(columns, names, strict=True)]


def _joined_columns(left: Side, right: Side, how: str) -> list[OutputColumn]:
    """The left columns, then the right ones without the key, as SQL's USING gives them."""
    columns = [
        OutputColumn(name, left.source.type(i), {"left": i})
        for i, name in enumerate(left.source.columns.names)
    ]
    if how in ("semi", "anti"):
        return columns
    for one, other, kind in reversed(
        list(zip(left.key.columns, right.key.columns, left.key.types, strict=True))
    ):
        merged = kind if right.keeps_unmatched else left.source.type(one)
        columns[one] = replace(columns[one], type=merged, origins={"left": one, "right": other})
    merged_away = {column.origins.get("right") for column in columns}
    taken = {fold(column.name) for column in columns}
    own_names = {fold(name) for name in right.source.columns.names}
    for i, name in enumerate(right.source.columns.names):
        if i in merged_away:
            continue
        if right.source.columns.header is False:
            name = number_name(len(columns) + 1)
        renamed = False
        while fold(name) in taken or (renamed and fold(name) in own_names):
            name, renamed = name + "_right", True
        taken.add(fold(name))
        columns.append(OutputColumn(name, right.source.type(i), {"right": i}))
    return columns


def _select(
    columns: list[OutputColumn], picks: list[tuple[str, str | None]], left: Side, right: Side
) -> list[OutputColumn]:
    numbered = False in (left.source.columns.header, right.source.columns.header)
    header = False if numbered else left.source.columns.header or None
    joined = Columns("the joined table", tuple(column.name for column in columns), header)
    chosen = []
    for new, old in picks:
        name = new if old is None else old
        found = None if joined.matches(name) else _right_column(name, columns, right)
        column = found or columns[joined.find(name)]
        chosen.append(
            replace(column, name=column.name if old is None and name.isdecimal() else new)
        )
    names = [column.name for column in chosen]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(
            f"--select gives two columns the name {twice[0]!r}; rename one with new=old"
        )
    return chosen


def _right_column(name: str, columns: list[OutputColumn], right: Side) -> OutputColumn | None:
    """A right column by its own name or number, which the joined table may not use."""
    if name.isdecimal():
        return None
    held = right.source.columns.matches(name.removesuffix("_right"))
    return next((column for column in columns if [column.origins.get("right")] == held), None)
