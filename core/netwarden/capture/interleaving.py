"""Put the packets of several files into time order."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.capture.frames import Frames, join

# A stamp, and a file's rank. Of equal stamps, those of the file that began earlier lead.
Turn = tuple[int, int]


class _Piece(NamedTuple):
    rank: int
    frames: Frames
    order: NDArray[np.int64]  # the stamps, made to rise: a file keeps its own order


class Interleaver:
    """Holds frames until no file can still precede them."""

    def __init__(self) -> None:
        self._pieces: list[_Piece] = []

    def add(self, frames: Frames, turn: Turn) -> Turn:
        """Take a file's next frames. Given the turn of its packet before, return its last's."""
        latest, rank = turn
        order = np.maximum.accumulate(np.maximum(frames.packets["stamp"], latest))
        self._pieces.append(_Piece(rank, frames, order))
        return int(order[-1]), rank

    @property
    def nbytes(self) -> int:
        return sum(frames.data.nbytes + frames.packets.nbytes for _, frames, _ in self._pieces)

    def release(self, horizon: Turn, batch_size: int) -> Iterator[Frames]:
        """Take out the packets up to a turn. Those of a single piece are not copied."""
        pieces, self._pieces = sorted(self._pieces, key=operator.attrgetter("rank")), []
        parts, orders = [], []
        for rank, (data, packets, _), order in pieces:
            count = order.searchsorted(horizon[0], "right" if rank <= horizon[1] else "left")
            if count:
                parts.append(Frames(data, packets[:count]))
                orders.append(order[:count])
            if count < len(order):
                self._pieces.append(_Piece(rank, Frames(data, packets[count:]), order[count:]))
        if len(parts) < 2:
            yield from parts
            return
        data, packets, _ = join(parts)
        del pieces, parts
        rows = np.argsort(np.concatenate(orders), kind="stable")
        for first in range(0, len(rows), batch_size):
            yield Frames(data, packets.take(rows[first : first + batch_size]))
