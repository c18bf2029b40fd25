"""Makes one resource's table: its direct annotations, with each concept's together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mapside.formats.arrow import buffers
from mapside.formats.batch import Batch
from mapside.formats.coded import Coded, coded_numbers
from mapside.formats.source import Source
from mapside.jobs.job import Job
from mapside.jobs.ontology import scores
from mapside.jobs.ontology.annotations import Account, Annotations
from mapside.jobs.ontology.model import Ontology
from mapside.jobs.ontology.sources.tables import whole_numbers
from mapside.jobs.ontology.text.records import Annotator
from mapside.operators.links import LinkBuilder
from mapside.operators.numbering import Numbering, coded

_DETAILS = ("field", "position_from", "position_to", "mention", "match")
_STEP = 1 << 20


class _Found(NamedTuple):
    concepts: np.ndarray
    columns: dict[str, Coded | np.ndarray]  # -1 is null

    @property
    def memory(self) -> int:
        return 32 * len(self.concepts) * len(self.columns)


@dataclass(frozen=True)
class FromText:
    annotator: Annotator

    @property
    def columns(self) -> Sequence[int]:
        return self.annotator.columns

    def read(self, batch: Batch) -> Iterator[Any]:
        for row in np.flatnonzero(batch.text([self.annotator.element]).sizes(0) <= 0)[:1].tolist():
            raise batch.locate(row, "the record has no id").error()
        concepts, columns, tally = self.annotator.annotate(batch)
        yield from (_Found(concepts, columns), tally)


@dataclass(frozen=True)
class FromAnnotations:
    """Those that `annotate` wrote keep their fields and mentions."""

    reader: Annotations
    details: dict[str, int]

    @classmethod
    def of(cls, source: Source, reader: Annotations) -> FromAnnotations:
        names = [name for name in _DETAILS if source.columns.matches(name)]
        return cls(reader, dict(zip(names, map(source.columns.find, names), strict=True)))

    @property
    def columns(self) -> Sequence[int]:
        return [*self.reader.columns, *self.details.values()]

    def read(self, batch: Batch) -> Iterator[Any]:
        direct = self.reader.read(batch)
        rows = np.flatnonzero(direct.concepts >= 0)
        columns: dict[str, Coded | np.ndarray] = {}
        for name, column in {"element_id": self.reader.element, **self.details}.items():
            if name.startswith("position"):
                given = batch.text([column]).sizes(0) > 0
                columns[name] = np.where(given, whole_numbers(batch, column, given), -1)[rows]
            else:
                values, codes = coded(batch.text([column]))
                columns[name] = Coded(values, codes[rows])
        if direct.factors is not None:
            columns["field_weight"] = coded_numbers(direct.factors[rows], scores.UNIT)
        yield _Found(direct.concepts[rows], columns)
        yield from direct.account


def gather(
    job: Job, name: str, source: Source, reader: FromText | FromAnnotations, ontology: Ontology
) -> dict[str, pa.Array]:
    """Text columns become dictionaries, which are small and which any Arrow reader spells out."""
    room, account = ontology.room, Account(job) if isinstance(reader, FromAnnotations) else None
    numberings: dict[str, Numbering | None] = {"concept_id": None}
    builders: list[LinkBuilder] = []

    def add(found: Any) -> None:
        if not isinstance(found, _Found):
            assert account
            return account(found)
        if not builders:
            builders.append(LinkBuilder(room, 1 + len(found.columns)))
            numberings.update(
                {
                    key: Numbering(room) if isinstance(own, Coded) else None
                    for key, own in found.columns.items()
                }
            )
        columns = (_renumbered(own, numberings[key]) for key, own in found.columns.items())
        builders[0].add(found.concepts, found.concepts, *columns)

    job.scan(
        f"indexing {name}",
        reader.read,
        source.scan(job.request(source, reader.columns)),
        source.size,
        add,
    )
    if not builders:
        add(
            _Found(
                nothing := np.empty(0, np.int32),
                {"element_id": Coded(Numbering().values(), nothing)},
            )
        )
    spans, (concepts, *others) = builders[0].grouped(ontology.ids.count)
    used = np.flatnonzero(spans)
    places = (np.cumsum(spans != 0) - 1).astype(np.int32)
    _change(concepts, places.take)
    table = {"concept_id": _column(concepts, buffers.take(ontology.ids.values().array, used))}
    for (key, numbering), codes in zip(list(numberings.items())[1:], others, strict=True):
        kind = pa.float64() if key == "field_weight" else None
        table[key] = _column(codes, numbering.values(kind).array if numbering else None)
    return {"element_id": table.pop("element_id")} | table


def _renumbered(column: Coded | np.ndarray, numbering: Numbering | None) -> np.ndarray:
    """Only the values that are used, in the order of their first use."""
    if not isinstance(column, Coded):
        return column
    assert numbering
    numbers = np.full(len(column.values) + 1, -1, np.int32)
    is_used = np.zeros(len(numbers), bool)
    is_used[column.codes] = True
    used = np.flatnonzero(is_used[:-1])
    numbers[used] = numbering.add(column.values.cells(used))
    return np.asarray(numbers[column.codes])


def _column(codes: np.ndarray, dictionary: pa.Array | None) -> pa.Array:
    valid = codes >= 0 if codes.min(initial=0) < 0 else None
    if valid is not None:
        _change(codes, lambda some: np.maximum(some, 0))
    indices = buffers.from_numpy(codes, valid)
    return (
        indices
        if dictionary is None
        else pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)
    )


def _change(values: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> None:
    """In steps, as they may be more than memory holds."""
    for at in range(0, len(values), _STEP):
        values[at : at + _STEP] = change(values[at : at + _STEP])
