"""A little of a source, from which a planner learns what the whole will cost."""

from __future__ import annotations

import contextlib
import itertools
import time
import timeit
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from mapside.core.budget import MIB
from mapside.core.errors import MapsideError
from mapside.formats.source import Request, Source, Split

T = TypeVar("T")

_SPLITS = 2
_MOST = 4 * MIB


class Step(Generic[T]):
    """Work that is done on a sample at once, and timed only if someone asks."""

    def __init__(self, work: Callable[[Any], T], items: Iterable[Any], fraction: float = 1) -> None:
        self._work, self._items, self._fraction = work, list(items), fraction
        self.results = list(map(work, self._items))

    @cached_property
    def seconds(self) -> float:
        """For the whole, of which the sample is a fraction."""
        return (
            timeit.timeit(lambda: deque(map(self._work, self._items), 0), number=1) / self._fraction
        )


class Sample:
    def __init__(self, source: Source, request: Request, size: int) -> None:
        self._source, self._size = source, size
        # Many typed columns have large splits, and would seem far too slow in small ones.
        self.split_size = max(min(request.split_size // 4, _MOST), MIB)
        self._request = replace(request, split_size=self.split_size, set_aside=True)
        splits = list(source.sample(self._request, _SPLITS))
        consumed = sum(split.consumed for split in splits)
        self.fraction = min(consumed / size, 1) if consumed else 1
        self.tasks = len(splits) / self.fraction  # that the whole makes, at that size
        self.parsing = Step(Split.read, splits, self.fraction)
        self.batches = [batch for batch in self.parsing.results if batch.rows]

    @classmethod
    def of(cls, source: Source, request: Request) -> Sample | None:
        """None for a pipe, and for a source whose faults the job itself will report."""
        with contextlib.suppress(MapsideError):
            return None if source.size is None else cls(source, request, source.size)
        return None

    @cached_property
    def cut_seconds(self) -> float:
        """For the whole: the part of reading that only one worker can do at a time."""
        rates, began = [], time.perf_counter()
        with (
            contextlib.suppress(MapsideError),
            contextlib.closing(self._source.splits(self._request)) as splits,
        ):
            for split in itertools.islice(splits, 2 * _SPLITS):
                rates += [(time.perf_counter() - began) / split.consumed] if split.consumed else []
                began = time.perf_counter()
        return (sorted(rates)[(len(rates) - 1) // 2] if rates else 0) * self._size
