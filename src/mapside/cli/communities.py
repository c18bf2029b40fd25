from typing import Any

import click

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


@click.command()
@click.argument("edges")
@o.output
@o.text("--iterations", "N", "Default: 10.", 10, type=int)
@o.graph
@o.bad_rows
@o.running
def communities(**options: Any) -> None:
    """Find communities in a graph by label propagation."""
    with showing(options):
        mapside.communities(**options)
