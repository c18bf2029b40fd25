"""The engine for one machine."""

import contextlib
import ctypes
from collections.abc import Callable, Generator, Iterable
from typing import Any

import numpy as np

from mapside.core.budget import MIB, Budget
from mapside.engine import Engine, Task
from mapside.engine.threads import in_order
from mapside.engine.timeline import Timeline
from mapside.formats.sink import Chunk, NewPart, Sink
from mapside.operators.shuffle import Blob
from mapside.storage.commit import Target


class LocalEngine(Engine):
    def __init__(self, budget: Budget, temp_dir: str | None) -> None:
        super().__init__(budget, temp_dir)
        keep_freed_memory(budget)
        self._timeline = Timeline(self.tasks)

    def run(
        self,
        phase: str,
        task: Task,
        splits: Iterable[Any],
        sink: Sink[Target] | None,
        cancel: Callable[[], None] | None = None,
    ) -> Generator[Any, None, None]:
        timed = self._timeline.timing(phase, task)
        with contextlib.closing(in_order(timed, splits, self.budget, cancel)) as results:
            for result in results:
                if isinstance(result, Chunk | NewPart):
                    assert sink
                    sink.write(result)
                elif isinstance(result, Blob):
                    self._shuffles[result.shuffle].add(result)
                else:
                    yield result
        for shuffle in self._shuffles.values():
            shuffle.flush()
        if any(shuffle.spilled for shuffle in self._shuffles.values()):
            _return_freed_memory()


def keep_freed_memory(budget: Budget) -> None:
    """Once glibc has freed a block this large, it reuses smaller ones and does not unmap them."""
    np.empty(min(budget.flight // (4 * budget.workers), 16 * MIB), np.uint8)


def _return_freed_memory() -> None:
    """What glibc keeps of one phase's blobs is of no use to pyarrow's allocator in the next."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
