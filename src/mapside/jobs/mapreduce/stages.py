"""Keeps finished stages in a work folder, each under a digest of its code and its inputs."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import mapside
from mapside.formats.sink import Sink
from mapside.jobs.mapreduce.inputs import MapInput, Records
from mapside.jobs.result import Result
from mapside.worker.tasks import Program

FORMAT = 1
DESCRIPTION = "stage.json"


def digest(
    program: Program, inputs: Sequence[MapInput], files: Sequence[str], options: Any
) -> str | None:
    """None if an input can be read only once, and so cannot be known again."""
    if any(own.size is None and not isinstance(own.given, Records) for own in inputs):
        return None
    found = hashlib.sha256(repr((FORMAT, sys.version_info[:2], options)).encode())
    found.update(
        program.pickled
        + (Path(program.path).read_bytes() + b"%d" % program.step if program.path else b"")
    )
    found.update(repr([_stamp(path) for path in (*files, *_users_modules())]).encode())
    for own in inputs:
        found.update(b"next input")
        for data in _identity(own):
            found.update(data)
    return found.hexdigest()[:32]


def describe(sink: Sink, counters: dict[str, int]) -> bytes:
    parts = list(zip(sink.parts, sink.target.sizes(), strict=True))
    return json.dumps(
        {"mapside_stage": FORMAT, "rows": sink.rows, "counters": counters, "parts": parts}
    ).encode()


def finished(folder: Path) -> dict[str, Any] | None:
    """A stage's description, if the stage is there and whole."""
    try:
        stage: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
        whole = all(os.path.getsize(folder / name) == size for name, size in stage["parts"])
    except (OSError, ValueError, LookupError):
        return None
    return stage if whole else None


def _identity(own: MapInput) -> Iterator[bytes]:
    """Files are known by their size and times, and all else by its content."""
    if isinstance(own.given, Result) and own.given.pair_files:
        for path in own.given.pair_files:
            with open(path, "rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()
    elif own.files:
        yield repr([_stamp(file.path) for file in own.files]).encode()
    else:
        for portion in own.portions(1 << 20):
            frame = portion.open().frame
            yield (
                bytes(frame.batch.schema.serialize()) + bytes(frame.batch.serialize())
                if hasattr(frame, "batch")
                else frame.data
            )


def _stamp(path: str) -> tuple[Any, ...]:
    status = os.stat(path)
    return os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _users_modules() -> list[str]:
    """Functions from these travel by name, so the pickle does not show a change in them."""
    installed = (*sysconfig.get_paths().values(), os.path.dirname(mapside.__file__))
    paths = (
        getattr(module, "__file__", None)
        for name, module in list(sys.modules.items())
        if name != "__main__" and not name.startswith("mapside_job_")
    )
    return sorted(
        {path for path in paths if path and not path.startswith(installed) and os.path.exists(path)}
    )
