from typing import Any

import click

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


@click.command()
@click.argument("right")
@o.on
@o.text("-o --output", "DIR", "The folder to save the table in.", required=True)
@o.text("--select", "COLS", "Keep only these columns, and the key.")
@o.loose_keys
@o.types
@o.reading()
@o.bad_rows
@o.running
def prepare(**options: Any) -> None:
    """Save a table by its key, for later joins to open at once."""
    with showing(options):
        mapside.prepare(**options)
