"""The figures in tables 5, 7 and 8 of Ming Hao's thesis, from Hadoop 0.20 on ten nodes."""

from mapside.experiments.findings import Chart, Series

_SPLIT = "Split, MB"


def _by_split(*values: float) -> Series:
    return dict(zip((64, 128, 256, 512, 1024), values, strict=True))


TASK_PARTS = Chart(
    "The thesis: a task's time",
    _SPLIT,
    "Seconds",
    {
        "overhead": _by_split(3.9, 3.8, 3.6, 3.5, 2.5),
        "table load": _by_split(28.3, 28.5, 28.7, 28.4, 28.1),
        "join": _by_split(10.1, 15.1, 25.5, 46.3, 86),
    },
    "stack",
)
_MEASURED = _by_split(1253.1, 726.7, 455.4, 321.8, 248.8)
JOB_TIME = Chart(
    "The thesis: job time, on 3 slots", _SPLIT, "Seconds", {"in each task": _MEASURED}, log=True
)
JOIN_SPEED = Chart(
    "The thesis: join speed",
    _SPLIT,
    "MB/s for each slot",
    {"in each task": _by_split(6.4, 8.5, 10, 11.1, 11.9)},
    log=True,
)
MODEL = Chart(
    "The thesis: its model",
    _SPLIT,
    "Seconds",
    {"measured": _MEASURED, "predicted": _by_split(1352, 757.6, 462, 312.8, 233.1)},
    log=True,
)
POWERS = Chart(
    "The thesis: by powers of ten, on 20 slots",
    "Left rows",
    "Seconds",
    {"in each task": {10**i: s for i, s in enumerate((49, 49, 47, 51, 78, 152, 473), 3)}},
    log=True,
)
# Its table has 22 s for 600 million rows, which is a misprint, and left out here.
_TASKS = {1: 4, 2: 7, 3: 10, 4: 14, 5: 17, 7: 24, 8: 27, 9: 30, 10: 34}
_SECONDS = 152, 175, 190, 215, 234, 376, 418, 454, 473
STEPS = Chart(
    "The thesis: in even steps, with the tasks for 20 slots",
    "Left rows",
    "Seconds",
    {"in each task": {step * 10**8: s for step, s in zip(_TASKS, _SECONDS, strict=True)}},
    marks={step * 10**8: str(tasks) for step, tasks in _TASKS.items()},
)
