from typing import Annotated

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


def generate(
    table: Annotated[str, o.path("TABLE", "relations or annotations; they join on concept_id.")],
    output: o.Output = "-",
    scale: Annotated[
        float, o.text("X", "1, the default, is 22 M relations and 10 M annotations.")
    ] = 1.0,
    rows: Annotated[
        int | None, o.text("N", "The number of annotations, whatever the scale.")
    ] = None,
    seed: Annotated[int, o.text("N", "The same seed gives the same rows. Default: 0.")] = 0,
    max_level: Annotated[
        int | None, o.text("N", "The furthest ancestor; 1 gives unique keys.")
    ] = None,
    header: Annotated[bool, o.flag("--header/--no-header", "Whether to write a header.")] = True,
    workers: o.Workers = None,
    memory: o.Memory = None,
    split_size: o.SplitSize = None,
    engine: o.Engine = "local",
    overwrite: o.Overwrite = False,
    report: o.Report = None,
    quiet: o.Quiet = False,
) -> None:
    """Make a seeded table of ontology relations or annotations."""
    with showing(options := dict(locals())):
        mapside.generate(**options)
