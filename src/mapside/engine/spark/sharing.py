"""Takes a task's large arrays and side files to the nodes: the thesis's DistributedCache.

The driver writes each to the shared folder. The first worker of a node that needs one copies it,
under a lock, and all the node's workers map that copy.
"""

from __future__ import annotations

import contextlib
import fcntl
import io
import mmap
import os
import pickle
import shutil
import tarfile
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mapside.core.budget import MIB
from mapside.core.cells import PAD
from mapside.core.errors import UsageError
from mapside.engine.spark.piles import Pickler
from mapside.operators.shuffle import Route
from mapside.storage.files import Writer, writing
from mapside.storage.stores import Blocks, open_buffered, store_of

_LARGE = MIB // 4
_STEP = 4 * MIB


class SideFile(str):
    """The path of a file or folder on the driver. A node unpickles the path of its copy."""

    only: Sequence[str] = ()  # of a folder's files, if not all are needed


@dataclass
class Shared:
    """A job's shared folder, as a node sees it."""

    folder: str
    node_cache: bool
    is_one_process: bool
    ended: Sequence[str]  # the last jobs of this driver, whose copies may go
    counts: Counter[str] = field(default_factory=Counter)

    def array(self, name: str, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
        """What a task writes to it stays its own."""
        with contextlib.ExitStack() as stack, writing("a shared table to the node's disk"):
            if self.node_cache:
                file = stack.enter_context(open(self._cached(name, self._copy), "rb"))
            else:
                own = Path(stack.enter_context(tempfile.TemporaryDirectory()), name)
                self._copy(name, own)
                file = stack.enter_context(open(own, "rb"))
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return np.ndarray(shape, dtype, mapped)

    def side_file(self, name: str, base: str) -> str:
        return str(self._cached(name, self._unpack) / base)

    def _copy(self, name: str, to: Path) -> None:
        with store_of(self.folder).open(f"{self.folder}/{name}") as source, open(to, "wb") as copy:
            step = memoryview(bytearray(_STEP))
            while count := source.readinto(step):
                copy.write(step[:count])
        self.counts["shared_copies"] += 1

    def _unpack(self, name: str, to: Path) -> None:
        shutil.rmtree(to, ignore_errors=True)
        to.mkdir()
        with open_buffered(f"{self.folder}/{name}") as file, tarfile.open(fileobj=file) as tar:
            tar.extractall(to, filter="data")

    def _cached(self, name: str, fill: Callable[[str, Path], None]) -> Path:
        """Beside the executor's folder, which Spark deletes when the application ends."""
        root = Path(local_folder(), "" if self.is_one_process else "..", "mapside").resolve()
        own = root / os.path.basename(self.folder)
        if (path := own / name).exists():
            return path
        own.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(f"{path}.lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                for other in self.ended:
                    shutil.rmtree(root / other, ignore_errors=True)
                fill(name, unfinished := own / f"{name}.unfinished")
                unfinished.rename(path)
        return path


def local_folder() -> str:
    return os.environ["SPARK_LOCAL_DIRS"].partition(",")[0]


class Shipper:
    """The driver's end."""

    def __init__(self, shared: Shared, blocks: Blocks) -> None:
        self.shared, self._blocks = shared, blocks.shared()
        self._arrays: dict[int, tuple[weakref.ref[Any], str]] = {}
        self._files: dict[tuple[str, ...], str] = {}

    def dumps(self, value: Any) -> tuple[bytes, bool]:
        """Three pickles: the shared folder, the value, and its parts that have an `end_task`.

        Also tells whether the value holds the sending end of a shuffle.
        """
        pickler = _TaskPickler(file := io.BytesIO(), self)
        try:
            pickler.dump(self.shared)
            pickler.dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise UsageError(f"the job cannot be sent to Spark: {error}") from error
        pickler.dump(list(pickler.stateful))
        return file.getvalue(), pickler.sends

    def array(self, array: np.ndarray) -> str:
        """One that cannot change is written only once."""
        known, name = self._arrays.get(id(array), (lambda: None, ""))
        if known() is not array or array.flags.writeable:
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data

            def write(writer: Writer) -> None:
                for at in range(0, len(data), _STEP):
                    writer.write(data[at : at + _STEP])
                writer.write(bytes(PAD))

            self._arrays[id(array)] = weakref.ref(array), (name := self._put(write))
        return name

    def side_file(self, path: SideFile) -> str:
        def write(writer: Any) -> None:
            with tarfile.open(fileobj=writer, mode="w|", dereference=True) as tar:
                for own in path.only or [path]:
                    tar.add(own, os.path.relpath(own, os.path.dirname(path)))

        if (key := (path, *path.only)) not in self._files:
            self._files[key] = self._put(write)
        return self._files[key]

    def _put(self, write: Callable[[Writer], None]) -> str:
        path = f"{self.shared.folder}/{os.urandom(8).hex()}"
        with contextlib.closing(store_of(path).create(path, self._blocks)) as writer:
            write(writer)
            writer.finish()
        return os.path.basename(path)


class _TaskPickler(Pickler):
    def __init__(self, file: io.BytesIO, shipper: Shipper) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._shipper = shipper
        self.stateful: list[Any] = []
        self.sends = False

    def reducer_override(self, value: Any) -> Any:
        shipper = self._shipper
        if isinstance(value, np.ndarray) and value.nbytes >= _LARGE and not value.dtype.hasobject:
            return Shared.array, (shipper.shared, shipper.array(value), value.dtype, value.shape)
        if isinstance(value, SideFile):
            name = shipper.side_file(value)
            return Shared.side_file, (shipper.shared, name, os.path.basename(value))
        self.sends |= isinstance(value, Route)
        self.stateful += [value] * hasattr(type(value), "end_task")
        return super().reducer_override(value)


def loads(data: bytes) -> tuple[Shared, Any, list[Any]]:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    return unpickler.load(), unpickler.load(), unpickler.load()
