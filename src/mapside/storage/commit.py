"""All or nothing: outputs are written beside their targets, and then renamed into place."""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from mapside.core.errors import UsageError
from mapside.storage.direct import AdaptiveWriter
from mapside.storage.files import Writer, exchange, sync_folder, writing
from mapside.storage.inputs import STANDARD, InputFile, PathLike, identity, local_path
from mapside.storage.staging import Staging, clear_dead
from mapside.storage.streams import widen_pipe

MANIFEST = "_SUCCESS"
_MANIFEST_FORMAT = 1


class Target:
    """A place for output: a file, a folder, or a stream that is written straight through."""

    def __init__(self, given: PathLike, *, overwrite: bool, stored: bool = False) -> None:
        self.given = local_path(given)
        if not self.given:
            raise UsageError("an output's name is empty")
        self.name = "standard output" if self.given == STANDARD else self.given
        self.path = Path(os.path.realpath(self.given))
        self.is_stream = _is_stream(self.given)
        self.is_folder = not self.is_stream and (
            stored or self.given[-1] == "/" or self.path.is_dir()
        )
        self._stored = stored
        self.files: list[str] = []
        self._overwrite = overwrite
        self._durable = stored
        self._writers: list[Writer] = []
        self._staging: Staging | None = None

    def check(self, inputs: Sequence[InputFile], others: Sequence[Target]) -> None:
        """Refuses, before anything is touched, a target that would cost the user data."""
        if file := self._overlapping(inputs):
            raise UsageError(
                f"the output {self.name} overlaps the input {file.name}; choose another"
            )
        for other in others:
            nested = self.path.is_relative_to(other.path) or other.path.is_relative_to(self.path)
            if nested and self.given != os.devnull:
                raise UsageError(
                    f"the outputs {self.name} and {other.name} overlap; keep them apart"
                )
        if not self.is_stream:
            clear_dead(self.path.parent)
            self._check_replaceable()

    def stage(self) -> None:
        if self.is_stream:
            return
        with writing(self.name):
            os.makedirs(self.path.parent, exist_ok=True)
            self._durable |= self.path.exists()
            self._staging = Staging(self.path.parent)
            if self.is_folder:
                os.mkdir(self._new)

    def open(self, part: str = "") -> Writer:
        """The target itself, or a file in it if it is a folder."""
        with writing(self.name):
            if self.given == STANDARD:
                sys.stdout.flush()
                descriptor = os.dup(1)
            elif self.is_stream:
                descriptor = os.open(self.given, os.O_WRONLY | os.O_APPEND)
            else:
                descriptor = os.open(self._new / part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        if self.is_stream:
            widen_pipe(descriptor)
        self.files.append(part)
        if self.is_stream or self._stored:  # what is stored will be mapped, so it stays cached
            writer = Writer(
                descriptor, self.name, is_file=not self.is_stream, durable=self._durable
            )
        else:
            writer = AdaptiveWriter(descriptor, self.name, durable=self._durable)
        self._writers.append(writer)
        return writer

    def sizes(self) -> list[int]:
        """Of the files opened so far."""
        return [writer.size for writer in self._writers]

    def seal(self) -> None:
        """Does all that may fail for want of space."""
        if self.is_folder:
            manifest = json.dumps({"mapside": _MANIFEST_FORMAT, "files": self.files})
            self.open(MANIFEST).write(manifest.encode() + b"\n")
        for writer in self._writers:
            writer.finish()
        if self.is_folder and self._durable:
            with writing(self.name):
                sync_folder(self._new)

    def publish(self) -> None:
        if not self._staging:
            return
        with writing(self.name):
            self._check_replaceable()  # again, for what has appeared since the job began
            if not self.path.exists():
                self._create()
            else:
                os.chmod(self._new, stat.S_IMODE(self.path.stat().st_mode))
                if not self.is_folder:
                    os.rename(self._new, self.path)
                elif not exchange(self._new, self.path):
                    self._staging.set_aside(self.path)
                    os.rename(self._new, self.path)
            if self._durable:
                sync_folder(self.path.parent)

    def close(self) -> None:
        for writer in self._writers:
            with contextlib.suppress(OSError):
                writer.close()
        if self._staging:
            self._staging.remove()
            self._staging = None

    @property
    def _new(self) -> Path:
        assert self._staging
        return self._staging.path / "new"

    def _create(self) -> None:
        """Unlike a rename, a link fails if another job has just made the same file."""
        try:
            os.link(self._new, self.path)
        except OSError:  # it is a folder, or the file system has no links, or it exists after all
            self._check_replaceable()
            os.rename(self._new, self.path)

    def _overlapping(self, inputs: Sequence[InputFile]) -> InputFile | None:
        try:
            status = os.fstat(1) if self.given == STANDARD else os.stat(self.given)
            own = identity(status) if stat.S_ISREG(status.st_mode) else None
        except OSError:
            own = None
        folders = {file.folder: file for file in inputs if file.folder and not self.is_stream}
        for folder, file in folders.items():
            if self.path.is_relative_to(os.path.realpath(folder)):
                return file
        for file in inputs:
            inside = self.is_folder and Path(os.path.realpath(file.path)).is_relative_to(self.path)
            if file.identity == own or (inside and file.path != STANDARD):
                return file
        return None

    def _check_replaceable(self) -> None:
        if not self.path.exists():
            return
        if self.is_folder != self.path.is_dir():
            raise UsageError(
                f"{self.name} exists, and is not a {'folder' if self.is_folder else 'file'}"
            )
        if self.is_folder and (foreign := _foreign_files(self.path)):
            raise UsageError(
                f"{self.name} holds {foreign[0]!r}, which mapside did not write; name another"
            )
        if not self._overwrite:
            raise UsageError(f"{self.name} exists; pass --overwrite to replace it")


def _is_stream(path: str) -> bool:
    """Pipes and devices, and names such as /dev/stdout for a file that the shell has opened."""
    if path == STANDARD or re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", path):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _foreign_files(folder: Path) -> list[str]:
    ours: set[str] = set()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        ours = {MANIFEST, *manifest["files"]} if manifest["mapside"] else set()
    return sorted(
        name for name in os.listdir(folder) if name not in ours or (folder / name).is_dir()
    )
