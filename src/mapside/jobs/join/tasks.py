"""The tasks of a join. Every strategy is some order of these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapside.core.cells import Cells, Words
from mapside.core.report import Tally
from mapside.formats.batch import Batch
from mapside.jobs.join.assemble import Assembler, Match
from mapside.jobs.join.query import Side
from mapside.kernels.records import ABSENT, SKIPPED
from mapside.operators.keys import Keys, KeySample
from mapside.operators.records import Records
from mapside.operators.shuffle import Route
from mapside.operators.table import KeyTable, Marks


@dataclass(frozen=True)
class Reader:
    """The first step of each task over a side's batches."""

    side: Side
    assembler: Assembler
    uniqueness: Route | None  # where the keys go to be checked for repeats

    def account(self, batch: Batch, keys: Keys, **counts: int) -> Iterator[Any]:
        if self.uniqueness:
            yield self.uniqueness.send(keys, batch.text(self.side.key.columns))
        yield KeySample(keys.cells)
        counts |= {"rows": batch.rows, "missing": keys.missing}
        yield Tally({f"{self.side.name}_{name}": count for name, count in counts.items()})

    def send(self, route: Route, batch: Batch) -> Iterator[Any]:
        keys = self.side.key.encode(batch)
        rows = self.assembler.pack(self.side, batch)
        yield route.send(keys, rows, keep_missing=self.side.keeps_unmatched)
        yield from self.account(batch, keys)

    def send_keys(self, route: Route, batch: Batch) -> Iterator[Any]:
        keys = self.side.key.encode(batch)
        yield route.send(keys, keys.cells.select([]))

    def send_wanted(self, route: Route, wanted: KeyTable, batch: Batch) -> Iterator[Any]:
        """Sends only the rows whose keys are in `wanted`; the others can have no partner."""
        keys = self.side.key.encode(batch)
        found, matched = wanted.probe(keys)
        if matched:
            rows = np.flatnonzero(found >= 0)
            yield route.send(keys.take(rows), self.assembler.pack(self.side, batch.take(rows)))
        if self.side.keeps_unmatched and matched < batch.rows:
            others = batch.take(np.flatnonzero(found < 0))
            yield from self.assembler.alone([self.assembler.pack(self.side, others)])
        yield from self.account(batch, keys)

    def stream(self, prober: Prober, batch: Batch) -> Iterator[Any]:
        keys = self.side.key.encode(batch)
        found, matched = prober.probe(keys)
        yield from prober.emit([(batch, found)])
        yield from self.account(batch, keys, matched=matched)


class Prober:
    """Joins streamed rows to one table, and afterwards gives the stored rows that stand alone."""

    def __init__(self, assembler: Assembler, table: KeyTable, marks: Marks | None) -> None:
        self.assembler, self.table, self.marks = assembler, table, marks
        self._miss = ABSENT if assembler.streamed.keeps_unmatched else SKIPPED

    def probe(self, keys: Keys) -> tuple[Words, int]:
        found, matched = self.table.probe(keys, self._miss)
        if self.marks:
            self.marks.set(found)
        return found, matched

    def emit(self, matches: Iterable[Match]) -> Iterator[Any]:
        if not self.assembler.query.pairs:
            hit = ABSENT if self.assembler.streamed.keeps_matched else SKIPPED
            matches = ((rows, np.where(found >= 0, hit, found)) for rows, found in matches)
        return self.assembler.joined(matches, self.table.data)

    def stream_records(self, blocks: Iterable[Records], *, emit: bool = True) -> Iterator[Any]:
        """For rows that have crossed a shuffle. With no `emit`, it only marks."""
        streamed = self.assembler.streamed
        matched = 0

        def matches() -> Iterator[Match]:
            nonlocal matched
            for records in blocks:
                for rows_at, key_sizes in records.walk():
                    keys = Keys.of(records.keys(rows_at, key_sizes))
                    found, _ = self.probe(keys)
                    rows = self.assembler.unpack(streamed, records.data, rows_at)
                    for cells, owners in rows if emit else ():
                        partners = found[owners]
                        matched += int(np.count_nonzero(partners >= 0))
                        yield cells, partners

        yield from self.emit(matches())
        yield Tally({f"{streamed.name}_matched": matched})

    def finish(self, part: int) -> Iterator[Any]:
        """Counts the stored rows that matched, and writes those that the join keeps."""
        stored, marks = self.assembler.stored, self.marks
        assert marks is not None
        matched = 0

        def kept() -> Iterator[Cells]:
            nonlocal matched
            for found, _ in self.table.records(part).walk():
                marked = marks.get(found)
                for cells in self._rows(found[marked]):
                    matched += cells.rows
                    yield from [cells] * stored.keeps_matched
                if stored.keeps_unmatched:
                    yield from self._rows(found[~marked])

        yield from self.assembler.alone(kept())
        yield Tally({f"{stored.name}_matched": matched})

    def _rows(self, found: Words) -> Iterator[Cells]:
        rows = self.assembler.unpack(self.assembler.stored, self.table.data, found)
        return (cells for cells, _ in rows)
