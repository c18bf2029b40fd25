"""Takes a job through its steps, skips those that a work folder has, and writes out the last."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mapside.core.budget import MIB
from mapside.core.cells import cells_of
from mapside.core.errors import UsageError
from mapside.formats.batch import Batch
from mapside.formats.choose import ARROW, JSON_LINES, PARQUET, open_encoder
from mapside.formats.lines import PAIR_SCHEMA, LineEncoder
from mapside.formats.sink import NEXT_PART, Schema, Sink
from mapside.jobs.inputs import declare_types
from mapside.jobs.job import Job, Tally
from mapside.jobs.mapreduce import pairs, stages
from mapside.jobs.mapreduce.inputs import Input, MapInput, Reading
from mapside.jobs.mapreduce.records import RecordRun
from mapside.jobs.result import Result, ResultFolder
from mapside.storage.commit import Target
from mapside.storage.compression import split_suffixes
from mapside.storage.inputs import PathLike, list_files
from mapside.worker import frames
from mapside.worker.program import BATCH_FORM, HOOKS, RECORD_FORM, Functions
from mapside.worker.tasks import Program, Step

_PARTITIONS = 8  # where a job needs a fixed number, and the user gives none
_QUOTED = (".csv", ".psv")
_TABLES = (*_QUOTED, *PARQUET, *ARROW, *JSON_LINES)


@dataclass(frozen=True)
class Settings:
    reducers: int | None
    sort_values: bool
    files: dict[str, str]
    work_dir: str | None


class _Frame(NamedTuple):
    data: bytes
    starts_part: bool
    memory: int


class StepRun:
    def __init__(self, job: Job, settings: Settings, reading: Reading, path: str | None) -> None:
        """`path` is the job's file, if it has one."""
        self.job, self.settings, self.reading, self.path = job, settings, reading, path
        self.children = job.children()

    def run(
        self, steps: Sequence[Functions], given: Sequence[Input], output: PathLike | None
    ) -> Result:
        job = self.job
        for number, functions in enumerate(steps):
            _check(functions, given if number == 0 else [Input(None)])
        inputs = [MapInput(job, own.source, own.format, self.reading) for own in given]
        if tables := [own.table for own in inputs if own.table]:
            declare_types(tables, self.reading.types)
        elif self.reading.types:
            raise UsageError("--types is for tables, and this input is lines; see --input-format")
        own_files = [path for path in (self.path, *self.settings.files.values()) if path]
        job.reads_files(list_files(own_files) if own_files else [])
        target = None if output is None else Target(output, overwrite=job.overwrite)
        lines = _line_encoder(job, target) if target else None
        job.stage(*filter(None, [target]))
        for number, functions in enumerate(steps):
            own = {
                f"input {i}": one.mapper for i, one in enumerate(given) if one.mapper and not number
            }
            functions = functions | own
            program = Program(self.path, number, _pickled(own if self.path else functions))
            if target and lines and number == len(steps) - 1 and not self.settings.work_dir:
                job.sink = Sink(target, lines)
                self._execute(program, functions, inputs)
                return job.finish()
            result = self._stage(number, program, functions, inputs)
            inputs = [MapInput(job, result, None, self.reading)]
        if target:
            self._export(result, target, lines)
            return job.finish()
        job.report.add("rows_written", result.rows)
        job.commit()
        return result

    def _execute(self, program: Program, functions: Functions, inputs: Sequence[MapInput]) -> None:
        job, settings = self.job, self.settings
        if functions.keys() & BATCH_FORM:
            from mapside.jobs.mapreduce.batches import BatchRun

            if settings.reducers or settings.sort_values:
                raise UsageError("--reducers and --sort-values are not for a job in the batch form")
            BatchRun(job, functions, settings.files).run(inputs)
            return
        sort_values = settings.sort_values or bool(functions.get("sort_values"))
        # Ranges could part one key's sorted values.
        partitions = settings.reducers or (
            _PARTITIONS if sort_values or "partitioner" in functions else 0
        )
        buffer = min(job.budget.held // (2 * job.budget.workers), 256 * MIB)
        writes_lines = isinstance(job.sink.encoder, LineEncoder)
        step = Step(
            program,
            settings.files,
            "reducer" in functions,
            partitions,
            sort_values,
            writes_lines,
            buffer,
        )
        RecordRun(job, step, self.children).run(inputs)

    def _stage(
        self, number: int, program: Program, functions: Functions, inputs: Sequence[MapInput]
    ) -> Result:
        """Runs a step into pickled pairs, in the work folder or a temporary one."""
        job, settings, report = self.job, self.settings, self.job.report
        are_tables = [own.table is not None for own in inputs]
        options = replace(settings, work_dir=None), self.reading, are_tables
        name = None
        if settings.work_dir and not job.sets_rows_aside:  # a skipped stage would report none
            name = stages.digest(functions, program, inputs, list(settings.files.values()), options)
        folder = None if name else ResultFolder(job.temp_dir)
        path = folder.path / "pairs" if folder else Path(settings.work_dir or "", name or "")
        target = job.closes(Target(f"{path}/", overwrite=True, stored=bool(name)))
        job.sink = sink = Sink(target, pairs.PairEncoder())
        if stage := stages.finished(path):
            report.notes.append(f"step {number + 1} was skipped, as {path} has its result")
            sink.rows, sink.parts = stage["rows"], [part for part, _ in stage["parts"]]
            job.count(Tally(counters=stage["counters"]))
            return Result(sink, report, None)
        before = Counter(report.counters)
        target.check(job.files, [])
        target.stage()
        self._execute(program, functions, inputs)
        sink.finish()
        counters = {name: count - before[name] for name, count in report.counters.items()}
        description = stages.describe(sink, counters)
        target.open(stages.DESCRIPTION).write(description)
        target.seal()
        target.publish()
        target.close()
        return Result(sink, report, folder)

    def _export(self, result: Result, target: Target, lines: LineEncoder | None) -> None:
        job, files = self.job, result.pair_files
        first: Any = next(map(pickle.loads, pairs.frames(files)), [])
        is_pair_text = isinstance(first, list) and split_suffixes(target.given)[0] in _QUOTED
        columns = None if lines or is_pair_text else pairs.arrow_schema(files)
        schema = PAIR_SCHEMA if columns is None else Schema(columns.names, columns.types)
        encoder: Any = lines or open_encoder(target.given, schema, None, job.budget)
        job.sink = Sink(target, encoder)
        splits = (
            _Frame(data, i == 0, 16 * len(data))
            for file in files
            for i, data in enumerate(pairs.frames([file]))
        )
        job.run("writing", partial(_write, encoder, columns), splits, None)


def _pickled(functions: Functions) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(functions))
    except Exception as error:
        raise UsageError(f"the job's functions cannot be sent to a worker: {error}") from error


def _write(encoder: Any, columns: Any, frame: _Frame) -> Iterator[Any]:
    yield from [NEXT_PART] * frame.starts_part
    if columns is not None:
        batch = pairs.as_batch(frame.data, columns)
        yield from encoder.encode([Batch(len(batch), None, dict(enumerate(batch.columns)))])
        return
    some = frames.as_pairs(pickle.loads(frame.data))
    if isinstance(encoder, LineEncoder):
        yield encoder.chunk(frames.key_value_lines(some), len(some))
    else:
        yield from encoder.lines(cells_of([list(map(frames.spell, pair)) for pair in some]))


def _line_encoder(job: Job, target: Target) -> LineEncoder | None:
    """None for an output whose name asks for a table."""
    open_encoder(target.given, PAIR_SCHEMA, None, job.budget)  # which refuses names such as .xlsx
    suffix, codec = split_suffixes(target.given)
    return None if suffix in _TABLES else LineEncoder(codec, codec.suffixes[0] if codec else "")


def _check(functions: Functions, given: Sequence[Input]) -> None:
    in_batches = functions.keys() & BATCH_FORM
    if in_batches and functions.keys() & {*RECORD_FORM, *HOOKS, "sort_values"}:
        raise UsageError(f"a step with {in_batches.pop()} can have only {', '.join(BATCH_FORM)}")
    if "mappers" in functions and len(functions["mappers"]) != len(given):
        raise UsageError(
            f"the job has {len(functions['mappers'])} mappers for {len(given)} input(s)"
        )
    if not functions.keys() & {"mapper", "mappers", "reducer", *BATCH_FORM} and not any(
        own.mapper for own in given
    ):
        raise UsageError("the job defines no function named mapper or reducer")
    for name in functions.keys() & {"combiner", "partitioner", "batch_combiner"}:
        if not functions.keys() & {"reducer", "batch_reducer"}:
            raise UsageError(f"the job has a {name} but no reducer, so the {name} would never run")
