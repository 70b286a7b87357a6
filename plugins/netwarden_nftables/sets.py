"""The table's sets, and the messages that make, fill and read them."""

import functools
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyroute2.netlink.nfnetlink import nftsocket

from netwarden_nftables.expressions import Field, counter
from netwarden_nftables.netlink import (
    CREATE,
    NESTED,
    Netlink,
    attribute,
    attributes,
    message,
    parts,
)

TABLE = "netwarden"

# Attribute numbers of linux/netfilter/nf_tables.h
_ELEMENTS = 3
_ELEMENT = _VALUE = _KEY = 1
_FLAGS, _TIMEOUT, _EXPIRATION, _EXPRESSION = 3, 4, 5, 7
_EXPRESSION_DATA = 2
_COUNTER_BYTES, _COUNTER_PACKETS = 1, 2

_INTERVAL_END = attribute(_FLAGS, struct.pack(">I", 1))
_HEADER_BYTES = 4  # of an attribute
_DATATYPE_BITS = 6  # `nft` packs the types of a concatenation into one number
_HOST_ORDER = (1).to_bytes(4, sys.byteorder)
_PER_MESSAGE = 800  # an attribute holds 64 KiB, and an IPv6 range with a timeout takes 76 bytes


class Element(NamedTuple):
    key: bytes
    seconds: float = 0  # 0 is the set's own timeout, or none
    last: bytes = b""  # of a range


class Counted(NamedTuple):
    """An element as the kernel holds it."""

    key: bytes
    seconds: float
    left: float
    packets: int
    bytes: int


@dataclass(frozen=True, eq=False)
class Set:
    name: str
    fields: tuple[Field, ...]
    ranges: bool = False
    expires: bool = False
    counts: bool = False
    self_filling: tuple[int, int] | None = None  # its capacity, and its elements' seconds

    def key(self, *values: int | bytes) -> bytes:
        """Pack one value for each field."""
        packed = [
            value if isinstance(value, bytes) else value.to_bytes(field.size, "big")
            for field, value in zip(self.fields, values, strict=True)
        ]
        if len(packed) == 1:
            return packed[0].ljust(self.fields[0].size, b"\0")
        return b"".join(part + bytes(-len(part) % 4) for part in packed)

    def create(self) -> bytes:
        datatype = 0
        for field in self.fields:
            datatype = datatype << _DATATYPE_BITS | field.datatype
        flags = {"INTERVAL": self.ranges, "TIMEOUT": self.expires, "EVAL": self.self_filling}
        more: dict[str, Any] = {"expr": counter()} if self.counts else {}
        if self.self_filling:
            capacity, seconds = self.self_filling
            more |= {
                "desc": {"attrs": [("NFTA_SET_DESC_SIZE", capacity)]},
                "timeout": seconds * 1000,
            }
        if datatype == nftsocket.DATA_TYPE_IFNAME:  # or `nft` prints the names as empty
            more["userdata"] = [("NFTNL_UDATA_SET_KEYBYTEORDER", _HOST_ORDER)]
        return message(
            nftsocket.NFT_MSG_NEWSET,
            CREATE,
            table=TABLE,
            name=self.name,
            id=0,
            flags={f"NFT_SET_{flag}" for flag, wanted in flags.items() if wanted},
            key_type=datatype,
            key_len=len(self.key(*[0] * len(self.fields))),
            **more,
        )

    def add(self, elements: Sequence[Element]) -> Iterator[bytes]:
        return self._messages(nftsocket.NFT_MSG_NEWSETELEM, CREATE, elements)

    def discard(self, elements: Sequence[Element]) -> Iterator[bytes]:
        """Delete elements, which may have expired: deleting a missing one fails a transaction."""
        bare = [element._replace(seconds=0) for element in elements]
        yield from self.add(bare)
        yield from self._messages(nftsocket.NFT_MSG_DELSETELEM, 0, bare)

    def renew(self, elements: Sequence[Element]) -> Iterator[bytes]:
        """Add elements afresh. Before Linux 6.12, adding one again leaves its timeout as it was."""
        yield from self.discard(elements)
        yield from self.add(elements)

    def replace(self, elements: Sequence[Element]) -> Iterator[bytes]:
        yield message(nftsocket.NFT_MSG_DELSETELEM, table=TABLE, set=self.name)
        yield from self.add(elements)

    def read(self, netlink: Netlink) -> Iterator[Counted]:
        for answer in netlink.dump(nftsocket.NFT_MSG_GETSETELEM, table=TABLE, set=self.name):
            yield from unpack_elements(answer)

    def _messages(self, kind: int, flags: int, elements: Sequence[Element]) -> Iterator[bytes]:
        for first in range(0, len(elements), _PER_MESSAGE):
            packed = b"".join(map(_pack, elements[first : first + _PER_MESSAGE]))
            listed = attribute(_ELEMENTS | NESTED, packed)
            yield message(kind, flags, listed, table=TABLE, set=self.name)


def merged(ranges: Iterable[tuple[int, int]], size: int) -> list[Element]:
    """Return ranges of numbers as elements that do not overlap, which an interval set demands."""
    joined: list[list[int]] = []
    for low, high in sorted(ranges):
        if joined and low <= joined[-1][1] + 1:
            joined[-1][1] = max(joined[-1][1], high)
        else:
            joined.append([low, high])
    return [Element(low.to_bytes(size), 0, high.to_bytes(size)) for low, high in joined]


def _pack(element: Element) -> bytes:
    packed = _entry(element.key, _timeout(element.seconds) if element.seconds else b"")
    if element.last.strip(b"\xff"):  # a range that reaches the highest address has no end
        after = int.from_bytes(element.last) + 1
        packed += _entry(after.to_bytes(len(element.last)), _INTERVAL_END)
    return packed


@functools.lru_cache(1)  # a long list is added for one length of time
def _timeout(seconds: float) -> bytes:
    return attribute(_TIMEOUT, struct.pack(">Q", max(1, round(seconds * 1000))))


def _entry(key: bytes, more: bytes) -> bytes:
    return attribute(_ELEMENT | NESTED, attribute(_KEY | NESTED, attribute(_VALUE, key)) + more)


def unpack_elements(answer: dict[int, bytes]) -> Iterator[Counted]:
    for _, packed in parts(answer.get(_ELEMENTS, b"")):
        element = attributes(packed)
        key = element.get(_KEY, b"")[_HEADER_BYTES:]  # holds one attribute, its value
        if key and not _number(element, _FLAGS):  # neither a catch-all nor the end of a range
            seconds, left = _number(element, _TIMEOUT) / 1000, _number(element, _EXPIRATION) / 1000
            yield Counted(key, seconds, left, *_counts(element.get(_EXPRESSION, b"")))


@functools.lru_cache(64)  # in a long list, nearly all are zero
def _counts(expression: bytes) -> tuple[int, int]:
    counts = attributes(attributes(expression).get(_EXPRESSION_DATA, b""))
    return _number(counts, _COUNTER_PACKETS), _number(counts, _COUNTER_BYTES)


def _number(found: dict[int, bytes], kind: int) -> int:
    return int.from_bytes(found.get(kind, b"")[:8])
