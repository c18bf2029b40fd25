"""What users may say about their text files."""

import codecs
from dataclasses import astuple, dataclass
from typing import Any

from mapside.core.cells import NO_BYTE
from mapside.core.errors import UsageError, check_choice
from mapside.kernels.scan import BACKSLASH, CR, LF, QUOTE, TAB, Syntax

DIALECTS = ("csv", "mysql")
_SPELLINGS = {"\\t": "\t", "tab": "\t", "space": " "}


@dataclass(frozen=True)
class TextOptions:
    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    dialect: str | None = None

    def __post_init__(self) -> None:
        check_choice("--dialect", self.dialect, DIALECTS)
        if self.separator == self._quote_byte:
            raise UsageError("--delimiter and --quote must differ")
        try:
            b"a".decode(self.encoding or "utf-8", "ignore")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding} is unknown; try cp1252 or utf-16"
            ) from None

    def overridden(self, *given: Any) -> "TextOptions":
        """These options, but for the ones given, which come in the same order."""
        pairs = zip(astuple(self), given, strict=True)
        return TextOptions(*(own if other is None else other for own, other in pairs))

    @property
    def separator(self) -> int | None:
        if self.delimiter is None:
            return TAB if self.dialect == "mysql" else None
        return _byte("--delimiter", self.delimiter)

    @property
    def foreign_encoding(self) -> str | None:
        is_utf8 = codecs.lookup(self.encoding or "utf-8").name.startswith("utf-8")
        return None if is_utf8 else self.encoding

    def syntax(self, separator: int, head: bytes) -> Syntax:
        escape, carriage_return = NO_BYTE, CR
        if self.dialect == "mysql":
            # MySQL leaves a CR in a value as it is, so CR ends lines only if it ends every one.
            crlf = head.count(b"\r\n") == head.count(b"\n") and b"\r" in head
            escape, carriage_return = BACKSLASH, CR if crlf else LF
        quoted_breaks = separator != TAB or self.quote is not None
        return Syntax(separator, self._quote_byte, escape, False, carriage_return, quoted_breaks)

    @property
    def _quote_byte(self) -> int:
        if self.quote is None:
            return NO_BYTE if self.dialect == "mysql" else QUOTE
        return NO_BYTE if self.quote in ("none", "") else _byte("--quote", self.quote)


def _byte(option: str, given: str) -> int:
    character = _SPELLINGS.get(given, given)
    if len(character) != 1 or not character.isascii() or character in "\r\n":
        raise UsageError(f"{option} is one ASCII character, not {given!r}")
    return ord(character)
