"""What `--explain` shows."""

from dataclasses import dataclass, field

from mapside.core.budget import show_size
from mapside.core.report import aligned
from mapside.jobs.join.plan import Plan
from mapside.jobs.result import Result


@dataclass(repr=False)
class Explanation(Result):
    """The result of a job that did not run. The predictions need a sample of each input."""

    plan: Plan
    inputs: dict[str, str] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)  # each other plan, and why it lost
    seconds: float | None = None
    memory: int | None = None
    output_rows: int | None = None
    output_bytes: int | None = None

    def __repr__(self) -> str:
        lines = [("plan", str(self.plan)), *self.inputs.items()]
        if self.seconds is not None:
            lines += [
                ("split size", show_size(self.plan.split_size or 0)),
                ("predicted time", f"{self.seconds:.2f} s"),
                ("predicted memory", show_size(self.memory or 0)),
                (
                    "predicted output",
                    f"{self.output_rows:,} rows, {show_size(self.output_bytes or 0)}",
                ),
            ]
        return aligned(lines + [(f"not {name}", reason) for name, reason in self.rejected.items()])
