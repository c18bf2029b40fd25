"""Keeps a pipe's splits on disk, for a job that must read them twice."""

import pickle
from collections.abc import Iterable, Iterator

import numpy as np

from mapside.formats.source import Split
from mapside.storage.scratch import ScratchFile


class Spool:
    def __init__(self, temp_dir: str | None) -> None:
        self._file = ScratchFile(temp_dir)
        self._spans: list[tuple[int, int]] = []

    def record(self, splits: Iterable[Split]) -> Iterator[Split]:
        for split in splits:
            data = pickle.dumps(split)
            self._spans.append((self._file.size, len(data)))
            self._file.write(data)
            yield split

    def replay(self) -> Iterator[Split]:
        for offset, size in self._spans:
            data = np.empty(size, np.uint8)
            self._file.read_into(data, offset)
            yield pickle.loads(data.data)

    def close(self) -> None:
        self._file.close()
