"""Staging on a disk. A lock tells a live job's from a dead one's."""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path

from mapside.storage.staging import NAME, new_name


class LocalStaging:
    def __init__(self, parent: str) -> None:
        os.makedirs(parent, exist_ok=True)
        while True:
            path = Path(parent, new_name())
            self.path = str(path)
            os.mkdir(path, 0o700)
            try:
                self._lock = _open_lock(path)
            except FileNotFoundError:  # another job took it for dead before it was locked
                continue
            except BaseException:
                _remove(path)
                raise
            with contextlib.suppress(OSError):  # with no locks, nobody can take it for dead
                fcntl.flock(self._lock, fcntl.LOCK_EX)
            if (path / "lock").exists():
                return
            os.close(self._lock)

    def set_aside(self, target: str) -> None:
        """Moves an old output out of the way. It comes back unless a new one takes its place."""
        os.mkdir(old := Path(self.path, "old"))
        os.rename(target, old / os.path.basename(target))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            _remove(Path(self.path))
        os.close(self._lock)


def clear_dead(parent: str) -> None:
    with contextlib.suppress(OSError):
        for name in filter(NAME.fullmatch, os.listdir(parent)):
            with contextlib.suppress(OSError):
                _clear_if_dead(Path(parent, name))


def _clear_if_dead(path: Path) -> None:
    if path.is_symlink() or path.stat().st_uid != os.getuid():
        return
    lock = _open_lock(path)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _remove(path)
    finally:
        os.close(lock)


def _open_lock(path: Path) -> int:
    return os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)


def _remove(path: Path) -> None:
    if (path / "old").exists():
        for name in os.listdir(path / "old"):
            if not os.path.lexists(path.parent / name):
                os.rename(path / "old" / name, path.parent / name)
    shutil.rmtree(path)
