"""The weights of NCBO's Resource Index. Scores are summed as integers, and so exactly."""

import math

import numpy as np

from mapside.core.cells import words
from mapside.kernels.expansion import LAST_WEIGHT
from mapside.kernels.links import SELF

NAME, SYNONYM, SUPPLIED, MAPPING = 10, 8, 8, 7
UNIT = 10**6  # a field's weight is a whole number of millionths
HEAVIEST_FIELD = 1000
VIA = ("self", "mapping", "ancestor")  # by level, from SELF on


def via(level: int) -> str:
    return VIA[min(level - SELF, len(VIA) - 1)]


def own_weight(match: str | None) -> int:
    return {"name": NAME, "synonym": SYNONYM}.get(match or "", SUPPLIED)


def ancestor_weight(level: int) -> int:
    """OMOP has ancestors at level 0, which weigh as parents do."""
    return math.floor(10 * math.exp(-0.2 * max(level, 1)) + 1)


# From SELF on, whose weight is each annotation's own.
BY_LEVEL = words([0, MAPPING, *map(ancestor_weight, range(LAST_WEIGHT + SELF + 1))])


def weights_of(levels: np.ndarray) -> np.ndarray:
    return np.asarray(BY_LEVEL.take(levels - SELF, mode="clip"))


def field_factor(weight: object) -> int | None:
    """None if it is no field weight."""
    try:
        factor = round(float(str(weight)) * UNIT)
    except (ValueError, OverflowError):
        return None
    return factor if 0 < factor <= HEAVIEST_FIELD * UNIT else None
