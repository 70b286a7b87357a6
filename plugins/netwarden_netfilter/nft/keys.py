"""What the left side of a match looks at, and how the values on its right are read."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from netwarden_netfilter import names, packet, ranges
from netwarden_netfilter.conditions import (
    ALWAYS,
    IS_REPLY,
    NEVER,
    STATUS,
    TRACKED,
    Condition,
    all_of,
    equals,
    marked,
    negate,
    unknown,
    unless,
    where,
    within,
)
from netwarden_netfilter.nft.spelling import spell
from netwarden_netfilter.packet import LARGEST, LAST_MARK
from netwarden_netfilter.ranges import Range, Ranges

Reader = Callable[[Any], Range | None]  # None for a value that only the running system knows

FAMILY = {"ip": 4, "ip6": 6}
STATUS_BITS = {"expected": 1, "seen-reply": 2, "assured": 4, "confirmed": 8, "snat": 16, "dnat": 32}
_DONT_FRAGMENT = 0x4000
_CHANGING = ("numgen", "meta random", "ct bytes", "ct packets", "ct expiration", "ct label")


class Key(NamedTuple):
    """A `field` of the packet, or something whose value follows from `cases`, or else unknown."""

    read: Reader
    field: str = ""
    needs: Condition = ALWAYS  # what the match implies, such as TCP for `tcp dport`
    cases: tuple[tuple[int, Condition], ...] = ()
    mask: int | None = None
    flags: bool = False  # without an operator, a match asks for any of the bits
    bits: int = 32
    text: str = ""

    @property
    def known(self) -> bool:
        return bool(self.field or self.cases)

    @property
    def largest(self) -> int:
        return LARGEST.get(self.field, LAST_MARK)

    def doubt(self, value: str) -> Condition:
        changing = self.text.startswith(_CHANGING)
        return unknown(self.text, "" if changing else f"{self.text} {value}")

    def among(self, values: Ranges) -> Condition:
        """Return the condition that the key has one of the values."""
        mask = self.mask
        if self.cases:
            fitting = (each for value, each in self.cases if ranges.contains(values, value))
            return tuple(match for condition in fitting for match in condition)
        if mask is None:
            return within(self.field, values)
        if self.field in ("mark", "ct_mark"):
            return marked(self.field, mask, values)
        if self.largest <= 0xFF:
            return where(self.field, lambda value: ranges.contains(values, value & mask))
        rest = ~mask & (1 << self.bits) - 1
        if rest & rest + 1:
            return unknown(f"{self.text}, a mask with holes")
        return within(self.field, ranges.merge((lo + rest & ~rest, hi | rest) for lo, hi in values))


def _point(read: Callable[[Any], int]) -> Reader:
    return lambda word: (value := read(word), value)


def _numbers(what: str, known: dict[str, int] | None = None, largest: int = 0xFF) -> Reader:
    return _point(lambda word: names.number(word, largest, what, known))


def _address(family: int, word: Any) -> Range | None:
    text = str(word)
    if text.isdigit() and family == 4:
        value = packet.IPV4_BASE + names.number(word, 0xFFFF_FFFF, "an address")
    elif not text[-1:].isdigit() and names.is_host_name(text):
        return None
    else:
        value = names.address(word, family)
    return value, value


def _interface_name(word: Any) -> Range:
    literal = str(word).endswith("\\*")
    return packet.interfaces_named(str(word).replace("\\*", "*"), "" if literal else "*")[0]


def _interface(word: Any) -> Range | None:
    if str(word).isdigit():  # an index, of which only the loopback's is fixed
        name = {"0": "", "1": "lo"}.get(str(word))
        return None if name is None else _interface_name(name)
    return _interface_name(word)


def _interface_type(word: Any) -> Range | None:
    return _interface_name("lo") if word in ("loopback", 772, "772") else None


ADDRESS = {family: functools.partial(_address, family) for family in (4, 6)}
PORT = _point(names.port)
MARK = _numbers("a mark", largest=LAST_MARK)
_PROTOCOL = _point(names.protocol)
_NUMBER = _numbers("a number", largest=0xFFFF)
_TRUTH = _numbers("exists or missing", {"missing": 0, "false": 0, "exists": 1, "true": 1})
_ADDRESS_TYPE = _numbers("an address type", names.ADDRESS_TYPES)
_UNKNOWN = Key(lambda word: None)


def _by_family(read: Reader, four: int, six: int) -> Key:
    return Key(read, cases=((four, equals("family", 4)), (six, equals("family", 6))))


def _either(read: Reader, condition: Condition, needs: Condition = ALWAYS) -> Key:
    return Key(read, needs=needs, cases=((0, negate(condition)), (1, condition)))


_ETHER_TYPES = {"ip": 0x0800, "ip6": 0x86DD, "arp": 0x0806, "vlan": 0x8100, "8021q": 0x8100}
_ETHER_TYPE = _by_family(
    _numbers("an Ethernet type", _ETHER_TYPES | {"8021ad": 0x88A8}, 0xFFFF), 0x0800, 0x86DD
)
_NFPROTO = _by_family(_numbers("ipv4 or ipv6", {"ipv4": 2, "ipv6": 10}), 2, 10)
_KERNEL_PACKET_TYPES = {"host": 0, "unicast": 0, "broadcast": 1, "multicast": 2, "other": 3}

_META = {
    "l4proto": Key(_PROTOCOL, "proto", bits=8),
    "nfproto": _NFPROTO,
    "protocol": _ETHER_TYPE,
    "mark": Key(MARK, "mark"),
    "iifname": Key(_interface_name, packet.IN),
    "oifname": Key(_interface_name, packet.OUT),
    "iif": Key(_interface, packet.IN),
    "oif": Key(_interface, packet.OUT),
    "iiftype": Key(_interface_type, packet.IN),
    "oiftype": Key(_interface_type, packet.OUT),
    "pkttype": Key(
        _numbers("a packet type", _KERNEL_PACKET_TYPES),
        cases=tuple(
            (value, equals("packet_type", names.PACKET_TYPES[name]))
            for name, value in _KERNEL_PACKET_TYPES.items()
            if name != "unicast"
        ),
    ),
}
_CONNECTION = {
    "state": Key(_numbers("a connection state", packet.STATES), "state", flags=True),
    "status": Key(
        _numbers("a connection status", STATUS_BITS | {"dying": 512}, LAST_MARK),
        needs=TRACKED,
        flags=True,
    ),
    "mark": Key(MARK, "ct_mark", TRACKED),
    "direction": _either(_numbers("a direction", {"original": 0, "reply": 1}), IS_REPLY, TRACKED),
    "l3proto": _NFPROTO._replace(needs=TRACKED),
    "protocol": Key(_PROTOCOL, "proto", TRACKED),
}
_FIELDS = {
    "sport": Key(PORT, "src_port", bits=16),
    "dport": Key(PORT, "dest_port", bits=16),
    "tcp flags": Key(_numbers("a TCP flag", names.TCP_FLAGS), "tcp_flags", flags=True),
    "ip protocol": _META["l4proto"],
    "ip6 nexthdr": Key(_PROTOCOL, "next_header", bits=8),
    "ip ttl": Key(_NUMBER, "ttl", bits=8),
    "ip6 hoplimit": Key(_NUMBER, "ttl", bits=8),
    "ip frag-off": Key(_NUMBER),
    "ip hdrlength": Key(_NUMBER, cases=((5, ALWAYS),)),
    "ether type": _ETHER_TYPE,
}
_HEADER_NEEDS = {"arp": NEVER, "th": ALWAYS, "ether": ALWAYS, "vlan": ALWAYS}
for _family, _ip, _icmp in (4, "ip", "icmp"), (6, "ip6", "icmpv6"):
    _FIELDS |= {
        f"{_ip} saddr": Key(ADDRESS[_family], "src", bits=names.BITS[_family]),
        f"{_ip} daddr": Key(ADDRESS[_family], "dest", bits=names.BITS[_family]),
        f"{_icmp} type": Key(_numbers("an ICMP type", names.ICMP_TYPES[_family]), "icmp_type"),
        f"{_icmp} code": Key(_numbers("an ICMP code", names.ICMP_CODES[_family]), "icmp_code"),
    }
    _HEADER_NEEDS[_ip] = equals("family", _family)
    _HEADER_NEEDS[_icmp] = all_of(_HEADER_NEEDS[_ip], equals("proto", packet.ICMP_OF[_family]))


def _needs(header: str) -> Condition:
    if header in _HEADER_NEEDS:
        return _HEADER_NEEDS[header]
    return equals("proto", names.PROTOCOLS[header]) if header in names.PROTOCOLS else ALWAYS


def key_of(left: Any, families: tuple[int, ...]) -> Key:
    key = _key_of(left, families)
    return key if key.field and key.mask is None else key._replace(text=spell(left))


def _key_of(left: Any, families: tuple[int, ...]) -> Key:
    match left:
        case {"payload": {"protocol": header, "field": field}}:
            key = _FIELDS.get(f"{header} {field}") or _FIELDS.get(field, _UNKNOWN)
            return key._replace(needs=_needs(header))
        case {"meta": {"key": name}}:
            return _META.get(name, _UNKNOWN)
        case {"ct": dict(body)}:
            return _connection_key(body, families)
        case {"fib": {"result": result, "flags": flags}}:
            return _fib_key(result, {flags} if isinstance(flags, str) else set(flags))
        case {"exthdr": {"name": "hbh", **more}} if not more:
            return _either(_TRUTH, equals("next_header", 0), _needs("ip6"))
        case {"exthdr": {"name": "hbh"}}:
            return _UNKNOWN._replace(needs=all_of(_needs("ip6"), equals("next_header", 0)))
        case {"exthdr": {"field": _}} | {"ip option": {"field": _}}:
            return _UNKNOWN._replace(needs=NEVER)
        case {"exthdr": _} | {"ip option": _}:
            return _either(_TRUTH, NEVER, _needs("ip6" if "exthdr" in left else "ip"))
        case {"tcp option": {"field": _}}:
            return _UNKNOWN._replace(needs=_needs("tcp"))
        case {"&": [inner, mask]}:
            key = key_of(inner, families)
            return masked(key, constant(key, mask))
        case {"|": [inner, *_]} | {"^": [inner, *_]} | {"<<": [inner, _]} | {">>": [inner, _]}:
            return _UNKNOWN._replace(needs=_key_of(inner, families).needs)
    return _UNKNOWN


def _connection_key(body: dict[str, Any], families: tuple[int, ...]) -> Key:
    *stated, name = str(body["key"]).split()
    if body.get("dir") != "original" or name in _CONNECTION:
        return _CONNECTION.get(name, _UNKNOWN._replace(needs=TRACKED))
    if name in ("proto-src", "proto-dst"):
        return Key(
            PORT, "src_port" if name == "proto-src" else "original_dest_port", TRACKED, bits=16
        )
    family = FAMILY.get(
        body.get("family", "".join(stated)), families[0] if len(families) == 1 else 0
    )
    if name not in ("saddr", "daddr") or not family:
        return _UNKNOWN._replace(needs=TRACKED)
    field, needs = "src" if name == "saddr" else "original_dest", equals("family", family)
    return Key(ADDRESS[family], field, all_of(TRACKED, needs), bits=names.BITS[family])


def _fib_key(result: str, flags: set[str]) -> Key:
    field = "src_type" if "saddr" in flags else "dest_type"
    if result == "type" and not flags & {"iif", "oif"}:
        return Key(_ADDRESS_TYPE, field)
    if result == "type":  # an own address counts as local only on its own interface
        local, here = (
            equals(field, packet.LOCAL),
            unknown("the address's interface", f"{field} here"),
        )
        others = {value: equals(field, value) for value in set(names.ADDRESS_TYPES.values())}
        others[packet.UNICAST] += all_of(local, negate(here))
        return Key(
            _ADDRESS_TYPE, cases=tuple((others | {packet.LOCAL: all_of(local, here)}).items())
        )
    if "saddr" not in flags or "oif" in flags:
        return _UNKNOWN
    routed = equals("reverse_path", 1)
    if "iif" not in flags:
        routed += all_of(negate(routed), unknown("the routing table", "routed"))
    return _either(_route_truth, routed)


def _route_truth(word: Any) -> Range | None:
    return (
        _TRUTH(word) if str(word).lower() in ("0", "false", "true", "missing", "exists") else None
    )


def constant(key: Key, value: Any) -> int | None:
    """Work out a number, a name or an operation on them. Return None for anything else."""
    match value:
        case str() | int() | float():
            return found[0] if (found := key.read(value)) and found[0] == found[1] else None
        case {"|": list(parts)} | {"&": list(parts)} | {"^": list(parts)} | list(parts):
            numbers = [constant(key, part) for part in parts]
            sign = "|" if isinstance(value, list) else next(iter(value))
            operation = {"|": int.__or__, "&": int.__and__, "^": int.__xor__}[sign]
            known = [number for number in numbers if number is not None]
            return functools.reduce(operation, known) if known and known == numbers else None
    return None


def masked(key: Key, mask: int | None) -> Key:
    """Return the key for `key & mask`."""
    if mask is not None and key.text == "ip frag-off" and not mask & _DONT_FRAGMENT:
        return key._replace(cases=((0, ALWAYS),))
    if mask is not None and key.text == "ct status" and mask < 2 * max(STATUS_BITS.values()):
        return key._replace(cases=_status_cases(mask), mask=mask)
    if mask is None or not key.field or key.field in (packet.IN, packet.OUT):
        return _UNKNOWN._replace(needs=key.needs)
    return key._replace(mask=mask if key.mask is None else mask & key.mask)


def _status_cases(mask: int) -> tuple[tuple[int, Condition], ...]:
    bits = {name: bit for name, bit in STATUS_BITS.items() if bit & mask}
    return tuple(
        (value, all_of(*(unless(not value & bit, STATUS[name]) for name, bit in bits.items())))
        for value in range(mask + 1)
        if value & mask == value
    )
