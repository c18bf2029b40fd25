"""A little of a source, from which a planner learns what the whole will cost."""

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from mapside.core.budget import MIB
from mapside.core.errors import MapsideError
from mapside.formats.batch import Batch
from mapside.formats.source import Request, Source

T = TypeVar("T")

SAMPLE_SPLIT = MIB
_SPLITS = 2


@dataclass(frozen=True)
class Sample:
    batches: list[Batch]
    fraction: float  # of the source
    tasks: float  # that the whole source makes, at `SAMPLE_SPLIT`
    cut_seconds: float  # for the whole source: the part that only one worker can do at a time
    parse_seconds: float


def take_sample(source: Source, request: Request) -> Sample | None:
    """None for a pipe, and for a source whose faults the job itself will report."""
    if source.size is None:
        return None
    request = replace(request, split_size=SAMPLE_SPLIT, set_aside=True)
    try:
        with contextlib.closing(source.sample(request, _SPLITS)) as found:
            began = time.perf_counter()
            splits = list(found)
            cut_seconds = time.perf_counter() - began
        batches, parse_seconds = timed(lambda split: split.read(), splits)
    except MapsideError:
        return None
    consumed = sum(split.consumed for split in splits)
    fraction = min(consumed / source.size, 1) if consumed else 1
    batches = [batch for batch in batches if batch.rows]
    return Sample(
        batches, fraction, len(splits) / fraction, cut_seconds / fraction, parse_seconds / fraction
    )


def timed(work: Callable[[Any], T], items: Iterable[Any]) -> tuple[list[T], float]:
    """The results, and their time. The first item is done twice, as it also loads the code."""
    items = list(items)
    for item in items[:1]:
        work(item)
    began = time.perf_counter()
    results = [work(item) for item in items]
    return results, time.perf_counter() - began
