"""Where the firewall stands: its addresses, and what lies behind its interfaces."""

import ipaddress
from collections.abc import Iterable
from typing import NamedTuple

from netwarden.addresses import Network, parse_network, to_number
from netwarden.errors import UsageError
from netwarden.site import PRIVATE, Site
from netwarden_netfilter import inference, packet, ranges
from netwarden_netfilter.names import address_text
from netwarden_netfilter.packet import (
    BROADCAST,
    IN,
    LOCAL,
    LOOPBACK,
    MULTICAST,
    NO_INTERFACE,
    OUT,
    UNICAST,
    Packet,
    interface_name,
    interface_number,
)
from netwarden_netfilter.program import Program
from netwarden_netfilter.ranges import Range, Ranges, contains
from netwarden_netfilter.settings import NetfilterSettings

MOST_LISTED = 8  # items that one assumption spells out
MOST_INFERRED = 256  # networks


def _spans(networks: Iterable[Network | str]) -> Ranges:
    return ranges.merge(
        (to_number(each[0]), to_number(each[-1])) for each in map(parse_network, networks)
    )


_LOOPBACK = _spans(["127.0.0.0/8", "::1"])
_MULTICAST = _spans(["224.0.0.0/4", "ff00::/8"])
_BROADCAST = _spans(["255.255.255.255", "0.0.0.0/8"])  # the kernel types both so
_SPECIAL = ranges.merge(_LOOPBACK + _MULTICAST + _BROADCAST)
_NOT_PUBLIC = ranges.merge(_spans([*PRIVATE, "100.64.0.0/10", "::"]) + _SPECIAL)
_SITE_LOCAL = _spans(["fec0::/10"])
_LISTENER_MESSAGES = (130, 131, 132, 143)  # of ICMPv6; they follow a hop-by-hop header


class Trip(NamedTuple):
    """A packet on its way. Several `packets` are what it may be."""

    hook: str  # before any destination NAT: input, forward or output
    packets: tuple[Packet, ...]
    ins: tuple[int, ...]
    outs: tuple[int, ...] | None  # None leaves it to the destination
    loops: bool = False  # the firewall talks to itself, so input follows output
    in_assumed: bool = False  # `ins` follow from the source address


class Topology:
    def __init__(self, program: Program, settings: NetfilterSettings, site: Site) -> None:
        self._program = program
        self._home, self._given_hosts = _spans(site.home), _spans(site.host)
        self._routes = _read_routes(settings.interfaces)
        self.uplink: int | None = None
        self._containers: set[int] = set()
        self.on_interfaces: list[str] = []  # assumptions
        if settings.infer and not self._routes and program.index.sets(IN, OUT):
            self._infer_routes()
        self._routes.sort(key=lambda route: route[0][1] - route[0][0])
        self._any = {side: program.interfaces(side) for side in (IN, OUT)}
        self._unplaced = {
            side: tuple(name for name in names if name not in self._containers) or names
            for side, names in self._any.items()
        }
        self._chosen_role, self._infer = settings.role, settings.infer
        self._hosts, self._gateway = self._given_hosts, True

    def _infer_routes(self) -> None:
        program = self._program
        bridges = inference.bridges(program)
        self._containers = set(bridges.values())
        private = ranges.merge(self._home + _NOT_PUBLIC)
        routes = {
            network: name
            for network, name in (inference.inner_networks(program) | bridges).items()
            if ranges.intersect((network,), private) == (network,)
        }
        self._routes = list(routes.items())[:MOST_INFERRED]
        said = [
            f"{_network_text(each)} behind {interface_name(name)}" for each, name in self._routes
        ]
        if (uplink := inference.uplink(program)) is not None:
            self.uplink = uplink
            said.insert(0, f"the Internet behind {interface_name(uplink)}")
            if not routes and (inside := inference.inside(program, uplink)) is not None:
                self._routes = [(network, inside) for network in self._home]
                said.append(f"the home networks behind {interface_name(inside)}")
        if said:
            self.on_interfaces.append(f"The rules suggest {_listed(said)}.")

    def settle_role(self) -> str:
        """Decide how recorded flows meet the firewall, and return the assumption."""
        if self._given_hosts:
            return (
                "Flows to --host are input, flows from it are output, and the rest are forwarded."
            )
        role = self._chosen_role
        self._gateway = inference.is_gateway(self._program) if role == "auto" else role == "gateway"
        if not self._gateway:
            return (
                "Without --host, the rules guard each machine by itself: flows from the home "
                "networks to the outside are output, and the rest are input."
            )
        if self._infer:
            self._hosts = ranges.subtract(inference.own_addresses(self._program), _SPECIAL)
        own = _listed([_network_text(each) for each in self._hosts])
        but = f", except those of {own}, which the rules suggest are its own" if own else ""
        return f"Without --host, the rules are a gateway's, which forwards all flows{but}."

    def boundaries(self) -> list[Ranges]:
        """Return the sets of addresses that the methods below tell apart."""
        fixed = [_LOOPBACK, _MULTICAST, _BROADCAST, _NOT_PUBLIC, self._home, self._hosts]
        return [*fixed, _SITE_LOCAL] + [(network,) for network, _ in self._routes]

    def behind(self, address: int | None, side: str) -> tuple[int, ...]:
        """Return the interfaces that may lead to an address."""
        if address is None:
            return self._any[side]
        if self.is_own(address):
            return (LOOPBACK,)
        if (name := self._route(address)) is not None:
            return (name,)
        if self.uplink and not contains(_NOT_PUBLIC, address) and not contains(self._home, address):
            return (self.uplink,)
        return self._unplaced[side]

    def _route(self, address: int) -> int | None:
        four = contains(packet.ADDRESSES[4], address)
        for (low, high), name in self._routes:
            if low <= address <= high and four == contains(packet.ADDRESSES[4], low):
                return name
        return None

    def is_own(self, address: int) -> bool:
        return contains(self._hosts, address) or contains(_LOOPBACK, address)

    def type_of(self, address: int) -> int:
        if contains(_MULTICAST, address):
            return MULTICAST
        if contains(_BROADCAST, address):
            return BROADCAST
        return LOCAL if self.is_own(address) else UNICAST

    def hook_of(self, src: int, dest: int) -> str:
        """Return where a recorded flow meets the firewall."""
        if self.is_own(src):
            return "output"
        if self._dest_type(src, dest) != UNICAST:
            return "input"
        if self._gateway:
            return "forward"
        return "output" if contains(self._home, src) and not contains(self._home, dest) else "input"

    def _dest_type(self, src: int, dest: int) -> int:
        kind = self.type_of(dest)
        # The netmask is not known, but nobody addresses the .255 of their own /24 as a host.
        if kind == UNICAST and src | 0xFF == dest and contains(packet.ADDRESSES[4], dest):
            return BROADCAST
        return kind

    def trip(
        self, packets: list[Packet], hook: str | None, way_in: int | None, way_out: int | None
    ) -> Trip:
        """Place a packet. What is None is found from its addresses."""
        src, dest = packets[0].src or 0, packets[0].dest or 0
        loops = hook is None and self.is_own(src) and self.is_own(dest)
        hook = hook or self.hook_of(src, dest)
        src_type, dest_type = self.type_of(src), self._dest_type(src, dest)
        if hook == "input" and dest_type == UNICAST:
            dest_type = LOCAL
        if hook == "forward" and dest_type == BROADCAST and not contains(_BROADCAST, dest):
            dest_type = UNICAST
        if hook == "output" or way_in == LOOPBACK:
            src_type = LOCAL
        ins = self.behind(src, IN) if way_in is None else (way_in,)
        cast = dest_type if dest_type in (BROADCAST, MULTICAST) and hook != "output" else UNICAST
        facts = {
            "src_type": src_type,
            "dest_type": dest_type,
            "packet_type": cast,
            "reverse_path": self._reverse_path(src, way_in),
        }
        completed = tuple(self._complete(each._replace(**facts)) for each in packets)  # type: ignore[arg-type]
        outs = None if way_out is None else (way_out,)
        if hook == "output":
            return Trip(hook, completed, (NO_INTERFACE,), outs, loops)
        return Trip(hook, completed, ins, outs, in_assumed=way_in is None)

    def _reverse_path(self, src: int, way_in: int | None) -> int | None:
        if way_in in (None, LOOPBACK):
            return 1
        routed = None if self.on_interfaces else self._route(src)
        return None if routed is None else int(routed == way_in)

    def _complete(self, sent: Packet) -> Packet:
        fresh = sent.state not in (packet.ESTABLISHED, packet.RELATED)
        listener = sent.family == 6 and sent.icmp_type in _LISTENER_MESSAGES
        return sent._replace(
            next_header=None if listener else sent.proto,
            original_dest=sent.dest if sent.state != packet.RELATED else None,
            original_dest_port=sent.dest_port,
            dnat=None if sent.state == packet.RELATED else 0,
            snat=0 if fresh or "snat" not in self._program.changed else None,
            # Where no rule sets a mark, testing it makes sense only if something else does.
            mark=0 if "mark" in self._program.changed else None,
            ct_mark=0 if fresh else None,
        )


def is_site_local(address: int | None) -> bool:
    """A redirect of such an address is a drop, unless the interface has one of that scope."""
    return address is not None and contains(_SITE_LOCAL, address)


def _read_routes(entries: Iterable[str]) -> list[tuple[Range, int]]:
    routes = []
    for entry in entries:
        name, _, network = (part.strip() for part in entry.partition("="))
        if "/" in name or ("/" not in network and ":" in name):  # given the other way round
            name, network = network, name
        if not name or not network:
            raise UsageError(f"an interface is given as NAME=NETWORK, not as {entry!r}")
        networks = ["0.0.0.0/0", "::/0"] if network == "default" else [network]
        routes += [(_spans([each])[0], interface_number(name)) for each in networks]
    return routes


def _network_text(network: Range) -> str:
    low, high = (ipaddress.ip_address(address_text(end)) for end in network)
    if low == high:
        return str(low)
    size = int(high) - int(low) + 1
    if low.version == high.version and size.bit_count() == 1 and int(low) % size == 0:
        return f"{low}/{low.max_prefixlen - size.bit_length() + 1}"
    return f"{low}-{high}"


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
