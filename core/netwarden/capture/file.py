"""Read one pcap or pcapng file, as far as it is sound."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from netwarden.batch import read_only
from netwarden.capture import scan
from netwarden.capture.frames import Frames
from netwarden.capture.magic import PCAP_KINDS, PCAPNG_MAGIC
from netwarden.capture.stream import Stream
from netwarden.errors import NetwardenError
from netwarden.memory import Pool
from netwarden.records import PACKET
from netwarden.text import counted

MOST_INTERFACES = 65_536  # in one section

_PCAP_HEADER = 24
_LEAST_READ = 4096  # bytes
_FILL = 0.97  # of a batch, so that a read seldom holds more packets than one
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"7z\xbc\xaf": "a 7z archive; unpack it first",
    b"\x04\x22\x4d\x18": "compressed with lz4; pipe it through `lz4 -dc`",
    b"GMBU": "a Network Monitor file; convert it with `editcap -F pcapng`",
    b"snoop": "a snoop file; convert it with `editcap -F pcapng`",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}
_CROWDED = -1  # beside the reasons for which a scan stops
_DAMAGE = {
    _CROWDED: f"a section describes more than {MOST_INTERFACES:,} interfaces",
    scan.NEEDS_BYTES: "it ends in the middle of a record",
    scan.BAD_LENGTH: "a record has an impossible length (the most is 1 MiB, and 16 MiB in pcapng)",
    scan.BAD_INTERFACE: "a packet names an interface that the file does not describe",
}


class NotACaptureError(NetwardenError):
    """The file is of another kind."""


@dataclass
class Buffers:
    """The memory that the files of one run share."""

    most_packets: int  # in a batch
    most_bytes: int
    data: Pool = field(default_factory=Pool)
    packets: Pool = field(default_factory=Pool)


class CaptureFile:
    """Iterating gives the file's frames. Afterwards `damage` says if something cut them short."""

    def __init__(self, path: str, buffers: Buffers) -> None:
        self.stream = Stream(path)
        self.buffers = buffers
        self.damage = ""
        self._count = 0
        self._data = np.zeros(0, np.uint8)
        self._cursors = np.zeros(1, scan.CURSOR)
        self._cursor = self._cursors[0]
        self._interfaces = np.zeros(0, scan.INTERFACE)
        self._described = 0  # of those; the rest is room for more
        try:
            self._read_header()
            if self.stream.ended:
                self.stream.close()
        except BaseException:
            self.stream.close()
            raise

    def _read_header(self) -> None:
        while len(self._data) < _PCAP_HEADER and not self.stream.ended:
            self._refill(np.empty(_LEAST_READ, np.uint8))
        start = self._data[:_PCAP_HEADER].tobytes()
        if start.startswith(PCAPNG_MAGIC):
            return
        for order in "<>":
            (magic,) = struct.unpack(f"{order}I", start[:4].ljust(4))
            if magic in PCAP_KINDS and len(start) < _PCAP_HEADER:
                raise NetwardenError(f"{self.stream.name} is cut short inside its header")
            if magic in PCAP_KINDS:
                ticks, self._cursor["record_header"] = PCAP_KINDS[magic]
                snap, link = struct.unpack(f"{order}II", start[16:])
                self._interfaces = np.array([(link & 0xFFFF, snap, ticks, 0)], scan.INTERFACE)
                self._described = 1
                self._cursor["at"], self._cursor["big_endian"] = _PCAP_HEADER, order == ">"
                return
        if self.stream.fault:
            raise NetwardenError(f"cannot read {self.stream.name}: {self.stream.fault}")
        raise NotACaptureError(f"{self.stream.name} is not a capture: {_what_else(start)}")

    def __iter__(self) -> Iterator[Frames]:
        try:
            status, batch_bytes = scan.FULL, self.buffers.most_bytes
            while True:
                rest = len(self._data) - self._cursor["at"]
                # A pipe may be slow to say more, so it is asked only when nothing else is left.
                low = self.stream.regular and rest < batch_bytes // 2
                if (low or status == scan.NEEDS_BYTES) and not self.stream.ended:
                    self._read_on(batch_bytes)
                began = self._cursor["at"]
                frames, status = self._scan()
                if count := len(frames.packets):
                    self._count += count
                    batch_bytes = self._bytes_for_batch((self._cursor["at"] - began) / count)
                    yield frames
                del frames  # so that its memory is free for the next ones
                if status != scan.FULL and (status != scan.NEEDS_BYTES or self.stream.ended):
                    return self._explain(status)
        finally:
            self.stream.close()

    def _bytes_for_batch(self, bytes_a_packet: float) -> int:
        """A batch costs the plugins a millisecond however small, so each read should give one."""
        return min(int(bytes_a_packet * self.buffers.most_packets * _FILL), self.buffers.most_bytes)

    def _read_on(self, wanted: int) -> None:
        size = max(wanted, int(self._cursor["needed"]), _LEAST_READ)
        buffer = self.buffers.data.take(max(size, self.buffers.most_bytes), np.dtype(np.uint8))
        self._refill(buffer[:size])
        if self.stream.ended:  # at once, as thousands of small files may overlap
            self.stream.close()

    def _refill(self, buffer: np.ndarray) -> None:
        rest = self._data[self._cursor["at"] :]
        buffer[: len(rest)] = rest
        self._data = buffer[: len(rest) + self.stream.fill(buffer[len(rest) :].data)]
        self._cursor["at"] = 0

    def _scan(self) -> tuple[Frames, int]:
        packets, count = self.buffers.packets.take(self.buffers.most_packets, PACKET), 0
        data = read_only(self._data)
        while True:
            interfaces = self._interfaces[: self._described]
            found, status = scan.scan(data, self._cursors, interfaces, packets[count:])
            count += found
            if status != scan.DESCRIPTION:
                return Frames(data, packets[:count]), status
            if not self._describe():
                return Frames(data, packets[:count]), scan.BAD_LENGTH
            if self._described > MOST_INTERFACES:
                return Frames(data, packets[:count]), _CROWDED
            self._cursor["at"] += self._cursor["needed"]

    def _describe(self) -> bool:
        """Take in the section header or interface at the cursor. Return whether it is sound."""
        block = self._data[self._cursor["at"] :][: self._cursor["needed"] - 4].tobytes()
        order = ">" if self._cursor["big_endian"] else "<"
        if block.startswith(PCAPNG_MAGIC):
            self._described = 0
            return block[8:12] == struct.pack(f"{order}I", 0x1A2B3C4D)
        if self._described == len(self._interfaces):
            self._interfaces = np.resize(self._interfaces, 2 * self._described + 1)
        try:
            self._interfaces[self._described] = _read_interface(block, order)
        except (struct.error, OverflowError):
            return False
        self._described += 1
        return True

    def _explain(self, status: int) -> None:
        whole = status == scan.NEEDS_BYTES and self._cursor["at"] == len(self._data)
        cause = "" if whole else _DAMAGE[status]
        if self.stream.fault and status == scan.NEEDS_BYTES:
            cause = self.stream.fault
        if cause:
            kind = "cut short" if status == scan.NEEDS_BYTES else "damaged"
            self.damage = (
                f"{self.stream.name} is {kind} after {counted(self._count, 'packet')}: {cause}"
            )


def _read_interface(block: bytes, order: str) -> tuple[int, int, int, int]:
    link, _, snap = struct.unpack_from(f"{order}HHI", block, 8)
    ticks, offset, at = 10**6, 0, 16
    while at + 4 <= len(block):
        code, size = struct.unpack_from(f"{order}HH", block, at)
        if code == 0:
            break
        if code == _TIME_RESOLUTION:
            (power,) = struct.unpack_from("B", block, at + 4)
            ticks = 2 ** (power & 0x7F) if power & 0x80 else 10**power
        elif code == _TIME_OFFSET:
            (offset,) = struct.unpack_from(f"{order}q", block, at + 4)
        at += 4 + size + -size % 4
    return link, snap, ticks, offset


def _what_else(start: bytes) -> str:
    if not start:
        return "it is empty"
    for magic, description in _OTHER_FORMATS.items():
        if start.startswith(magic):
            return f"it is {description}"
    if start.isascii() and start.decode().translate({9: " ", 10: " ", 13: " "}).isprintable():
        return "it is text, not pcap or pcapng"
    return f"it starts with {start[:4].hex(' ')}, which is neither pcap nor pcapng"
