"""The map task and the reduce task, as a worker runs them."""

import gc
import itertools
import operator
import pickle
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from mapside import task
from mapside.worker import frames
from mapside.worker.channel import Channel
from mapside.worker.frames import BadPair, Pair, Strings
from mapside.worker.keys import BadKey, encode
from mapside.worker.program import Functions, dumps, load_file, mapper_for, users_traceback

_FRAME = 1 << 20
_NONE_LEFT: Any = object()
_PER_KEY = 200  # bytes in the dictionary, and of its list


class Program(NamedTuple):
    path: str | None  # of a job file, which each worker loads for itself
    step: int
    pickled: bytes  # the functions that are not in that file

    def load(self) -> Functions:
        if self not in _programs:
            _programs[self] = (load_file(self.path)[self.step] if self.path else {}) | pickle.loads(
                self.pickled
            )
        return _programs[self]


class Step(NamedTuple):
    """What every task of one step needs to know."""

    program: Program
    files: dict[str, str]
    reduces: bool
    partitions: int  # 0 where the keys go by ranges
    sort_values: bool
    writes_lines: bool  # else pickled pairs
    buffer: int


class Outcome(NamedTuple):
    counters: dict[str, int]
    records: int = 0
    failure: str | None = None
    where: Any = None  # the frame and the record in it, or words for it


class Shuffled(NamedTuple):
    keys: Strings
    values: Strings  # each a pickle of a key and some of its values
    partitions: list[int]


_programs: dict[Any, Functions] = {}


class _Task:
    def __init__(self, step: Step, channel: Channel) -> None:
        self.step, self.channel = step, channel
        self.functions: Functions = {}
        self.records = 0

    def run(self) -> Outcome:
        task.current.counters, task.current.files = {}, self.step.files
        gc.set_threshold(200_000, 100, 100)  # grouping makes many lists, and no garbage
        try:
            self.functions = self.step.program.load()
            self.work()
        except (BadKey, BadPair) as error:
            return Outcome({}, 0, str(error))
        except (Exception, SystemExit) as error:
            return Outcome({}, 0, users_traceback(error), self.where())
        return Outcome(task.current.counters, self.records)

    def work(self) -> None:
        raise NotImplementedError

    def where(self) -> Any:
        raise NotImplementedError

    def hooked(self, name: str, yielded: Iterable[Any]) -> Iterator[Pair]:
        """The pairs of each call, between those of the hooks."""

        def hook(which: str) -> Iterator[Any]:
            if which in self.functions:
                yield self.functions[which]()

        calls = itertools.chain(hook(f"{name}_setup"), yielded, hook(f"{name}_teardown"))
        return itertools.chain.from_iterable(map(_checked, calls))

    def write(self, pairs: Iterator[Pair]) -> None:
        waiting: list[Pair] = []
        size = 0
        for some, more in itertools.chain(frames.in_lists(pairs), [([], _FRAME)]):
            waiting += some
            if (size := size + more) >= _FRAME and waiting:
                data = frames.key_value_lines(waiting) if self.step.writes_lines else dumps(waiting)
                self.channel.send((data, len(waiting)))
                waiting, size = [], 0


def _checked(yielded: Any) -> Iterable[Pair]:
    if isinstance(yielded, tuple | str | dict):  # its items might pass for pairs
        raise TypeError(f"yield pairs or return a list of them, not a {type(yielded).__name__}")
    return () if yielded is None else yielded


class _Map(_Task):
    def __init__(self, step: Step, channel: Channel, input: int) -> None:
        super().__init__(step, channel)
        self._input = input
        self._place: Callable[[], Any] = lambda: None

    def work(self) -> None:
        pairs = self.hooked("mapper", itertools.chain.from_iterable(self._calls()))
        self._group(pairs) if self.step.reduces else self.write(pairs)

    def where(self) -> Any:
        return self._place()

    def _calls(self) -> Iterator[Iterator[Any]]:
        mapper = mapper_for(self.functions, self._input) or (lambda key, value: [(key, value)])
        for number, (name, frame) in enumerate(self.channel.frames()):
            task.current.input_name = name
            keys, values = frame.records()
            self.records += (count := len(values))
            unread = iter(values)
            self._place = lambda: (number, count - 1 - operator.length_hint(unread))  # noqa: B023
            yield map(mapper, keys, unread)
        self._place = lambda: None

    def _group(self, pairs: Iterator[Pair]) -> None:
        """Equal keys meet here first, so each is encoded and sent once for many values."""
        groups: defaultdict[Any, list[Any]] = defaultdict(list)
        immutable, count, values_size, key_size = frames.IMMUTABLE, 1, 0, 0
        while True:
            value = key = _NONE_LEFT
            for key, value in itertools.islice(pairs, count):
                try:
                    groups[key].append(
                        value if type(value) in immutable else frames.snapshot(value)
                    )
                except TypeError:
                    encode(key)  # which tells of a key that is a list or a dictionary
                    raise
            if key is _NONE_LEFT:
                return self._send(self._combined(groups))
            size = 8 if type(value) is int and 0 <= value <= 256 else 8 + frames.weight(value)
            values_size, key_size = (
                values_size + count * size,
                (7 * key_size + frames.weight(key)) // 8,
            )
            count = frames.next_count(count, size + key_size)
            if values_size + len(groups) * (key_size + _PER_KEY) > self.step.buffer:
                self._combined(groups)
                values_size = size * sum(map(len, groups.values()))
                if values_size + len(groups) * (key_size + _PER_KEY) > self.step.buffer * 0.8:
                    self._send(groups)
                    groups.clear()
                    values_size = 0

    def _combined(self, groups: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
        if combiner := self.functions.get("combiner"):
            place = self._place
            self._place = lambda: f"in the combiner, at the key {key!r:.80}"
            for key, values in groups.items():
                if len(values) > 1:
                    combined = groups[key] = []
                    for same, value in _checked(combiner(key, iter(values))):
                        if same != key:
                            raise BadPair(
                                f"the combiner changed the key {key!r:.60} to {same!r:.60}"
                            )
                        combined.append(
                            value if type(value) in frames.IMMUTABLE else frames.snapshot(value)
                        )
            self._place = place
        return groups

    def _send(self, groups: dict[Any, list[Any]]) -> None:
        keys: list[bytes] = []
        values: list[bytes] = []
        partitions: list[int] = []
        size = 0
        for key, own in groups.items():
            encoded = encode(key)
            partition = self._partition(key, encoded) if self.step.partitions else 0
            for some in ([value] for value in own) if self.step.sort_values else [own] * bool(own):
                keys.append(encoded + encode(some[0]) if self.step.sort_values else encoded)
                values.append(data := dumps((key, some)))
                partitions.append(partition)
                if (size := size + len(data) + 100) > _FRAME:
                    self.channel.send(Shuffled(Strings.of(keys), Strings.of(values), partitions))
                    keys, values, partitions, size = [], [], [], 0
        if keys:
            self.channel.send(Shuffled(Strings.of(keys), Strings.of(values), partitions))

    def _partition(self, key: Any, encoded: bytes) -> int:
        count = self.step.partitions
        if "partitioner" not in self.functions:
            return zlib.crc32(encoded) % count
        place, self._place = self._place, lambda: f"in the partitioner, at the key {key!r:.80}"
        partition = self.functions["partitioner"](key, count)
        self._place = place
        if not hasattr(partition, "__index__") or not 0 <= partition < count:
            raise BadPair(
                f"the partitioner gave {partition!r:.60}, not a number from 0 to {count - 1}"
            )
        return int(partition)


class _Reduce(_Task):
    _key: tuple[Any, ...] = ()

    def work(self) -> None:
        self.write(self.hooked("reducer", self._calls()))

    def where(self) -> Any:
        return f"in the reducer, at the key {self._key[0]!r:.80}" if self._key else None

    def _calls(self) -> Iterator[Any]:
        reducer, flatten, second = (
            self.functions["reducer"],
            itertools.chain.from_iterable,
            operator.itemgetter(1),
        )
        records = map(pickle.loads, flatten(map(Strings.each, self.channel.frames())))
        for key, group in itertools.groupby(records, operator.itemgetter(0)):
            self._key = (key,)
            self.records += 1
            yield reducer(key, flatten(map(second, group)))
        self._key = ()


def map_task(step: Step, input: int, channel: Channel) -> Outcome:
    return _Map(step, channel, input).run()


def reduce_task(step: Step, channel: Channel) -> Outcome:
    return _Reduce(step, channel).run()
