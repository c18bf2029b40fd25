"""Runs tasks over splits, and carries their rows to a shuffle or an output.

An engine knows nothing of the job. On a cluster, a task is pickled with all that it holds: its
large arrays are shared between a node's workers, and an object with a method `end_task` gives, from
that method, what the driver must learn of its state.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from mapside.core.budget import Budget
from mapside.core.report import TaskRecord
from mapside.formats.sink import Sink
from mapside.operators.shuffle import Route, Shuffle
from mapside.storage.commit import Target


class Weighted(Protocol):
    @property
    def memory(self) -> int:
        """The bytes that a result holds, or that a task over a split needs."""


# Deterministic, and safe to run twice. Its split and its results are `Weighted`.
Task = Callable[[Any], Iterable[Any]]


@dataclass(frozen=True)
class Reduction:
    """The splits that `make` finds in shuffles with like partitions.

    On a cluster, `make` runs in each task, on shuffles that hold only that task's partitions.
    """

    make: Callable[..., Iterable[Any]]
    shuffles: Sequence[Shuffle]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.make(*self.shuffles))


class Engine(ABC):
    is_cluster = False

    def __init__(self, budget: Budget, temp_dir: str | None) -> None:
        """On a cluster, `budget` is that of one task."""
        self.budget, self.temp_dir = budget, temp_dir
        self.counts: Counter[str] = Counter()  # for the account
        self.tasks: list[TaskRecord] = []
        self._shuffles: dict[str, Shuffle] = {}

    @property
    def slots(self) -> int:
        """How many tasks run at once."""
        return self.budget.workers

    def ship(self, path: str, only: Sequence[str] = ()) -> str:
        """What a task should hold of the absolute path of a file or folder that it needs."""
        return path

    def shuffle(self, name: str, partitions: int, memory: int) -> Shuffle:
        name = f"{name} {len(self._shuffles)}"  # rows of an earlier one may still be about
        self._shuffles[name] = Shuffle(Route(name, partitions), memory, self.temp_dir)
        return self._shuffles[name]

    @abstractmethod
    def run(
        self,
        phase: str,
        task: Task,
        splits: Iterable[Any],
        sink: Sink[Target] | None,
        cancel: Callable[[], None] | None = None,
    ) -> Generator[Any, None, None]:
        """Sends chunks to `sink` and blobs to their shuffle, and gives the other results in order.

        Closing the generator stops the work; `cancel` then hurries the tasks on this machine.
        """

    def rehearse(self, task: Task, splits: Iterable[Any]) -> tuple[Iterable[Any], list[Any]]:
        """On a cluster, runs a task over a few splits, for what `end_task` methods then give.

        The splits come back in a form that can be read again.
        """
        return splits, []

    def finish(self, sink: Sink[Target]) -> None:
        sink.finish()

    def close(self) -> None:  # noqa: B027
        """Frees what the tasks shared."""
