"""Counts words a batch at a time, with Arrow's vectorised functions."""

import pyarrow as pa
import pyarrow.compute as pc


def batch_mapper(lines):
    words = pc.split_pattern_regex(pc.utf8_lower(lines["line"]), r"\PL+").flatten()
    word, count = pc.value_counts(words).flatten()
    return pa.table({"word": word, "count": count}).filter(pc.field("word") != "")


def batch_reducer(counts):
    totals = pa.table(counts).group_by("word").aggregate([("count", "sum")])
    return totals.rename_columns(["word", "count"]).sort_by("word")
