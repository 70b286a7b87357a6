"""Sets of whole numbers, as sorted ranges that neither overlap nor touch, both ends included."""

import bisect
from collections.abc import Iterable

Range = tuple[int, int]
Ranges = tuple[Range, ...]


def only(value: int) -> Ranges:
    return ((value, value),)


def among(values: Iterable[int]) -> Ranges:
    return merge((value, value) for value in values)


def merge(ranges: Iterable[Range]) -> Ranges:
    """Return the union of ranges given in any order."""
    merged: list[Range] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        elif low <= high:
            merged.append((low, high))
    return tuple(merged)


def contains(ranges: Ranges, value: int) -> bool:
    after = bisect.bisect_left(ranges, (value + 1,))
    return after > 0 and ranges[after - 1][1] >= value


def complement(ranges: Ranges, largest: int) -> Ranges:
    """Return the other numbers from 0 to `largest`."""
    lows = [0, *(high + 1 for _, high in ranges)]
    highs = [*(low - 1 for low, _ in ranges), largest]
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)


def intersect(one: Ranges, other: Ranges) -> Ranges:
    if len(one) > len(other):
        one, other = other, one
    if one is other or (len(one) == 1 and one[0][0] <= other[0][0] and other[-1][1] <= one[0][1]):
        return other  # itself, so that rules go on sharing a large set
    common = []
    for low, high in one:
        at = max(bisect.bisect_left(other, (low,)) - 1, 0)
        while at < len(other) and other[at][0] <= high:
            if other[at][1] >= low:
                common.append((max(low, other[at][0]), min(high, other[at][1])))
            at += 1
    return tuple(common)


def subtract(one: Ranges, other: Ranges) -> Ranges:
    common = intersect(one, other)
    return () if common is one or not one else intersect(one, complement(common, one[-1][1]))


def single(ranges: Ranges) -> int | None:
    """Return the set's member, if it has exactly one."""
    return ranges[0][0] if len(ranges) == 1 and ranges[0][0] == ranges[0][1] else None
