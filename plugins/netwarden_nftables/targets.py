"""Addresses and networks as the user gives them, and as the ledger spells them."""

import itertools
import re
import socket
from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, Self

from netwarden.addresses import Network, parse_network
from netwarden.errors import NetwardenError, UsageError
from netwarden.text import read_text

MOST_TARGETS = 500_000
_MOST_FILE_BYTES = 32 << 20
_MAPPED_BITS = 96
_FAMILIES = {4: socket.AF_INET, 16: socket.AF_INET6}  # by an address's bytes
_WORD = re.compile(r"[#;].*|([^\s#;][^\n#;]*)")  # a comment, or what stands before one


class Target(NamedTuple):
    """A network, in a form that is ten times cheaper than `ipaddress` for a long list."""

    packed: bytes  # its first address
    prefix: int

    @classmethod
    def of(cls, network: Network) -> Self:
        return cls(network.network_address.packed, network.prefixlen)

    @classmethod
    def typed(cls, text: str) -> Self:
        """Read what a user typed."""
        if "%" in text:
            raise UsageError(f"{text!r} has a zone, which a block cannot have")
        try:
            packed = socket.inet_pton(_FAMILIES[16 if ":" in text else 4], text)
            if packed[0]:  # no IPv4 address in IPv6's spelling
                return cls(packed, 8 * len(packed))
        except (OSError, ValueError):
            pass
        network = parse_network(text)
        if mapped := getattr(network.network_address, "ipv4_mapped", None):
            return cls(mapped.packed, network.prefixlen - _MAPPED_BITS)
        return cls.of(network)

    def __str__(self) -> str:
        packed, prefix = self
        # Each C library has its own way with the IPv6 addresses that begin with zeros.
        address = (
            socket.inet_ntop(_FAMILIES[len(packed)], packed) if packed[0] else ip_address(packed)
        )
        return f"{address}/{prefix}" if prefix < 8 * len(packed) else str(address)

    @property
    def version(self) -> int:
        return 4 if len(self.packed) == 4 else 6

    @property
    def last(self) -> bytes:
        size = len(self.packed)
        return (int.from_bytes(self.packed) | (1 << 8 * size - self.prefix) - 1).to_bytes(size)

    def holds(self, other: "Target") -> bool:
        if len(self.packed) != len(other.packed) or self.prefix > other.prefix:
            return False
        difference = int.from_bytes(self.packed) ^ int.from_bytes(other.packed)
        return difference >> 8 * len(self.packed) - self.prefix == 0


def inside(inner: Iterable[Target], outer: Iterable[Target]) -> dict[Target, list[Target]]:
    """Return those of `inner` that lie in any of `outer`, each with the ones that it lies in."""
    found: dict[Target, list[Target]] = {}
    around: list[Target] = []
    # In this order, each network comes just before all that it holds.
    ordered = [
        (each.version, each, is_inner)
        for is_inner, group in enumerate((outer, inner))
        for each in group
    ]
    for _, network, is_inner in sorted(ordered):
        while around and not around[-1].holds(network):
            around.pop()
        if not is_inner:
            around.append(network)
        elif around:
            found[network] = list(around)
    return found


def read_targets(path: Path) -> Iterator[Target]:
    """Read one target a line. `#` and `;` begin comments."""
    text = read_text(Path("/dev/stdin") if str(path) == "-" else path, _MOST_FILE_BYTES)
    words = list(
        itertools.islice((word for word in _WORD.finditer(text) if word[1]), MOST_TARGETS + 1)
    )
    if len(words) > MOST_TARGETS:
        raise NetwardenError(
            f"{path} has more than {MOST_TARGETS:,} targets; use it as a blocklist"
        )
    for word in words:
        try:
            yield Target.typed(word[1].rstrip()[:100])
        except UsageError as error:
            number = text.count("\n", 0, word.start()) + 1
            raise NetwardenError(f"{path}, line {number}: {error}") from None
