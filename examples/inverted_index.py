"""Lists the documents that each word is in. Run it with --whole-file."""

import os
import re


def mapper(name, text):
    for word in set(re.findall(r"[^\W\d_]+", text.lower())):
        yield word, os.path.basename(name)


def reducer(word, names):
    yield word, sorted(names)
