"""The compressed forms. Each allows members end to end, so tasks compress their own output."""

import importlib
import re
from dataclasses import dataclass
from typing import Any, BinaryIO

MAGIC_SIZE = 10


@dataclass(frozen=True)
class Codec:
    name: str
    suffixes: tuple[str, ...]
    magic: bytes
    module: str
    settings: tuple[tuple[str, int], ...] = ()

    def open(self, raw: Any) -> BinaryIO:
        stream: BinaryIO = importlib.import_module(self.module).open(raw, "rb")
        return stream

    def compress(self, data: bytes | memoryview) -> bytes:
        return bytes(importlib.import_module(self.module).compress(data, **dict(self.settings)))


CODECS = (
    Codec(
        "gzip",
        (".gz", ".gzip", ".bgz"),
        rb"\x1f\x8b",
        "isal.igzip",
        (("compresslevel", 2), ("mtime", 0)),
    ),
    Codec("bzip2", (".bz2",), rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bz2"),
    Codec(
        "zstd", (".zst", ".zstd"), rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", "backports.zstd"
    ),
    Codec("xz", (".xz",), rb"\xfd7zXZ\x00", "lzma"),
)


def codec_of_content(head: bytes) -> Codec | None:
    return next((codec for codec in CODECS if re.match(codec.magic, head)), None)


def split_suffixes(path: str) -> tuple[str, Codec | None]:
    """The format's suffix in lower case, and the compression, that a name shows."""
    suffixes = re.findall(r"\.[^./]+(?=(?:\.[^./]+)?$)", path.rstrip("/").lower())
    for codec in CODECS:
        if suffixes and suffixes[-1] in codec.suffixes:
            return "".join(suffixes[:-1]), codec
    return "".join(suffixes[-1:]), None
