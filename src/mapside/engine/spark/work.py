"""Turns a phase's splits into an item for each Spark task, from which it makes its own."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mapside.core.budget import MIB
from mapside.core.errors import StorageError
from mapside.engine import Reduction, Task
from mapside.engine.spark import node, placement
from mapside.engine.spark.blocks import Block, NameNode
from mapside.engine.spark.piles import Pile, Piler, unpile
from mapside.formats.extents import Extent, Scan, deal
from mapside.formats.survey import Survey, settled
from mapside.operators.shuffle import Shuffle
from mapside.storage.inputs import InputFile, total_size

_PILES_PER_SLOT = 4  # of a pipe's splits, before they are made twice as large
_SMALLEST_PILE, _LARGEST_PILE = 16 * MIB, 1024 * MIB  # in the memory that its splits would need


@dataclass(frozen=True)
class Work:
    make: Callable[..., Iterable[Any]]
    items: Sequence[Any] = ()
    hosts: Sequence[Sequence[str]] = ()
    shuffles: Sequence[Shuffle] = ()  # in place of items
    scan: Scan | None = None  # if the items are its extents, and they are yet to be settled

    def __iter__(self) -> Iterator[Any]:
        return (split for item in self.items for split in self.make(item))

    @property
    def is_guessed(self) -> bool:
        return bool(self.scan) and any(extents[0].start for extents in self.items)

    def some(self, tasks: slice) -> Work:
        return replace(self, items=self.items[tasks], hosts=self.hosts[tasks])


class Placer:
    def __init__(self, context: Any, slots: int, split_size: int | None, folder: str) -> None:
        self._context, self._slots, self._split_size, self._folder = (
            context,
            slots,
            split_size,
            folder,
        )
        self._settled: dict[Any, list[list[Extent]]] = {}
        self._blocks = functools.cache(self._find_blocks)

    def place(self, splits: Iterable[Any]) -> Work:
        if isinstance(splits, Work):
            return splits
        if isinstance(splits, Reduction):
            return Work(splits.make, shuffles=splits.shuffles)
        if not isinstance(splits, Scan) or total_size(splits.files) is None:
            return Work(unpile, [[pile] for pile in self._piled(splits)])
        size = self._split_size or placement.split_size(splits.files, self._slots)
        tasks = deal(splits.files, size, splits.whole)
        hosts = [placement.preferred_hosts(extents, self._blocks) for extents in tasks]
        read = functools.partial(node.read_checked, splits.read)
        work = Work(read, tasks, hosts, scan=splits if splits.survey else None)
        known = self._settled.get(_key(work)) if work.scan else None
        return replace(work, items=known, scan=None) if known else work

    def settle(self, work: Work, gather: Callable[[Task, Work], list[Any]]) -> Work:
        assert work.scan and work.scan.survey
        extents = functools.partial(node.read_checked, iter)
        surveys = gather(functools.partial(_survey, work.scan.survey), replace(work, make=extents))
        exact = settled([extent for own in work.items for extent in own], surveys)
        tasks = self._settled[_key(work)] = [[next(exact) for _ in own] for own in work.items]
        return replace(work, items=tasks, scan=None)

    def _piled(self, splits: Iterable[Any]) -> Iterator[Pile]:
        """What only the driver can read or make: a pipe, a table in memory, ranges of numbers."""
        for piles, first in enumerate(splits := iter(splits)):
            doublings = piles // (_PILES_PER_SLOT * self._slots)
            room = self._split_size or min(_SMALLEST_PILE << doublings, _LARGEST_PILE)
            with contextlib.closing(Piler(self._folder)) as piler:
                piler.add(split := first)
                while (room := room - split.memory) > 0 and (split := next(splits, None)):
                    piler.add(split)
                yield piler.finish()

    def _find_blocks(self, file: InputFile) -> list[Block]:
        """A task can run anywhere, so hosts that cannot be learnt are no error."""
        with contextlib.suppress(StorageError):
            if file.path.startswith("hdfs://"):
                return self._name_node.blocks(file)
        return []

    @functools.cached_property
    def _name_node(self) -> NameNode:
        return NameNode(self._context._jvm, self._context._jsc.hadoopConfiguration())


def _key(work: Work) -> Any:
    assert work.scan
    return work.scan.survey, tuple(extent for own in work.items for extent in own)


def _survey(survey: Callable[[Extent], Survey | None], extent: Extent) -> Iterator[Survey | None]:
    is_whole = not extent.start and extent.stop == extent.file.size
    yield None if is_whole else survey(extent)
