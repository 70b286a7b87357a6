"""Sum traffic and alerts into time series, one sample for each step of the packets' clock.

Samples are aligned to the clock, so that those of two runs line up. One is finished by the first
packet, or live by the first tick, after it: only then is it known whether a silence was a gap.
"""

import bisect
import functools
import heapq
import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from netwarden.addresses import Address, parse_network
from netwarden.batch import Batch, read_only
from netwarden.context import Context
from netwarden.events import Alert, Severity
from netwarden.records import OPENED, SECOND
from netwarden.settings import Count, Settings

PACKETS, BYTES, FLOWS, SITUATION = CORE_SERIES = ("packets", "bytes", "flows", "situation")
THREAT_BASE = 10.0  # a notice weighs 1, and each severity above it this many times the last
MOST_SERIES = 64
MOST_ATTACKS = 10_000  # in one sample; the index is far past any alarm by then

_network = functools.cache(parse_network)

Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class SeriesSettings(Settings, frozen=True):
    """The section `series`."""

    # A minute evens out single transfers, and still shows a surge while it matters.
    step_seconds: Annotated[float, msgspec.Meta(ge=0.001, le=86_400)] = 60.0
    # A capture that is silent for longer than this many steps was not being recorded.
    gap_steps: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 2
    # Samples of each series that are kept for the report: two weeks of minutes.
    kept: Count = 20_160
    # How much an attack counts in the situation index, by the victim's network and port. Else 1.
    host_importance: dict[str, Weight] = msgspec.field(default_factory=dict)
    service_importance: dict[int, Weight] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        for network in self.host_importance:
            _network(network)

    def importance_of(self, host: Address | None) -> float:
        """Return the weight of the narrowest network that holds the host."""
        weights = ((_network(name), weight) for name, weight in self.host_importance.items())
        holding = [(each.prefixlen, weight) for each, weight in weights if host and host in each]
        return max(holding, default=(0, 1.0))[1]


@dataclass(frozen=True)
class Measure:
    """Amounts to add to a series, at the `times` of the batch's records. By default each is 1."""

    series: str
    times: ArrayLike
    amounts: ArrayLike = 1.0

    def check(self) -> None:
        if not isinstance(self.series, str) or self.series in CORE_SERIES:
            raise ValueError(f"a plugin's series cannot be called {self.series!r}")
        times, amounts = self.columns()
        if times.ndim != 1 or not np.isfinite(amounts).all():
            raise ValueError(f"series {self.series} needs a column of times and finite amounts")

    def columns(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        times = np.atleast_1d(np.asarray(self.times, np.int64))
        return times, np.broadcast_to(np.asarray(self.amounts, np.float64), times.shape)


@dataclass(frozen=True)
class Samples:
    """Sums of a series: `values[i]` covers `step` nanoseconds from `times[i]`.

    A step that was not observed from start to end has no sample. `end` is when the last sample was
    known to be finished, and so the time for an alert about it.
    """

    series: str
    step: int
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    end: int


class Situation:
    """The attacks of one step. Each counts once, however often it is raised."""

    def __init__(self) -> None:
        self._threats: dict[tuple[Address | None, int | None, Hashable], float] = {}

    def add(
        self, victim: Address | None, port: int | None, attack: Hashable, severity: int
    ) -> None:
        key = (victim, port, attack)
        if len(self._threats) < MOST_ATTACKS or key in self._threats:
            threat = THREAT_BASE ** max(Severity.NOTICE - severity, 0)
            self._threats[key] = max(self._threats.get(key, 0.0), threat)

    def index(self, settings: SeriesSettings) -> float:
        """Sum the threats from service to host to network, each level by its importance."""
        hosts: defaultdict[Address | None, float] = defaultdict(float)
        for (victim, port, _), threat in self._threats.items():
            hosts[victim] += threat * settings.service_importance.get(port or 0, 1.0)
        return math.fsum(threat * settings.importance_of(host) for host, threat in hosts.items())


class _Sums:
    """What has come in for one step."""

    def __init__(self) -> None:
        self.amounts: defaultdict[str, float] = defaultdict(float)
        self.situation = Situation()


class _OpenSteps(dict[int, _Sums]):
    """The steps that are not finished, by number. One batch of a sparse capture has thousands."""

    def __init__(self) -> None:
        self._numbers: list[int] = []  # a heap

    def __missing__(self, number: int) -> _Sums:
        heapq.heappush(self._numbers, number)
        return self.setdefault(number, _Sums())

    def drop_before(self, number: int) -> None:
        while self._numbers and self._numbers[0] < number:
            del self[heapq.heappop(self._numbers)]


class Series:
    """The series of one run."""

    def __init__(self, settings: SeriesSettings, context: Context) -> None:
        self._settings = settings
        self._context = context
        self._step = round(settings.step_seconds * SECOND)
        self._open = _OpenSteps()
        self._firsts: dict[str, float] = dict.fromkeys(CORE_SERIES, -math.inf)
        self._kept: dict[str, deque[tuple[int, float]]] = {}
        self._heard: int | None = None  # the latest packet or tick
        self._listening_since = 0  # the end of the latest gap

    def advance(
        self, batch: Batch, alerts: Sequence[Alert], measures: Iterable[Measure]
    ) -> list[Samples]:
        """Take in a batch, and return what it finishes, cut in the same way at any batch size."""
        for alert in alerts:
            attack = (alert.kind, alert.offender, alert.offender_mac, alert.subject)
            situation = self._open[alert.time // self._step].situation
            situation.add(alert.victim, alert.port, attack, alert.severity)
        for measure in measures:
            self._add_measure(measure, batch.end)
        flows, packets = batch.flows.array, batch.packets.array
        for number, part in self._steps(flows["time"]):
            self._open[number].amounts[FLOWS] += np.count_nonzero(flows["event"][part] == OPENED)
        finished: list[Samples] = []
        times = packets["time"]
        for number, part in self._steps(times):
            finished += self._hear(int(times[part.start]))
            self._heard = int(times[part.stop - 1])
            amounts = self._open[number].amounts
            amounts[PACKETS] += part.stop - part.start
            amounts[BYTES] += int(batch.lengths[part].sum(dtype=np.int64))
        if self._context.live:
            finished += self._hear(batch.end)
        return finished

    def history(self) -> dict[str, Samples]:
        """Return the latest samples of each series, with those that cover only part of a step."""
        rows = {name: list(kept) for name, kept in self._kept.items()}
        if self._heard is not None:
            number = self._heard // self._step
            for name, value in self._values(number, self._open[number]):
                rows.setdefault(name, []).append((number, value))
        return {name: self._samples(name, each, self._heard or 0) for name, each in rows.items()}

    def _steps(self, times: NDArray[np.int64]) -> Iterator[tuple[int, slice]]:
        """Yield the number and the rows of each step that has any of these sorted times."""
        first = 0
        while first < len(times):
            number = int(times[first]) // self._step
            stop = len(times)
            if int(times[-1]) // self._step > number:
                stop = bisect.bisect_left(times, (number + 1) * self._step, first)
            yield number, slice(first, stop)
            first = stop

    def _add_measure(self, measure: Measure, latest: int) -> None:
        name = measure.series
        if name not in self._firsts and len(self._firsts) >= MOST_SERIES:
            self._context.counts["series.refused_measures"] += 1
            return
        times, amounts = measure.columns()
        order = np.argsort(times, kind="stable")
        for number, part in self._steps(np.minimum(times[order], latest)):
            self._firsts[name] = min(self._firsts.get(name, number), number)
            sums = self._open[number].amounts
            # Added one by one, so that rounding does not depend on where batches end.
            sums[name] = float(np.append(sums[name], amounts[order[part]]).cumsum()[-1])

    def _hear(self, now: int) -> list[Samples]:
        """Finish the steps before the one that holds `now`."""
        before, self._heard = self._heard, now
        if before is None:
            self._listening_since = now
            return []
        first, current = before // self._step, now // self._step
        if first == current:
            return []
        gap = now - before > self._settings.gap_steps * self._step
        whole: dict[str, list[tuple[int, float]]] = {}
        for number in [first] if gap else range(first, current):
            for name, value in self._values(number, self._open[number]):
                if name not in self._kept:
                    self._kept[name] = deque(maxlen=self._settings.kept)
                self._kept[name].append((number, value))
                if not gap and number * self._step >= self._listening_since:
                    whole.setdefault(name, []).append((number, value))
        if gap:
            self._listening_since = now
        self._open.drop_before(current)
        return [self._samples(name, rows, now) for name, rows in whole.items()]

    def _values(self, number: int, sums: _Sums) -> Iterator[tuple[str, float]]:
        sums.amounts[SITUATION] = sums.situation.index(self._settings)
        for name in (*CORE_SERIES, *sorted(self._firsts.keys() - CORE_SERIES)):
            if number >= self._firsts[name]:
                yield name, sums.amounts[name]

    def _samples(self, name: str, rows: Sequence[tuple[int, float]], end: int) -> Samples:
        times = np.array([number * self._step for number, _ in rows], np.int64)
        values = np.array([value for _, value in rows], np.float64)
        return Samples(name, self._step, read_only(times), read_only(values), end)
