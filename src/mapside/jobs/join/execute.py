"""Runs a join's plan, and changes it if the stored side turns out too large."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mapside.core.budget import MIB, show_size
from mapside.core.cells import Cells
from mapside.formats.batch import Batch
from mapside.formats.source import Split
from mapside.formats.spool import Spool
from mapside.jobs import tables
from mapside.jobs.job import Job
from mapside.jobs.join.assemble import choose_assembler
from mapside.jobs.join.hints import KeySample, hint
from mapside.jobs.join.partitioned import join_share, share_out
from mapside.jobs.join.plan import Plan
from mapside.jobs.join.query import Query, Side
from mapside.jobs.join.tasks import Prober, Reader
from mapside.jobs.join.validate import refuse_repeats
from mapside.operators.shuffle import Shuffle
from mapside.operators.table import KeyTable, Marks
from mapside.storage.scratch import mapped_zeros


class _PartIndex(NamedTuple):
    number: int
    memory: int = 4 * MIB


class Execution:
    def __init__(self, job: Job, query: Query, plan: Plan) -> None:
        self.job, self.query, self.plan = job, query, plan
        sides = query.left, query.right
        self.streamed, self.stored = reversed(sides) if plan.swapped else sides
        self.assembler = choose_assembler(query, self.streamed, self.stored, job.sink.encoder)
        self.memory = job.budget.held
        self._uniqueness = {}
        for side in (side for side in sides if side.unique):
            self.memory -= (share := job.budget.held // 4)
            partitions = tables.count_partitions(self._expected(side), job)
            self._uniqueness[side.name] = job.shuffle(f"{side.name} keys", partitions, share)
        # The account tells how many left rows matched, so stored left rows are always marked.
        self._finishes = self.assembler.stored_alone or plan.swapped
        self._samples: dict[str, Cells] = {}
        self._table: KeyTable | None = None

    def run(self) -> None:
        streamed_splits = self._splits(self.streamed, self.plan.split_size)
        if self.plan.strategy == "semi":
            stored, streamed_splits = self._send_wanted(streamed_splits)
        else:
            stored = self._send(
                self.stored, tables.count_partitions(self.plan.stored_bytes, self.job), self.memory
            )
        if self.plan.strategy in ("broadcast", "semi") and tables.most_bytes(stored) > self.memory:
            self.job.report.notes.append(
                f"the {self.stored.name} table may need {show_size(tables.most_bytes(stored))} of memory, so "
                f"the strategy changed from {self.plan.strategy} to {self.plan.fallback}"
            )
            self.plan = replace(self.plan, strategy=self.plan.fallback)
        if self.plan.strategy == "shuffle":
            self._join_partitions(stored, streamed_splits)
        else:
            memory = 0 if self.plan.strategy == "disk" else self.memory
            self._stream(
                tables.build(self.job, "building the table", stored, memory), streamed_splits
            )
        self._account()

    def _send(
        self, side: Side, partitions: int, memory: int, splits: Iterable[Split] | None = None
    ) -> Shuffle:
        shuffle = self.job.shuffle(side.name, partitions, memory)
        self._read(
            side, partial(self._reader(side).send, shuffle.route), splits or self._splits(side)
        )
        return shuffle

    def _send_wanted(self, splits: Iterator[Split]) -> tuple[Shuffle, Iterator[Split]]:
        """Reads the streamed side for its keys. Returns the stored rows that have them, and that side anew."""
        job, size = self.job, self.streamed.source.size
        again = self._splits(self.streamed, self.plan.split_size)
        if size is None:
            spool = job.closes(Spool(job.temp_dir))
            splits, again = spool.record(splits), spool.replay()
        keys = job.shuffle(
            "wanted keys", tables.count_partitions(self.plan.streamed_bytes, job), self.memory // 2
        )
        task = partial(self._reader(self.streamed).send_keys, keys.route)
        job.scan(f"reading the {self.streamed.name} keys", task, splits, size, keep_bad_rows=False)
        wanted = tables.build(job, "building the key filter", keys, self.memory // 2)
        stored = job.shuffle(
            self.stored.name, tables.count_partitions(self.plan.stored_bytes, job), self.memory // 2
        )
        task = partial(self._reader(self.stored).send_wanted, stored.route, wanted)
        self._read(self.stored, task, self._splits(self.stored))
        return stored, again

    def _stream(self, table: KeyTable, splits: Iterable[Split]) -> None:
        room = self.job.budget.flight // 8
        marks = Marks(table, room, self.job.temp_dir) if self._finishes else None
        self._table, prober = table, Prober(self.assembler, table, marks)
        self._read(self.streamed, partial(self._reader(self.streamed).stream, prober), splits)
        if self._finishes:
            parts = map(_PartIndex, range(len(table.shapes)))
            self.job.run("finishing", lambda part: prober.finish(part.number), parts, None)

    def _join_partitions(self, stored: Shuffle, splits: Iterable[Split]) -> None:
        stored.shrink(self.memory // 2)
        streamed = self._send(
            self.streamed, stored.route.partitions, self.memory - stored.held, splits
        )
        shares = share_out(tables.partitions(self.job, stored), streamed, self._finishes)
        if hot := len({share.stored.index for share in shares if share.runs is not streamed.runs}):
            self.job.report.notes.append(
                f"{hot} hot partition(s) were each spread over several tasks"
            )
        self.job.run(
            "joining", partial(join_share, self.assembler), shares, int(streamed.sizes.sum())
        )

    def _read(
        self, side: Side, task: Callable[[Batch], Iterable[Any]], splits: Iterable[Split]
    ) -> None:
        def keep(sample: KeySample) -> None:
            self._samples.setdefault(sample.side, sample.keys)

        self.job.scan(f"reading the {side.name} input", task, splits, side.source.size, keep)
        if shuffle := self._uniqueness.get(side.name):
            partitions = tables.partitions(self.job, shuffle)
            self.job.run(
                "validating", partial(refuse_repeats, side), partitions, int(shuffle.sizes.sum())
            )
            shuffle.close()

    def _reader(self, side: Side) -> Reader:
        shuffle = self._uniqueness.get(side.name)
        return Reader(side, self.assembler, shuffle.route if shuffle else None)

    def _splits(self, side: Side, size: int | None = None) -> Iterator[Split]:
        return side.source.splits(self.job.request(side.source, self.query.needed(side), size))

    def _expected(self, side: Side) -> float | None:
        return self.plan.stored_bytes if side is self.stored else self.plan.streamed_bytes

    def _account(self) -> None:
        report, key = self.job.report, self.streamed.key
        left, right, matched, missing, right_matched = (
            report.counts.get(name, 0)
            for name in ("left_rows", "right_rows", "left_matched", "left_missing", "right_matched")
        )
        report.plan = str(self.plan)
        report.counts = {
            "left_rows": left,
            "right_rows": right,
            "left_matched": matched,
            "left_unmatched": left - matched,
        }
        if self.query.right.keeps_unmatched:
            report.counts["right_unmatched"] = right - right_matched
        streamed = self._samples.get(self.streamed.name)
        if 2 * matched < left - missing and key.is_text and streamed:
            found = hint(key, streamed, self._samples.get(self.stored.name), self._table)
            report.notes += [found] if found else []
