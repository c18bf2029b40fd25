"""Checks, for `--validate`, that no key of a side is repeated."""

from collections.abc import Iterator

import numpy as np

from mapside.core.errors import InputError
from mapside.core.report import Tally
from mapside.jobs.join.query import Side
from mapside.operators.records import unpack
from mapside.operators.table import KeyTable, Partition


def refuse_repeats(side: Side, partition: Partition) -> Iterator[Tally]:
    """The partition's rows are the key columns as text."""
    part = partition.build()
    for found, _ in KeyTable(part.data, [part.shape]).records(0).walk():
        last = -1
        for cells, owners in unpack(part.data, found, len(side.key.columns)):
            for row in np.flatnonzero(np.diff(owners, prepend=last) == 0).tolist():
                values = (repr(value.decode()[:80]) for value in cells.row(row))
                key = ", ".join(
                    f"{name} = {value}" for name, value in zip(side.key.names, values, strict=True)
                )
                raise InputError(
                    f"{side.source.columns.owner} repeats the key {key}, but --validate says that "
                    f"the {side.name} keys are unique; remove the repeat, or change --validate"
                )
            last = owners[-1]
    yield Tally(consumed=partition.consumed)
