"""Say what a live run has lost, soon and without filling the log."""

import logging
import time
from collections.abc import Iterable

from netwarden.summary import Plugin
from netwarden.text import counted

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 30  # after a warning
_SLOW_SHARE, _SLOW_SECONDS = 0.5, 1.0  # a plugin that takes either between two looks is slow


class Losses:
    def __init__(self) -> None:
        self._packets = self._events = 0
        self._due = 0.0
        self._looked = time.monotonic()
        self._seconds: dict[str, float] = {}
        self._slow = ""

    def tell(
        self, packets: int, events: int, plugins: Iterable[Plugin], *, final: bool = False
    ) -> None:
        """Warn of what these totals have grown by."""
        self._find_slow(plugins)
        is_due = final or self._looked >= self._due
        if not is_due or (packets, events) == (self._packets, self._events):
            return
        if packets > self._packets:
            cause = f"plugin {self._slow} is slow" if self._slow else "they came too fast"
            log.warning(
                "%s were dropped unseen: %s", counted(packets - self._packets, "packet"), cause
            )
        if events > self._events:
            log.warning(
                "%s were lost: their reader is too slow", counted(events - self._events, "event")
            )
        self._packets, self._events, self._due = packets, events, self._looked + _PAUSE_SECONDS

    def _find_slow(self, plugins: Iterable[Plugin]) -> None:
        now, seconds = time.monotonic(), {plugin.name: plugin.seconds for plugin in plugins}
        if self._looked >= self._due:  # otherwise a name is kept for the next warning
            self._slow = ""
        slow_seconds = min(_SLOW_SECONDS, _SLOW_SHARE * (now - self._looked))
        for name, total in seconds.items():
            if total - self._seconds.get(name, 0) > slow_seconds:
                self._slow = name
        self._looked, self._seconds = now, seconds
