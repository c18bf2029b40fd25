from typing import Annotated

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


def prepare(
    right: o.Input,
    on: o.On,
    output: Annotated[str, o.text("DIR", "The folder to save the table in.", "--output", "-o")],
    select: Annotated[str | None, o.text("COLS", "Keep only these columns, and the key.")] = None,
    trim: o.Trim = False,
    ignore_case: o.IgnoreCase = False,
    types: o.Types = None,
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    encoding: o.Encoding = None,
    dialect: o.Dialect = None,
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
    """Save a table by its key, for later joins to open at once."""
    with showing(options := dict(locals())):
        mapside.prepare(**options)
