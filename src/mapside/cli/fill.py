from typing import Annotated

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


def fill(
    source: o.Input,
    rows: Annotated[int, o.path("N", "How many rows to write.")],
    output: o.Output = "-",
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    encoding: o.Encoding = None,
    dialect: o.Dialect = None,
    workers: o.Workers = None,
    memory: o.Memory = None,
    split_size: o.SplitSize = None,
    temp_dir: o.TempDir = None,
    engine: o.Engine = "local",
    overwrite: o.Overwrite = False,
    report: o.Report = None,
    quiet: o.Quiet = False,
) -> None:
    """Repeat a table's rows until there are N."""
    with showing(options := dict(locals())):
        mapside.fill(**options)
