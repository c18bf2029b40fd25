"""Counts a table's records."""

from collections.abc import Iterator
from typing import Any

from mapside.formats.batch import Batch
from mapside.formats.text.options import TextOptions
from mapside.jobs.inputs import open_input
from mapside.jobs.job import Job, Tally
from mapside.storage.inputs import PathLike


def count(
    source: Any,
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    encoding: str | None = None,
    dialect: str | None = None,
    bad_rows: PathLike | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    split_size: int | str | None = None,
    engine: str = "local",
    overwrite: bool = False,
    report: PathLike | None = None,
    quiet: bool = False,
) -> int:
    """The records below the header. Blank lines do not count, and a quoted line break ends none."""
    options = TextOptions(header, delimiter, quote, encoding, dialect)
    with Job(
        "count", workers, memory, split_size, engine, overwrite, report, quiet, bad_rows
    ) as job:
        table = job.reads(open_input(source, "the table", options, ()))
        job.stage()
        job.report.add("rows", 0)
        job.scan("counting", _count, table.splits(job.request(table, ())), table.size)
        return job.commit().counts["rows"]


def _count(batch: Batch) -> Iterator[Tally]:
    yield Tally({"rows": batch.rows})
