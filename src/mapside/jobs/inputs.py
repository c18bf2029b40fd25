"""Opens a job's inputs, and applies `--types` to them."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from mapside.core.columns import Pairs, parse_pairs
from mapside.core.errors import UsageError
from mapside.engine import Task
from mapside.formats.batch import Type
from mapside.formats.choose import OpenText, open_source
from mapside.formats.extents import Scan
from mapside.formats.source import Source
from mapside.formats.text.options import TextOptions
from mapside.jobs.job import Job
from mapside.jobs.result import Result
from mapside.operators.prepared import PreparedTable, is_prepared
from mapside.storage.inputs import total_size
from mapside.storage.paths import location


def open_input(
    job: Job,
    given: Any,
    name: str,
    options: TextOptions,
    wanted: Sequence[str],
    open_text: OpenText | None = None,
) -> Source:
    def collect(phase: str, task: Task, scan: Scan, consume: Callable[[Any], object]) -> None:
        job.reads_files(scan.files)
        job.run(phase, task, scan, total_size(scan.files), consume)

    if isinstance(given, str | os.PathLike) and is_prepared(location(given)):
        return job.reads(PreparedTable(location(given), job.temp_dir))
    if isinstance(given, Result):
        return job.reads(given.source(name))
    return job.reads(open_source(given, name, options, wanted, collect, open_text))


def id_type(source: Source, column: int) -> Type:
    """Integers stay integers in typed output. Any other id is its text."""
    kind = source.type(column)
    return kind if str(kind).removeprefix("u").startswith("int") else None


def declare_types(sources: Sequence[Source], types: Pairs | None) -> None:
    """Each type goes to every source that has the column; one at least must."""
    for name, kind in parse_pairs("--types", types) if types else []:
        from mapside.formats.arrow.types import parse_type

        if not kind:
            raise UsageError(f"--types takes pairs such as {name}=int64")
        holders = [source for source in sources if source.columns.matches(name)]
        for source in holders or sources:
            source.casts[source.columns.find(name)] = parse_type(kind)
