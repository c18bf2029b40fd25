"""Counts a table's records."""

from collections.abc import Iterator
from typing import Any, Unpack

from mapside.core.report import Tally
from mapside.formats.batch import Batch
from mapside.jobs.inputs import open_input
from mapside.jobs.job import Job
from mapside.jobs.options import ReadAndRun, apart, verb
from mapside.storage.paths import PathLike


@verb
def count(
    source: Any,
    *,
    bad_rows: PathLike | None = None,
    **common: Unpack[ReadAndRun],
) -> int:
    """The records below the header. Blank lines do not count, and a quoted line break ends none."""
    options, running = apart(common)
    with Job("count", bad_rows=bad_rows, **running) as job:
        table = open_input(job, source, "the table", options, ())
        job.stage()
        job.report.add("rows", table.rows or 0)
        if table.rows is None:
            job.scan("counting", _count, table.scan(job.request(table, ())), table.size)
        return job.commit().counts["rows"]


def _count(batch: Batch) -> Iterator[Tally]:
    yield Tally({"rows": batch.rows})
