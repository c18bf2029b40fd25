"""All that each concept reaches: its ancestors, each by its shortest path, and its mappings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mapside.core.cells import Bytes
from mapside.core.errors import check_at_least
from mapside.core.report import Tally
from mapside.jobs.job import Job
from mapside.jobs.ontology.model import Ontology
from mapside.jobs.ranges import Numbers, number_ranges
from mapside.kernels.links import MAPPED, Links, keep_shortest
from mapside.operators.links import NO_LIMIT, Climbed, LinkBuilder, climbed, listed
from mapside.storage.room import Pool, Room

_MOST_CYCLES = 5


class Cycle(NamedTuple):
    concept: int
    memory: int = 0


def top_level(max_level: int | None) -> int:
    check_at_least("--max-level", max_level or 0, 0)
    return NO_LIMIT if max_level is None else min(max_level, NO_LIMIT)


def task_room(job: Job, ontology: Ontology) -> Room:
    """For tasks' working arrays."""
    return Room(job.budget.held // 2, job.temp_dir) if job.engine.is_cluster else ontology.room


@dataclass(frozen=True)
class Climber:
    parents: Links
    top_level: int
    seen: Pool[Bytes]

    @classmethod
    def of(cls, job: Job, ontology: Ontology, max_level: int | None) -> Climber:
        zeros = partial(task_room(job, ontology).zeros, ontology.ids.count, np.uint8)
        return cls(ontology.parents, top_level(max_level), Pool(zeros))

    def climb(self, concepts: Numbers, found: list[Any]) -> Iterator[Climbed]:
        """Leaves what else the task should give in `found`."""
        with self.seen.lent() as seen:
            for own in climbed(self.parents, concepts.numbers, self.top_level, seen):
                found += [Cycle(own.cyclic)] * (own.cyclic >= 0)
                yield own
        found.append(Tally(consumed=len(concepts.numbers)))

    def copied(self, concepts: Numbers) -> Iterator[Any]:
        found: list[Any] = []
        for own in self.climb(concepts, found):
            yield own._replace(targets=own.targets.copy(), levels=own.levels.copy())
        yield from found


def note_cycles(job: Job, ontology: Ontology, cycles: list[Cycle]) -> None:
    """Spells out a shortest cycle through each of a few of these concepts."""
    named: set[int] = set()
    for start in [cycle.concept for cycle in cycles][:_MOST_CYCLES]:
        came_from, queue = {}, [start]
        for node in queue:
            for parent in listed(ontology.parents, node).tolist():
                if parent not in came_from and start not in came_from:
                    came_from[parent] = node
                    queue.append(parent)
        path = [came_from[start]]
        while path[-1] != start:
            path.append(came_from[path[-1]])
        if named.isdisjoint(path):
            shown = " -> ".join(map(ontology.names.__getitem__, [*path[::-1], start][:12]))
            job.report.notes.append(
                f"{ontology.name} has a cycle: {shown}{' ...' * (len(path) > 11)}"
            )
        named.update(path)


def reach_of(job: Job, ontology: Ontology, max_level: int | None) -> Links:
    with job.on_driver():
        builder = ontology.links if ontology.is_closed else _closed(job, ontology, max_level)
        sources, targets = ontology.mappings
        builder.add(sources, targets, np.full(len(targets), MAPPED, np.int32))
        reach = builder.finish(ontology.ids.count)
        if len(reach.levels) < len(reach.targets):  # zeros that are never written take no memory
            reach = reach._replace(levels=np.zeros(len(reach.targets), np.int32))
        if ontology.is_closed:
            places = Pool(partial(ontology.room.zeros, ontology.ids.count, np.int32))
            task = partial(_tidy, reach, top_level(max_level), places)
            job.run("checking the closure", task, number_ranges(ontology.ids.count), None)
    return reach


def _closed(job: Job, ontology: Ontology, max_level: int | None) -> LinkBuilder:
    builder = LinkBuilder(ontology.room, 2)
    cycles: list[Cycle] = []

    def add(found: Climbed | Cycle) -> None:
        cycles.append(found) if isinstance(found, Cycle) else builder.add_runs(*found[:4])

    task, count = Climber.of(job, ontology, max_level).copied, ontology.ids.count
    job.run(
        "finding the ancestors", task, number_ranges(ontology.ids.count), count, add, "concepts"
    )
    note_cycles(job, ontology, cycles)
    return builder


def _tidy(reach: Links, top: int, places: Pool[Any], concepts: Numbers) -> list[Any]:
    with places.lent() as own:
        keep_shortest(reach, concepts.numbers.start, concepts.numbers.stop, top, own)
    return []
