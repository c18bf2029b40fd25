"""Runs one MapReduce or sort workload with one peer: mapreduce_peers.py PEER INPUT OUTPUT.

A peer that prints a number is timed by that number, which leaves out the start of its JVM.
"""

import os
import sys
import time


def with_spark(job, source, output):
    from pyspark import SparkConf, SparkContext

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
    }
    settings["spark.local.dir"] = os.path.dirname(output)
    with SparkContext("local[*]", conf=SparkConf().setAll(list(settings.items()))) as spark:
        spark.parallelize(range(8)).map(str).collect()  # starts its Python workers
        began = time.perf_counter()
        job(spark.textFile(source)).map(lambda pair: f"{pair[0]}\t{pair[1]}").saveAsTextFile(output)
        print(time.perf_counter() - began)


def spark_words(source, output):
    with_spark(
        lambda lines: lines.flatMap(lambda line: ((word, 1) for word in line.split())).reduceByKey(
            int.__add__
        ),
        source,
        output,
    )


def spark_groups(source, output):
    def longest(notes):
        return max(map(len, notes))

    with_spark(
        lambda lines: lines.map(lambda line: line.split(" ", 1)).groupByKey().mapValues(longest),
        source,
        output,
    )


def with_duckdb(query, output, separator, **settings):
    import duckdb

    db = duckdb.connect(config={"temp_directory": f"{output}.tmp", **settings})
    db.sql("SET enable_progress_bar = false")
    db.sql(f"COPY ({query}) TO '{output}' (FORMAT csv, DELIMITER '{separator}', HEADER false)")


def duckdb_words(source, output):
    lines = f"read_csv('{source}', columns = {{line: 'TEXT'}}, auto_detect = false, header = false)"
    words = f"SELECT unnest(string_split(line, ' ')) AS word FROM {lines}"
    with_duckdb(f"SELECT word, count(*) FROM ({words}) GROUP BY word", output, "\t")


def duckdb_sort(source, output):
    rows = f"read_csv('{source}', all_varchar = true, header = false)"
    with_duckdb(f"FROM {rows} ORDER BY #2", output, ",", memory_limit="1GB")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
