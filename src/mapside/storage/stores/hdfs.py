"""HDFS, through hdfs-native, which needs no JVM."""

import contextlib
import functools
import getpass
import io
import os
import re
from collections.abc import Iterator
from typing import Any

from mapside.core.budget import MIB
from mapside.core.errors import StorageError, needs_extra
from mapside.storage.files import Writer
from mapside.storage.paths import split_url
from mapside.storage.stores import BLOCK, HADOOP_CONF, Blocks, RemoteStore, Status, ranges

with needs_extra("hdfs", "hdfs://"):
    import hdfs_native

_USER = "HADOOP_USER_NAME"


@functools.cache
def _client(root: str, *_: object) -> Any:
    """A client cannot outlive a fork, or change its user."""
    return hdfs_native.Client(None if root == "hdfs://" else root)


@contextlib.contextmanager
def _doing(what: str, url: str) -> Iterator[tuple[Any, str]]:
    root, path = split_url(url)
    try:
        yield _client(root, os.getpid(), os.environ.get(_USER)), path
    except (OSError, RuntimeError) as error:
        said = re.match(r'RPCError\("[\w.]*\.(\w+)", "(.*?)(\\n|"\))', str(error))
        cause = f"{said[2]} ({said[1]})" if said else str(error).partition("\n")[0][:300]
        raise StorageError(f"cannot {what} {url}: {cause}") from error


class Hdfs(RemoteStore):
    name = "HDFS"
    overhead = 12 * MIB + ranges.MEMORY

    def settings(self) -> dict[str, str]:
        """Kerberos ignores the user."""
        own = {_USER: os.environ.get(_USER) or getpass.getuser()}
        folder = os.environ.get(HADOOP_CONF)
        return own | ({HADOOP_CONF: os.path.abspath(folder)} if folder else {})

    def status(self, path: str) -> Status | None:
        with _doing("reach", path) as (client, own), contextlib.suppress(FileNotFoundError):
            return _status(path, client.get_file_info(own))
        return None

    def children(self, folder: str) -> list[Status]:
        with _doing("list", folder) as (client, own), contextlib.suppress(FileNotFoundError):
            return sorted(_status(folder, found) for found in client.list_status(own))
        return []

    def open(self, path: str) -> io.RawIOBase:
        with _doing("read", path) as (client, own):
            file = client.read(own)

        def fetch(offset: int, size: int) -> bytes:
            with _doing("read", path):
                data: bytes = file.read_range(offset, size)
            return data

        return ranges.RangeReader(fetch, len(file))

    def create(self, path: str, blocks: Blocks, durable: bool = False) -> Writer:
        options = hdfs_native.WriteOptions(blocks.size, blocks.replication, create_parent=False)
        with _doing("write", path) as (client, own):
            return _HdfsWriter(path, client.create(own, options), durable)

    def make_folder(self, path: str, mode: int) -> None:
        with _doing("write", path) as (client, own):
            client.mkdirs(own, mode, create_parent=True)

    def set_aside(self, target: str, staging: str) -> None:
        """Moves an old output out of the way. It comes back unless a new one takes its place."""
        self.make_folder(f"{staging}/old", 0o700)
        self.rename(target, f"{staging}/old/{os.path.basename(target)}")

    def remove_staging(self, path: str) -> None:
        for old in self.children(f"{path}/old"):
            if not self.status(target := f"{os.path.dirname(path)}/{old.name}"):
                self.rename(old.path, target)
        with _doing("remove", path) as (client, own):
            client.delete(own, recursive=True)

    def rename(self, path: str, to: str, overwrite: bool = False) -> None:
        """In one step. Only a file can be overwritten."""
        with _doing("write", to) as (client, own):
            client.rename(split_url(path)[1], own, overwrite)

    def copy_permissions(self, path: str, to: str) -> None:
        with _doing("write", path) as (client, own):
            client.set_permission(split_url(to)[1], client.get_file_info(own).permission)

    def touch(self, path: str) -> None:
        with _doing("write", path) as (client, own):
            client.create(
                own, hdfs_native.WriteOptions(overwrite=True, create_parent=False)
            ).close()


def _status(near: str, found: Any) -> Status:
    return Status(
        split_url(near)[0] + found.path.rstrip("/"),
        found.isdir,
        found.length,
        found.modification_time / 1000,
        found.modification_time,
        found.blocksize or BLOCK,
    )


class _HdfsWriter(Writer):
    def __init__(self, name: str, file: Any, durable: bool) -> None:
        super().__init__(name)
        self._file, self._durable = file, durable

    def write(self, data: bytes | memoryview) -> None:
        with _doing("write", self.name):
            self.size += self._file.write(bytes(data))  # any other type is read a byte at a time

    def finish(self) -> None:
        file, self._file = self._file, None
        if file is None:
            return
        with _doing("write", self.name):
            if self._durable:
                with contextlib.suppress(NotImplementedError):  # as it is for erasure coding
                    file.hsync()
            file.close()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(OSError, RuntimeError):
                file.close()
