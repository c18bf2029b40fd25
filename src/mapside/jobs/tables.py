"""Builds a key table from a shuffle, as a step of a job."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from mapside.core.budget import MIB
from mapside.core.report import Tally
from mapside.engine import Reduction
from mapside.jobs.job import Job
from mapside.operators.shuffle import Shuffle
from mapside.operators.table import KeyTable, Part, Partition, PartShape, TableMemory, table_size
from mapside.storage.scratch import ScratchFile

_PARTITION = 2 * MIB  # its part is then built in a core's own cache
_MOST_PARTITIONS = 512  # more slow the sending, and are used only if the budget needs them
_WORK_PER_BYTE = 8
_LIMIT = 8192
_UNKNOWN_SIZE = 512 * MIB


class Destination(Protocol):
    def write(self, data: memoryview) -> None: ...


def count_partitions(
    size: float | None, job: Job, partners: float | None = 0, scale: int = 1
) -> int:
    """For records of about `size` bytes, whose `partners` go to as many partitions.

    `scale` makes them larger, where the budget allows.
    """
    size = _UNKNOWN_SIZE if size is None else size
    needed = _WORK_PER_BYTE * size * job.budget.workers / task_room(job)
    size = max(size, (_UNKNOWN_SIZE if partners is None else partners) / 4)
    most = max(_MOST_PARTITIONS, 2 * job.engine.slots)
    return int(min(max(min(size / (_PARTITION * scale), most), needed) + 1, _LIMIT))


def task_room(job: Job) -> int:
    return job.budget.flight // 2


def most_bytes(shuffle: Shuffle) -> int:
    """Of the table that a shuffle makes."""
    return table_size(shuffle.sizes.sum(), shuffle.counts.sum(), len(shuffle.sizes))


def partitions(job: Job, shuffle: Shuffle) -> Reduction:
    return Reduction(partitioner(job), [shuffle])


def partitioner(job: Job) -> Callable[[Shuffle], list[Partition]]:
    return partial(_partitions, task_room(job), job.temp_dir)


def _partitions(room: int, temp_dir: str | None, shuffle: Shuffle) -> list[Partition]:
    return [Partition(shuffle, i, room, temp_dir) for i in range(len(shuffle.sizes))]


def build(job: Job, phase: str, shuffle: Shuffle, memory: int) -> KeyTable:
    """In memory if it fits this much, and else in a mapped file."""
    most = most_bytes(shuffle)
    place: TableMemory | ScratchFile
    if most <= memory:
        # The shuffle frees its memory as the table grows, but a run frees only whole pages.
        if shuffle.held // 4 + shuffle.sizes.max() > memory - most:
            shuffle.shrink(memory - most)
        place = TableMemory(most)
    else:
        place = job.closes(ScratchFile(job.temp_dir))
    shapes = write_table(job, phase, shuffle, place)
    return KeyTable(place.mapped(), shapes)


def write_table(
    job: Job, phase: str, shuffle: Shuffle, destination: Destination
) -> list[PartShape]:
    shapes: list[PartShape] = []

    def append(part: Part) -> None:
        destination.write(part.data.data[: part.shape.size])
        shuffle.release(len(shapes))
        shapes.append(part.shape)

    job.run(phase, _build, partitions(job, shuffle), int(shuffle.sizes.sum()), append)
    shuffle.close()
    return shapes


def _build(partition: Partition) -> Iterator[Part | Tally]:
    yield partition.build()
    yield Tally(consumed=partition.consumed)
