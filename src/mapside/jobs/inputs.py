"""Applies `--types` to a job's sources."""

from collections.abc import Sequence

from mapside.core.columns import Pairs, parse_pairs
from mapside.core.errors import UsageError
from mapside.formats.source import Source


def declare_types(sources: Sequence[Source], types: Pairs | None) -> None:
    """Each type goes to every source that has the column; one at least must."""
    for name, kind in parse_pairs("--types", types) if types else []:
        from mapside.formats.arrow.types import parse_type

        if not kind:
            raise UsageError(f"--types takes pairs such as {name}=int64")
        holders = [source for source in sources if source.columns.matches(name)]
        for source in holders or sources:
            source.casts[source.columns.find(name)] = parse_type(kind)
