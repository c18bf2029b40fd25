"""The thesis's job: one task for each large split, which writes its own file and times its parts.

The steps are those of `mapside join`. Only who builds the table differs.
"""

from __future__ import annotations

import contextlib
import os
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from mapside.core.budget import SMALLEST_BUDGET
from mapside.experiments.findings import Run
from mapside.experiments.lab import Lab, Table
from mapside.experiments.tables import Keyed
from mapside.formats.extents import Extent, Read, Scan, deal
from mapside.formats.sink import Chunk
from mapside.formats.survey import settled
from mapside.formats.text.options import TextOptions
from mapside.jobs.inputs import open_input
from mapside.jobs.job import Job
from mapside.jobs.join.assemble import Assembler
from mapside.jobs.join.execute import Execution
from mapside.jobs.join.planner import Planner
from mapside.jobs.join.planner.model import Phase
from mapside.jobs.join.query import make_query
from mapside.jobs.join.tasks import Prober, Reader
from mapside.jobs.options import Running
from mapside.operators.table import KeyTable
from mapside.storage.stores import Blocks, store_of

IN_EACH_TASK, SHARED = "in each task", "shared"


@dataclass(frozen=True)
class Join:
    left: str
    right: str
    keyed: Keyed

    def execution(self, job: Job) -> Execution:
        text, keyed = TextOptions(self.keyed.header, ","), self.keyed
        sources = (
            open_input(job, self.left, "the left table", text, keyed.on),
            open_input(job, self.right, "the right table", text, keyed.right_on),
        )
        names = keyed.on, keyed.right_on
        query = make_query(sources, names, "left", keyed.select, None, False, False)
        encoder = job.encoder_for("rows.csv", query.schema)
        return Execution(
            job, query, Planner(job, query, encoder, "broadcast", True).plan(), encoder
        )

    @contextlib.contextmanager
    def table(self, running: Running) -> Iterator[tuple[KeyTable, float]]:
        """Built in this process. Also gives the seconds that this took."""
        with Job("join", **running) as job:
            yield self.execution(job).table_to_share(), job.elapsed


class _Share(NamedTuple):
    extents: Sequence[Extent]
    memory: int = 0


class _Parts(NamedTuple):
    load: float
    join: float
    rows: int
    memory: int = 0


@dataclass(frozen=True)
class _Task:
    join: Join
    assembler: Assembler
    read: Read
    shared: KeyTable | None
    alone: Running  # for building a table of its own
    folder: str
    blocks: Blocks

    def __call__(self, share: _Share) -> Iterator[_Parts]:
        own = contextlib.nullcontext((self.shared, 0.0)) if self.shared else None
        with own or self.join.table(self.alone) as (table, load):
            began = time.perf_counter()
            rows = self._write(Prober(self.assembler, table, None), share)
            yield _Parts(load, time.perf_counter() - began, rows)

    def _write(self, prober: Prober, share: _Share) -> int:
        reader, rows = Reader(self.assembler.streamed, self.assembler, None), 0
        path = f"{self.folder}/{os.urandom(8).hex()}"
        with contextlib.closing(store_of(path).create(path, self.blocks)) as writer:
            for batch in (split.read() for split in self.read(share.extents)):
                for result in reader.stream(prober, batch) if batch.rows else ():
                    if isinstance(result, Chunk):
                        writer.write(result.data)
                        rows += result.rows
            writer.finish()
        return rows

    def idle(self, _: _Share) -> Iterator[_Parts]:
        """It is shipped like the real task, so it shows what a task costs before any work."""
        yield from ()


def run(lab: Lab, left: Table, split: int, table: str) -> Run:
    """One job. The model's prediction is from the mean parts of its tasks."""
    join, parts = Join(left.path, lab.right.path, lab.keyed), list[_Parts]()
    running = lab.running | {"split_size": split if lab.on_spark else None}
    with lab.scratch() as folder, Job("join", **running) as job:
        execution = join.execution(job)
        scan = execution.splits(execution.streamed)
        assert isinstance(scan, Scan)
        shares = replace(scan, read=_one_share) if lab.on_spark else _shares(scan, split)
        began = time.perf_counter()
        shared = execution.table_to_share() if table == SHARED else None
        building = time.perf_counter() - began
        memory = max(job.budget.total // job.budget.workers, SMALLEST_BUDGET)
        alone: Running = {"workers": 1, "memory": memory, "temp_dir": job.temp_dir, "quiet": True}
        task = _Task(
            join, execution.assembler, scan.read, shared, alone, folder, job.options.blocks
        )
        job.run("joining", task, shares, None, parts.append)
        job.run("idling", task.idle, shares, None)
        phases, slots = job.report.phases, job.engine.slots

    waves = -(-len(parts) // slots)
    load, joining = (statistics.mean(own[i] for own in parts) for i in (0, 1))
    model = Phase(len(parts), phases["idling"] / waves, load, joining)
    return {
        "tasks": len(parts),
        "waves": waves,
        "rows_written": sum(own.rows for own in parts),
        "overhead_s": model.overhead,
        "table_load_s": load,
        "join_s": joining,
        "join_mb_per_s": left.size / 1e6 / len(parts) / joining,
        "shared_build_s": building * bool(shared),
        "predicted_s": building + model.seconds(slots),
        "job_s": building + phases["joining"],
    }


def _one_share(extents: Sequence[Extent]) -> Iterator[Any]:
    yield _Share(extents)


def _shares(scan: Scan, size: int) -> Iterable[_Share]:
    """The input is one file, so each task has one extent."""
    assert scan.survey
    extents = [extent for own in deal(scan.files, size, False) for extent in own]
    return [_Share([extent]) for extent in settled(extents, map(scan.survey, extents))]
