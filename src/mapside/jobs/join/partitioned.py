"""The reduce side of the shuffle join: a task joins one partition, or a share of a hot one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapside.core.budget import MIB
from mapside.core.report import Tally
from mapside.jobs.join.assemble import Assembler
from mapside.jobs.join.tasks import Prober
from mapside.operators.records import Records
from mapside.operators.shuffle import Run, Shuffle
from mapside.operators.table import KeyTable, Marks, Partition

_BLOCK = 2 * MIB
_HOT = 3  # times the usual partition
_SMALLEST_SHARE = 4 * MIB


@dataclass(frozen=True)
class Share:
    """Some of a partition's streamed rows, with all of its stored ones.

    Shares are runs of the shuffle, which are fixed by the data, so a task run twice does the same.
    """

    stored: Partition
    streamed: Shuffle
    runs: Sequence[Run]
    joins: bool = True
    finishes: bool = True  # this needs every run, to know which stored rows matched

    @property
    def memory(self) -> int:
        largest = max((size for _, size in self._slices()), default=0)
        return self.stored.memory + largest + 2 * _BLOCK

    def blocks(self) -> Iterator[Records]:
        return (self.streamed.read(self.stored.index, runs) for runs, _ in self._slices())

    def _slices(self) -> Iterator[tuple[list[Run], int]]:
        return self.streamed.slices(self.stored.index, _BLOCK, self.runs)


def share_out(
    partitions: Callable[[Shuffle], list[Partition]],
    finish: bool,
    stored: Shuffle,
    streamed: Shuffle,
) -> list[Share]:
    """Spreads each hot partition over several tasks, which each build its stored part again."""
    usual = max(int(np.median(streamed.sizes)), _SMALLEST_SHARE)
    shares = []
    for partition in partitions(stored):
        size = max(usual, partition.consumed)  # rebuilding must not cost more than the join
        if streamed.sizes[partition.index] <= _HOT * size:
            shares.append(Share(partition, streamed, streamed.runs, finishes=finish))
            continue
        for runs, _ in streamed.slices(partition.index, size, streamed.runs):
            shares.append(Share(partition, streamed, runs, finishes=False))
        if finish:
            shares.append(Share(partition, streamed, streamed.runs, joins=False))
    return shares


def join_share(assembler: Assembler, share: Share) -> Iterator[Any]:
    part = share.stored.build()
    table = KeyTable(part.data, [part.shape])
    marks = Marks(table, share.stored.room // 8, share.stored.temp_dir) if share.finishes else None
    prober = Prober(assembler, table, marks)
    yield from prober.stream_records(share.blocks(), emit=share.joins)
    if share.finishes:
        yield from prober.finish(0)
    if share.joins:
        index = share.stored.index
        yield Tally(
            consumed=sum(int(run.bounds[index + 1] - run.bounds[index]) for run in share.runs)
        )
