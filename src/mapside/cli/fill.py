from typing import Any

import click

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


@click.command()
@click.argument("source")
@click.argument("rows", metavar="N", type=int)
@o.output
@o.reading()
@o.running
def fill(**options: Any) -> None:
    """Repeat a table's rows until there are N."""
    with showing(options):
        mapside.fill(**options)
