"""The command line: a module for each verb, and here the one place where errors become messages."""

import contextlib
import gc
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

import mapside
from mapside.cli.count import count
from mapside.cli.fill import fill
from mapside.cli.generate import generate
from mapside.cli.join import join
from mapside.cli.prepare import prepare

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for verb in (join, prepare, count, fill, generate):
    app.command()(verb)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Fast joins over files of any size."""
    if version:
        print(f"mapside {mapside.__version__}")
    elif not context.invoked_subcommand:
        print(context.get_help())
        raise typer.Exit(2)


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that no job uses
    gc.set_threshold(100_000)  # the imports make many objects, and no garbage
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    status = run(sys.argv[1:])
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)  # the job has cleaned up, and unloading the libraries takes long


def run(arguments: list[str]) -> int:
    try:
        command = typer.main.get_command(app)
        with command.make_context("mapside", arguments) as context:
            command.invoke(context)
        status = 0
    except typer.Exit as done:
        status = done.exit_code
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except mapside.MapsideError as error:
        return _fail(str(error), 2 if isinstance(error, mapside.UsageError) else 1)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except MemoryError:
        return _fail("the machine ran out of memory; give a smaller --memory", 1)
    except typer.TyperException as error:
        return _fail(f"{error.format_message()} See --help.", 2)
    return status


def _fail(message: str, status: int) -> int:
    from mapside.cli.terminal import printable

    print(f"mapside: {printable(message)}", file=sys.stderr)
    return status
