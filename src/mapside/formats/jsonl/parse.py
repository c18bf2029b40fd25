"""Parses JSON lines. pyarrow is fast but tells little, so Python's parser explains failures."""

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from mapside.core.cells import padded
from mapside.formats.arrow.types import is_listlike
from mapside.kernels.json_lines import hash_shapes


def parse(text: bytes, schema: pa.Schema | None, others: str = "ignore") -> pa.Table:
    """With no schema, it infers one. `others` is what to do with fields outside the schema."""
    options = pyarrow.json.ParseOptions(
        schema, unexpected_field_behavior="infer" if schema is None else others
    )
    one_block = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    return pyarrow.json.read_json(pa.BufferReader(text + b"\n"), one_block, options)


def objects(text: bytes) -> Iterator[tuple[int, bytes, dict[str, Any] | None]]:
    """Each line that is not blank: its index, itself, and its object if it is one."""
    for index, line in enumerate(text.splitlines()):
        if line.strip():
            try:
                value = json.loads(line.decode())
            except (ValueError, RecursionError):
                value = None
            yield index, line, value if isinstance(value, dict) else None


def with_text(line: bytes, value: dict[str, Any], names: Collection[str]) -> bytes:
    """The line with these fields as strings. A number keeps its spelling."""
    if not names:
        return line
    spelled = json.loads(line, parse_float=str, parse_int=str)
    for name in value.keys() & names:
        if value[name] is not None:
            value[name] = (
                spelled[name] if isinstance(spelled[name], str) else json.dumps(value[name])
            )
    return json.dumps(value).encode()


class FieldTypes:
    """The fields of all the lines seen, and a type for each. None stands for a mix of types."""

    memory = 0

    def __init__(self) -> None:
        self.types: dict[str, pa.DataType | None] = {}

    def learn(self, text: bytes) -> None:
        try:
            self._add(parse(_one_of_each_shape(text), None).schema)
        except pa.ArrowException:
            self._learn_each_field(text)

    def _learn_each_field(self, text: bytes) -> None:
        fields: dict[str, list[str]] = {}
        for _, _, value in objects(text):
            for name, item in (value or {}).items():
                fields.setdefault(name, []).append(json.dumps({name: item}))
        for name, lines in fields.items():
            try:
                self._add(parse("\n".join(lines).encode(), None).schema)
            except pa.ArrowException:
                self.types[name] = None

    def merge(self, other: "FieldTypes") -> None:
        for name, kind in other.types.items():
            self._widen(name, kind)

    def _add(self, schema: pa.Schema) -> None:
        for field in schema:
            self._widen(field.name, _unguessed(field.type))

    def _widen(self, name: str, kind: pa.DataType | None) -> None:
        if (known := self.types.setdefault(name, kind)) is None or known == kind:
            return
        self.types[name] = None
        if kind is not None:
            both = [pa.schema([("", known)]), pa.schema([("", kind)])]
            with contextlib.suppress(pa.ArrowException):
                self.types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]


def _one_of_each_shape(text: bytes) -> bytes:
    """Most lines differ only in their values, and so add nothing to the types."""
    size = text.rfind(b"\n") + 1
    shapes, ends = np.empty((2, size // 3 + 2), np.int64)  # the shortest line is `{}`
    ends[0] = 0
    if (lines := hash_shapes(padded(text), size, shapes, ends[1:])) < 0:
        return text
    firsts = np.sort(np.unique(shapes[:lines], return_index=True)[1])
    spans = zip(ends[firsts].tolist(), ends[firsts + 1].tolist(), strict=True)
    return b"".join(text[start:end] for start, end in spans) + text[size:]


def _unguessed(kind: pa.DataType) -> pa.DataType:
    """pyarrow takes strings that look like dates for dates."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _unguessed(field.type)) for field in kind])
    if is_listlike(kind):
        return pa.list_(_unguessed(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind
