"""Sum an EVE log, ours or Suricata's, into a series."""

import codecs
import datetime
import functools
import ipaddress
import logging
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from netwarden import NetwardenError
from netwarden.records import SECOND
from netwarden.series import BYTES, FLOWS, PACKETS, SITUATION, SeriesSettings, Situation
from netwarden_learning import files
from netwarden_learning.series.timeline import (
    Floats,
    Integers,
    Timeline,
    choose_step,
    on_steps,
    require_few_steps,
)

log = logging.getLogger(__name__)

LONGEST_LINE = 16 << 20
MOST_FLOWS, MOST_ALERTS = 20_000_000, 2_000_000  # they are kept until the step is known
MOST_EMPTY_LINES = 10_000  # in a row

Amount = Annotated[int, msgspec.Meta(ge=0)]


class _Flow(msgspec.Struct):
    start: str
    end: str | None = None
    pkts_toserver: Amount = 0
    pkts_toclient: Amount = 0
    bytes_toserver: Amount = 0
    bytes_toclient: Amount = 0


class _Alert(msgspec.Struct):
    signature_id: int = 0
    severity: Annotated[int, msgspec.Meta(ge=1)] = 3


class _Event(msgspec.Struct):
    timestamp: str
    event_type: str
    src_ip: str | None = None
    dest_ip: str | None = None
    dest_port: int | None = None
    flow: msgspec.Raw = msgspec.Raw(b"null")  # an alert has a smaller one
    alert: _Alert | None = None


class _Log:
    """What a log's events have to say about traffic and attacks. Times are seconds."""

    def __init__(self) -> None:
        self.first, self.last = math.inf, -math.inf
        self.flows = array("d")  # of each: start, end, packets, bytes
        self.alerts: list[tuple[float, _Event, _Alert]] = []

    def add(self, line: bytes) -> None:
        event = _EVENTS.decode(line)
        if event.event_type == "forecast":  # which bears a time to come
            return
        time = _seconds(event.timestamp)
        self.first, self.last = min(self.first, time), max(self.last, time)
        if event.event_type == "alert" and event.alert:
            _address(event.dest_ip)
            event.flow = msgspec.Raw()  # lets go of the line
            self.alerts.append((time, event, event.alert))
        elif event.event_type == "flow":
            flow = _FLOWS.decode(event.flow)
            start, end = _seconds(flow.start), _seconds(flow.end or flow.start)
            packets = flow.pkts_toserver + flow.pkts_toclient
            size = flow.bytes_toserver + flow.bytes_toclient
            self.flows.extend((start, max(start, end), float(packets), float(size)))


_EVENTS, _FLOWS = msgspec.json.Decoder(_Event), msgspec.json.Decoder(_Flow)


def read_eve(
    path: Path, series: str | None, step: float | None, settings: SeriesSettings
) -> Timeline:
    found = _read(path)
    name = series or (PACKETS if found.flows else SITUATION)
    if name not in (PACKETS, BYTES, FLOWS, SITUATION):
        raise NetwardenError(
            f"an EVE log gives {PACKETS}, {BYTES}, {FLOWS} or {SITUATION}, not {name}"
        )
    if not found.flows and (name != SITUATION or found.first > found.last):
        raise NetwardenError("it has no flow events; `netwarden replay --flows` writes them")
    flows = np.frombuffer(found.flows).reshape(-1, 4)
    times = np.array([found.first, found.last]) if name == SITUATION else flows[:, :2]
    step = step or choose_step(np.ptp(times))
    first, last = int(times.min() // step), int(times.max() // step)
    require_few_steps(last - first)
    if name == SITUATION:
        # A log is silent when all is well, so here silence is no gap.
        values, kept = np.zeros(last - first + 1), np.arange(last - first + 1)
        for place, situation in _situations(found, step).items():
            values[place - first] = situation.index(settings)
    else:
        spans = flows[:, :2] / step - first
        covered = _spread(spans, np.ones(len(flows)), last - first + 1) > 0
        kept = _observed(np.flatnonzero(covered), settings.gap_steps)
        amounts = {PACKETS: flows[:, 2], BYTES: flows[:, 3], FLOWS: np.ones(len(flows))}[name]
        values = _spread(spans[:, [0, 0]] if name == FLOWS else spans, amounts, len(covered))
    return on_steps(name, kept + first, values[kept], round(step * SECOND))


def _read(path: Path) -> _Log:
    found, latest = _Log(), 0
    for number, line in enumerate(_lines(path), 1):
        try:
            if not line.isspace():
                found.add(line.removeprefix(codecs.BOM_UTF8))
                latest = number
        except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
            if len(line) >= LONGEST_LINE:
                raise NetwardenError(f"line {number} is over {LONGEST_LINE >> 20} MiB") from error
            if line.endswith(b"\n") or number == 1:
                raise NetwardenError(f"line {number} is not an EVE event: {error}") from error
            log.warning("the last line is cut off, as in a log that is still being written")
        if number - latest > MOST_EMPTY_LINES:
            raise NetwardenError(f"over {MOST_EMPTY_LINES:,} empty lines follow line {latest}")
        if len(found.flows) > 4 * MOST_FLOWS or len(found.alerts) > MOST_ALERTS:
            raise NetwardenError(
                f"line {number}: a log may have {MOST_FLOWS:,} flows and {MOST_ALERTS:,} alerts"
            )
    return found


def _lines(path: Path) -> Iterator[bytes]:
    with files.opened(path) as file:
        yield from iter(lambda: file.readline(LONGEST_LINE), b"")


def _seconds(written: str) -> float:
    moment = datetime.datetime.fromisoformat(written)
    if not 1970 <= moment.year < 2200:
        raise ValueError(f"the year {moment.year} is out of range")
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


@functools.lru_cache(maxsize=1 << 16)
def _address(text: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    return ipaddress.ip_address(text) if text else None


def _situations(found: _Log, step: float) -> dict[int, Situation]:
    situations: defaultdict[int, Situation] = defaultdict(Situation)
    for time, event, alert in found.alerts:
        attack = (alert.signature_id, event.src_ip)
        victim = _address(event.dest_ip)
        situations[int(time // step)].add(victim, event.dest_port, attack, alert.severity)
    return situations


def _spread(spans: Floats, amounts: Floats, count: int) -> Floats:
    """Share each amount out evenly over its span, given in steps, and sum by step."""
    begin, end = np.clip(spans, 0, np.nextafter(count, 0)).T
    first, last = begin.astype(np.int64), end.astype(np.int64)
    brief = first == last
    rate = np.where(brief, 0, amounts / np.where(brief, 1, end - begin))
    head = np.where(brief, amounts, rate * (first + 1 - begin))
    sums = np.bincount(first, head, count) + np.bincount(last, rate * (end - last), count)
    long = last - first > 1
    starts, stops = first[long] + 1, last[long]
    between = (
        np.bincount(starts, rate[long], count) - np.bincount(stops, rate[long], count)
    ).cumsum()
    # Where no flow runs, the sum of the rates must be 0 and not what rounding has left.
    running = (np.bincount(starts, minlength=count) - np.bincount(stops, minlength=count)).cumsum()
    shares: Floats = sums + np.where(running > 0, between, 0)
    return shares


def _observed(covered: Integers, gap_steps: int) -> Integers:
    """Return the steps of each stretch between gaps, without the partial ones at its ends."""
    stretches = np.split(covered, np.flatnonzero(np.diff(covered) > gap_steps) + 1)
    return np.concatenate([np.arange(each[0] + 1, each[-1]) for each in stretches])
