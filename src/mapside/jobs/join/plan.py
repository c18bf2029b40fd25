"""How a join is to be run."""

from dataclasses import dataclass

STRATEGIES = ("broadcast", "semi", "disk", "shuffle")


@dataclass(frozen=True)
class Plan:
    strategy: str
    swapped: bool = False  # whether the left side is stored, and the right streams
    fallback: str = "disk"  # for a table that outgrows the memory
    split_size: int | None = None  # of the side that streams
    # The bytes that each side is expected to take in a shuffle.
    stored_bytes: float | None = None
    streamed_bytes: float | None = None

    def __str__(self) -> str:
        stored, streamed = ("left", "right") if self.swapped else ("right", "left")
        return (
            f"{self.strategy}: "
            + {
                "broadcast": f"the {stored} table is held in memory, and the {streamed} streams past it",
                "semi": f"the {stored} table is cut to the {streamed}'s keys and held in memory",
                "disk": f"the {stored} table is mapped from disk, and the {streamed} streams past it",
                "shuffle": "both sides are partitioned by key, and joined a partition at a time",
            }[self.strategy]
        )
