"""What the machine's addresses and routes say about where it stands."""

import ipaddress
import socket
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from netwarden.addresses import Address, Network
from netwarden.site import PRIVATE

# A route wider than this leads outward, like the two halves that a VPN lays over the default.
_WIDEST_INWARD = {4: 8, 6: 16}
_UNICAST = 1
_EVERYWHERE = {socket.AF_INET: "0.0.0.0", socket.AF_INET6: "::"}


class Route(NamedTuple):
    network: Network
    interface: str
    gateway: Address | None = None


class Routing(NamedTuple):
    addresses: list[tuple[str, Address]]  # with their interfaces
    routes: list[Route]
    above: dict[str, set[str]]  # for an interface, its bridge, its bond and its VLANs

    def uplinks(self) -> set[str]:
        return {route.interface for route in self.routes if _leads_outward(route.network)}

    def gateways(self) -> list[Address]:
        return [route.gateway for route in self.routes if route.gateway]

    def addressed(self) -> set[str]:
        return {name for name, address in self.addresses if not address.is_link_local}

    def inward(self, uplinks: set[str]) -> list[Network]:
        """Return the networks behind the other interfaces.

        With no uplink known, only an interface whose IPv4 addresses are all private is taken for
        an inner one, and only if another interface leads elsewhere.
        """
        inner = {route.interface for route in self.routes} - uplinks
        if not uplinks:
            four = [(name, address) for name, address in self.addresses if address.version == 4]
            public = {
                name for name, found in four if found not in PRIVATE and not found.is_loopback
            }
            inner = {name for name, _ in four} - public if public else set()
        routes = [route for route in self.routes if route.interface in inner]
        return [route.network for route in routes if not _leads_outward(route.network)]

    def with_those_above(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the interfaces under whose names the firewall sees these interfaces' packets."""
        found = list(names)
        for name in found:
            found += sorted(self.above.get(name, set()) - set(found))
        return tuple(found)


def _leads_outward(network: Network) -> bool:
    narrow = network.prefixlen >= _WIDEST_INWARD[network.version]
    return not (narrow or network.is_multicast or network[0] in PRIVATE)


def read_routing() -> Routing:
    """Ask the kernel. This cannot be called from a running asyncio loop."""
    from pyroute2 import IPRoute

    with IPRoute() as kernel:
        links = list(kernel.get_links())
        names = {link["index"]: link.get("ifname") for link in links}
        addresses = [
            (
                names.get(each["index"], ""),
                ipaddress.ip_address(each.get("local") or each.get("address")),
            )
            for each in kernel.get_addr()
            if each["family"] in _EVERYWHERE
        ]
        routes = [route for each in _dump_routes(kernel) for route in _next_hops(each, names)]
    above: dict[str, set[str]] = {}
    for link in links:
        if link.get("master") in names:
            above.setdefault(link.get("ifname"), set()).add(names[link.get("master")])
        if link.get(("linkinfo", "kind")) == "vlan" and link.get("link") in names:
            above.setdefault(names[link.get("link")], set()).add(link.get("ifname"))
    return Routing(addresses, routes, above)


def _dump_routes(kernel: Any) -> Iterator[Any]:
    for family in _EVERYWHERE:
        yield from (each for each in kernel.get_routes(family=family) if each["type"] == _UNICAST)


def _next_hops(message: Any, names: dict[int, str]) -> Iterator[Route]:
    destination = message.get("dst") or _EVERYWHERE[message["family"]]
    network = ipaddress.ip_network((destination, message["dst_len"]), strict=False)
    for hop in message.get("multipath") or [message]:
        gateway = hop.get("gateway") or (hop.get("via") or {}).get("addr")
        interface = names.get(hop.get("oif"), "")
        yield Route(network, interface, ipaddress.ip_address(gateway) if gateway else None)
