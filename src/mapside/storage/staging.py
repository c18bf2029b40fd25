"""Hidden folders for unfinished output. A lock tells a live job's from a dead one's."""

import contextlib
import fcntl
import os
import re
import shutil
from pathlib import Path

_PREFIX = ".mapside-staging-"
_NAME = re.compile(re.escape(_PREFIX) + "[0-9a-f]{16}")


class Staging:
    def __init__(self, parent: Path) -> None:
        while True:
            self.path = parent / (_PREFIX + os.urandom(8).hex())
            os.mkdir(self.path, 0o700)
            try:
                self._lock = _open_lock(self.path)
            except FileNotFoundError:  # another job took it for dead before it was locked
                continue
            except BaseException:
                _remove(self.path)
                raise
            with contextlib.suppress(OSError):  # with no locks, nobody can take it for dead
                fcntl.flock(self._lock, fcntl.LOCK_EX)
            if (self.path / "lock").exists():
                return
            os.close(self._lock)

    def set_aside(self, target: Path) -> None:
        """Moves an old output out of the way. It comes back unless a new one takes its place."""
        os.mkdir(self.path / "old")
        os.rename(target, self.path / "old" / target.name)

    def remove(self) -> None:
        with contextlib.suppress(OSError):  # what stays is cleared by the next job
            _remove(self.path)
        os.close(self._lock)


def clear_dead(parent: Path) -> None:
    with contextlib.suppress(OSError):
        for name in filter(_NAME.fullmatch, os.listdir(parent)):
            with contextlib.suppress(OSError):
                _clear_if_dead(parent / name)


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
