"""A searchable index of many resources. It stores direct annotations, and a search expands them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from mapside.core.columns import Names, Pairs, parse_names
from mapside.core.errors import UsageError
from mapside.core.report import Report
from mapside.formats.source import Source
from mapside.formats.text.options import TextOptions
from mapside.jobs.inputs import open_input
from mapside.jobs.job import Job
from mapside.jobs.ontology import scores
from mapside.jobs.ontology.annotations import Annotations, columns_of
from mapside.jobs.ontology.index import layout
from mapside.jobs.ontology.index.resources import FromAnnotations, FromText, gather
from mapside.jobs.ontology.model import Ontology
from mapside.jobs.ontology.reach import top_level
from mapside.jobs.ontology.sources import new_room, read_ontology
from mapside.jobs.ontology.sources.sssom import EXACT, add_mappings
from mapside.jobs.ontology.text.matcher import Matching
from mapside.jobs.ontology.text.records import (
    Annotator,
    make_matcher,
    parse_fields,
    read_stop_words,
)
from mapside.jobs.options import Running, verb
from mapside.storage.commit import open_target
from mapside.storage.paths import PathLike, local_path
from mapside.storage.staging.local import clear_dead

_NAME = re.compile(r"\w[\w.-]{0,99}")
_ONTOLOGY_TABLES = ("concepts", "relations", "mappings", "terms")


@verb
def index(
    index: PathLike,
    resources: Mapping[str, Any] | Sequence[PathLike] | PathLike = (),
    *,
    remove: Sequence[str] | str = (),
    id: str | None = None,
    fields: Pairs | Mapping[str, float] | None = None,
    element: str | None = None,
    concept: str | None = None,
    keep_negated: bool = False,
    strict: bool = False,
    ontology: Any = None,
    relations: Names = "is_a",
    mappings: PathLike | None = None,
    predicates: Names = EXACT,
    max_level: int | None = None,
    synonyms: str = "all",
    branch: Names | None = None,
    min_length: int = 3,
    stop_words: PathLike | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    encoding: str | None = None,
    dialect: str | None = None,
    bad_rows: PathLike | None = None,
    **running: Unpack[Running],
) -> Report:
    """Builds the folder `index` over an `ontology`, or adds resources to it and removes others.

    `resources` maps names to inputs, or lists `NAME=PATH` or paths. One that has the columns `id`
    and `fields` is text to annotate, and any other holds ready annotations. Replacing one needs
    `overwrite`. The options from `ontology` to `stop_words` are fixed when the index is built.
    """
    folder, added = local_path("an index", index), _named(resources)
    removed = [remove] if isinstance(remove, str) else list(remove)
    if (id is None) != (fields is None):
        raise UsageError("text needs both --id and --fields")
    factors = {} if fields is None else parse_fields(fields)
    reading = TextOptions(header, delimiter, quote, encoding, dialect)
    top_level(max_level)
    clear_dead(os.path.dirname(os.path.realpath(folder)))  # which may bring the index back
    with layout.locked(folder) as exists, Job("index", folder, bad_rows, **running) as job:
        old = layout.Stored(folder) if exists else None
        if old:
            fixed = (
                ontology,
                relations,
                mappings,
                predicates,
                max_level,
                synonyms,
                branch,
                min_length,
                stop_words,
            )
            if fixed != (None, "is_a", None, EXACT, None, "all", None, 3, None):
                raise UsageError(f"{folder} exists, with its ontology and options; leave those out")
            hierarchy, description = old.ontology(new_room(job)), old.description
        else:
            if ontology is None:
                raise UsageError(f"{folder} is no index yet, so it needs --ontology")
            hierarchy = read_ontology(job, ontology, relations, with_terms=True)
            if mappings is not None:
                add_mappings(job, hierarchy, mappings, predicates)
            options = {
                "relations": parse_names("--relations", relations),
                "predicates": None if mappings is None else parse_names("--predicates", predicates),
                "max_level": max_level,
                "synonyms": synonyms,
                "branch": None if branch is None else parse_names("--branch", branch),
                "min_length": min_length,
                "stop_words": read_stop_words(job, stop_words),
            }
            about = {"name": os.path.basename(hierarchy.name), "release": hierarchy.release}
            description = {"ontology": about, "options": options, "resources": {}}
        kept = _kept(description["resources"], list(added), removed, job.options.overwrite)
        wanted = [id, *factors] if id and len(added) == 1 else []
        sources = {name: open_input(job, own, name, reading, wanted) for name, own in added.items()}
        readers = _readers(
            sources,
            hierarchy,
            description["options"],
            (id, factors),
            (element, concept),
            strict,
            keep_negated,
        )
        job.stage(target := open_target(folder, exists, job.options.blocks, stored=True))
        saver = layout.Saver(target)
        if old:
            for name in (*_ONTOLOGY_TABLES, *map(layout.resource_table, kept)):
                saver.keep(old, name)
        else:
            saver.ontology(hierarchy)
        for name, source in sources.items():
            table = gather(job, name, source, readers[name], hierarchy)
            saver.table(layout.resource_table(name), table)
            kept[name] = {
                "source": os.path.basename(source.columns.owner),
                "elements": len(table["element_id"].dictionary),
                "annotations": len(table["element_id"]),
                "options": _recorded(source, readers[name], factors),
            }
        saver.finish(description | {"resources": dict(sorted(kept.items()))})
        job.report.add("resources", len(kept))
        for count in "elements", "annotations":
            job.report.add(count, sum(own[count] for own in kept.values()))
        return job.commit()


def _named(resources: Mapping[str, Any] | Sequence[PathLike] | PathLike) -> dict[str, Any]:
    """A path alone is named for its file."""
    if isinstance(resources, Mapping):
        pairs = list(resources.items())
    else:
        pairs = []
        listed = [resources] if isinstance(resources, str | os.PathLike) else resources
        for given in (os.fspath(own) for own in listed):
            name, equals, path = given.partition("=")
            is_named = equals and _NAME.fullmatch(name) and not os.path.exists(given)
            pairs.append(
                (name, path)
                if is_named
                else (os.path.basename(given.rstrip("/")).partition(".")[0], given)
            )
    for number, (name, _) in enumerate(pairs):
        if not _NAME.fullmatch(name) or name in dict(pairs[:number]):
            raise UsageError(
                f"{name!r} cannot name a resource; give each a name of its own, of letters, digits "
                "and _.-, as NAME=PATH"
            )
    return dict(pairs)


def _kept(
    held: dict[str, Any], added: list[str], removed: list[str], overwrite: bool
) -> dict[str, Any]:
    for name in removed:
        if name not in held:
            raise UsageError(
                f"the index has no resource {name!r}; it has {', '.join(held) or 'none'}"
            )
    for name in added:
        if name in held and name not in removed and not overwrite:
            raise UsageError(f"the index has the resource {name!r}; pass --overwrite to replace it")
    return {name: own for name, own in held.items() if name not in (*added, *removed)}


def _readers(
    sources: dict[str, Source],
    ontology: Ontology,
    options: dict[str, Any],
    text: tuple[str | None, dict[str, int]],
    names: tuple[str | None, str | None],
    strict: bool,
    keep_negated: bool,
) -> dict[str, FromText | FromAnnotations]:
    (id, factors), matcher = text, None
    matching = Matching(options["synonyms"], options["min_length"], options["stop_words"])
    readers: dict[str, FromText | FromAnnotations] = {}
    if options["branch"]:  # a wrong one must not be stored
        matcher = make_matcher(ontology, matching, options["branch"])
    for name, source in sources.items():
        has_text = id and all(map(source.columns.matches, (id, *factors)))
        if id and (has_text or len(sources) == 1 or not columns_of(source, *names)):
            matcher = matcher or make_matcher(ontology, matching, None)
            readers[name] = FromText(Annotator.of(source, id, factors, matcher))
        else:
            reader = Annotations.of(source, names, ontology.vocabulary, strict, keep_negated)
            readers[name] = FromAnnotations.of(source, reader)
    return readers


def _recorded(source: Source, reader: FromText | FromAnnotations, factors: dict[str, int]) -> Any:
    names = source.columns.names
    if isinstance(reader, FromText):
        weights = {name: factor / scores.UNIT for name, factor in factors.items()}
        return {"id": names[reader.annotator.element], "fields": weights}
    own = reader.reader
    return {
        "element": names[own.element],
        "concept": names[own.concept],
        "negation": own.qualifier is not None,
    }
