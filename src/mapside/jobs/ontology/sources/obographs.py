"""OBO Graphs JSON."""

import json
import re
from collections.abc import Iterable
from typing import Any

from mapside.core.errors import InputError
from mapside.formats.lines import Stretch
from mapside.jobs.ontology.sources.stanzas import ABBREVIATION, Stanzas

_IRI = re.compile(r"https?://(?:purl\.obolibrary\.org/obo/(\w+?)_(\w+)|.*[/#]([A-Za-z]+)_(\d+))")
_PREFIX_WITH_PARTS = re.compile(r"https?://purl\.obolibrary\.org/obo/(\w+)_(\d+)")
_SCOPE = re.compile(r"has(\w+)Synonym")


def read(stretches: Iterable[Stretch], stanzas: Stanzas, with_terms: bool) -> None:
    try:
        for graph in json.loads(b"".join(own.text for own in stretches))["graphs"]:
            _add_graph(graph, stanzas, with_terms)
    except ValueError as error:
        raise InputError(f"{stanzas.name} is not JSON: {error}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{stanzas.name} is not an OBO Graphs document ({error!r})") from None


def curie(iri: str) -> str:
    """`http://purl.obolibrary.org/obo/GO_0005634` is `GO:0005634`. Other IRIs stay as they are."""
    found = _PREFIX_WITH_PARTS.fullmatch(iri) or _IRI.fullmatch(iri)
    return ":".join(filter(None, found.groups())) if found else iri


def _add_graph(graph: Any, stanzas: Stanzas, with_terms: bool) -> None:
    stanzas.release = stanzas.release or (graph.get("meta") or {}).get("version")
    others = set()
    for node in graph.get("nodes") or ():
        own, meta = curie(node["id"]), node.get("meta") or {}
        values = meta.get("basicPropertyValues") or ()
        if node.get("type") == "PROPERTY":
            short = [value["val"] for value in values if value["pred"].endswith("shorthand")]
            stanzas.aliases[own].update(
                filter(None, [node.get("lbl"), own.partition("#")[2], *short])
            )
        if node.get("type") not in ("CLASS", None):
            others.add(own)
        elif node.get("type") or node.get("lbl") or meta:
            _add_class(own, meta, values, stanzas)
            stanzas.terms += _terms(own, node.get("lbl"), meta) if with_terms else ()
    for edge in graph.get("edges") or ():
        ends = curie(edge.get("sub") or edge["subj"]), curie(edge["obj"])
        if others.isdisjoint(ends) and edge["pred"] not in ("subPropertyOf", "inverseOf", "type"):
            stanzas.edges[curie(edge["pred"])].append(ends)


def _add_class(own: str, meta: Any, values: Any, stanzas: Stanzas) -> None:
    stanzas.declared[own] = None
    stanzas.obsolete.update([own] * bool(meta.get("deprecated")))
    for value in values:
        if curie(value["pred"]) == "IAO:0100001":
            stanzas.replacements[own].add(curie(value["val"]))
        elif value["pred"].endswith("hasAlternativeId"):
            stanzas.owners[curie(value["val"])].add(own)


def _terms(own: str, label: str | None, meta: Any) -> list[tuple[str, str, str, bool]]:
    terms = [(label or "", own, "name", False)]
    for synonym in meta.get("synonyms") or ():
        scope = found[1].lower() if (found := _SCOPE.search(synonym["pred"])) else "related"
        is_short = bool(ABBREVIATION.search(curie(synonym.get("synonymType") or "")))
        terms.append((synonym["val"], own, scope, is_short))
    return terms
