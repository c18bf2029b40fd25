"""Reads direct annotations: which rows count, and for which concept and with what weight."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mapside.core.cells import Offsets
from mapside.core.errors import UsageError
from mapside.core.report import Tally
from mapside.formats.batch import Batch
from mapside.formats.source import Source
from mapside.jobs.job import Job
from mapside.jobs.ontology import scores
from mapside.jobs.ontology.model import Vocabulary
from mapside.jobs.ontology.sources.stanzas import some
from mapside.operators.keys import KeySample
from mapside.operators.numbering import coded

LEFT_OUT = -1
COUNTS = ("rows_read", "rows_negated", "rows_remapped", "rows_unknown")

# The element and the concept in: mapside's own files, GAF, HPOA, and HPOA before 2023.
_KNOWN = (
    ("element_id", "concept_id"),
    ("db_object_id", "go_id"),
    ("database_id", "hpo_id"),
    ("DatabaseID", "HPO_ID"),
)
_NEGATION = re.compile(r"(^|\|)\s*NOT\s*($|\|)", re.IGNORECASE)
_MOST_SHOWN = 200  # rows of unknown concepts that are looked at for the account


def columns_of(source: Source, element: str | None, concept: str | None) -> tuple[str, str] | None:
    """None if it has no such columns."""
    tries = ((element or own, concept or other) for own, other in _KNOWN)
    return next((names for names in tries if all(map(source.columns.matches, names))), None)


class Direct(NamedTuple):
    concepts: Offsets  # for each row; LEFT_OUT if it does not count
    weights: Offsets | None  # for its own concept, if not all are supplied ids
    factors: Offsets | None  # its field's weight, if it has one
    account: list[Any]  # for the task to give


@dataclass(frozen=True)
class Annotations:
    element: int
    concept: int
    qualifier: int | None
    match: int | None
    field_weight: int | None
    vocabulary: Vocabulary
    strict: bool

    @classmethod
    def of(
        cls,
        source: Source,
        names: tuple[str | None, str | None],
        vocabulary: Vocabulary,
        strict: bool,
        keep_negated: bool,
    ) -> Annotations:
        columns, find = source.columns, source.columns.find
        if not (found := columns_of(source, *names)):
            for name in filter(None, names):
                find(name)
            raise UsageError(
                f"name the columns of {columns.owner} with --element and --concept; "
                f"it has {some(columns.names, 12)}"
            )
        qualifier, match, weight = (
            find(name) if columns.matches(name) else None
            for name in ("qualifier", "match", "field_weight")
        )
        qualifier = None if keep_negated else qualifier
        return cls(find(found[0]), find(found[1]), qualifier, match, weight, vocabulary, strict)

    @property
    def columns(self) -> list[int]:
        used = self.element, self.concept, self.qualifier, self.match, self.field_weight
        return [column for column in used if column is not None]

    def read(self, batch: Batch) -> Direct:
        ids = batch.text([self.concept])
        numbers = self.vocabulary.ids.find(ids)
        concepts = self.vocabulary.concepts(numbers)
        counted = batch.text([self.element]).sizes(0) > 0
        counts = {"rows_read": batch.rows, "rows_with_no_element": batch.rows - int(counted.sum())}
        if self.strict and not counted.all():
            raise batch.locate(int(counted.argmin()), "the row has no element").error(_STRICT)
        if self.qualifier is not None:
            negated = counted & (
                _each(batch, self.qualifier, lambda own: bool(_NEGATION.search(own))) > 0
            )
            counts["rows_negated"], counted = int(negated.sum()), counted & ~negated
        unknown = np.flatnonzero(counted & (concepts < 0))
        if self.strict and len(unknown):
            row = int(unknown[0])
            what = (
                "is not in the ontology"
                if numbers[row] < 0
                else "is obsolete, with no one successor"
            )
            raise batch.locate(row, f"the concept {ids.row(row)[0].decode()[:80]!r} {what}").error(
                _STRICT
            )
        counts["rows_unknown"] = len(unknown)
        if concepts is not numbers:
            counts["rows_remapped"] = int((counted & (concepts >= 0) & (concepts != numbers)).sum())
        concepts[~counted] = LEFT_OUT
        account: list[Any] = [Tally({name: count for name, count in counts.items() if count})]
        account += [KeySample(ids.take(unknown[:_MOST_SHOWN]))] if len(unknown) else []
        weights = None if self.match is None else _each(batch, self.match, scores.own_weight)
        return Direct(concepts, weights, self._factors(batch, concepts), account)

    def _factors(self, batch: Batch, concepts: Offsets) -> Offsets | None:
        if self.field_weight is None:
            return None
        factors = _each(batch, self.field_weight, lambda own: scores.field_factor(own or 1) or 0)
        for row in np.flatnonzero((factors == 0) & (concepts >= 0))[:1].tolist():
            problem = f"a field_weight is a number above 0 and up to {scores.HEAVIEST_FIELD}"
            raise batch.locate(row, problem).error()
        return factors


_STRICT = "; mend it, or drop --strict to leave such rows out"


class Account:
    """Takes what `Annotations.read` tells the driver."""

    def __init__(self, job: Job) -> None:
        self._job, self._is_noted = job, False
        job.report.counts = dict.fromkeys(COUNTS, 0) | job.report.counts

    def __call__(self, unknown: KeySample) -> None:
        if not self._is_noted:
            shown = some(repr(own.decode()[:40]) for own in dict.fromkeys(unknown.keys.values(0)))
            self._job.report.notes.append(f"unknown or obsolete concepts were left out: {shown}")
        self._is_noted = True


def _each(batch: Batch, column: int, meaning: Callable[[str], int]) -> Offsets:
    """Of a column with few distinct values. A missing one is empty."""
    values, codes = coded(batch.text([column]))
    meanings = [*(meaning(values[i]) for i in range(len(values))), meaning("")]
    return np.asarray(np.take(meanings, codes), np.int32)
