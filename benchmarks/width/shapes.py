"""What the inputs hold, and how they are stored."""

import gzip
import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workloads import Data

FILES = 5000


@dataclass(frozen=True)
class Shape:
    """Each field with `{}` is SQL, of a number."""

    content: str = "plain"  # names the tables, which shapes may share
    rows: int = 10_000_000  # on the left; the right has a tenth
    key: str = "'K' || {}"
    note: str = "'note ' || {}"
    more_columns: int = 0
    quote_all: bool = False
    left_key: str = "{}"
    right_key: str = "{}"
    form: Callable[[Path, Path, bool], None] | None = None
    suffix: str = ""
    piped: bool = False
    one_core: bool = False

    def tables(self, data: Data) -> tuple[Path, Path]:
        """Annotations, and a tree in which each key has a parent."""
        rows = round(self.rows * data.scale)
        keys = max(rows // 10, 10)

        def key(number: str) -> str:
            return self.key.format(f"({number})")

        more = "".join(f", pick(i, {9 + n}, 1e5) AS c{n}" for n in range(self.more_columns))
        left = f"""SELECT i AS id, {key(self.left_key.format(f"pick(i, 1, {keys})"))} AS concept_id,
            {key(f"pick(i, 2, {keys})")} AS element_id,
            {self.note.format("pick(i, 3, 1e4)")} AS note {more} FROM range({rows}) t(i)"""
        right = f"""SELECT {key(self.right_key.format("k"))} AS concept_id,
            {key("k // 8 - 1")} AS parent_concept_id, 1 AS level, {self.note.format("k")} AS remark
            FROM (SELECT range * 2147483647 % {keys} AS k FROM range({keys}))"""
        return tuple(
            data.queried(f"width-{self.content}-{side}.csv", query, self.quote_all)
            for side, query in (("left", left), ("right", right))
        )

    def stored(self, data: Data, plain: Path, header: bool = True) -> Path:
        if not self.form:
            return plain
        name = f"{self.form.__name__}-{plain.stat().st_size}-{plain.name}{self.suffix}"
        return data.made(name, lambda path: self.form(plain, path, header))


def crlf(plain: Path, path: Path, header: bool) -> None:
    with plain.open("rb") as source, path.open("wb") as copy:
        while block := source.read(1 << 24):
            copy.write(block.replace(b"\n", b"\r\n"))


def gzipped(plain: Path, path: Path, header: bool) -> None:
    with plain.open("rb") as source, gzip.open(path, "wb", 4) as copy:
        shutil.copyfileobj(source, copy)


def folder(plain: Path, path: Path, header: bool) -> None:
    path.mkdir(exist_ok=True)
    with plain.open("rb") as source:
        top = [source.readline()] if header else []
        for number in itertools.count():
            if not (lines := source.readlines(max(plain.stat().st_size // FILES, 1000))):
                return
            (path / f"{number:05}{plain.suffix}").write_bytes(b"".join(top + lines))


_SAID = """'said "' || {} || '",' || chr(10) || 'twice'"""
SHAPES = {
    "plain": Shape(),
    "wide": Shape("wide", 1_000_000, more_columns=96),
    "long-keys": Shape("long", 1_500_000, "'https://example.org/' || repeat('path/', 34) || {}"),
    "non-ascii": Shape("foreign", 6_000_000, "'ключ' || {}", "'注釈はここにあります' || {}"),
    "quoted": Shape("quoted", 8_000_000, "'K, ' || {}", _SAID, quote_all=True),
    "crlf": Shape(form=crlf),
    "gzip": Shape(form=gzipped, suffix=".gz"),
    "small-files": Shape(form=folder, suffix=".d"),
    "pipe": Shape(piped=True),
    "no-matches": Shape("unmatched", left_key="-9 - {}"),
    # Nine tenths of the left have one key, and a tenth of the right another, which 10 rows match.
    "huge-key": Shape(
        "skewed",
        left_key="if(i < 10, -7, if(i % 10 > 0, 1, {} // 10 * 10 + 3))",
        right_key="if({0} % 10 = 0, -7, {0})",
    ),
    "one-worker": Shape(one_core=True),
}
