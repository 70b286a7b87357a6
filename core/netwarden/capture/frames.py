"""What a source of packets yields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netwarden.records import PACKET, Bytes, Records

ETHERNET_LINK = 1
BATCH_PACKETS = 32_768


class Frames(NamedTuple):
    """Frames that are not decoded yet.

    In `packets`, which is otherwise zero, a source fills `stamp`, `offset`, `captured`, `length`,
    `link` and `interface`, and live also `vlan` and `flags`. `now` moves the clock on after them.
    """

    data: Bytes
    packets: Records
    now: int = 0

    @classmethod
    def tick(cls, now: int = 0) -> "Frames":
        return cls(np.zeros(0, np.uint8), np.zeros(0, PACKET), now)

    @classmethod
    def of(cls, frames: Sequence[tuple[int, bytes]], link: int = ETHERNET_LINK) -> "Frames":
        """Pack frames that are given with their times in nanoseconds."""
        packets = np.zeros(len(frames), PACKET)
        sizes = np.array([len(frame) for _, frame in frames], np.int64)
        packets["stamp"] = [stamp for stamp, _ in frames]
        packets["offset"] = np.cumsum(sizes) - sizes
        packets["captured"] = packets["length"] = sizes
        packets["link"] = link
        return cls(np.frombuffer(b"".join(frame for _, frame in frames), np.uint8), packets)

    def copy(self) -> "Frames":
        """Let go of the buffers, of which a few packets would otherwise hold on to the whole."""
        return Frames(self.data.copy(), self.packets.view(np.uint8).copy().view(PACKET), self.now)


def join(parts: Sequence[Frames]) -> Frames:
    """Return a copy of frames from files, one after another, with no more bytes than they span."""
    packets = np.concatenate([part.packets.view(np.uint8) for part in parts]).view(PACKET)
    counts = np.array([len(part.packets) for part in parts])
    offsets, lasts = packets["offset"], counts.cumsum() - 1
    starts, ends = offsets[lasts + 1 - counts], offsets[lasts] + packets["captured"][lasts]
    spans = zip(parts, starts.tolist(), ends.tolist(), strict=True)
    data = np.concatenate([part.data[start:end] for part, start, end in spans])
    offsets += np.repeat((ends - starts).cumsum() - ends, counts)
    return Frames(data, packets)
