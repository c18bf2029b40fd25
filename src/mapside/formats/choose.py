"""Picks the reader for an input, and the encoder for an output."""

import os
from collections.abc import Sequence
from typing import Any

from mapside.core.errors import UsageError
from mapside.formats.sink import Encoder, Schema
from mapside.formats.source import Source
from mapside.formats.text.options import TextOptions
from mapside.formats.text.reader import TextSource
from mapside.formats.text.writer import TextEncoder
from mapside.storage.compression import split_suffixes
from mapside.storage.inputs import list_files
from mapside.storage.streams import Stream

SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}


def open_source(given: Any, name: str, options: TextOptions, wanted: Sequence[str]) -> Source:
    """`name` is for a table in memory; `wanted` are columns that a header must hold."""
    if hasattr(given, "__arrow_c_stream__"):
        from mapside.formats.arrow.source import TableSource

        return TableSource(name, given)
    paths = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError(
            f"{name} is a path, a list of paths or a table, not {type(given).__name__}"
        )
    files = list_files(paths)
    return TextSource(files, Stream(files[0], options.foreign_encoding), options, wanted)


def open_encoder(path: str, schema: Schema, separator: str | None) -> Encoder:
    """`separator` serves unless the name says otherwise."""
    suffix, codec = split_suffixes(path)
    if suffix == ".arrow":
        from mapside.formats.arrow.ipc import IpcEncoder

        return IpcEncoder(schema)
    separator = SEPARATORS.get(suffix) or separator or ","
    suffix = next((own for own, used in SEPARATORS.items() if used == separator), ".txt")
    return TextEncoder(schema, ord(separator), codec, suffix + (codec.suffixes[0] if codec else ""))
