"""Whom the detectors have flagged, and when."""

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Address, to_halves
from netwarden.events import Alert
from netwarden.records import SECOND, Records

_CAPACITY = 4096  # pairs of offender and victim; the one flagged longest ago goes first
_BEFORE = 60 * SECOND  # an offence may have begun before the flows that a detector counted
_AFTER = 600 * SECOND  # detectors repeat an alert at about this pace while the attack lasts

Pair = tuple[Address | None, Address | None]


@dataclass(slots=True)
class _Span:
    since: int
    until: int


class Flagged:
    """An alert counts only once `advance` has passed its time, so batches' ends change nothing."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, str, int, Alert]] = []
        self._serial = itertools.count()
        self._spans: dict[Pair, _Span] = {}

    def add(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if alert.offender or alert.victim:
                heapq.heappush(self._waiting, (alert.time, alert.plugin, next(self._serial), alert))

    def advance(self, now: int) -> None:
        while self._waiting and self._waiting[0][0] < now:
            time, *_, alert = heapq.heappop(self._waiting)
            pair, since = (alert.offender, alert.victim), (alert.since or time) - _BEFORE
            before = self._spans.pop(pair, None)
            self._spans[pair] = _Span(min(since, before.since) if before else since, time + _AFTER)
            if len(self._spans) > _CAPACITY:
                del self._spans[next(iter(self._spans))]

    def holds(self, client: Address, server: Address, now: int) -> bool:
        """Return whether traffic between the two is part of a recent alert."""
        pairs = (client, server), (server, client), (client, None), (None, server), (None, client)
        return any(pair in self._spans and now <= self._spans[pair].until for pair in pairs)

    def covers(self, sightings: Records) -> NDArray[np.bool_]:
        """Return which sightings may be part of an offence."""
        covered = np.zeros(len(sightings), bool)
        src, dest = sightings["src_lo"].copy(), sightings["dest_lo"].copy()
        for (offender, victim), span in self._spans.items():
            named = [to_halves(address) for address in (offender, victim) if address]
            rows = np.flatnonzero((src == named[0][1]) | (dest == named[0][1]))
            near = sightings.take(rows)
            hit = (near["time"] >= span.since) & (near["start"] <= span.until)
            for hi, lo in named:
                is_client = (near["src_hi"] == hi) & (near["src_lo"] == lo)
                hit &= is_client | ((near["dest_hi"] == hi) & (near["dest_lo"] == lo))
            covered[rows[hit]] = True
        return covered
