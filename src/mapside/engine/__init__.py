"""Runs tasks over splits. An engine knows nothing of the job."""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol, TypeVar


class Weighted(Protocol):
    @property
    def memory(self) -> int:
        """The bytes that a result holds, or that a task over a split needs."""


S = TypeVar("S", bound=Weighted)
R = TypeVar("R", bound=Weighted)


class Engine(Protocol):
    def map(
        self,
        task: Callable[[S], Iterable[R]],
        splits: Iterable[S],
        cancel: Callable[[], None] | None = None,
    ) -> Generator[R, None, None]:
        """The results of a task over each split, in order. The first error is raised in its turn.

        A task is deterministic and safe to run twice. Closing the generator stops the work;
        if tasks are then still running, `cancel` is called to hurry them.
        """
