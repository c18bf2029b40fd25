"""Runs a join's plan, and changes it if the stored side turns out too large."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mapside.core.budget import MIB, show_size
from mapside.core.cells import Cells
from mapside.formats.batch import Batch
from mapside.formats.sink import Encoder
from mapside.formats.source import Split
from mapside.formats.spool import Spool
from mapside.jobs import tables
from mapside.jobs.job import Job, Tally
from mapside.jobs.join.assemble import choose_assembler
from mapside.jobs.join.hints import KeySample, hint
from mapside.jobs.join.partitioned import join_share, share_out
from mapside.jobs.join.plan import Plan
from mapside.jobs.join.query import Query, Side
from mapside.jobs.join.tasks import Prober, Reader
from mapside.jobs.join.validate import refuse_repeats
from mapside.operators.prepared import PreparedTable
from mapside.operators.shuffle import Shuffle
from mapside.operators.table import KeyTable, Marks


class _TablePart(NamedTuple):
    number: int
    size: int
    memory: int = 4 * MIB


def _parts(table: KeyTable) -> list[_TablePart]:
    return [_TablePart(number, shape.size) for number, shape in enumerate(table.shapes)]


def _verify(prepared: PreparedTable, part: _TablePart) -> Iterator[Tally]:
    prepared.verify(part.number)
    yield Tally(consumed=part.size)


def _finish(prober: Prober, part: _TablePart) -> Iterator[Any]:
    yield from prober.finish(part.number)
    yield Tally(consumed=part.size)


class Execution:
    def __init__(self, job: Job, query: Query, plan: Plan, encoder: Encoder) -> None:
        self.job, self.query, self.plan = job, query, plan
        self.assembler = choose_assembler(query, plan, encoder)
        self.streamed, self.stored = self.assembler.streamed, self.assembler.stored
        self.memory = job.budget.held
        self._uniqueness = {}
        for side in [self.streamed] if plan.prepared else [self.streamed, self.stored]:
            if not side.unique:
                continue
            self.memory -= (share := job.budget.held // 4)
            partitions = self._partitions(side)
            self._uniqueness[side.name] = job.shuffle(f"{side.name} keys", partitions, share)
        # The account tells how many left rows matched, so stored left rows are always marked.
        self._finishes = self.assembler.stored_alone or plan.swapped
        self._samples: dict[str, Cells] = {}
        self._table: KeyTable | None = None

    def run(self) -> None:
        splits = self._splits(self.streamed, self.plan.split_size)
        if self.plan.prepared and (prepared := self.query.prepared):
            self._stream(self._verified(prepared), splits)
        elif self.plan.strategy == "semi":
            self._join(*self._send_wanted(splits))
        else:
            self._join(self._send(self.stored, self._partitions(self.stored), self.memory), splits)
        self._account()

    def _join(self, stored: Shuffle, splits: Iterable[Split]) -> None:
        strategy, most = self.plan.strategy, tables.most_bytes(stored)
        if strategy in ("broadcast", "semi") and most > self.memory:
            self.plan = replace(self.plan, strategy=self.plan.fallback)
            self.job.report.notes.append(
                f"the {self.stored.name} table may need {show_size(most)}, more than the budget "
                f"leaves, so the strategy changed from {strategy} to {self.plan.strategy}"
            )
        if self.plan.strategy == "shuffle":
            self._join_partitions(stored, splits)
        else:
            memory = 0 if self.plan.strategy == "disk" else self.memory
            self._stream(tables.build(self.job, "building the table", stored, memory), splits)

    def _verified(self, prepared: PreparedTable) -> KeyTable:
        self.job.run(
            "checking the table", partial(_verify, prepared), _parts(prepared.table), prepared.size
        )
        self.job.report.add("right_rows", prepared.rows or 0)
        return prepared.table

    def _send(
        self, side: Side, partitions: int, memory: int, splits: Iterable[Split] | None = None
    ) -> Shuffle:
        shuffle = self.job.shuffle(side.name, partitions, memory)
        self._read(
            side, partial(self._reader(side).send, shuffle.route), splits or self._splits(side)
        )
        return shuffle

    def _send_wanted(self, splits: Iterator[Split]) -> tuple[Shuffle, Iterator[Split]]:
        """The stored rows whose keys the streamed side holds, and that side's splits anew."""
        job, size = self.job, self.streamed.source.size
        again = self._splits(self.streamed, self.plan.split_size)
        if size is None:
            spool = job.closes(Spool(job.temp_dir))
            splits, again = spool.record(splits), spool.replay()
        keys = job.shuffle("wanted keys", self._partitions(self.streamed), self.memory // 2)
        task = partial(self._reader(self.streamed).send_keys, keys.route)
        job.scan(f"reading the {self.streamed.name} keys", task, splits, size, keep_bad_rows=False)
        wanted = tables.build(job, "building the key filter", keys, self.memory // 2)
        stored = job.shuffle(self.stored.name, self._partitions(self.stored), self.memory // 2)
        task = partial(self._reader(self.stored).send_wanted, stored.route, wanted)
        self._read(self.stored, task, self._splits(self.stored))
        return stored, again

    def _stream(self, table: KeyTable, splits: Iterable[Split]) -> None:
        room = self.job.budget.flight // 8
        marks = Marks(table, room, self.job.temp_dir) if self._finishes else None
        self._table, prober = table, Prober(self.assembler, table, marks)
        self._read(self.streamed, partial(self._reader(self.streamed).stream, prober), splits)
        if self._finishes:
            self.job.run("finishing", partial(_finish, prober), _parts(table), len(table.data))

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

    def _partitions(self, side: Side) -> int:
        size = self.plan.stored_bytes if side is self.stored else self.plan.streamed_bytes
        partners = self.plan.streamed_bytes if self.plan.strategy == "shuffle" else 0
        return tables.count_partitions(size, self.job, partners)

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
