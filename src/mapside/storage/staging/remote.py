"""Staging on HDFS and S3. They have no locks, so a live job keeps touching a file."""

import contextlib
import functools
import hashlib
import os
import threading
from pathlib import Path

import psutil

from mapside.core.errors import StorageError
from mapside.storage.staging import NAME, new_name
from mapside.storage.stores import Status, remote_store

_PULSE = 60  # seconds
SILENCE = 3600  # after which a job on another machine counts as dead
_ALIVE = "alive-"  # and the machine and the process


class RemoteStaging:
    def __init__(self, parent: str) -> None:
        self._store = remote_store(parent)
        self.path = f"{parent}/{new_name()}"
        self._pulse = f"{self.path}/{_ALIVE}{_machine()}-{os.getpid()}"
        self._closed, self._touching = threading.Event(), threading.Lock()
        self._store.make_folder(parent, 0o755)
        self._store.make_folder(self.path, 0o700)
        self._store.touch(self._pulse)
        threading.Thread(target=self._beat, daemon=True).start()
        now = max(own.modified for own in self._store.children(self.path))
        for other in self._store.children(parent):
            with contextlib.suppress(StorageError):
                if NAME.fullmatch(other.name) and self._is_dead(other, now):
                    self._store.remove_staging(other.path)

    def close(self) -> None:
        with self._touching:
            self._closed.set()
        with contextlib.suppress(StorageError):
            self._store.remove_staging(self.path)

    def _beat(self) -> None:
        while not self._closed.wait(_PULSE):
            with self._touching, contextlib.suppress(StorageError):
                if not self._closed.is_set():
                    self._store.touch(self._pulse)

    def _is_dead(self, staging: Status, now: float) -> bool:
        held = self._store.children(staging.path)
        for own in held:
            machine, _, process = own.name.removeprefix(_ALIVE).partition("-")
            if machine == _machine() and process.isdecimal():
                return not psutil.pid_exists(int(process))
        return now - max(own.modified for own in (staging, *held)) > SILENCE


@functools.cache
def _machine() -> str:
    """The same for just those processes that can see each other's ids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return hashlib.sha256(f"{boot}{os.readlink('/proc/self/ns/pid')}".encode()).hexdigest()[:16]
    except OSError:
        return os.urandom(8).hex()
