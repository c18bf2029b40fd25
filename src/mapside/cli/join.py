from typing import Annotated

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing

_RIGHT_ALONE = "For the right input alone."


def join(
    left: Annotated[
        str, o.path("LEFT", "A file, a folder, a quoted glob, or - for standard input.")
    ],
    right: Annotated[str, o.path("RIGHT", "The same, or a prepared table.")],
    on: o.On,
    right_on: Annotated[
        str | None, o.text("COLS", "The right's key columns, if their names differ.")
    ] = None,
    how: Annotated[
        str, o.text("KIND", "left (the default), inner, semi, anti, right or full.")
    ] = "left",
    select: Annotated[
        str | None, o.text("COLS", "The columns to write; new=old renames one.")
    ] = None,
    output: o.Output = "-",
    validate: Annotated[
        str | None, o.text("1:1|m:1|1:m", "Fail if a side marked 1 repeats a key.")
    ] = None,
    trim: o.Trim = False,
    ignore_case: o.IgnoreCase = False,
    strategy: Annotated[
        str, o.text("NAME", "auto (the default), broadcast, semi, disk or shuffle.")
    ] = "auto",
    keep_order: Annotated[
        bool, o.flag("--keep-order", "Use only plans that keep the left's order.")
    ] = False,
    explain: Annotated[
        bool, o.flag("--explain", "Print the plan and its cost, and run nothing.")
    ] = False,
    types: o.Types = None,
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    encoding: o.Encoding = None,
    dialect: o.Dialect = None,
    right_types: Annotated[str | None, o.text("COL=TYPE,...", _RIGHT_ALONE)] = None,
    right_header: Annotated[
        bool | None, o.flag("--right-header/--right-no-header", _RIGHT_ALONE)
    ] = None,
    right_delimiter: Annotated[str | None, o.text("CHAR", _RIGHT_ALONE)] = None,
    right_quote: Annotated[str | None, o.text("CHAR", _RIGHT_ALONE)] = None,
    right_encoding: Annotated[str | None, o.text("NAME", _RIGHT_ALONE)] = None,
    right_dialect: Annotated[str | None, o.text("csv|mysql", _RIGHT_ALONE)] = None,
    bad_rows: o.BadRows = None,
    workers: o.Workers = None,
    memory: o.Memory = None,
    split_size: o.SplitSize = None,
    temp_dir: o.TempDir = None,
    engine: o.Engine = "local",
    overwrite: o.Overwrite = False,
    report: o.Report = None,
    quiet: o.Quiet = False,
) -> None:
    """Join two tables on their key columns."""
    with showing(options := dict(locals())):
        result = mapside.join(**options)
    if explain:
        print(result, flush=True)
