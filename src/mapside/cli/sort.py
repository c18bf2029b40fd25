from typing import Any

import click

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


@click.command()
@click.argument("source", metavar="INPUT")
@o.text("--by", "COLS", "The columns to sort by; -name is descending.", required=True)
@o.output
@o.types
@o.reading()
@o.bad_rows
@o.running
def sort(**options: Any) -> None:
    """Sort a table. Equal rows keep their order."""
    with showing(options):
        mapside.sort(**options)
