"""For each concept, the rows of the expansion that have it, and their distinct elements."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mapside.core.cells import Words
from mapside.core.report import Tally
from mapside.formats.coded import Coded, Values, coded_numbers, encode_coded
from mapside.formats.sink import Encoder
from mapside.jobs.ontology.expand.expansion import Expansion, Grouping, Spreader
from mapside.jobs.ontology.reach import Concepts, concept_ranges, task_room
from mapside.kernels.expansion import count_reached
from mapside.operators.table import Partition
from mapside.storage.room import Pool, Room

_AT_ONCE = 1 << 18


class _Counted(NamedTuple):
    first: int
    counts: Words  # from that concept on, the rows and the elements of each
    memory: int = 0


@dataclass
class _Counts:
    words: Words  # as `count_reached` has them
    elements: int = 0

    @classmethod
    def of(cls, room: Room, concepts: int) -> "_Counts":
        return cls(room.zeros(3 * concepts, np.int64))


def give_counts(expansion: Expansion) -> None:
    import pyarrow as pa

    job, ontology, count = expansion.job, expansion.ontology, expansion.ontology.ids.count
    columns = {"concept_id": ontology.kind, "rows": pa.int64(), "elements": pa.int64()}
    encoder, spreader = expansion.begin(columns)
    counter = _Counter(spreader, Pool(partial(_Counts.of, task_room(job, ontology), count)))
    merged: list[Words] = []

    def merge(counted: _Counted) -> None:
        merged.extend([] if merged else [ontology.room.zeros(2 * count, np.int64).reshape(-1, 2)])
        merged[0][counted.first : counted.first + len(counted.counts)] += counted.counts

    expansion.by_element(
        "counting", lambda grouping: partial(counter.count, grouping), False, merge
    )
    shares = merged + [own.words.reshape(-1, 3)[:, :2] for own in counter.counts.idle]
    task = partial(_write, ontology.names.prepare(encoder), encoder, shares)
    job.run("writing", task, concept_ranges(ontology) if shares else [], None)


@dataclass(frozen=True)
class _Counter:
    """An element is in one partition, so the counts of all the workers add up."""

    spreader: Spreader
    counts: Pool[_Counts]

    def count(self, grouping: Grouping, partition: Partition) -> Iterator[Tally]:
        with self.counts.lent() as own:
            for keys, annotations in grouping.elements(partition):
                for some in annotations:
                    elements = some.elements + (own.elements + 1)
                    for reached in self.spreader.spread(some.concepts):
                        count_reached(reached, elements, own.words)
                own.elements += keys.rows
        yield Tally(consumed=partition.consumed)

    def end_task(self) -> Iterator[_Counted]:
        for own in self.counts.idle:
            counts = own.words.reshape(-1, 3)[:, :2]
            yield from (
                _Counted(at, counts[at : at + _AT_ONCE]) for at in range(0, len(counts), _AT_ONCE)
            )


def _write(ids: Values, encoder: Encoder, shares: list[Words], concepts: Concepts) -> Iterator[Any]:
    first, last = concepts.numbers.start, concepts.numbers.stop
    rows, elements = (sum(own[first:last, column] for own in shares) for column in (0, 1))
    used = np.flatnonzero(rows)
    columns = [
        Coded(ids, used + first),
        *(coded_numbers(np.take(own, used)) for own in (rows, elements)),
    ]
    return encode_coded(encoder, [columns])
