"""Local disks, and those mounted over a network."""

import io
import os
import stat

from mapside.storage.direct import AdaptiveWriter
from mapside.storage.files import Writer, writing
from mapside.storage.stores import Blocks, Status, Store


class Disk(Store):
    def status(self, path: str) -> Status | None:
        try:
            own = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        version = own.st_mtime_ns, own.st_ctime_ns
        return Status(path, stat.S_ISDIR(own.st_mode), own.st_size, own.st_mtime, version)

    def children(self, folder: str) -> list[Status]:
        names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
        paths = (os.path.join(folder, name) for name in names)
        return [self.status(path) or Status(path, False) for path in paths]  # a dead link counts

    def open(self, path: str) -> io.RawIOBase:
        return io.FileIO(path)

    def create(self, path: str, blocks: Blocks, durable: bool = False) -> Writer:
        with writing(path):
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        return AdaptiveWriter(descriptor, path, durable=durable)
