"""Two steps: count the words, and then keep the three most frequent."""

import heapq

import word_count


def by_count(word, count):
    yield None, (count, word)


def keep_largest(_, counted):
    for count_and_word in heapq.nlargest(3, counted):
        yield None, count_and_word


def write_largest(_, counted):
    for count, word in heapq.nlargest(3, counted):
        yield word, count


steps = [word_count, {"mapper": by_count, "combiner": keep_largest, "reducer": write_largest}]
