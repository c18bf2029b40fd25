"""Runs each phase of a job as a Spark stage."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from mapside.core.budget import MIB, Budget
from mapside.core.errors import BudgetError, InputError, JobError, UsageError
from mapside.core.report import Tally, TaskRecord
from mapside.engine import Engine, Task
from mapside.engine.spark import exchange, node, session
from mapside.engine.spark.piles import Pile, unpile
from mapside.engine.spark.placement import in_waves
from mapside.engine.spark.sharing import Shared, Shipper, SideFile
from mapside.engine.spark.stages import Stages
from mapside.engine.spark.work import Placer, Work
from mapside.formats.sink import Sink
from mapside.operators.shuffle import Shuffle
from mapside.storage.commit import Target
from mapside.storage.files import writing
from mapside.storage.inputs import InputFile
from mapside.storage.staging import open_staging
from mapside.storage.stores import Blocks, travelling_settings

_GROUP = 256 * MIB  # of input, for each task after a shuffle
_REHEARSED = 16
_FAULTS = InputError, BudgetError, UsageError, JobError  # that a task finds in its rows

_ended: deque[str] = deque(maxlen=256)


@dataclass(frozen=True)
class Cluster:
    """What a job tells its engine."""

    context: Any
    slots: int | None
    split_size: int | None
    shared_parent: str
    node_cache: bool
    blocks: Blocks
    files: Sequence[InputFile]  # the inputs, as they become known
    outputs: Sequence[str]


class SparkEngine(Engine):
    is_cluster = True

    def __init__(self, budget: Budget, temp_dir: str | None, cluster: Cluster) -> None:
        super().__init__(budget, temp_dir)
        self._cluster, self._context = cluster, cluster.context
        self._stages, self._numbers = Stages(cluster.context), itertools.count()
        self._cleanup = contextlib.ExitStack()
        self._sent: dict[Shuffle, list[Any]] = {}  # the RDDs that hold each shuffle's rows
        self._groups = 0  # the same for every shuffle, so that any two can meet in a task
        self._chunks: list[Pile] = []  # for an output that is one file

    @cached_property
    def slots(self) -> int:
        return self._cluster.slots or int(self._context.defaultParallelism)

    def ship(self, path: str, only: Sequence[str] = ()) -> str:
        shipped = SideFile(path)
        shipped.only = only
        return shipped

    def run(
        self,
        phase: str,
        task: Task,
        splits: Iterable[Any],
        sink: Sink[Target] | None,
        cancel: Callable[[], None] | None = None,
    ) -> Generator[Any, None, None]:
        drafting = sink if sink and sink.target.is_folder else None
        work = self._placed(splits)
        try:
            outcomes = yield from self._stage(phase, task, work, drafting)
        except _FAULTS:
            if not work.is_guessed:
                raise
            # The guess may be the cause. If it is not, the error comes again, with its true line.
            failed = self._stages.failed_task
            work = self._settled(work)
            self._gather(
                "finding the fault", task, work.some(slice(failed, failed + 1)), sys.maxsize
            )
            outcomes = yield from self._stage(phase, task, work, drafting)
        if sink:
            self._take_output(outcomes, sink)
        yield from unpile(outcome.results for outcome in outcomes)

    def rehearse(self, task: Task, splits: Iterable[Any]) -> tuple[Iterable[Any], list[Any]]:
        work = self._placed(splits)
        few = work.some(slice(None, None, len(work.items) // _REHEARSED + 1))
        with contextlib.suppress(*_FAULTS):  # the phase itself will report it
            return work, self._gather("rehearsing", task, few, 1)
        return work, []

    def finish(self, sink: Sink[Target]) -> None:
        """One more task makes one file of all the chunks."""
        if self._chunks:
            work, self._chunks = Work(unpile, [self._chunks]), []
            self._take_output(_drained(self._stage("writing one file", _same, work, sink)), sink)
        sink.finish()

    def close(self) -> None:
        self._stages.close()
        for rdd in {rdd for sent in self._sent.values() for rdd in sent}:
            with contextlib.suppress(Exception):  # Spark may have stopped
                rdd.cleanShuffleDependencies()
        self._cleanup.close()

    @cached_property
    def _shipper(self) -> Shipper:
        cluster = self._cluster
        with writing(f"shared data to {cluster.shared_parent} (see --shared-dir)"):
            staging = open_staging(cluster.shared_parent)
        self._cleanup.callback(staging.close)
        self._cleanup.callback(_ended.append, os.path.basename(staging.path))
        is_one_process = session.is_one_process(self._context.master)
        return Shipper(
            Shared(staging.path, cluster.node_cache, is_one_process, tuple(_ended)), cluster.blocks
        )

    @cached_property
    def _placer(self) -> Placer:
        folder, size = self._shipper.shared.folder, self._cluster.split_size
        return Placer(self._context, self.slots, size, folder)

    def _placed(self, splits: Iterable[Any]) -> Work:
        work = self._placer.place(splits)
        return self._settled(work) if work.is_guessed and work.scan and work.scan.exact else work

    def _settled(self, work: Work) -> Work:
        return self._placer.settle(work, partial(self._gather, "finding the rows"))

    def _gather(self, phase: str, task: Task, work: Work, rehearsed: int = 0) -> list[Any]:
        outcomes = _drained(self._stage(phase, task, work, None, rehearsed))
        results = unpile(outcome.results for outcome in outcomes)
        return [result for result in results if not isinstance(result, Tally)]

    def _stage(
        self,
        phase: str,
        task: Task,
        work: Work,
        sink: Sink[Target] | None,
        rehearsed: int = 0,
    ) -> Generator[Tally, None, list[node.Outcome]]:
        """Gives the progress. Nothing else of a stage counts until all of it has succeeded."""
        if not (work.items or work.shuffles):
            return []
        size = sum(file.size or 0 for file in set(self._cluster.files))
        stage, groups = next(self._numbers), self._groups or in_waves(size, _GROUP, self.slots)
        routes = [(own.route.shuffle, own.route.partitions) for own in work.shuffles]
        output = (sink.target.drafts(), sink.encoder, sink.next_part) if sink else None
        payload, sends = self._shipper.dumps(
            node.Assignment(
                stage,
                task,
                work.make,
                routes,
                groups,
                self.budget,
                self.temp_dir,
                output,
                rehearsed,
            )
        )
        rdd = (
            self._received(work.shuffles, groups)
            if routes
            else self._stages.of_items(work.items, work.hosts)
        )
        rdd = self._stages.launch(rdd, stage, payload, self._shipper.shared.folder, self._env())
        tasks = rdd.getNumPartitions()
        if sends and not rehearsed:
            # Asking for a last partition, which stays empty, makes Spark run the tasks before it.
            rdd, asked = rdd.partitionBy(groups + 1, int), range(groups, groups + 1)
            self._groups = groups
        else:
            tasks = len(exchange.group_bounds(routes[0][1], groups)) - 1 if routes else tasks
            asked = range(tasks)
        outcomes: dict[int, node.Outcome] = {}
        sent: dict[str, Any] = {}
        try:
            for index, outcome in self._stages.run(phase, stage, rdd, asked, tasks):
                outcomes[index] = outcome
                while outcome.sent:
                    name, shape = outcome.sent.popitem()
                    sent[name] = sent.get(name, 0) + shape
                yield Tally(consumed=outcome.consumed)
        except _FAULTS:
            yield Tally(consumed=-sum(outcome.consumed for outcome in outcomes.values()))
            raise
        for name, (sizes, counts) in sent.items():
            shuffle = self._shuffles[name]
            shuffle.sizes += sizes
            shuffle.counts += counts
            self._sent.setdefault(shuffle, []).append(rdd)
        for index, own in sorted(outcomes.items()):
            self.counts += own.counts
            hosts = work.hosts[index] if work.hosts else []
            self.tasks.append(
                TaskRecord(
                    phase, own.host, own.began, own.seconds, own.seconds, 1, own.attempt, hosts
                )
            )
        return [outcomes[index] for index in range(tasks)]

    def _received(self, shuffles: Sequence[Shuffle], groups: int) -> Any:
        """With one partitioner, a union joins like partitions and shuffles nothing again."""
        rdds = list({id(rdd): rdd for own in shuffles for rdd in self._sent.get(own, ())}.values())
        if not rdds:
            return self._context.parallelize([], groups)
        rdd = self._context.union(rdds)
        assert rdd.getNumPartitions() == groups + 1
        return rdd

    def _take_output(self, outcomes: Sequence[node.Outcome], sink: Sink[Target]) -> None:
        for outcome in outcomes:
            for draft in outcome.drafts:
                sink.target.adopt(draft)
                sink.parts.append(draft.part)
            if outcome.drafts:
                sink.rows += outcome.rows
                sink.next_part = max(sink.next_part, outcome.next_part)
            elif sink.target.is_stream:
                for chunk in unpile([outcome.chunks]):
                    sink.write(chunk)
            elif outcome.chunks.objects:
                self._chunks.append(outcome.chunks)

    def _env(self) -> dict[str, str]:
        cluster = self._cluster
        paths = [cluster.shared_parent, *cluster.outputs, *(file.path for file in cluster.files)]
        return travelling_settings(paths)


def _same(split: Any) -> Iterator[Any]:
    yield split


def _drained(stage: Generator[Any, None, list[node.Outcome]]) -> list[node.Outcome]:
    while True:
        try:
            next(stage)
        except StopIteration as end:
            return list(end.value)
