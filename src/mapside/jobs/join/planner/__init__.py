"""Chooses a join's plan: the fastest that fits the budget and what the user has asked for."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from mapside.core.budget import MIB, show_size
from mapside.core.errors import UsageError
from mapside.formats.sink import Encoder
from mapside.jobs.job import Job
from mapside.jobs.join.assemble import choose_assembler
from mapside.jobs.join.plan import Plan
from mapside.jobs.join.planner.costs import Cost, Costs
from mapside.jobs.join.planner.estimates import JoinEstimate, SideEstimate, estimate_join
from mapside.jobs.join.planner.explanation import Explanation
from mapside.jobs.join.planner.trials import SideTrial
from mapside.jobs.join.query import Query

_SMALL = 128 * MIB  # a smaller table is built too quickly for any other plan to matter
_LOPSIDED = 4  # the left must be this much smaller for storing it, or its keys, to pay
_GAIN = 1.1  # what a plan must gain on a simpler one; twice over to swap or to map
_SMALLEST_SPLIT = 16 << 10


class Planner:
    def __init__(
        self, job: Job, query: Query, encoder: Encoder, strategy: str, keep_order: bool
    ) -> None:
        if keep_order and strategy == "shuffle":
            raise UsageError("--strategy shuffle cannot keep the left's order; use disk, or auto")
        self.job, self.query, self.encoder = job, query, encoder
        self.forced = None if strategy == "auto" else strategy
        self.keep_order = keep_order
        self._costs: dict[tuple[bool, bool], Costs] = {}
        self._sides = {
            side.name: SideEstimate.of(job, query, side) for side in (query.left, query.right)
        }

    def plan(self) -> Plan:
        if None in self._sides.values():
            return self._blind_plan()
        return self._sized(self._obvious_plan() or self._fastest_plan())

    def explain(self) -> Explanation:
        chosen = self.plan()
        planned = self.job.elapsed
        explanation = Explanation(
            chosen, {name: _describe(side) for name, side in self._sides.items()}
        )
        if None in self._sides.values():
            return explanation
        cost = self._cost(chosen)
        for plan in self._candidates():
            if plan.name != chosen.name:
                reason = self._objection(plan) or _comparison(self._cost(plan), cost)
                explanation.rejected[plan.name] = reason
        explanation.seconds, explanation.memory = planned + cost.seconds, round(cost.memory)
        explanation.output_rows = round(self._join.output_rows)
        explanation.output_bytes = round(self._costs_of(chosen).output[1])
        return explanation

    def _obvious_plan(self) -> Plan | None:
        """Most joins need no contest, and so no timing that could make their plans differ."""
        if self.query.prepared:
            is_obvious = not self.forced and self._prepared_size <= _SMALL
            return Plan("disk", prepared=True) if is_obvious else None
        if self.forced or self._is_plain_best():
            return Plan(self.forced or "broadcast")
        return Plan("broadcast", swapped=True) if self._is_swap_best() else None

    def _fastest_plan(self) -> Plan:
        best, *others = [plan for plan in self._candidates() if not self._objection(plan)]
        for plan in others:
            if self._cost(plan).seconds * self._needed_gain(plan, best) < self._cost(best).seconds:
                best = plan
        return best

    def _needed_gain(self, plan: Plan, best: Plan) -> float:
        """A plan that stores far less of the right need only be no slower."""
        stored, others = self._cost(plan).table_bytes, self._cost(best).table_bytes
        if (plan.strategy == "semi" or plan.swapped) and _LOPSIDED * stored < others:
            return 1
        return _GAIN ** (1 + (plan.swapped or plan.strategy == "disk"))

    def _blind_plan(self) -> Plan:
        """A pipe's size is unknown. The job starts as a map-side join, and changes if it must."""
        if self.query.prepared and self.forced in (None, "disk"):
            return Plan("disk", prepared=True)
        right = self._sides["right"]
        assembler = choose_assembler(self.query, Plan("broadcast"), self.encoder, self.job.budget)
        size = SideTrial(assembler, self.query.right, right).bytes if right else None
        return Plan(self.forced or "broadcast", fallback=self._fallback, stored_bytes=size)

    def _is_plain_best(self) -> bool:
        costs = self._costs_of(Plan("broadcast"))
        size = costs.stored.most_table_bytes
        return size <= self.job.driver.budget.held and size <= max(
            _SMALL, _LOPSIDED * costs.streamed.most_table_bytes * costs.drivers_share
        )

    def _is_swap_best(self) -> bool:
        """Whether the right's matching rows alone are far more than the left."""
        if self.keep_order or not self.query.has_verbatim_keys:
            return False
        costs = self._costs_of(Plan("broadcast"))
        left = self._costs_of(Plan("broadcast", swapped=True)).stored.most_table_bytes
        matching = costs.matching_share * costs.stored.most_table_bytes
        return left <= self.job.driver.budget.held and matching > max(_SMALL, _LOPSIDED * left)

    def _candidates(self) -> list[Plan]:
        """The simplest first."""
        plans = [Plan("disk", prepared=True)] if self.query.prepared else []
        plans += [Plan("broadcast"), Plan("semi"), Plan("broadcast", swapped=True), Plan("shuffle")]
        return plans + [Plan("disk")] * (not self.query.prepared)

    def _objection(self, plan: Plan) -> str | None:
        if self.forced:
            return (
                None
                if (plan.strategy, plan.swapped) == (self.forced, False)
                else f"--strategy is {self.forced}"
            )
        if self.keep_order and (plan.swapped or plan.strategy == "shuffle"):
            return "it would not keep the left's order"
        if plan.swapped and not self.query.has_verbatim_keys:
            return "matching keys may be spelled differently, and the output has the left's"
        if (size := self._cost(plan).table_bytes) > self.job.driver.budget.held:
            room = show_size(self.job.driver.budget.held)
            return f"it needs {show_size(size)} for its table, and the budget leaves {room}"
        return None

    def _cost(self, plan: Plan) -> Cost:
        costs = self._costs_of(plan)
        if plan.prepared:
            return costs.prepared(self._prepared_size)
        cost: Cost = getattr(costs, plan.strategy)()
        return cost

    def _costs_of(self, plan: Plan) -> Costs:
        if (key := (plan.swapped, plan.prepared)) not in self._costs:
            assembler = choose_assembler(self.query, plan, self.encoder, self.job.budget)
            self._costs[key] = Costs(self.job, assembler, self._known, self._join)
        return self._costs[key]

    def _sized(self, plan: Plan) -> Plan:
        """Picks the split whose output is as much as a task should write."""
        costs, budget = self._costs_of(plan), self.job.budget
        sample = costs.streamed.estimate.sample
        per_split = costs.joined_bytes / max(sample.tasks, 1)
        wanted = min(self.encoder.task_size, budget.flight // (2 * budget.workers))
        size = max(int(sample.split_size * wanted / max(per_split, 1)), _SMALLEST_SPLIT)
        streamed = costs.assembler.streamed
        usual = self.job.request(streamed.source, self.query.needed(streamed)).split_size
        size = min(size, budget.largest_split if self.encoder.wants_large_tasks else usual)
        return replace(
            plan,
            fallback=self._fallback,
            split_size=budget.split_size if budget.split_is_given else size,
            stored_bytes=costs.stored.bytes,
            streamed_bytes=costs.streamed.bytes,
        )

    @property
    def _prepared_size(self) -> int:
        return self.query.right.source.size or 0

    @property
    def _fallback(self) -> str:
        return "disk" if self.keep_order or self.forced or self.job.engine.is_cluster else "shuffle"

    @property
    def _known(self) -> dict[str, SideEstimate]:
        return {name: side for name, side in self._sides.items() if side}

    @cached_property
    def _join(self) -> JoinEstimate:
        return estimate_join(self.query, self._known["left"], self._known["right"])


def _describe(side: SideEstimate | None) -> str:
    if side is None:
        return "not sampled, so nothing is predicted: it is a pipe, or its first rows have a fault"
    return (
        f"about {side.rows:,.0f} rows and {side.distinct:,.0f} keys; "
        f"the most frequent has {side.hottest_share:.1%} of the rows"
    )


def _comparison(other: Cost, chosen: Cost) -> str:
    small_gain = ", too small a gain for a less simple plan" * bool(other.seconds < chosen.seconds)
    return f"{other.seconds / max(chosen.seconds, 1e-9):.2f} times as long{small_gain}"
