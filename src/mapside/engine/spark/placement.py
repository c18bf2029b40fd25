"""Deals files out to tasks, by the thesis's rule (4.3) and in whole waves (4.4.4)."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from mapside.core.budget import MIB
from mapside.formats.extents import Extent
from mapside.storage.compression import split_suffixes
from mapside.storage.inputs import InputFile
from mapside.storage.paths import absolute

SMALLEST = MIB
_OPENING = 1 << 16  # a further file takes as long as this many bytes
_HOSTS = 3

Blocks = Callable[[InputFile], Sequence[tuple[int, int, Sequence[str]]]]


def in_waves(total: int, most: int, slots: int) -> int:
    """The fewest tasks of at most `most` bytes that leave no slot idle in the last wave."""
    return slots * max(-(-total // (most * slots)), 1)


def split_size(files: Sequence[InputFile], slots: int) -> int:
    total = sum(file.size or 0 for file in files) + _OPENING * (len(files) - 1)
    block = max(files, key=lambda file: file.size or 0).block_size
    return max(SMALLEST, min(-(-total // in_waves(total, block, slots)), block))


def deal(files: Sequence[InputFile], size: int, whole: bool) -> list[list[Extent]]:
    """Each task's extents: a stretch of a large file, or several small files."""
    tasks: list[list[Extent]] = []
    numbers, room = itertools.count(), 0
    for place, listed in enumerate(files):
        file, start, end = replace(listed, absolute_path=absolute(listed.path)), 0, listed.size or 0
        while True:
            if room <= 0:
                tasks.append([])
                room = size
            stop = end if whole or split_suffixes(file.path)[1] else min(start + room, end)
            tasks[-1].append(Extent(file, place, next(numbers), start, stop))
            room, start = room - (stop - start), stop
            if stop == end:
                break
        room -= _OPENING
    return tasks


def preferred_hosts(extents: Sequence[Extent], blocks: Blocks) -> list[str]:
    """Those that hold the most of it, and at least half as much as the best."""
    held: Counter[str] = Counter()
    for extent in extents:
        for start, size, hosts in blocks(extent.file):
            if (shared := min(start + size, extent.stop or 0) - max(start, extent.start)) > 0:
                held.update(dict.fromkeys(hosts, shared))
    best = held.most_common(_HOSTS)
    return [host for host, size in best if 2 * size >= best[0][1]]
