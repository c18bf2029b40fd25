import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


def count(
    source: o.Input,
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    quote: o.Quote = None,
    encoding: o.Encoding = None,
    dialect: o.Dialect = None,
    bad_rows: o.BadRows = None,
    workers: o.Workers = None,
    memory: o.Memory = None,
    split_size: o.SplitSize = None,
    engine: o.Engine = "local",
    overwrite: o.Overwrite = False,
    report: o.Report = None,
    quiet: o.Quiet = False,
) -> None:
    """Count the records below a table's header."""
    with showing(options := dict(locals())):
        print(mapside.count(**options), flush=True)
