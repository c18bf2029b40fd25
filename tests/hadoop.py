"""Runs a streaming job on real Hadoop in local mode, through `Pipes.java`. See `.ci/hadoop`."""

import os


def hadoop_command(scratch, *arguments):
    folder = os.environ["HADOOP_JARS"]
    settings = f"hadoop.tmp.dir={scratch}", f"mapreduce.jobtracker.staging.root.dir={scratch}"
    generic = [part for setting in settings for part in ("-D", setting)]
    return [
        "java",
        f"-Djava.io.tmpdir={scratch}",
        "-cp",
        f"{folder}:{folder}/*",
        "Pipes",
        *generic,
        *arguments,
    ]
