"""Gather frames that a program hands over one by one into batches."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from netwarden.capture.frames import ETHERNET_LINK, Frames
from netwarden.events import Event
from netwarden.records import SECOND

if TYPE_CHECKING:
    from netwarden.run import Run

_MOST_PACKETS = 4096
# Frames wait for so long of their own time. The second holds for those that come faster than they
# were captured, as from a file: a batch costs as much as a thousand frames.
_LIVE_WAIT, _RECORDED_WAIT = SECOND // 10, 5 * SECOND


class Feeder:
    """What stands behind `Pipeline.feed`, `flush` and `finish`. The first flush opens a run."""

    def __init__(self, open_run: Callable[[], Run], batch_size: int) -> None:
        self._open_run, self._most = open_run, min(_MOST_PACKETS, batch_size)
        self._run: Run | None = None
        self._frames: list[tuple[int, bytes]] = []
        self._link = ETHERNET_LINK
        self._began = 0  # when the first of the frames was fed

    def feed(self, frame: bytes, seconds: float | None, link: int) -> list[Event]:
        stamp = time.time_ns() if seconds is None else round(float(seconds) * 1e6) * 1000
        events = self.flush(None) if self._frames and self._is_due(stamp, link) else []
        if not self._frames:
            self._began = time.monotonic_ns()
        self._frames.append((stamp, bytes(frame)))
        self._link = link
        return events

    def _is_due(self, stamp: int, link: int) -> bool:
        span = stamp - self._frames[0][0]
        if link != self._link or len(self._frames) >= self._most or span >= _RECORDED_WAIT:
            return True
        return span >= _LIVE_WAIT and time.monotonic_ns() - self._began >= _LIVE_WAIT // 2

    def flush(self, seconds: float | None) -> list[Event]:
        self._run = self._run or self._open_run()
        frames, self._frames = Frames.of(self._frames, self._link), []
        return self._run.process(frames._replace(now=round((seconds or 0) * SECOND)))

    def finish(self) -> list[Event]:
        events = self.flush(None)
        run, self._run = self._run, None
        return events + (run.finish() if run else [])
