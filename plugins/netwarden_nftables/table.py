"""Make the kernel's table match what is wanted, and read back what it holds."""

import errno
import ipaddress
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from pyroute2.netlink.nfnetlink import nftsocket

from netwarden.addresses import Address, Network
from netwarden.records import Records
from netwarden_nftables import layout
from netwarden_nftables.expressions import FAMILIES
from netwarden_nftables.ledger import Connection, Entry, Ledger
from netwarden_nftables.netlink import KernelError, Netlink, message
from netwarden_nftables.sets import TABLE, Counted, Element, Set, merged
from netwarden_nftables.targets import Target

# Renewed seldom: `nft list` starts over at each transaction, and a long list takes it seconds.
LEASE_SECONDS = 600

_BANNED = re.compile(r"banned([46])_(\d+)\0?")
_SET_NAME, _TABLE_FLAGS, _TABLE_HANDLE, _RULE_HANDLE = 2, 2, 4, 3
_IPV4_BITS = 0xFFFF_FFFF

Service = tuple[int, int]  # protocol and port
Messages = Iterator[bytes]


class Surroundings(NamedTuple):
    """What the rules consult besides the targets."""

    protected: tuple[Network, ...] = ()
    services: frozenset[Service] = frozenset()
    watched: tuple[str, ...] = ()

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        protected = (text for networks in ledger.spared.values() for text in networks)
        services = {(proto, port) for proto, port, _ in ledger.services} | set(ledger.kept)
        return cls(tuple(map(ipaddress.ip_network, protected)), frozenset(services), ledger.watched)


class Table:
    def __init__(self) -> None:
        self._netlink = Netlink()
        self._surroundings = Surroundings()
        self._banned: set[Set] = set()  # made as they are needed
        self._built: object = None
        self._checked = b""

    def close(self) -> None:
        self._netlink.close()

    def build(self, surroundings: Surroundings, entries: Sequence[Entry]) -> None:
        """Put a new table in place of whatever is there."""
        self._banned, self._built = set(), None
        filling = [*_surround(surroundings, Surroundings()), *self._adding(entries)]
        self._netlink.commit([*layout.create_table(), *filling])
        self._surroundings, self._built = surroundings, self._identity()

    def delete(self) -> None:
        self._netlink.commit(layout.delete_table())

    def is_intact(self) -> bool:
        """Return whether the table is still the one that was built, with all its rules."""
        generation = self._netlink.generation()
        if generation != self._checked and self._identity() == self._built is not None:
            self._checked = generation
        return generation == self._checked

    def surround(self, surroundings: Surroundings) -> None:
        self._netlink.commit(_surround(surroundings, self._surroundings))
        self._surroundings = surroundings

    def change(self, leaving: Sequence[Entry] = (), coming: Sequence[Entry] = ()) -> None:
        sets_before = set(self._banned)
        # An entry that ran out before this table was built may have no set in it.
        discards = [
            part
            for found, elements in _by_set(leaving).items()
            if found in sets_before or not _BANNED.fullmatch(found.name)
            for part in found.discard(elements)
        ]
        self._netlink.commit([*discards, *self._adding(coming)])
        if self._banned != sets_before:
            self._built = self._identity()

    def cut(self, address: Address, connections: Iterable[Connection], seconds: float) -> None:
        found = layout.CUT[address.version]
        self._netlink.commit(found.add(_connections(found, address.packed, connections, seconds)))

    def let_talk(self, address: Address, connections: Iterable[Connection]) -> None:
        found = layout.TALKING[address.version]
        try:
            self._netlink.commit(found.add(_connections(found, address.packed, connections, 0)))
        except KernelError as error:
            if error.code != errno.ENFILE:  # the set is full
                raise

    def keep_out(self, blocklists: Sequence[Records]) -> None:
        """Enforce these rows of `rules.model.RANGE`, for as long as the lease is renewed."""
        spans = defaultdict(list)
        for ranges in blocklists:
            for low_hi, low_lo, high_hi, high_lo, version in ranges.tolist():
                low, high = low_hi << 64 | low_lo, high_hi << 64 | high_lo
                spans[version].append(
                    (low & _IPV4_BITS, high & _IPV4_BITS) if version == 4 else (low, high)
                )
        self._netlink.commit([*_replace_ranges(layout.LISTED, spans), *_lease()])

    def renew_lease(self) -> None:
        self._netlink.commit(_lease())

    def read(self) -> Iterator[Entry]:
        """Yield what the kernel enforces now, with its counts and without reasons."""
        now = time.time()
        for found, kind, prefix in self._sets_of_targets():
            for element in found.read(self._netlink):
                yield _to_entry(element, kind, prefix, now)

    def _sets_of_targets(self) -> Iterator[tuple[Set, str, int | None]]:
        for version in FAMILIES:
            yield layout.LIMITED[version], "limit", None
            yield layout.BLOCKED[version], "block", None
        for each in self._netlink.dump(nftsocket.NFT_MSG_GETSET, table=TABLE):
            if match := _BANNED.fullmatch(each[_SET_NAME].decode(errors="replace")):
                yield layout.banned(int(match[1]), int(match[2])), "block", int(match[2])

    def _adding(self, entries: Sequence[Entry]) -> Messages:
        for found, elements in _by_set(entries).items():
            if (size := _BANNED.fullmatch(found.name)) and found not in self._banned:
                self._banned.add(found)
                yield from layout.create_banned(int(size[1]), int(size[2]))
            yield from found.add(elements)

    def _identity(self) -> object:
        try:
            table = self._netlink.get(message(nftsocket.NFT_MSG_GETTABLE, name=TABLE))
        except KernelError as error:
            if error.code == errno.ENOENT:
                return None
            raise
        rules = self._netlink.dump(nftsocket.NFT_MSG_GETRULE, table=TABLE)
        return table[_TABLE_HANDLE], table[_TABLE_FLAGS], [rule[_RULE_HANDLE] for rule in rules]


def _by_set(entries: Iterable[Entry]) -> dict[Set, list[Element]]:
    now, elements = time.time(), defaultdict(list)
    for entry in entries:
        network, left = entry.network, max(entry.left(now), 0.001)  # 0 would be for ever
        address, version = network.packed, network.version
        if entry.by_user:
            found = layout.banned(version, network.prefix)
            last = network.last if found.ranges else b""
            elements[found].append(Element(address, left, last))
            continue
        for sets in layout.BLOCKED if entry.type == "block" else layout.LIMITED, layout.RESTRICTED:
            elements[sets[version]].append(Element(address, left))
        elements[layout.CUT[version]] += _connections(
            layout.CUT[version], address, entry.cuts, left
        )
    return elements


def _connections(
    found: Set, address: bytes, connections: Iterable[Connection], seconds: float
) -> list[Element]:
    return [Element(found.key(address, *each), seconds) for each in set(connections)]


def _surround(new: Surroundings, old: Surroundings) -> Messages:
    if new.protected != old.protected:
        spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for network in new.protected:
            spans[network.version].append((int(network[0]), int(network[-1])))
        yield from _replace_ranges(layout.PROTECTED, spans)
    yield from layout.SERVICES.add(_services(new.services - old.services))
    yield from layout.SERVICES.discard(_services(old.services - new.services))
    if new.watched != old.watched:
        names = [Element(layout.WATCHED.key(os.fsencode(name))) for name in new.watched]
        yield from layout.WATCHED.replace(names)


def _services(services: Iterable[Service]) -> list[Element]:
    return [Element(layout.SERVICES.key(*service)) for service in services]


def _replace_ranges(sets: dict[int, Set], spans: dict[int, list[tuple[int, int]]]) -> Messages:
    for version, found in sets.items():
        yield from found.replace(merged(spans[version], found.fields[0].size))


def _lease() -> Messages:
    keys = (layout.LEASE.key(family.number) for family in FAMILIES.values())
    return layout.LEASE.renew([Element(key, LEASE_SECONDS) for key in keys])


def _to_entry(element: Counted, kind: str, prefix: int | None, now: float) -> Entry:
    return Entry(
        target=str(Target(element.key, prefix or 8 * len(element.key))),
        type="limit" if kind == "limit" else "block",
        reason="found in the kernel",
        started=now + element.left - element.seconds,
        seconds=element.seconds,
        by_user=prefix is not None,
        packets=element.packets,
        bytes=element.bytes,
    )
