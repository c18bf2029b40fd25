"""Mappings in SSSOM. Rows may leave out their last, empty fields, so Python's reader takes it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np

from mapside.core.columns import Columns, Names, parse_names
from mapside.core.errors import InputError
from mapside.formats.text.options import TextOptions
from mapside.jobs.job import Job
from mapside.jobs.ontology.model import Ontology
from mapside.jobs.ontology.sources import stretches
from mapside.jobs.ontology.sources.obographs import curie
from mapside.storage.inputs import InputFile, list_files
from mapside.storage.paths import PathLike

EXACT = "exactMatch,equivalentClass,sameAs"

_BOTH_WAYS = {"exactmatch", "equivalentclass", "sameas", "closematch", "relatedmatch", "hasdbxref"}
_HEADER = re.compile(r'(?!"?\s*#).*\bsubject_id\b', re.IGNORECASE)
_NO_TERM = "sssom:NoTermFound"


def add_mappings(job: Job, ontology: Ontology, given: PathLike, predicates: Names) -> None:
    wanted = set(map(_local, parse_names("--predicates", predicates)))
    pairs, used, rows = [], 0, 0
    for file in job.reads_files(list_files([given])):
        for subject, predicate, target, modifier in _rows(file):
            rows += 1
            if (
                predicate in wanted
                and modifier != "not"
                and {subject, target}.isdisjoint(["", _NO_TERM])
            ):
                pairs += [(subject, target), *[(target, subject)] * (predicate in _BOTH_WAYS)]
                used += 1
    job.report.counts |= {"mappings_read": rows, "mappings_used": used}
    numbers = [ontology.ids.add_strings(pair[end] for pair in pairs) for end in (0, 1)]
    ends = np.stack(list(map(ontology.vocabulary.concepts, numbers)))
    ontology.mappings = np.unique(ends[:, (ends >= 0).all(axis=0) & (ends[0] != ends[1])], axis=1)
    ontology.kind = None if pairs else ontology.kind


def _rows(file: InputFile) -> Iterator[tuple[str, str, str, str]]:
    texts = (io.StringIO(own.decoded(), newline=None) for own in stretches(file, TextOptions()))
    lines = enumerate(itertools.chain.from_iterable(texts), 1)
    top, header = next(((i, own) for i, own in lines if _HEADER.match(own)), (0, ""))
    if not header:
        raise InputError(f"{file.name} is not SSSOM: it has no header with subject_id")
    separator = max("\t,;", key=header.count)
    reader = csv.reader(
        itertools.chain([header], (own for _, own in lines)), delimiter=separator, strict=True
    )
    try:
        columns = Columns(file.name, tuple(next(reader, ())))
        places = [columns.find(f"{name}_id") for name in ("subject", "predicate", "object")]
        modifiers = columns.matches("predicate_modifier")
        for row in (own for own in reader if "".join(own).strip()):
            if len(row) <= max(places) or any(row[len(columns) :]) or "\n" in "".join(row):
                raise csv.Error(f"{len(row)} field(s), not {len(columns)}, or a stray quote")
            subject, predicate, target = (row[place].strip() for place in places)
            modifier = "".join(row[place] for place in modifiers if place < len(row))
            yield curie(subject), _local(predicate), curie(target), modifier.strip().casefold()
    except csv.Error as error:
        raise InputError(f"{file.name}, line {top + reader.line_num - 1}: {error}") from None


def _local(predicate: str) -> str:
    return re.split("[:#]", predicate)[-1].casefold()
