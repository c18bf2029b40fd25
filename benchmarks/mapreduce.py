"""MapReduce, streaming and sort, beside PySpark, mrjob, Hadoop, GNU sort and DuckDB."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measure import MAPSIDE
from workloads import Data

HERE = Path(__file__).parent
JOBS = HERE / "jobs"
sys.path.append(str(HERE.parent / "tests"))


def text(data: Data) -> Path:
    """100 MB, of 200,000 words by Zipf's law. The frequent ones are short."""

    def make(path: Path) -> None:
        rng, letters = np.random.default_rng(data.seed), list("abcdefghijklmnopqrstuvwxyz")
        words = np.array(
            ["".join(rng.choice(letters, 2 + rank.bit_length() // 3)) for rank in range(200_000)]
        )
        with path.open("w") as file:
            while file.tell() < 100e6 * data.scale:
                ranks = (len(words) ** rng.random((1000, 12))).astype(int) - 1
                file.writelines(" ".join(line) + "\n" for line in words[ranks].tolist())

    return data.made("text.txt", make)


def peer(name: str, source: Path, out: Path) -> list:
    return [sys.executable, HERE / "mapreduce_peers.py", name, source, out]


def word_count(data: Data, out: Path) -> dict[str, list]:
    source = text(data)
    mrjob = [
        sys.executable,
        JOBS / "words_mrjob.py",
        "-r",
        "local",
        "-q",
        "--no-bootstrap-mrjob",
        source,
        "-o",
        out,
    ]
    return {
        "per record": [MAPSIDE, "run", JOBS / "words.py", source, "-o", out],
        "in batches": [MAPSIDE, "run", JOBS / "words_batches.py", source, "-o", out],
        "PySpark": peer("spark_words", source, out),
        "mrjob": mrjob,
        "DuckDB": peer("duckdb_words", source, out),
    }


def groups(data: Data, out: Path) -> dict[str, list]:
    """The shuffle is five times the budget."""
    rows = round(6_000_000 * data.scale)
    lines = f"""SELECT 'user' || pick(i, 1, {rows // 6}) || ' '
        || repeat(md5(i::TEXT), 6)[:90 + pick(i, 2, 100)] AS "user note" FROM range({rows}) t(i)"""
    source = data.queried("notes.txt", lines)
    ours = [
        MAPSIDE,
        "run",
        JOBS / "groups.py",
        source,
        "-o",
        out,
        "--memory",
        "200MB",
        "--temp-dir",
        out.parent,
    ]
    return {"mapside": ours, "PySpark": peer("spark_groups", source, out)}


def streaming(data: Data, out: Path) -> dict[str, list]:
    from hadoop import hadoop_command

    cores = os.cpu_count()
    job = ["-input", text(data), "-output", out, "-numReduceTasks", cores]
    job += [
        "-mapper",
        f"{sys.executable} {JOBS / 'stream_map.py'}",
        "-reducer",
        f"{sys.executable} {JOBS / 'stream_reduce.py'}",
    ]
    tuned = ["-D", "mapreduce.task.io.sort.mb=400"]
    for phase in "map", "reduce":
        tuned += ["-D", f"mapreduce.local.{phase}.tasks.maximum={cores}"]
    return {
        "mapside": [MAPSIDE, "stream", *job],
        "Hadoop": hadoop_command(out.parent, *tuned, *job),
    }


def sorting(data: Data, out: Path) -> dict[str, list]:
    rows = round(31_000_000 * data.scale)
    table = f"""SELECT i AS id, md5((i + {data.seed})::TEXT)[:12] AS key, pick(i, 1, 1e9) AS n,
        md5(i::TEXT) AS note FROM range({rows}) t(i)"""
    source = data.queried("unsorted.csv", table)
    ours = [
        MAPSIDE,
        "sort",
        source,
        "--no-header",
        "--by",
        "2",
        "-o",
        out,
        "--memory",
        "1GB",
        "--temp-dir",
        out.parent,
    ]
    gnu = [
        "env",
        "LC_ALL=C",
        "sort",
        "-s",
        "-t,",
        "-k2,2",
        "-S",
        "950M",
        f"--parallel={os.cpu_count()}",
        "-T",
        out.parent,
        "-o",
        out,
        source,
    ]
    return {"mapside": ours, "GNU sort": gnu, "DuckDB": peer("duckdb_sort", source, out)}


# Each with its targets: ours, a peer, and the ratio.
CASES: dict[str, tuple[Callable[[Data, Path], dict[str, list]], list[tuple[str, str, float]]]] = {
    "wordcount": (
        word_count,
        [
            ("per record", "PySpark", 2),
            ("per record", "mrjob", 10),
            ("in batches", "PySpark", 8),
            ("in batches", "DuckDB", 0),
        ],
    ),
    "groups": (groups, [("mapside", "PySpark", 2)]),
    "streaming": (streaming, [("mapside", "Hadoop", 2)]),
    "sort": (sorting, [("mapside", "GNU sort", 2), ("mapside", "DuckDB", 1)]),
}
