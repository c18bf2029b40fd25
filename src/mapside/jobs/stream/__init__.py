"""Hadoop Streaming: a job in any language, with Hadoop's flags, protocol, order and output."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from mapside.core.errors import UsageError, check_at_least
from mapside.formats.lines import LineEncoder
from mapside.formats.sink import Sink
from mapside.jobs.job import Job
from mapside.jobs.result import Result, ResultFolder
from mapside.jobs.stream.command import Command
from mapside.jobs.stream.keys import KeyRules
from mapside.jobs.stream.run import StreamRun
from mapside.jobs.stream.settings import Settings
from mapside.storage.commit import Target
from mapside.storage.inputs import STANDARD, PathLike, list_files, local_path

Paths = PathLike | Sequence[PathLike]
Assignments = Mapping[str, object] | Sequence[str]

_IDENTITY = "org.apache.hadoop.mapred.lib.IdentityReducer"


def stream(
    input: Paths,
    output: PathLike,
    mapper: str,
    *,
    reducer: str | None = None,
    combiner: str | None = None,
    num_reduce_tasks: int | None = None,
    partitioner: str | None = None,
    inputformat: str | None = None,
    outputformat: str | None = None,
    files: Paths = (),
    cmdenv: Assignments = (),
    settings: Assignments = (),
    workers: int | None = None,
    memory: int | str | None = None,
    split_size: int | str | None = None,
    temp_dir: PathLike | None = None,
    engine: str = "local",
    overwrite: bool = False,
    report: PathLike | None = None,
    quiet: bool = False,
) -> Result:
    """Runs a Hadoop Streaming job into the folder `output`. `settings` are Hadoop's `-D`."""
    known = Settings(_assigned("-D", settings))
    for given, supported in (inputformat, "TextInputFormat"), (outputformat, "TextOutputFormat"):
        if given and given.rpartition(".")[2] != supported:
            raise UsageError(f"the format {given} is not supported; only {supported} is")
    reducers = (
        known.number("mapreduce.job.reduces", 0) if num_reduce_tasks is None else num_reduce_tasks
    )
    check_at_least("-numReduceTasks", reducers, 0)
    reducers = 0 if reducer == "NONE" else reducers
    rules = KeyRules(known, partitioner, reducers)
    with Job(
        "stream", workers, memory, split_size, engine, overwrite, report, quiet, None, temp_dir
    ) as job:
        inputs = job.reads_files(list_files(_listed(input)))
        folder = ResultFolder(job.temp_dir)
        workplace = str(_ship(job, _listed(files), folder.path / "work") if files else Path.cwd())
        texts = {"mapper": mapper} | (
            {"combiner": combiner, "reducer": reducer} if reducers else {}
        )
        must_succeed = known.flag("stream.non.zero.exit.is.failure")
        commands = {
            role: Command.of(role, text, workplace, must_succeed)
            for role, text in texts.items()
            if text not in (None, _IDENTITY)
        }
        run = StreamRun(job, known, commands, rules, reducers, _assigned("-cmdenv", cmdenv))
        path = local_path(output)
        job.sink = Sink(
            Target(path if path in (STANDARD, "") else f"{path}/", overwrite=overwrite),
            LineEncoder(),
        )
        job.stage(job.sink.target)
        run.run(inputs)
        return job.finish()


def _listed(given: Paths) -> list[str]:
    """Hadoop takes lists with commas, and `file:` URLs."""
    texts = [str(own) for own in ([given] if isinstance(given, str | os.PathLike) else given)]
    paths = (
        path for text in texts for path in ([text] if os.path.exists(text) else text.split(","))
    )
    return [path.removeprefix("file://").removeprefix("file:") for path in paths]


def _assigned(flag: str, given: Assignments) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {name: str(value) for name, value in given.items()}
    if odd := [text for text in given if "=" not in text]:
        raise UsageError(f"{flag} takes NAME=VALUE, not {odd[0]!r}")
    return dict(text.split("=", 1) for text in given)


def _ship(job: Job, files: list[str], folder: Path) -> Path:
    """Fills the tasks' working folder. `path#name` gives a file another name there."""
    folder.mkdir()
    for path, _, name in (file.partition("#") for file in files):
        job.reads_files(list_files([path := local_path(path)]))
        copy = folder / os.path.basename(name or path.rstrip("/"))
        if os.path.lexists(copy):
            raise UsageError(f"two files are shipped as {copy.name}; rename one with path#name")
        if os.path.isdir(path) or os.access(path, os.X_OK):
            copy.symlink_to(os.path.abspath(path))
        else:  # Hadoop makes every shipped file executable
            shutil.copyfile(path, copy).chmod(0o700)
    return folder
