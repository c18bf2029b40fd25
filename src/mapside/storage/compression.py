"""The compressed forms. Each allows members end to end, so tasks compress their own output."""

import re
from dataclasses import dataclass
from typing import Any

MAGIC_SIZE = 10


@dataclass(frozen=True)
class Codec:
    """By pyarrow. Python's own bz2 module would take a damaged member for the end of the file."""

    name: str  # as pyarrow knows it
    suffixes: tuple[str, ...]
    magic: bytes

    def open(self, raw: Any) -> Any:
        import pyarrow as pa

        return pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), self.name)

    def compress(self, data: bytes | memoryview) -> bytes:
        import pyarrow as pa

        sink = pa.BufferOutputStream()
        with pa.CompressedOutputStream(sink, self.name) as stream:
            stream.write(data)
        return bytes(sink.getvalue())


class _Gzip(Codec):
    """By ISA-L, which is several times as fast as zlib."""

    def open(self, raw: Any) -> Any:
        from isal import igzip

        return igzip.IGzipFile(fileobj=raw, mode="rb")  # type: ignore[no-untyped-call]

    def compress(self, data: bytes | memoryview) -> bytes:
        from isal import igzip

        return bytes(igzip.compress(data, compresslevel=2, mtime=0))


CODECS = (
    _Gzip("gzip", (".gz", ".gzip", ".bgz"), rb"\x1f\x8b"),
    Codec("bz2", (".bz2",), rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),
    Codec("zstd", (".zst", ".zstd"), rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
)
_MAGIC = re.compile(b"|".join(b"(%b)" % codec.magic for codec in CODECS))


def codec_of_content(head: bytes) -> Codec | None:
    found = _MAGIC.match(head)
    return CODECS[found.lastindex - 1] if found and found.lastindex else None


def split_suffixes(path: str) -> tuple[str, Codec | None]:
    """The format's suffix in lower case, and the compression, that a name shows."""
    suffixes = re.findall(r"\.[^./]+(?=(?:\.[^./]+)?$)", path.rstrip("/").lower())
    for codec in CODECS:
        if suffixes and suffixes[-1] in codec.suffixes:
            return "".join(suffixes[:-1]), codec
    return "".join(suffixes[-1:]), None
