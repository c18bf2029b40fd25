"""Estimates sizes, fan-out and skew from a sample of each side."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mapside.core.errors import MapsideError
from mapside.formats.sample import Sample, Step
from mapside.jobs.job import Job
from mapside.jobs.join.query import Query, Side
from mapside.operators.keys import Keys

_SEEN_OFTEN = 3  # a key that a sample shows this often has a count worth scaling up
_ENOUGH_HITS = 8
_HOT = 16


@dataclass(frozen=True)
class SideEstimate:
    sample: Sample
    encoding: Step[Keys]

    @classmethod
    def of(cls, job: Job, query: Query, side: Side) -> SideEstimate | None:
        """None where nothing can be known before the job runs."""
        sample = Sample.of(side.source, job.request(side.source, query.needed(side)))
        try:
            return (
                cls(sample, Step(side.key.encode, sample.batches, sample.fraction))
                if sample
                else None
            )
        except MapsideError:
            return None

    @property
    def keys(self) -> list[Keys]:
        """Of each batch in the sample."""
        return self.encoding.results

    @property
    def fraction(self) -> float:
        return self.sample.fraction

    @cached_property
    def rows(self) -> float:
        return sum(batch.rows for batch in self.sample.batches) / self.fraction

    @cached_property
    def records(self) -> float:
        """Rows that follow each other with one key make one record."""
        return int(np.count_nonzero(self._run_starts)) / self.fraction

    @cached_property
    def counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sample's distinct hashes, and the rows and the records of each."""
        distinct, rows = np.unique(self._hashes, return_counts=True)
        return distinct, rows, np.unique(self._hashes[self._run_starts], return_counts=True)[1]

    @cached_property
    def distinct(self) -> float:
        """Haas and Stokes's estimator: the more keys are seen once, the more are unseen."""
        records = self.counts[2]
        rare = records[records < _HOT]  # it assumes keys of like frequency, so hot ones stay out
        once = np.count_nonzero(rare == 1) / max(rare.sum(), 1)
        return float(len(records) - len(rare) + len(rare) / (1 - (1 - self.fraction) * once))

    @property
    def hottest_share(self) -> float:
        return float(self.counts[1].max(initial=0) / max(len(self._hashes), 1))

    @property
    def cold_share(self) -> float:
        """Of the rows, those whose key is too rare to stay in a cache."""
        return float(np.count_nonzero(self.counts[2] == 1) / max(len(self._hashes), 1))

    @cached_property
    def _hashes(self) -> np.ndarray:
        present = [keys.hashes[keys.cells.sizes(0) > 0] for keys in self.keys]
        return np.concatenate([np.empty(0, np.int64), *present])

    @cached_property
    def _run_starts(self) -> np.ndarray:
        return np.asarray(np.diff(self._hashes, prepend=~self._hashes[:1]) != 0)


@dataclass(frozen=True)
class JoinEstimate:
    pairs: float
    matched: dict[str, float]  # the rows of each side that have a partner
    output_rows: float


def estimate_join(query: Query, left: SideEstimate, right: SideEstimate) -> JoinEstimate:
    _, own, other = np.intersect1d(
        left.counts[0], right.counts[0], assume_unique=True, return_indices=True
    )
    # Of the keys that the sides share, this part should show in both samples.
    seen = [len(side.counts[0]) / max(side.distinct, 1) for side in (left, right)]
    shared = min(left.distinct, right.distinct)
    if shared * seen[0] * seen[1] >= _ENOUGH_HITS and 2 * len(own) < shared * seen[0] * seen[1]:
        shared = len(own) / (seen[0] * seen[1])
    matched = {}
    for name, side, places, chance in (
        ("left", left, own, seen[1]),
        ("right", right, other, seen[0]),
    ):
        by_rows = side.counts[1][places].sum() / side.fraction / max(chance, 1e-9)
        by_keys = side.rows * shared / max(side.distinct, 1)
        matched[name] = min(by_rows if chance > 0.5 else by_keys, side.rows)
    products = left.counts[1][own] * right.counts[1][other] / (left.fraction * right.fraction)
    if min(seen) > 0.5 or right.fraction == 1:
        pairs = products.sum()
    else:
        hot = (right.counts[2][other] >= _SEEN_OFTEN) & (left.counts[2][own] >= _SEEN_OFTEN)
        pairs = max(products[hot].sum(), matched["left"] * right.rows / max(right.distinct, 1))
    rows = pairs * query.pairs
    for asked, estimate in (query.left, left), (query.right, right):
        rows += matched[asked.name] * asked.keeps_matched
        rows += (estimate.rows - matched[asked.name]) * asked.keeps_unmatched
    return JoinEstimate(float(pairs), matched, float(rows))
