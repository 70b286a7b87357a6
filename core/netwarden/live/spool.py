"""Blocks that have left the ring and wait for the chain.

A quiet link uses up one of the ring's blocks for every few packets. Here they lie packed, so that
the chain can pause for minutes on such a link and lose nothing.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from netwarden.batch import read_only
from netwarden.capture.frames import Frames
from netwarden.live.blocks import KNOWN_LINK, read_block
from netwarden.memory import Pool
from netwarden.records import PACKET, Bytes, Records

_CHUNK_BYTES = 16 << 20  # one batch: a gigabit link's worth between two of them
_CHUNK_PACKETS = 1 << 16
_SMALL_BYTES = 64 << 10  # a batch this small gets memory of its own, in case a plugin keeps it
_BYTE = np.dtype(np.uint8)


@dataclass
class _Chunk:
    data: Bytes
    rows: Records
    filled: int = 0
    packets: int = 0


class Spool:
    def __init__(self, most_bytes: int) -> None:
        self._chunk_bytes = min(_CHUNK_BYTES, most_bytes)
        self._most_chunks = most_bytes // self._chunk_bytes
        self._memory, self._rows = Pool(), Pool()
        self._chunks: deque[_Chunk] = deque()
        self._is_full = False
        # Compile now, and not while the first packets wait.
        read_block(np.zeros(64, _BYTE), 0, np.zeros(1, KNOWN_LINK), np.zeros(0, PACKET), 0)

    @property
    def has_full_batch(self) -> bool:
        return len(self._chunks) > 1 or self._is_full

    def put(self, block: Bytes, packets: int, links: Records) -> bool:
        """Copy a block in, unless there is no room. `links` are rows of `KNOWN_LINK`."""
        if not (self._chunks and self._fits(self._chunks[-1], len(block), packets)):
            self._is_full = len(self._chunks) == self._most_chunks
            if self._is_full:
                return False
            data = self._memory.take(self._chunk_bytes, _BYTE)
            self._chunks.append(_Chunk(data, self._rows.take(_CHUNK_PACKETS, PACKET)))
        chunk = self._chunks[-1]
        chunk.data[chunk.filled : chunk.filled + len(block)] = block
        read_block(chunk.data, chunk.filled, links, chunk.rows, chunk.packets)  # while it is cached
        chunk.filled += len(block)
        chunk.packets += packets
        return True

    def take(self) -> Frames:
        """Return the oldest packets, which may be none."""
        if not self._chunks:
            return Frames.tick()
        chunk, self._is_full = self._chunks.popleft(), False
        data, packets = read_only(chunk.data[: chunk.filled]), chunk.rows[: chunk.packets]
        if chunk.filled <= _SMALL_BYTES:
            return Frames(data, packets).copy()
        return Frames(data, packets)

    def _fits(self, chunk: _Chunk, size: int, packets: int) -> bool:
        return (
            chunk.filled + size <= self._chunk_bytes and chunk.packets + packets <= _CHUNK_PACKETS
        )
