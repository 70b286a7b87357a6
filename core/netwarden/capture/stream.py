"""The bytes of a capture: from a file or a pipe, compressed or not."""

import gzip
import io
import os
import select
import stat
import sys
from typing import Any, Literal

from netwarden.errors import NetwardenError

STANDARD_INPUT = "-"
_PIPE_PATIENCE = 0.05  # seconds to wait for more before handing on what a pipe has given

_COMPRESSIONS: dict[bytes, Literal["gz", "zst", "xz", "bz2"]] = {
    b"\x1f\x8b": "gz",
    b"\x28\xb5\x2f\xfd": "zst",
    b"\xfd7zXZ\x00": "xz",
    b"BZh": "bz2",
}


class Stream:
    """An open capture. A read that fails ends it, with the cause in `fault`."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.fault = ""
        self.ended = False
        self.position = 0  # bytes taken from a plain file, before decompression
        self._given = 0
        try:
            source = os.dup(sys.stdin.fileno()) if path == STANDARD_INPUT else path
            self._raw = io.FileIO(source)
            if self._raw.isatty():
                raise NetwardenError(f"{self.name} is a terminal; pipe a capture into it")
            self.regular = stat.S_ISREG(os.fstat(self._raw.fileno()).st_mode)
            self._file: Any = io.BufferedReader(self._raw)
            self._decompress()
        except OSError as error:
            raise NetwardenError(f"cannot read {self.name}: {error.strerror or error}") from error

    def _decompress(self) -> None:
        start = self._file.peek(8)  # go by content, because extensions lie
        kind = next(
            (each for magic, each in _COMPRESSIONS.items() if start.startswith(magic)), None
        )
        # xopen's gzip is three times as fast as Python's, but loses its last read at a cut.
        self._may_reread = kind == "gz" and self.regular
        if kind == "gz" and not self.regular:
            self._file = gzip.GzipFile(fileobj=self._file)
        elif kind:
            from xopen import xopen

            self._file = xopen(self._file, "rb", threads=0, format=kind)

    def fill(self, buffer: memoryview) -> int:
        """Read until the buffer is full, the stream ends or a pipe runs dry. Return the count."""
        filled = 0
        try:
            while filled < len(buffer) and not self.ended:
                if filled and not self.regular and self._dry():
                    break
                count = self._read(buffer[filled:])
                filled += count
                self.ended = not count
        except Exception as error:  # each decompressor has errors of its own
            self.ended, self.fault = True, str(error)
        self.position = self._raw.tell() if self.regular else 0
        return filled

    def _read(self, buffer: memoryview) -> int:
        try:
            count: int = self._file.readinto1(buffer)
        except Exception:
            if not self._may_reread:
                raise
            self._raw.seek(0)
            self._may_reread, self._spent = False, self._file  # dropping it would close the file
            self._file = gzip.GzipFile(fileobj=self._raw)
            self._file.seek(self._given)
            count = self._file.readinto1(buffer)
        self._given += count
        return count

    def _dry(self) -> bool:
        return os.name == "posix" and not select.select([self._raw], [], [], _PIPE_PATIENCE)[0]

    def close(self) -> None:
        self._file.close()
        self._raw.close()
