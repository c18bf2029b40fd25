"""Runs one workload with one tool, as a process: contenders.py TOOL JOB_AS_JSON.

Each peer gets the column types, all cores, a streaming sink and no order to keep. Nothing is
imported but the tool that runs.
"""

import json
import os
import sys
import time
from types import SimpleNamespace


def header(path):
    with open(path) as file:
        return file.readline().strip().split(",")


def typed(job, path, text, integer):
    return {name: text if name in job.text else integer for name in header(path)}


def query(job, left, right):
    columns = ", ".join(f'l."{name}"' if name == job.on else f'"{name}"' for name in job.select)
    return (
        f'SELECT {columns} FROM {left} AS l LEFT JOIN {right} AS r ON l."{job.on}" = r."{job.on}"'
    )


def run_duckdb(job, tables):
    import duckdb

    db = duckdb.connect(config={"preserve_insertion_order": False})
    db.sql(f"SET enable_progress_bar = false; SET temp_directory = '{job.scratch}/duckdb'")
    if job.memory:
        db.sql(f"SET memory_limit = '{job.memory}'")
    if tables:
        db.register("one", tables[0]).register("other", tables[1])
        return lambda: db.sql(query(job, "one", "other")).to_arrow_table()

    def scan(path):
        if path.endswith(".parquet"):
            return f"read_parquet('{path}')"
        columns = typed(job, path, "VARCHAR", "INTEGER")
        return f"read_csv('{path}', auto_detect = false, header = true, columns = {columns})"

    db.sql(f"COPY ({query(job, scan(job.left), scan(job.right))}) TO '{job.output}'")


def run_polars(job, tables):
    import polars as pl

    def joined(left, right):
        return left.join(right, on=job.on, how="left", maintain_order="none").select(job.select)

    if tables:
        frames = [pl.from_arrow(table).lazy() for table in tables]
        return lambda: joined(*frames).collect(engine="streaming")

    def scan(path):
        if path.endswith(".parquet"):
            return pl.scan_parquet(path)
        return pl.scan_csv(path, schema=typed(job, path, pl.String, pl.Int32))

    rows = joined(scan(job.left), scan(job.right))
    if job.output.endswith(".parquet"):
        rows.sink_parquet(job.output, maintain_order=False, compression="snappy")
    else:
        rows.sink_csv(job.output, maintain_order=False)


def run_chdb(job, tables):
    import chdb

    settings = "join_use_nulls = 1, format_csv_null_representation = ''"
    if job.memory:
        settings += ", max_bytes_before_external_join = 300000000"
    if tables:
        globals().update(one=tables[0], other=tables[1])
        sql = f"{query(job, 'Python(one)', 'Python(other)')} SETTINGS {settings}"
        return lambda: chdb.query(sql, "ArrowTable")

    def scan(path):
        if path.endswith(".parquet"):
            return f"file('{path}', Parquet)"
        columns = ", ".join(map(" ".join, typed(job, path, "String", "Int32").items()))
        return f"file('{path}', CSVWithNames, '{columns}')"

    kind = "Parquet" if job.output.endswith(".parquet") else "CSVWithNames"
    select = query(job, scan(job.left), scan(job.right)).replace(
        f'l."{job.on}"', f'l."{job.on}" AS "{job.on}"', 1
    )
    chdb.query(f"{select} INTO OUTFILE '{job.output}' FORMAT {kind} SETTINGS {settings}")


def run_datafusion(job, tables):
    import datafusion
    import pyarrow as pa

    config, runtime = datafusion.SessionConfig(), datafusion.RuntimeEnvBuilder()
    if job.memory:  # its hash join cannot spill
        config = config.set("datafusion.optimizer.prefer_hash_join", "false")
        runtime = runtime.with_disk_manager_os().with_fair_spill_pool(700_000_000)
    context = datafusion.SessionContext(config, runtime)
    for i, (name, path) in enumerate([("one", job.left), ("other", job.right)]):
        if tables:
            context.register_record_batches(name, [tables[i].to_batches()])
        elif path.endswith(".parquet"):
            context.register_parquet(name, path)
        else:
            schema = pa.schema(typed(job, path, pa.string(), pa.int32()))
            context.register_csv(name, path, schema=schema)
    sql = query(job, "one", "other")
    if tables:
        return lambda: context.sql(sql).to_arrow_table()
    options = (
        "'format.compression' 'snappy'"
        if job.output.endswith(".parquet")
        else "'format.has_header' 'true'"
    )
    context.sql(f"COPY ({sql}) TO '{job.output}' OPTIONS ({options})").collect()


def run_python(job, tables):
    import mapside

    options = {"on": job.on, "select": job.select, "memory": job.memory, "temp_dir": job.scratch}
    if tables:
        return lambda: mapside.join(*tables, **options).to_arrow()
    mapside.join(job.left, job.right, output=job.output, types=job.types, **options)


def run_floor(job, tables):
    """Reads the inputs and writes as many bytes as the job does, on one thread."""
    block = bytearray(1 << 20)
    for path in job.left, job.right:
        with open(path, "rb", buffering=0) as file:
            while file.readinto(block):
                pass
    with open(job.output, "wb", buffering=0) as file:
        for _ in range(job.output_size // len(block)):
            file.write(block)


def in_memory(run, job):
    """Times the call alone, with the tables loaded. The rows are saved only to be checked."""
    import pyarrow as pa
    from pyarrow import parquet

    call = run(job, [parquet.read_table(path) for path in (job.left, job.right)])
    began = time.perf_counter()
    rows = call()
    print(time.perf_counter() - began)
    if job.checked:
        parquet.write_table(pa.table(rows).rename_columns(job.select), job.output)


if __name__ == "__main__":
    tool, job = globals()[f"run_{sys.argv[1]}"], SimpleNamespace(**json.loads(sys.argv[2]))
    in_memory(tool, job) if job.in_memory else tool(job, None)
    sys.stdout.flush()
    os._exit(0)  # nobody is charged for tearing down
