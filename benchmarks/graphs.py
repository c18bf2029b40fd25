"""The graph jobs and `similar`, beside SciPy, NetworKit, igraph and two similarity libraries."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from graph_peers import ROUNDS, THRESHOLD
from measure import MAPSIDE
from workloads import Data

LIBRARIES = "SciPy", "NetworKit", "igraph"
SPELLINGS = {"dense": "{}", "sparse": "(hash({}) >> 1)", "text": "'n' || md5({}::TEXT)[:13]"}


def peer(job: str, name: str, *more: object) -> list:
    return [sys.executable, Path(__file__).with_name("graph_peers.py"), job, name, *more]


def edges(data: Data, kind: str = "dense") -> Path:
    """40 million edges at random between 8 million nodes, as `X Y` lines."""
    nodes, count = round(8e6 * data.scale), round(40e6 * data.scale)
    one, other = (SPELLINGS[kind].format(f"pick(range, {salt}, {nodes})") for salt in (1, 2))
    return data.queried(
        f"edges-{kind}.txt",
        f"""SELECT {one} || ' ' || {other} AS "source target" FROM range({count})""",
    )


def graph_job(
    job: str, kind: str, peers: tuple, more: list, data: Data, out: Path
) -> dict[str, list]:
    source = edges(data, kind)
    return {"mapside": [MAPSIDE, job, source, "-o", out, *more]} | {
        name: peer(job, name, out, source, kind) for name in peers
    }


def documents(data: Data, count: int) -> Path:
    """Of 20 to 80 words out of 200,000, by Zipf's law. A fifth are near copies of earlier ones."""

    def make(path: Path) -> None:
        rng, texts = np.random.default_rng(data.seed), []
        for _ in range(count):
            words = (200_000 ** rng.random(rng.integers(20, 81))).astype(int)
            if texts and rng.random() < 0.2:
                earlier = texts[rng.integers(len(texts))]
                words = np.where(
                    rng.random(len(earlier)) < 0.05, np.resize(words, len(earlier)), earlier
                )
            texts.append(words)
        path.write_text(
            "".join(" ".join(f"w{own}" for own in words.tolist()) + "\n" for words in texts)
        )

    count = round(count * data.scale)
    return data.made(f"documents-{count}.txt", make)


def similar(measure: str, name: str, count: int, data: Data, out: Path) -> dict[str, list]:
    source = documents(data, count)
    ours = [MAPSIDE, "similar", source, "--threshold", THRESHOLD, "--measure", measure, "-o", out]
    return {"mapside": ours, name: peer("similar", name, out, source)}


def _case(job: str, kind: str, ratio: float, peers: tuple = LIBRARIES, more: tuple = ()) -> tuple:
    return partial(graph_job, job, kind, peers, more), [("mapside", name, ratio) for name in peers]


CASES = {
    "components": _case("components", "dense", 4),
    "components-sparse": _case("components", "sparse", 3),
    "components-text": _case("components", "text", 3),
    "pagerank": _case("pagerank", "dense", 2),
    "communities": _case("communities", "dense", 1, ("NetworKit",), ("--iterations", ROUNDS)),
} | {
    f"{measure}-{count // 1000}k": (partial(similar, measure, name, count), [("mapside", name, 3)])
    for measure, name in (("jaccard", "SetSimilaritySearch"), ("cosine", "sparse_dot_topn"))
    for count in (50_000, 200_000)
}
