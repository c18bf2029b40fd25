from typing import Any

import click

import mapside
from mapside.cli import options as o
from mapside.cli.terminal import showing


@click.command()
@o.text("-input", "PATH", "A file, folder or glob; repeatable.", multiple=True, required=True)
@o.text("-output", "DIR", "The folder for part-00000 and so on.", required=True)
@o.text("-mapper", "COMMAND", "Run with no shell.", required=True)
@o.text("-reducer", "COMMAND", "NONE makes the job map-only. Default: the sorted pairs.")
@o.text("-combiner", "COMMAND", "Run on each map task's sorted output.")
@o.text("-numReduceTasks num_reduce_tasks", "N", "Default: 1.", type=int)
@o.text("-partitioner", "CLASS", "KeyFieldBasedPartitioner, or the default.")
@o.text("-inputformat", "CLASS", "Only TextInputFormat.")
@o.text("-outputformat", "CLASS", "Only TextOutputFormat.")
@o.text("-files -file files", "PATHS", "Put files in the tasks' working folder.", multiple=True)
@o.text("-cmdenv", "NAME=VALUE", "An environment variable for the commands.", multiple=True)
@o.text("-D -jobconf settings", "NAME=VALUE", "A Hadoop setting.", multiple=True)
@click.option("-verbose", is_flag=True, hidden=True, expose_value=False)
@o.running
def stream(**options: Any) -> None:
    """Run a Hadoop Streaming job, with Hadoop's own flags."""
    with showing(options):
        mapside.stream(**options)
