import dataclasses
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

import mapside
from mapside.core.budget import Budget
from mapside.jobs.job import Job

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """So that no test sees the notice of the first run."""
    examples = ROOT / "examples"
    mapside.join(examples / "annotations.csv", examples / "ancestors.csv", "concept_id")


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder ../shared/data is absent")
    return folder


@pytest.fixture
def write():
    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def joined(write):
    """Joins two texts, on `k` by default, and gives the output as CSV."""
    names = (f"joined{i}.csv" for i in itertools.count())

    def joined(left, right, on="k", **options):
        output = next(names)
        mapside.join(
            write("left.txt", left), write("right.txt", right), on, output=output, **options
        )
        return Path(output).read_bytes().decode()

    return joined


@pytest.fixture
def cli():
    def cli(*arguments, **options):
        command = [sys.executable, "-m", "mapside", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    return cli


@pytest.fixture
def squeeze(monkeypatch):
    """Forces inner sizes down, so that a few rows take the paths that otherwise need gigabytes."""

    def squeeze(
        *, blocks=False, held=None, partitions=None, task_room=None, hash_mask=None, sort_room=None
    ):
        if blocks:
            monkeypatch.setattr("mapside.formats.text.writer.CHUNK_SIZE", 5)
            monkeypatch.setattr("mapside.operators.records.BATCH_BYTES", 7)
            monkeypatch.setattr("mapside.operators.records.BATCH_ROWS", 3)
            monkeypatch.setattr("mapside.operators.shuffle._RUN", 1)
            monkeypatch.setattr("mapside.jobs.join.partitioned._SMALLEST_SHARE", 1)
            monkeypatch.setattr("mapside.jobs.join.partitioned._BLOCK", 9)
        if held is not None:
            share = Budget.share
            monkeypatch.setattr(Budget, "less", lambda budget, *_: budget)
            monkeypatch.setattr(
                Budget, "share", lambda *given: dataclasses.replace(share(*given), held=held)
            )
        if partitions:
            monkeypatch.setattr("mapside.jobs.tables.count_partitions", lambda *_: partitions)
        if task_room:
            monkeypatch.setattr("mapside.jobs.tables.task_room", lambda _: task_room)
        if sort_room:
            sorter = Job.sorter
            monkeypatch.setattr(
                Job, "sorter", lambda *given: dataclasses.replace(sorter(*given), room=sort_room)
            )
        if hash_mask is not None:
            monkeypatch.setattr("mapside.operators.keys.HASH_MASK", hash_mask)

    return squeeze


@pytest.fixture
def store_left(monkeypatch):
    """Makes the planner store the left side, which it does by itself only for large inputs."""
    from mapside.jobs.join.planner import Planner

    def store_left():
        plan = Planner.plan
        monkeypatch.setattr(
            Planner, "plan", lambda self: dataclasses.replace(plan(self), swapped=True)
        )

    return store_left
