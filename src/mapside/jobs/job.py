"""What every job does around its tasks: the budget, the outputs, the counts and the commit."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from mapside.core import machine
from mapside.core.budget import MIB, Budget
from mapside.core.cells import cells_of
from mapside.core.errors import UsageError, check_choice
from mapside.core.report import PROGRESS, Report
from mapside.engine import Engine
from mapside.engine.local import LocalEngine
from mapside.formats.batch import BadRow, Batch
from mapside.formats.choose import open_encoder
from mapside.formats.sink import Chunk, Encoder, Schema, Sink
from mapside.formats.source import Request, Source, Split
from mapside.jobs.result import Result, ResultFolder
from mapside.operators.shuffle import Blob, Route, Shuffle
from mapside.storage.commit import Target
from mapside.storage.inputs import InputFile, PathLike, local_path

if TYPE_CHECKING:
    from mapside.engine.processes import Children
    from mapside.operators.sorting import Sorter

log = logging.getLogger("mapside")


class _Closes(Protocol):
    def close(self) -> None: ...


Closable = TypeVar("Closable", bound=_Closes)

_BAD_ROWS = Schema(["file", "line", "problem", "row"], [None] * 4)


@dataclass(frozen=True)
class Tally:
    """What a task has done. The tallies of all tasks add up."""

    counts: dict[str, int] = field(default_factory=dict)
    bad: Sequence[BadRow] = ()
    consumed: float = 0
    counters: Mapping[str, int] = field(default_factory=dict)
    memory = 0


class Job:
    sink: Sink

    def __init__(
        self,
        name: str,
        workers: int | None,
        memory: int | str | None,
        split_size: int | str | None,
        engine: str,
        overwrite: bool,
        report: PathLike | None,
        quiet: bool,
        bad_rows: PathLike | None = None,
        temp_dir: PathLike | None = None,
    ) -> None:
        self._began = time.perf_counter()
        check_choice("--engine", engine, ["local"])
        self.budget = Budget.share(memory, workers, split_size)
        self.engine: Engine = LocalEngine(self.budget)
        self.report = Report(name, workers=self.budget.workers, memory_budget=self.budget.total)
        self.temp_dir = None if temp_dir is None else local_path(temp_dir)
        if self.temp_dir is not None and not os.path.isdir(self.temp_dir):
            raise UsageError(f"--temp-dir {self.temp_dir} is not a folder")
        self.overwrite, self._quiet = overwrite, quiet
        self._report_path, self._bad_rows_path = report, bad_rows
        self._cleanup = contextlib.ExitStack()
        self._sources: list[Source] = []
        self.files: list[InputFile] = []
        self._children: Children | None = None
        self._targets: list[Target] = []
        self._shuffles: dict[str, Shuffle] = {}
        self._spilled = self._overhead = 0
        self._bad_rows: Sink | None = None
        self._folder: ResultFolder | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._began

    def closes(self, thing: Closable) -> Closable:
        """Closes it when the job ends, however that happens."""
        self._cleanup.callback(thing.close)
        return thing

    def reads(self, source: Source) -> Source:
        self._sources.append(self.closes(source))
        self.reads_files(source.files)
        self._set_aside(source.overhead)
        return source

    def reads_files(self, files: Sequence[InputFile]) -> Sequence[InputFile]:
        """No output may then overlap them."""
        self.files += files
        return files

    @property
    def sets_rows_aside(self) -> bool:
        return self._bad_rows_path is not None

    def children(self) -> Children:
        from mapside.engine.processes import Children

        room = self.budget.flight // (8 * self.budget.workers)
        self._children = self.closes(Children(room, self.temp_dir))
        return self._children

    def sorter(self, width: int) -> Sorter:
        """For rows of `width` cells. All workers may sort at once, beside a half-full budget."""
        from mapside.operators.sorting import Sorter

        share = 2 * self.budget.workers
        return Sorter(
            width,
            min(self.budget.flight // share, 32 * MIB),
            self.budget.held // (2 * share),
            self.temp_dir,
        )

    def encoder(self, output: PathLike | None, schema: Schema) -> Encoder:
        if output is None:
            from mapside.formats.arrow.temporary import TemporaryEncoder

            self._folder = ResultFolder(self.temp_dir)
            return self.closes(TemporaryEncoder(schema, self._folder.path))
        separator = next((source.separator for source in self._sources if source.separator), None)
        encoder = open_encoder(local_path(output), schema, separator, self.budget)
        self._set_aside(encoder.overhead)
        return encoder

    def _set_aside(self, overhead: int) -> None:
        """Once, however many inputs and outputs use the library."""
        self.budget = self.budget.less(max(overhead - self._overhead, 0))
        self._overhead = max(overhead, self._overhead)

    def writes(self, output: PathLike | None, encoder: Encoder) -> None:
        path = self._folder.path / "index" if self._folder else output
        assert path is not None
        self.sink = Sink(Target(path, overwrite=self.overwrite), encoder)
        self.stage(self.sink.target)

    def stage(self, *outputs: Target) -> None:
        """Checks all the job's outputs, and only then makes room for them."""
        side = [path for path in (self._bad_rows_path, self._report_path) if path is not None]
        extra = [Target(path, overwrite=self.overwrite) for path in side]
        for target in (*extra, *outputs):
            target.check(self.files, self._targets)
            self._targets.append(self.closes(target))
        if self._bad_rows_path is not None:
            self._bad_rows = Sink(
                extra[0], open_encoder(extra[0].given, _BAD_ROWS, None, self.budget)
            )
        if self._report_path is not None:
            self._report_target = extra[-1]
            if extra[-1].is_folder:
                raise UsageError(f"--report is a file, and {extra[-1].name} is a folder")
        for target in self._targets:
            target.stage()

    def shuffle(self, name: str, partitions: int, memory: int) -> Shuffle:
        if earlier := self._shuffles.get(name):
            self._spilled += earlier.spilled
        self._shuffles[name] = Shuffle(Route(name, partitions), memory, self.temp_dir)
        return self.closes(self._shuffles[name])

    def request(
        self, source: Source, columns: Iterable[int], split_size: int | None = None
    ) -> Request:
        size, set_aside = split_size or self.budget.split_size, self.sets_rows_aside
        return Request(
            sorted(set(columns)), size, self.budget.longest_record, set_aside, source.casts
        )

    def scan(
        self,
        phase: str,
        task: Callable[[Batch], Iterable[Any]],
        splits: Iterable[Split],
        total: int | None,
        consume: Callable[[Any], object] | None = None,
        *,
        keep_bad_rows: bool = True,
    ) -> None:
        """Runs a task over the batch of each split. Of two passes, only one keeps the bad rows."""
        self.run(phase, functools.partial(_over_batch, task, keep_bad_rows), splits, total, consume)

    def run(
        self,
        phase: str,
        task: Callable[[Any], Iterable[Any]],
        splits: Iterable[Any],
        total: int | None,
        consume: Callable[[Any], object] | None = None,
        unit: str = "bytes",
        cancel: Callable[[], None] | None = None,
    ) -> None:
        """Sends chunks to the output, blobs to their shuffle, and other results to `consume`."""
        began, done = time.perf_counter(), 0.0
        with contextlib.closing(self.engine.map(task, splits, cancel)) as results:
            for result in results:
                if isinstance(result, Chunk):
                    self.sink.write(result)
                elif isinstance(result, Blob):
                    self._shuffles[result.shuffle].add(result)
                elif isinstance(result, Tally):
                    self.count(result)
                    done += result.consumed
                    self._log(PROGRESS, phase, done=done, total=total, unit=unit)
                elif consume and consume(result) is STOP:
                    break
        for shuffle in self._shuffles.values():
            shuffle.flush()
        self.report.phases[phase] = self.report.phases.get(phase, 0) + time.perf_counter() - began

    def commit(self) -> Report:
        report = self.report
        if self._bad_rows:
            self._bad_rows.finish()
            report.add("bad_rows", self._bad_rows.rows)
        if spilled := self._spilled + sum(shuffle.spilled for shuffle in self._shuffles.values()):
            report.add("bytes_spilled", spilled)
        if self._children and self._children.reruns:
            report.add("tasks_rerun", self._children.reruns)
        report.notes[:0] = [note for source in self._sources for note in source.notes]
        report.seconds, report.peak_memory = self.elapsed, machine.peak_memory()
        if self._report_path is not None:
            self._report_target.open().write(json.dumps(asdict(report), indent=2).encode() + b"\n")
        for target in self._targets:
            target.seal()
        for target in self._targets:
            target.publish()
        self._log(logging.INFO, str(report))
        return report

    def finish(self) -> Result:
        self.sink.finish()
        self.report.add("rows_written", self.sink.rows)
        return Result(self.sink, self.commit(), self._folder)

    def count(self, tally: Tally) -> None:
        for name, count in tally.counts.items():
            self.report.add(name, count)
        for name, count in tally.counters.items():
            self.report.counters[name] = self.report.counters.get(name, 0) + count
        if tally.bad and self._bad_rows and isinstance(self._bad_rows.encoder, Encoder):
            rows = [[str(value).encode(errors="replace") for value in bad[:4]] for bad in tally.bad]
            for chunk in self._bad_rows.encoder.encode([Batch(len(rows), cells_of(rows))]):
                self._bad_rows.write(chunk)

    def _log(self, level: int, message: str, **extra: object) -> None:
        if not self._quiet:
            log.log(level, "%s", message, extra=extra)


STOP = object()  # from a `consume` that needs no more


def _over_batch(
    task: Callable[[Batch], Iterable[Any]], keep_bad_rows: bool, split: Split
) -> Iterator[Any]:
    batch = split.read()
    if batch.rows:
        yield from task(batch)
    yield Tally(bad=batch.bad if keep_bad_rows else (), consumed=split.consumed)
