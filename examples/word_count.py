"""Counts words, which are runs of letters in any case."""

import re

WORD = re.compile(r"[^\W\d_]+")


def mapper(offset, line):
    for word in WORD.findall(line.lower()):
        yield word, 1


def reducer(word, counts):
    yield word, sum(counts)


combiner = reducer
