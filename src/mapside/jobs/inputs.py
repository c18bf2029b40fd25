"""Opens a job's inputs, and applies `--types` to them."""

import os
from collections.abc import Sequence
from typing import Any

from mapside.core.columns import Pairs, parse_pairs
from mapside.core.errors import UsageError
from mapside.formats.choose import open_source
from mapside.formats.source import Source
from mapside.formats.text.options import TextOptions
from mapside.jobs.result import Result
from mapside.operators.prepared import PreparedTable, is_prepared
from mapside.storage.inputs import local_path


def open_input(given: Any, name: str, options: TextOptions, wanted: Sequence[str]) -> Source:
    if isinstance(given, str | os.PathLike) and is_prepared(local_path(given)):
        return PreparedTable(local_path(given))
    if isinstance(given, Result):
        return given.source(name)
    return open_source(given, name, options, wanted)


def declare_types(sources: Sequence[Source], types: Pairs | None) -> None:
    """Each type goes to every source that has the column; one at least must."""
    for name, kind in parse_pairs("--types", types) if types else []:
        from mapside.formats.arrow.types import parse_type

        if not kind:
            raise UsageError(f"--types takes pairs such as {name}=int64")
        holders = [source for source in sources if source.columns.matches(name)]
        for source in holders or sources:
            source.casts[source.columns.find(name)] = parse_type(kind)
