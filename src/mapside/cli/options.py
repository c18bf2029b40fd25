"""The options that several verbs share."""

from typing import Annotated

from typer import Argument, Option


def text(metavar: str, help: str, *names: str) -> object:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def flag(name: str, help: str) -> object:
    return Option(name, help=help, show_default=False)


def path(metavar: str, help: str) -> object:
    return Argument(metavar=metavar, help=help, show_default=False)


Input = Annotated[str, path("FILE", "A file, a folder, a quoted glob, or - for standard input.")]
Output = Annotated[
    str,
    text(
        "OUT",
        "A file in the format that its name says, or a folder/ of parts. Default: standard output.",
        "--output",
        "-o",
    ),
]

On = Annotated[str, text("COLS", "The key columns, with commas between them.")]
Trim = Annotated[bool, flag("--trim", "Ignore white space around keys.")]
IgnoreCase = Annotated[bool, flag("--ignore-case", "Ignore the letter case of keys.")]

Types = Annotated[
    str | None, text("COL=TYPE,...", "Read columns as int64, float64, date and so on, not as text.")
]
Header = Annotated[
    bool | None, flag("--header/--no-header", "With no header, columns are numbered from 1.")
]
Delimiter = Annotated[
    str | None, text("CHAR", "The separator, or tab. Default: the one of , ; tab | that fits.")
]
Quote = Annotated[str | None, text("CHAR", 'The quote, or none. Default: ".')]
Encoding = Annotated[str | None, text("NAME", "Such as cp1252 or utf-16. Default: UTF-8.")]
Dialect = Annotated[
    str | None, text("csv|mysql", "mysql reads dumps: tabs, backslash escapes and \\N.")
]
BadRows = Annotated[str | None, text("FILE", "Set malformed rows aside here, and go on.")]

Workers = Annotated[int | None, text("N", "Threads. Default: one for each core.")]
Memory = Annotated[
    str | None, text("SIZE", "The most to use, such as 2GB. Default: half of what is available.")
]
SplitSize = Annotated[str | None, text("SIZE", "The input that one task reads. Default: planned.")]
TempDir = Annotated[
    str | None, text("DIR", "Where to spill. Default: the system's temporary folder.")
]
Engine = Annotated[str, text("local", "Where the tasks run.")]
Overwrite = Annotated[bool, flag("--overwrite", "Replace outputs that exist.")]
Report = Annotated[str | None, text("FILE.json", "Also write the account here.")]
Quiet = Annotated[bool, flag("--quiet", "Print nothing but errors.")]
