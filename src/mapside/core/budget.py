"""Shares out a job's memory."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from mapside.core import machine
from mapside.core.errors import UsageError, check_at_least

MIB = 1 << 20
LONGEST_RECORD = 64 * MIB
SMALLEST_BUDGET = 128_000_000

PROGRAM = 96 * MIB  # the interpreter and its libraries
PAGES = 16 * MIB  # of Parquet, as it is read
PARQUET_OVERHEAD = PAGES + 24 * MIB  # with what pyarrow's allocator keeps
_SPLIT = MIB  # a split and its field positions then stay in a core's own cache
_SMALLEST_SPLIT = MIB // 8
_COLUMN = MIB // 4  # of a typed split
_WIDEST_SPLIT = 32 * MIB
_FLIGHT_PER_SPLIT_BYTE = 32  # two splits for each worker, their working arrays and their output
_FLIGHT_PER_WORKER = 192 * MIB  # room for row groups, and for tasks to run ahead of the writer
_COPIES_OF_A_RECORD = 8


@dataclass(frozen=True)
class Budget:
    total: int
    workers: int
    split_size: int
    split_is_given: bool
    largest_split: int
    flight: int  # for the splits and results that are on their way through the engine
    held: int  # for what stays between tasks: key tables and shuffled rows
    pages: int = PAGES

    @classmethod
    def share(
        cls, memory: int | str | None, workers: int | None, split: int | str | None
    ) -> Budget:
        if memory is None:
            total = max(machine.available_memory() // 2, SMALLEST_BUDGET)
        else:
            total = parse_size("--memory", memory)
        if total < SMALLEST_BUDGET:
            raise UsageError(
                f"--memory {show_size(total)} is too small to start in; "
                f"give at least {show_size(SMALLEST_BUDGET)}"
            )
        workers = machine.usable_cores() if workers is None else workers
        check_at_least("--workers", workers, 1)
        wanted = _SPLIT if split is None else min(parse_size("--split-size", split), LONGEST_RECORD)
        each = max(_FLIGHT_PER_WORKER, _FLIGHT_PER_SPLIT_BYTE * wanted)
        flight = min((total - PROGRAM) // 3, workers * each)
        workers = min(workers, flight // (_FLIGHT_PER_SPLIT_BYTE * _SMALLEST_SPLIT))
        largest = flight // (_FLIGHT_PER_SPLIT_BYTE * workers)
        held = total - PROGRAM - flight
        return cls(total, workers, min(wanted, largest), split is not None, largest, flight, held)

    def less(self, overhead: int, name: str) -> Budget:
        """What is left beside a library that needs this much for itself."""
        if overhead and overhead >= self.held:
            least = PROGRAM + 3 * overhead // 2 + MIB
            raise UsageError(
                f"--memory {show_size(self.total)} is too small for {name}; "
                f"give at least {show_size(least)}"
            )
        return replace(self, held=self.held - overhead)

    def for_columns(self, count: int) -> Budget:
        """With the flight that `typed_split` would like, as far as there is room."""
        wanted = self.workers * _FLIGHT_PER_SPLIT_BYTE * min(count * _COLUMN, _WIDEST_SPLIT)
        flight = max(self.flight, min((self.total - PROGRAM) // 3, wanted))
        largest = flight // (_FLIGHT_PER_SPLIT_BYTE * self.workers)
        held = max(self.held + self.flight - flight, 0)
        return replace(self, largest_split=largest, flight=flight, held=held)

    def for_pages(self, wanted: int) -> Budget:
        """With more room for pages, up to a third of what is held."""
        more = max(min(wanted, (self.held + self.pages) // 3) - self.pages, 0)
        return replace(self, held=self.held - more, pages=self.pages + more)

    def typed_split(self, columns: int) -> int:
        """Python spends its time by the column, so many typed columns want a large split."""
        wanted = min(columns * _COLUMN, self.largest_split)
        return self.split_size if self.split_is_given else max(self.split_size, wanted)

    def typed_scale(self, columns: int) -> int:
        """How many times the usual size a batch of as many typed columns should have."""
        return max(self.typed_split(columns) // _SPLIT, 1)

    @property
    def has_room_for_threads(self) -> bool:
        """For a library's own, one on each core, as its allocator keeps memory for each."""
        cores = max(machine.usable_cores(), 2)
        return self.workers >= cores and 2 * self.flight >= cores * _FLIGHT_PER_WORKER

    @property
    def large_split(self) -> int:
        """For tasks that do so little with a row that Python's share of their time would show."""
        return self.split_size if self.split_is_given else min(4 * _SPLIT, self.largest_split)

    @property
    def longest_record(self) -> int:
        return min(LONGEST_RECORD, (self.total - PROGRAM) // _COPIES_OF_A_RECORD)


def parse_size(option: str, size: int | str) -> int:
    """Reads `500MB` and `500M` as powers of 1000, and `500MiB` as a power of 1024."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if found:
        number, unit, binary = found.groups()
        power = " kmgt".index(unit or " ")
        if count := int(float(number) * (1024 if binary else 1000) ** power):
            return count
    raise UsageError(f"{option} is a size such as 512MB or 2GiB, not {size!r}")


def show_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
