"""The five fields that a tree cuts, as 32-bit keys for both families.

An IPv6 address is replaced by its rank among the addresses at which boxes begin and end. That keeps
every comparison with a box exact, so one kind of tree and one lookup serve both families.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import read_only
from netwarden.jit import kernel
from netwarden.records import IPV4_PREFIX, Records
from netwarden.rules.ranking import Ranking

SRC, DEST, SRC_PORT, DEST_PORT, PROTO = range(5)
FIELD_BITS = (32, 32, 16, 16, 8)
FIELDS = len(FIELD_BITS)
LOW, HIGH = 0, 1

Keys = NDArray[np.uint32]  # shaped (header, field)
Bounds = NDArray[np.uint32]  # shaped (field, box, LOW or HIGH); both ends are included
Indexes = NDArray[np.int32]

_TOP_KEY = 0xFFFF_FFFF
_HALVES = ("src_hi", "src_lo"), ("dest_hi", "dest_lo")
_KEY_COLUMNS = ("src_lo", "dest_lo", "src_port", "dest_port", "proto")


class Family(NamedTuple):
    """The boxes of one IP version."""

    version: int
    boxes: Indexes  # their places among all boxes
    bounds: Bounds
    rankings: tuple[Ranking, ...]  # of IPv6 sources and destinations


def split_families(boxes: Records) -> list[Family]:
    """Return the families that have boxes. A box that holds nothing is left out."""
    families = (_family(boxes, version) for version in (4, 6))
    return [family for family in families if len(family.boxes)]


def to_keys(headers: Records) -> tuple[Keys, NDArray[np.bool_]]:
    """Return the headers' keys, with the addresses right for IPv4, and which of them are IPv4."""
    keys, four = np.empty((len(headers), FIELDS), np.uint32), np.empty(len(headers), bool)
    _read_keys(read_only(np.ascontiguousarray(headers)), keys, four)
    return keys, four


def rank_addresses(
    keys: Keys, headers: Records, rows: NDArray[np.intp] | slice, rankings: tuple[Ranking, ...]
) -> None:
    """Give the keys of some `rows` their IPv6 addresses. IPv4 has no rankings, and needs none."""
    for field, ranking in enumerate(rankings):
        hi, lo = (headers[name][rows] for name in _HALVES[field])
        keys[:, field] = ranking.ranks(hi, lo) << _spread(ranking)


def _corner(boxes: Records, end: str, rankings: tuple[Ranking, ...]) -> Keys:
    columns = [boxes[end][name] for name in _KEY_COLUMNS]
    keys = np.stack(columns, axis=1, dtype=np.uint32, casting="unsafe")  # keeps the low 32 bits
    rank_addresses(keys, boxes[end], slice(None), rankings)
    return keys


def _family(boxes: Records, version: int) -> Family:
    places = np.flatnonzero(boxes["version"] == version).astype(np.int32)
    own = boxes if len(places) == len(boxes) else boxes.take(places)
    rankings: tuple[Ranking, ...] = ()
    if version == 6 and len(own):
        rankings = _ranking(own, SRC), _ranking(own, DEST)
    low, high = _corner(own, "low", rankings), _corner(own, "high", rankings)
    for field, ranking in enumerate(rankings):
        high[:, field] = _widen(high[:, field], ranking)
    filled = (low <= high).all(axis=1)
    bounds = np.stack([low[filled].T, high[filled].T], axis=-1)
    return Family(version, places[filled], np.ascontiguousarray(bounds), rankings)


def _ranking(boxes: Records, field: int) -> Ranking:
    hi, lo = (np.append(boxes["low"][name], boxes["high"][name]) for name in _HALVES[field])
    return Ranking(hi, lo)


def _spread(ranking: Ranking) -> int:
    """Return the shift that makes the ranks fill their field, so that a wide rule looks wide."""
    return 32 - ranking.last.bit_length()


def _widen(highs: Keys, ranking: Ranking) -> Keys:
    """Extend upper bounds over the keys that no address has, so that cuts find no gaps."""
    last = highs >> _spread(ranking) == ranking.last
    return np.where(last, np.uint32(_TOP_KEY), highs | ((1 << _spread(ranking)) - 1))


@kernel
def _read_keys(headers: Records, keys: Keys, four: NDArray[np.bool_]) -> None:
    for row in range(len(headers)):
        header = headers[row]
        keys[row, SRC], keys[row, DEST], keys[row, PROTO] = (
            header.src_lo,
            header.dest_lo,
            header.proto,
        )
        keys[row, SRC_PORT], keys[row, DEST_PORT] = header.src_port, header.dest_port
        beyond = ((header.src_lo ^ IPV4_PREFIX) | (header.dest_lo ^ IPV4_PREFIX)) >> np.uint64(32)
        four[row] = header.src_hi | header.dest_hi | beyond == 0
