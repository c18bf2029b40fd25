"""Hierarchies as tables: of children and parents, or a closure with its levels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mapside.core.cells import Offsets
from mapside.core.errors import UsageError
from mapside.formats.batch import Batch
from mapside.formats.source import Source
from mapside.formats.text.options import TextOptions
from mapside.jobs.inputs import id_type, open_input
from mapside.jobs.job import Job
from mapside.jobs.ontology.model import Ontology
from mapside.kernels.integers import read_integers
from mapside.kernels.keys import find_runs
from mapside.operators.links import NO_LIMIT, LinkBuilder
from mapside.operators.numbering import Marked, Numbering, coded
from mapside.storage.room import Room

_PARENTS = (
    "parent_concept_id",
    "ancestor_concept_id",
    "parent",
    "parent_id",
    "ancestor",
    "ancestor_id",
)
_CHILDREN = (
    *("descendant_concept_id", "child_concept_id", "child", "child_id", "descendant"),
    *("descendant_id", "concept_id", "concept", "id"),
)
_LEVELS = ("level", "min_levels_of_separation")


def read_parents(
    job: Job,
    given: Any,
    room: Room,
    relations: Sequence[str],
    columns: tuple[str | None, str | None],
    options: TextOptions,
) -> Ontology:
    """Of a table with levels, only the rows at level 1 name parents."""
    source = open_input(job, given, "the ontology", options, list(filter(None, columns)))
    child, parent = columns
    if source.columns.header is False and len(source.columns) == 2:
        child, parent = child or "1", parent or "2"
    ends = (
        _column(source, [child] if child else _CHILDREN),
        _column(source, [parent] if parent else _PARENTS),
    )
    if ends[0] is None or ends[1] is None:
        raise UsageError(
            f"{source.columns.owner} has the columns {', '.join(source.columns.names[:8])}; name "
            "two of them child and parent, or see --child, --parent and --no-header of `closure`"
        )
    relation = _column(source, ["relation"])
    if relation is None and list(relations) != ["is_a"]:
        raise UsageError(
            f"{source.columns.owner} has no column 'relation' for --relations to pick by"
        )
    reader = _Reader(ends[0], ends[1], _column(source, _LEVELS), relation, relations, False)
    return _read(job, source, room, reader)


def read_closure(job: Job, given: Any, room: Room, with_levels: bool) -> Ontology:
    source = open_input(job, given, "the closure", TextOptions(), ())
    child, parent, level = (_column(source, names) for names in (_CHILDREN, _PARENTS, _LEVELS))
    if child is None or parent is None or level is None:
        raise UsageError(
            f"{source.columns.owner} is no closure: it needs the columns concept_id, "
            "parent_concept_id and level, or those of OMOP's CONCEPT_ANCESTOR; else see --ontology"
        )
    return _read(
        job, source, room, _Reader(child, parent, level if with_levels else None, None, (), True)
    )


class _Rows(NamedTuple):
    children: Marked  # one for each run of rows
    sizes: np.ndarray  # of the runs
    parents: Marked
    levels: Offsets | None
    links: np.ndarray | None  # which rows are links, if not all
    memory: int


@dataclass(frozen=True)
class _Reader:
    child: int
    parent: int
    level: int | None
    relation: int | None
    relations: Sequence[str]
    is_closed: bool

    def read(self, batch: Batch) -> Iterator[_Rows]:
        children, parents = batch.text([self.child]), Marked.of(batch.text([self.parent]))
        firsts = np.empty(batch.rows, np.int64)
        firsts = firsts[: find_runs(children, firsts)]
        runs = Marked.of(children.take_column(firsts))
        links = None if parents.marks.all() else parents.marks != 0  # a root has no parent
        for row in (
            ()
            if runs.marks.all()
            else np.flatnonzero((children.sizes(0) <= 0) & (parents.marks != 0))
        ):
            raise batch.locate(int(row), "a parent with no child").error()
        levels = None if self.level is None else whole_numbers(batch, self.level, links)
        if levels is not None and not self.is_closed:
            links, levels = (levels == 1) & (True if links is None else links), None
        if self.relation is not None:
            values, codes = coded(batch.text([self.relation]))
            chosen = [values[i] in self.relations for i in range(len(values))] + [False]
            links = np.array(chosen)[codes] & (True if links is None else links)
        sizes = np.diff(firsts, append=batch.rows)
        yield _Rows(runs, sizes, parents, levels, links, len(children.text) + 48 * batch.rows)


def whole_numbers(batch: Batch, column: int, links: np.ndarray | None) -> Offsets:
    """Of all the rows, or of those that `links` picks."""
    cells, levels = batch.text([column]), np.empty(batch.rows, np.int64)
    is_read = read_integers(cells, levels) and levels.view(np.uint64).max() <= NO_LIMIT
    if not (is_read and (levels.all() or cells.sizes(0).min() > 0)):
        for row, value in enumerate(cells.values(0)):
            digits = value.strip().removesuffix(b".0")
            if (links is None or links[row]) and not (digits.isdigit() and len(digits) < 10):
                raise batch.locate(row, f"{value.decode()[:40]!r} is no whole number").error()
            levels[row] = int(digits) if links is None or links[row] else 0
    return levels.astype(np.int32)


def _read(job: Job, source: Source, room: Room, reader: _Reader) -> Ontology:
    ids, builder = (
        Numbering(room, source.size or 0),
        LinkBuilder(room, 1 + (reader.is_closed and reader.level is not None)),
    )

    def add(rows: _Rows) -> None:
        children = ids.add(rows.children)
        columns = [ids.add(rows.parents), *([] if rows.levels is None else [rows.levels])]
        if rows.links is None:
            builder.add_runs(children, rows.sizes, *columns)
        else:
            builder.add(*(own[rows.links] for own in (np.repeat(children, rows.sizes), *columns)))

    used = (
        own
        for own in (reader.child, reader.parent, reader.level, reader.relation)
        if own is not None
    )
    with job.on_driver():
        job.scan(
            "reading the hierarchy",
            reader.read,
            source.scan(job.request(source, used, job.budget.large_split)),
            source.size,
            add,
        )
    kinds = {id_type(source, reader.child), id_type(source, reader.parent)}
    kind = kinds.pop() if len(kinds) == 1 else None
    return Ontology(source.columns.owner, room, ids, builder, reader.is_closed, kind=kind)


def _column(source: Source, names: Sequence[str]) -> int | None:
    """The first of these that it has. One that the user names must be there."""
    found = (name for name in names if source.columns.matches(name))
    name = next(
        found, names[0] if names not in (_CHILDREN, _PARENTS, _LEVELS, ["relation"]) else None
    )
    return None if name is None else source.columns.find(name)
