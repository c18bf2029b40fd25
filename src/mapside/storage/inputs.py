"""Turns the paths that users give into files."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from mapside.core.errors import UsageError

PathLike = str | os.PathLike[str]
STANDARD = "-"


@dataclass(frozen=True)
class InputFile:
    path: str
    size: int | None  # unknown for a pipe, which can be read only once
    identity: tuple[int, int]
    folder: str | None = None  # the folder that the user named, if any
    descriptor: int | None = None  # of a pipe that is open already

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD else self.path


def list_files(paths: Sequence[PathLike]) -> list[InputFile]:
    files = []
    for given in paths:
        path = local_path(given)
        if path == STANDARD or os.path.exists(path):
            matches = [path]
        else:
            matches = [hit for hit in _glob(path) if not _is_hidden(hit) or _is_hidden(path)]
        found = [file for match in matches for file in _files_at(match)]
        if not found:
            cause = "holds no data files" if matches else "does not exist, and matches no file"
            raise UsageError(f"{path} {cause}")
        files += found
    if not files:
        raise UsageError("the list of inputs is empty")
    return files


class _Sized(Protocol):
    @property
    def size(self) -> int | None: ...


def total_size(inputs: Iterable[_Sized]) -> int | None:
    """None if any size is unknown."""
    sizes = [own.size for own in inputs]
    return None if None in sizes else sum(filter(None, sizes))


def local_path(given: PathLike) -> str:
    path = os.fspath(given)
    if re.match(r"[a-z][a-z0-9]+://", path):
        raise UsageError(
            f"{path.partition('://')[0]}:// paths are not supported; give a local path"
        )
    return os.path.expanduser(path)


def identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _glob(pattern: str) -> list[str]:
    """With `**`, a folder's files are matches themselves, so the folder must not count too."""
    hits = sorted(glob.glob(pattern, recursive=True))
    return [hit for hit in hits if "**" not in pattern or not os.path.isdir(hit)]


def _is_hidden(path: str) -> bool:
    return os.path.basename(path.rstrip("/")).startswith(("_", "."))


def _files_at(path: str, folder: str | None = None) -> Iterator[InputFile]:
    status = os.fstat(0) if path == STANDARD else os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        for name in sorted(os.listdir(path)):
            if not _is_hidden(name):
                yield from _files_at(os.path.join(path, name), folder or path)
    else:
        rereadable = stat.S_ISREG(status.st_mode) and path != STANDARD
        yield InputFile(
            path,
            status.st_size if rereadable else None,
            identity(status),
            folder,
            0 if path == STANDARD else None,
        )
