"""Append events to a file or to standard output, and carry on when the disk is full."""

import contextlib
import logging
import os
import select
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from netwarden.errors import NetwardenError
from netwarden.events import Event
from netwarden.storage import refuse_stored
from netwarden.text import counted

log = logging.getLogger(__name__)


class EventLog:
    """Holds only whole lines, so that a reader never meets half an event."""

    def __init__(self, path: Path | None, encode: Callable[[Sequence[Event]], bytes]) -> None:
        self.path = None if str(path) == "-" else path
        self._encode = encode
        self._descriptor = self._open()
        self._lost = 0

    def close(self) -> None:
        self._tell_lost()
        os.close(self._descriptor)

    def reopen(self) -> None:
        """Follow the name to a new file, after the old one has been rotated away."""
        try:
            old, self._descriptor = self._descriptor, self._open()
        except NetwardenError as error:
            log.error("%s; the old file stays open", error)
        else:
            os.close(old)

    def write(self, events: Sequence[Event]) -> None:
        data, written = self._encode(events), 0
        try:
            while written < len(data):
                select.select([], [self._descriptor], [])  # standard output may be non-blocking
                written += os.write(self._descriptor, data[written:])
        except OSError as error:
            if isinstance(error, BrokenPipeError) and self.path is None:
                raise
            self._take_back(written - (data.rfind(b"\n", 0, written) + 1))
            if not self._lost:
                log.error(
                    "cannot write events to %s: %s", self.path or "standard output", error.strerror
                )
            self._lost += data.count(b"\n", written)
        else:
            if data:
                self._tell_lost()

    def _open(self) -> int:
        if self.path is None:
            return os.dup(sys.stdout.fileno())
        refuse_stored(self.path)
        try:
            return os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o640)
        except OSError as error:
            raise NetwardenError(f"cannot write {self.path}: {error.strerror}") from error

    def _take_back(self, count: int) -> None:
        if count:
            with contextlib.suppress(OSError):  # not a regular file
                os.ftruncate(self._descriptor, os.lseek(self._descriptor, -count, os.SEEK_CUR))

    def _tell_lost(self) -> None:
        if self._lost:
            log.warning("%s could not be written, and are lost", counted(self._lost, "event"))
            self._lost = 0
