"""Turns the paths that users give into files."""

from __future__ import annotations

import fnmatch
import glob
import io
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from mapside.core.errors import InputError, UsageError
from mapside.storage.paths import STANDARD, PathLike, is_remote, location, split_url
from mapside.storage.stores import BLOCK, Status, store_of

HALF_PUBLISHED = "_MAPSIDE_UNFINISHED"  # in a folder on S3, while its parts appear


@dataclass(frozen=True)
class InputFile:
    path: str
    size: int | None  # unknown for a pipe, which can be read only once
    identity: tuple[int, int] | None = None  # on a local disk
    folder: str | None = None  # the folder that the user named, if any
    descriptor: int | None = None  # of a pipe that is open already
    block_size: int = BLOCK
    absolute_path: str | None = None  # for a process with another working folder

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD else self.path

    @property
    def location(self) -> str:
        return self.absolute_path or self.path

    def open(self) -> io.RawIOBase:
        if self.descriptor is not None:
            return io.FileIO(os.dup(self.descriptor))
        return store_of(self.path).open(self.location)


def list_files(paths: Sequence[PathLike]) -> list[InputFile]:
    files = []
    for path in map(location, paths):
        matches = _remote_files(path) if is_remote(path) else _local_files(path)
        if not (found := [file for match in matches for file in match]):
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


def identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _is_hidden(path: str) -> bool:
    return os.path.basename(path.rstrip("/")).startswith(("_", "."))


def _local_files(path: str) -> list[Iterator[InputFile]]:
    """With `**`, a folder's files are matches themselves, so the folder must not count too."""
    if path == STANDARD or os.path.exists(path):
        return [_files_at(path)]
    return [
        _files_at(hit)
        for hit in sorted(glob.glob(path, recursive=True))
        if ("**" not in path or not os.path.isdir(hit))
        and (_is_hidden(path) or not _is_hidden(hit))
    ]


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


def _remote_files(url: str) -> list[Iterator[InputFile]]:
    if found := store_of(url).status(url):
        return [_files_under(found)]
    root, path = split_url(url)
    steps = path.strip("/").split("/")
    if not (patterns := [i for i, step in enumerate(steps) if glob.has_magic(step)]):
        return []
    top = Status("/".join([root, *steps[: patterns[0]]]), True)
    hits = sorted(set(_matches(top, steps[patterns[0] :])))
    return [_files_under(hit) for hit in hits if "**" not in steps or not hit.is_folder]


def _matches(folder: Status, steps: list[str]) -> Iterator[Status]:
    if not steps:
        yield folder
        return
    if steps[0] == "**":
        yield from _matches(folder, steps[1:])
    for own in _children(folder) if folder.is_folder else ():
        if fnmatch.fnmatchcase(own.name, steps[0]) and _is_hidden(own.name) <= _is_hidden(steps[0]):
            yield from _matches(own, steps if steps[0] == "**" else steps[1:])


def _files_under(found: Status, folder: str | None = None) -> Iterator[InputFile]:
    if not found.is_folder:
        yield InputFile(found.path, found.size, None, folder, None, found.block_size)
        return
    for own in _children(found):
        if not _is_hidden(own.name):
            yield from _files_under(own, folder or found.path)


def _children(folder: Status) -> list[Status]:
    held = store_of(folder.path).children(folder.path)
    if any(own.name == HALF_PUBLISHED for own in held):
        raise InputError(
            f"{folder.path} is half published: its job is at work or was killed; "
            "wait, or run that job again with --overwrite"
        )
    return held
