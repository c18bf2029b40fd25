"""Repeats a table's rows up to a given number, to make a larger test input."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from mapside.core.errors import InputError, check_at_least
from mapside.core.report import Tally
from mapside.formats.batch import Batch
from mapside.formats.sink import Encoder
from mapside.formats.source import Split
from mapside.formats.spool import Spool
from mapside.jobs.inputs import open_input
from mapside.jobs.job import STOP, Job
from mapside.jobs.options import ReadAndRun, apart, verb
from mapside.jobs.result import Result
from mapside.storage.paths import PathLike

_REPEAT_BYTES = 1 << 22


@dataclass(frozen=True)
class _Repeat:
    """So many rows of a split, which starts over when it runs out."""

    split: Split
    rows: int
    memory: int


@verb
def fill(
    source: Any,
    rows: int,
    *,
    output: PathLike | None = None,
    **common: Unpack[ReadAndRun],
) -> Result:
    """Writes exactly `rows` rows: those of `source`, from its first again as often as it takes."""
    check_at_least("the number of rows", rows, 0)
    options, running = apart(common)
    with Job("fill", output, **running) as job:
        table = open_input(job, source, "the table", options, ())
        columns = range(len(table.columns))
        job.writes(encoder := job.encoder(table.schema))
        splits: Callable[[], Iterator[Split]] = partial(table.splits, job.request(table, columns))
        first_pass = splits()
        if table.size is None:
            spool = job.closes(Spool(job.temp_dir))
            first_pass, splits = spool.record(first_pass), spool.replay
        with job.on_driver():  # which then sends each task the rows that it repeats
            counts = _count_rows(job, first_pass, table.size, rows)
        if rows and not any(counts):
            raise InputError(f"{table.columns.owner} has no rows to repeat")
        job.run(
            "filling", partial(_write, encoder), _repeats(splits, counts, rows), rows, unit="rows"
        )
        return job.finish()


def _count_rows(job: Job, splits: Iterator[Split], size: int | None, enough: int) -> list[int]:
    """The rows in each split, as far as they are needed."""
    counts: list[int] = []
    total = 0

    def add(counted: _Repeat) -> object:
        nonlocal total
        counts.append(counted.rows)
        total += counted.rows
        return STOP if total >= enough else None

    job.run("counting", _count, splits, size, add)
    return counts


def _count(split: Split) -> Iterator[_Repeat | Tally]:
    yield _Repeat(split, split.read().rows, split.memory)
    yield Tally(consumed=split.consumed)


def _repeats(
    splits: Callable[[], Iterator[Split]], counts: list[int], rows: int
) -> Iterator[_Repeat]:
    step = 1
    passes: Iterator[Split] = itertools.chain.from_iterable(
        itertools.islice(splits(), len(counts)) for _ in itertools.count()
    )
    if len(counts) == 1:  # a small table is read once, and repeated many times in each task
        only = next(passes)
        passes, step = itertools.repeat(only), max(_REPEAT_BYTES // only.memory, 1)
    for count in itertools.cycle(counts):
        if not rows:
            return
        split = next(passes)
        if count:
            yield _Repeat(split, min(count * step, rows), split.memory * step)
        rows -= min(count * step, rows)


def _write(encoder: Encoder, repeat: _Repeat) -> Iterator[Any]:
    batch: Batch = repeat.split.read()
    if repeat.rows != batch.rows:
        batch = batch.take(np.arange(repeat.rows) % batch.rows)
    yield from encoder.encode([batch])
    yield Tally(consumed=repeat.rows)
