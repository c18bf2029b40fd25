"""Holds the planner to account: `auto` against each forced strategy, and against its prediction."""

import json
import re
import statistics
from typing import NamedTuple

from measure import fresh, join_command, timed
from tables import heading, row, verdict
from workloads import Data, Workload

STRATEGIES = ["auto", "broadcast", "semi", "disk", "shuffle"]


class Shape(NamedTuple):
    left: float  # millions of rows
    right: float
    fan_out: int = 1
    skew: int = 0  # the percentage of the left that has one key
    memory: str = "8GB"

    def workload(self, data: Data) -> Workload:
        left, right = (round(millions * 1e6 * data.scale) for millions in self[:2])
        keys = right // self.fan_out
        return Workload(
            data.queried(
                f"grid-left-{left}-{keys}-{self.skew}.csv",
                f"""SELECT i AS id,
                    'K' || if(pick(i, 1, 100) < {self.skew}, 3, pick(i, 2, {keys})) AS key,
                    pick(i, 3, 1e6) AS a FROM range({left}) AS t(i)""",
            ),
            data.queried(
                f"grid-right-{right}-{keys}.csv",
                f"""SELECT 'K' || i * 2147483647 % {keys} AS key, pick(i, 4, 1e9) AS b
                    FROM range({right}) AS t(i)""",
            ),
            "key",
            ["id", "key", "a", "b"],
            memory=self.memory,
        )


SHAPES = [
    Shape(20, 0.01),
    Shape(20, 2),
    Shape(20, 2, skew=50),
    Shape(20, 20),
    Shape(0.05, 20),
    Shape(2, 20, fan_out=10),
    Shape(0.2, 2, fan_out=200),
    Shape(20, 2, memory="250MB"),
    Shape(20, 20, memory="250MB"),
    Shape(20, 20, skew=50, memory="250MB"),
    Shape(0.05, 20, memory="250MB"),
    Shape(2, 20, fan_out=10, memory="250MB"),
]


def grid(data: Data, rounds: int) -> None:
    scratch = data.folder / "scratch"
    output, report = scratch / "out.csv", scratch / "report.json"
    heading(
        "Left, right (M rows)",
        "Fan-out",
        "Skew",
        "Budget",
        "Plan",
        *STRATEGIES,
        "auto / best",
        "Predicted / job time",
    )
    for shape in SHAPES:
        job = shape.workload(data)
        seconds = {strategy: [] for strategy in STRATEGIES}
        reports = {}
        job_seconds, predictions = [], []
        for _ in range(rounds + 1):
            for strategy, own in seconds.items():
                fresh(scratch)
                own.append(
                    timed(join_command(job, output, "--strategy", strategy, "--report", report))[
                        0
                    ].seconds
                )
                reports[strategy] = json.loads(report.read_text())
            job_seconds.append(reports["auto"]["seconds"])
            explained = "\n".join(timed(join_command(job, output, "--explain"))[1])
            predictions.append(float(re.search(r"predicted time +([\d.]+)", explained)[1]))
        if len({str(own["counts"]["rows_written"]) for own in reports.values()}) > 1:
            raise SystemExit(f"the strategies disagree on {shape}")
        auto, *forced = (statistics.median(own[1:]) for own in seconds.values())
        loss = auto / min(forced)
        error = statistics.median(predictions[1:]) / statistics.median(job_seconds[1:])
        plan = reports["auto"]["plan"]
        row(
            f"{shape.left:g}, {shape.right:g}",
            shape.fan_out,
            f"{shape.skew}%",
            shape.memory,
            plan.partition(":")[0] + " (left)" * ("the left table" in plan),
            *(f"{own:.2f}" for own in (auto, *forced)),
            verdict(f"{loss:.2f}", loss <= 1.15),
            verdict(f"{error:.2f}", 0.75 <= error <= 1.25),
        )
    fresh(scratch)
