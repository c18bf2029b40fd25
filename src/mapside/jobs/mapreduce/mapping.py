"""The map phase, which both forms of a job run alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mapside.engine import Task
from mapside.formats.extents import combined
from mapside.jobs.job import Job
from mapside.operators.sorting import FirstKeys, FirstRanges


def map_inputs(
    job: Job,
    task: Task,
    inputs: Sequence[Iterable[Any]],
    size: int | None,
    rehearsal: tuple[Task, FirstRanges] | None,
    consume: Callable[[Any], object] | None = None,
) -> None:
    """`inputs` has the splits of each. Keys that go by ranges need a `rehearsal` on a cluster."""
    runs = combined(inputs)
    if rehearsal and job.engine.is_cluster:
        rehearsed = [job.engine.rehearse(rehearsal[0], splits) for splits in runs]
        runs = [splits for splits, _ in rehearsed]
        rehearsal[1].fix(
            own for _, found in rehearsed for own in found if isinstance(own, FirstKeys)
        )
    job.report.add("records_read", 0)
    for splits in runs:
        job.run("mapping", task, splits, size, consume)
