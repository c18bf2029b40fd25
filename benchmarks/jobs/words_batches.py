import pyarrow as pa
import pyarrow.compute as pc


def batch_mapper(lines):
    words = pc.ascii_split_whitespace(lines["line"]).flatten()
    return pa.record_batch(pc.value_counts(words).flatten(), names=["word", "count"])


def batch_reducer(counts):
    return pa.table(counts).group_by("word", use_threads=False).aggregate([("count", "sum")])
