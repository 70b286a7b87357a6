"""Between the two 64-bit halves in the columns, and addresses as people write them."""

import ipaddress
import socket
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from netwarden.errors import UsageError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Halves = NDArray[np.uint64]

_MAPPED = 0xFFFF
_HALF = (1 << 64) - 1
_DECIMAL = np.array([str(number) for number in range(256)], object)
_DOTTED = _DECIMAL + "."


def to_address(hi: SupportsInt, lo: SupportsInt) -> Address:
    number = int(hi) << 64 | int(lo)
    if number >> 32 == _MAPPED:
        return ipaddress.IPv4Address(number & 0xFFFF_FFFF)
    return ipaddress.IPv6Address(number)


def to_number(address: Address) -> int:
    """Return the address as 128 bits, with IPv4 mapped."""
    return int(address) | _MAPPED << 32 if address.version == 4 else int(address)


def to_halves(address: Address) -> tuple[int, int]:
    number = to_number(address)
    return number >> 64, number & _HALF


def to_mac(number: SupportsInt) -> str:
    return int(number).to_bytes(6, "big").hex(":")


def is_ipv4(hi: Halves, lo: Halves) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (hi == 0) & (lo >> 32 == _MAPPED)
    return found


def to_sortable(hi: Halves, lo: Halves) -> NDArray[np.bytes_]:
    """Return each address as one value of 16 bytes, for `sort`, `unique` and `searchsorted`."""
    both = np.empty((len(hi), 2), ">u8")
    both[:, 0], both[:, 1] = hi, lo
    return both.view("S16").ravel()


def to_texts(hi: Halves, lo: Halves) -> NDArray[np.object_]:
    """Write out a column of addresses."""
    a, b, c, d = lo.astype(">u4").view(np.uint8).reshape(-1, 4).T
    texts: NDArray[np.object_] = _DOTTED[a] + _DOTTED[b] + _DOTTED[c] + _DECIMAL[d]
    six = np.flatnonzero(~is_ipv4(hi, lo))
    packed = to_sortable(hi[six], lo[six]).view("V16").tolist()
    texts[six] = [socket.inet_ntop(socket.AF_INET6, each) for each in packed]
    return texts


def parse_network(text: str | Address | Network) -> Network:
    """Read an address or a network that the user typed."""
    if isinstance(text, Network):
        return text
    try:
        return ipaddress.ip_network(str(text).strip(), strict=False)
    except ValueError:
        raise UsageError(f"{text!r} is neither an IP address nor a network") from None


class Networks:
    """A set of networks of both families, to test one address or a whole column against."""

    def __init__(self, networks: Iterable[str | Address | Network] = ()) -> None:
        self.networks = tuple(dict.fromkeys(map(parse_network, networks)))

    def __iter__(self) -> Iterator[Network]:
        return iter(self.networks)

    def __len__(self) -> int:
        return len(self.networks)

    def __or__(self, other: Iterable[str | Address | Network]) -> "Networks":
        return Networks([*self, *other])

    def __contains__(self, address: Address | None) -> bool:
        return address is not None and any(address in network for network in self.networks)

    def holds(self, hi: Halves, lo: Halves) -> NDArray[np.bool_]:
        """Return which of a column's addresses are in the set."""
        hi, lo = np.ascontiguousarray(hi), np.ascontiguousarray(lo)
        four, found = is_ipv4(hi, lo), np.zeros(len(hi), bool)
        versions = {4} if four.all() else {4, 6}
        for version, first, last in self._bounds:
            if version in versions:
                inside = (lo >= first[1]) & (lo <= last[1])
                if version == 4:
                    found |= inside & four
                else:
                    found |= inside & ~four & (hi >= first[0]) & (hi <= last[0])
        return found

    @cached_property
    def _bounds(self) -> list[tuple[int, tuple[int, int], tuple[int, int]]]:
        return [(each.version, to_halves(each[0]), to_halves(each[-1])) for each in self.networks]
