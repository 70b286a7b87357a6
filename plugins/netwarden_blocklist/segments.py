"""Find the first entry that lists an address, among millions that may overlap.

The entries of one family are flattened into disjoint segments of 32-bit keys: IPv4 addresses, or
the ranks of IPv6 addresses. A directory on a key's top bits leads to within a few segments.
"""

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Halves
from netwarden.jit import inner, kernel
from netwarden.records import IPV4_PREFIX, Records
from netwarden.rules.model import RANGE
from netwarden.rules.ranking import Ranking

Keys = NDArray[np.uint32]
Numbers = NDArray[np.int32]

_INDEX_BITS = 31
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_SEGMENT = np.dtype([("low", "u4"), ("high", "u4"), ("entry", "i4")])


class Segments:
    """The addresses that one family's entries list, less those that are `spared`."""

    def __init__(self, version: int, entries: Records, spared: Records) -> None:
        self.version = version
        numbers = np.flatnonzero(entries["version"] == version).astype(np.int32)
        own = entries if len(numbers) == len(entries) else entries.take(numbers)
        both = spared[spared["version"] == version], own
        ends = [(rows[f"{end}_hi"], rows[f"{end}_lo"]) for end in ("low", "high") for rows in both]
        self._ranking = None
        if version == 6:
            self._ranking = Ranking(*(np.concatenate(half) for half in zip(*ends, strict=True)))
        keys = [self._keys(*halves) for halves in ends]
        lows, highs = np.concatenate(keys[:2]), np.concatenate(keys[2:])
        self.spared_entries = _count_overlapping(lows, highs, len(both[0]))
        self.rows = _flatten(lows, highs, len(both[0]))
        if own is not entries:
            self.rows["entry"] = numbers[self.rows["entry"]]
        top_bits = self._ranking.last.bit_length() if self._ranking else 32
        self._shift = max(top_bits - len(self.rows).bit_length(), 0)
        buckets = np.bincount(
            (self.rows["high"].astype(np.intp) >> self._shift) + 1,
            minlength=(1 << (top_bits - self._shift)) + 1,
        )
        self._directory = np.cumsum(buckets, dtype=np.int32)

    def find(self, hi: Halves, lo: Halves) -> Numbers:
        """Return the first entry that lists each address of this family, or -1."""
        found = np.empty(len(hi), np.int32)
        _find(self.rows, self._directory, self._shift, self._keys(hi, lo), found)
        return found

    def ranges(self) -> tuple[Records, Numbers]:
        """Return the segments as rows of `RANGE`, and each one's entry."""
        ranges = np.zeros(len(self.rows), RANGE)
        ranges["version"] = self.version
        low, high = self.rows["low"], self.rows["high"]
        if self._ranking is None:
            ranges["low_lo"], ranges["high_lo"] = IPV4_PREFIX | low, IPV4_PREFIX | high
            return ranges, self.rows["entry"]
        ranges["low_hi"], ranges["low_lo"] = self._ranking.lowest(low)
        ranges["high_hi"], ranges["high_lo"] = self._ranking.highest(high)
        filled = ~runs_backwards(ranges)  # the gap between two neighbouring addresses is empty
        return ranges[filled], self.rows["entry"][filled]

    def _keys(self, hi: Halves, lo: Halves) -> Keys:
        return self._ranking.ranks(hi, lo) if self._ranking else lo.astype(np.uint32)


def _count_overlapping(lows: Keys, highs: Keys, spared: int) -> int:
    """Count the entries that reach into one of the first ranges, which are the spared ones."""
    overlapping = np.zeros(len(lows) - spared, bool)
    for low, high in zip(lows[:spared], highs[:spared], strict=True):
        overlapping |= (lows[spared:] <= high) & (highs[spared:] >= low)
    return int(np.count_nonzero(overlapping))


def runs_backwards(ranges: Records) -> NDArray[np.bool_]:
    same = ranges["high_hi"] == ranges["low_hi"]
    return np.where(
        same, ranges["high_lo"] < ranges["low_lo"], ranges["high_hi"] < ranges["low_hi"]
    )


def _flatten(lows: Keys, highs: Keys, spared: int) -> Records:
    """Give each key to the first range that holds it, and keep all but the spared ranges' share."""
    order = lows.astype(np.int64)
    order <<= _INDEX_BITS
    order |= np.arange(len(lows), dtype=np.int32)
    order.sort()
    room = np.empty(2 * len(lows), _SEGMENT)
    sorted_highs = highs.take(order & _INDEX_MASK)
    return room[: _sweep(order, sorted_highs, spared, np.empty(len(lows), np.int64), room)]


@inner
def _push(heap: NDArray[np.int64], size: int, value: int) -> None:
    at = size
    while at and heap[(at - 1) >> 1] > value:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at] = value


@inner
def _pop(heap: NDArray[np.int64], size: int) -> None:
    at, last = 0, heap[size - 1]
    while 2 * at + 2 < size:
        child = 2 * at + 1 + (heap[2 * at + 2] < heap[2 * at + 1])
        if heap[child] >= last:
            break
        heap[at], at = heap[child], child
    heap[at] = last


@kernel
def _sweep(
    order: NDArray[np.int64], highs: Keys, spared: int, begun: NDArray[np.int64], segments: Records
) -> int:
    """Go upwards through the ranges, and return the number of segments made.

    `begun` is a heap of their indexes and high keys, so the first range that has begun is on top.
    """
    count = size = 0
    for place in range(len(order)):
        _push(begun, size, (order[place] & _INDEX_MASK) << 32 | highs[place])
        size += 1
        at = order[place] >> _INDEX_BITS
        next_low = order[place + 1] >> _INDEX_BITS if place + 1 < len(order) else 1 << 32
        while size and at < next_low:
            entry, high = (begun[0] >> 32) - spared, begun[0] & 0xFFFF_FFFF
            if high >= at and entry >= 0:
                if (
                    not count
                    or segments[count - 1].entry != entry
                    or segments[count - 1].high + 1 != at
                ):
                    segments[count].low, segments[count].entry = at, entry
                    count += 1
                segments[count - 1].high = min(high, next_low - 1)
            at = max(at, high + 1)
            if high < next_low:
                _pop(begun, size)
                size -= 1
    return count


@kernel
def _find(segments: Records, directory: Numbers, shift: int, keys: Keys, found: Numbers) -> None:
    for row in range(len(keys)):  # a pass of its own, so that its cache misses overlap
        found[row] = directory[keys[row] >> shift]
    for row in range(len(keys)):
        key, at, end = keys[row], found[row], directory[(keys[row] >> shift) + 1]
        while at < end:  # to the first segment that does not end below the key
            middle = (at + end) >> 1
            if segments[middle].high < key:
                at = middle + 1
            else:
                end = middle
        found[row] = segments[at].entry if at < len(segments) and segments[at].low <= key else -1
