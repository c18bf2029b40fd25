"""Each verb's job, for mapside and for its peers."""

import json
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import graphs
import mapreduce
import ontology
from measure import PEERS
from workloads import Data, names_in

from width.shapes import Shape, folder

_CLOSURE = """WITH RECURSIVE edges AS MATERIALIZED (SELECT concept_id, parent_concept_id FROM l),
    up AS (SELECT *, 1 AS level FROM edges UNION SELECT up.concept_id, edges.parent_concept_id,
        level + 1 FROM up JOIN edges ON edges.concept_id = up.parent_concept_id)
    SELECT concept_id, parent_concept_id, min(level) AS level FROM up GROUP BY 1, 2"""
_COUNTS = """SELECT parent_concept_id AS concept_id, count(*) AS n, count(DISTINCT element_id) AS m
    FROM l JOIN r ON l.concept_id = r.concept_id GROUP BY parent_concept_id"""


@dataclass
class Case:
    verb: str
    given: list
    options: dict
    peers: dict[str, list] = field(default_factory=dict)
    piped: Path | None = None
    check: str = "table"


def on_tables(verb: str, data: Data, shape: Shape, out: Path) -> Case | None:
    """The peers read just what mapside reads."""
    left, right = shape.tables(data)
    left = right if verb == "closure" else left
    stored = shape.stored(data, left)
    given, names = "-" if shape.piped else stored, names_in(left)
    joined = ", ".join([*(f"l.{own} AS {own}" for own in names), *names_in(right)[1:]])
    edges = {"source": "concept_id", "target": "element_id"}
    inputs, options, sql, peers = {
        "join": (
            [given, right],
            {"on": "concept_id"},
            f"SELECT {joined} FROM l LEFT JOIN r ON l.concept_id = r.concept_id",
            PEERS,
        ),
        "sort": ([given], {"by": "concept_id"}, "SELECT * FROM l ORDER BY concept_id", PEERS),
        "count": ([given], {}, "SELECT count(*) AS n FROM l", PEERS),
        "fill": ([given, round(shape.rows * data.scale)], {}, "SELECT * FROM l", PEERS),
        "expand": ([given], {"closure": right, "give": "counts", "self": False}, _COUNTS, PEERS),
        "closure": ([given], {}, _CLOSURE, ["duckdb"]),
        "components": ([given], edges, "", ["scipy"]),
    }[verb]
    peers = [own for own in peers if (own, shape.piped) != ("datafusion", True)]  # it seeks
    spec = {
        "left": "/dev/stdin" if shape.piped else stored,
        "right": right,
        "columns": [names, names_in(right)],
        "text": ["concept_id", "element_id", "parent_concept_id", "note", "remark"],
        "sql": sql,
        "line_breaks": shape.quote_all,
        "output": out,
        "scratch": out.parent,
    }
    script = Path(__file__).parents[1] / "contenders.py"
    return Case(
        verb,
        inputs,
        options | ({} if verb == "count" else {"output": out}),
        {peer: [sys.executable, script, peer, json.dumps(spec, default=str)] for peer in peers},
        stored if shape.piped else None,
        "sorted table" if verb == "sort" else "table",
    )


def on_workload(verb: str, data: Data, shape: Shape, out: Path) -> Case | None:
    """The suite's own inputs, stored in other ways. The peer keeps the plain file."""
    if shape.content != "plain" or (verb, shape.form) == ("stream", folder):  # a process each
        return None
    small = Data(data.folder, data.seed, data.scale / 4)
    make, peer, check = {
        "run": (partial(mapreduce.word_count, data), "PySpark", "lines"),
        "stream": (partial(mapreduce.streaming, small), "Hadoop", "lines"),
        "annotate": (partial(ontology.annotate, data), "pyahocorasick", "table"),
        "pagerank": (partial(graphs.CASES["pagerank"][0], small), "SciPy", "pagerank"),
        "communities": (partial(graphs.CASES["communities"][0], small), "NetworKit", "communities"),
        "similar": (
            partial(graphs.CASES["jaccard-50k"][0], data),
            "SetSimilaritySearch",
            "jaccard",
        ),
    }[verb]
    commands = make(out)
    case = _parsed(*next(iter(commands.values()))[1:])
    case.peers, case.check = {peer: commands[peer]}, check
    place, at = (case.options, "input") if verb == "stream" else (case.given, -1)
    stored = shape.stored(small, place[at], header=verb in ("annotate", "pagerank", "communities"))
    place[at], case.piped = ("-", stored) if shape.piped else (stored, None)
    return case


def _parsed(verb: str, *arguments: object) -> Case:
    first = next(i for i, own in enumerate(arguments) if str(own).startswith("-"))
    names = (own.lstrip("-") for own in arguments[first::2])
    spelled = ("output" if name == "o" else name for name in names)
    return Case(
        verb, list(arguments[:first]), dict(zip(spelled, arguments[first + 1 :: 2], strict=True))
    )


VERBS = {
    verb: partial(on_tables, verb)
    for verb in ("join", "sort", "count", "fill", "expand", "closure", "components")
} | {
    verb: partial(on_workload, verb)
    for verb in ("run", "stream", "annotate", "pagerank", "communities", "similar")
}
