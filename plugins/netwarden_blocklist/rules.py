"""A blocklist as rules: each entry drops the flows from or to its addresses."""

import itertools
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_network
from pathlib import Path

import numpy as np

from netwarden import Flows, Rules, Site
from netwarden.addresses import Address, Halves, is_ipv4, to_halves
from netwarden.records import ACCEPT, DROP, Records
from netwarden.rules.model import BOX, RANGE, Judgement, Lookup, open_boxes
from netwarden.site import PRIVATE
from netwarden.text import counted
from netwarden_blocklist.segments import Numbers, Segments

# Public lists hold these as "bogons", for the outer side of a border router. Anywhere else they are
# the user's own network talking.
LOCAL = (
    "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
    "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/4", "255.255.255.255/32",
    "::/127", "fc00::/7", "fe80::/10", "fec0::/10", "ff00::/8",
)  # fmt: skip
# An IPv6 entry such as ::/8 says nothing about the IPv4 hosts that we map into it, nor about those
# that NAT64 does.
_IPV4_IN_IPV6 = ("::ffff:0:0/96", "64:ff9b::/96")
_ENDS = ("low", "high")


class AddressList(Rules):
    """It is looked up by address alone, which is faster and far smaller than a tree of boxes."""

    expects_hits = False

    def __init__(self, path: Path, entries: Records, *, include_local: bool) -> None:
        verdicts = np.full(len(entries), DROP, np.uint8)
        super().__init__(path, np.zeros(0, BOX), entries["line"].copy(), verdicts)
        self._entries, self._include_local = entries, include_local
        spared = _to_ranges(_IPV4_IN_IPV6[:1] if include_local else _IPV4_IN_IPV6 + LOCAL)
        versions = np.flatnonzero(np.bincount(entries["version"])).tolist()
        self._families = [Segments(version, entries, spared) for version in versions]
        if not len(entries):
            self.assumptions.append("The file has no entries, and is taken for an empty blocklist.")
        if local := sum(family.spared_entries for family in self._families) * (not include_local):
            self.assumptions.append(
                f"Local addresses are left out of {counted(local, 'rule')}, so that your own"
                " network is not flagged; blocklist.include_local keeps them."
            )

    @cached_property
    def boxes(self) -> Records:
        """Two for each stretch of addresses: as the source, and as the destination."""
        parts = [np.zeros(0, BOX)]
        for family in self._families:
            ranges, entries = family.ranges()
            boxes = open_boxes(2 * len(ranges), family.version).reshape(-1, 2)
            boxes["rule"] = entries[:, None]
            for side, end in enumerate(("src", "dest")):
                for bound, half in itertools.product(_ENDS, ("hi", "lo")):
                    boxes[bound][f"{end}_{half}"][:, side] = ranges[f"{bound}_{half}"]
            parts.append(boxes.ravel())
        joined = np.concatenate(parts, dtype=BOX)
        return joined.take(np.argsort(joined["rule"], kind="stable"))

    def blocked_ranges(self) -> Records:
        parts = [np.zeros(0, RANGE), *(family.ranges()[0] for family in self._families)]
        ranges = np.concatenate(parts, dtype=RANGE)
        return ranges.take(np.lexsort((ranges["low_lo"], ranges["low_hi"])))

    def describe(self, rule: int) -> str:
        entry = self._entries[rule]
        kind: type[Address] = IPv4Address if entry["version"] == 4 else IPv6Address
        numbers = (int(entry[f"{end}_hi"]) << 64 | int(entry[f"{end}_lo"]) for end in _ENDS)
        low, high = (kind(number % (1 << kind(0).max_prefixlen)) for number in numbers)
        if low == high:
            return str(low)
        length = low.max_prefixlen - (int(high) - int(low)).bit_length()
        network = ip_network((low, length), strict=False)
        return str(network) if (network[0], network[-1]) == (low, high) else f"{low}-{high}"

    def judge(self, flows: Flows, lookup: Lookup, site: Site) -> Judgement:
        client = self.find(flows.src_hi, flows.src_lo, site).view(np.uint32)
        server = self.find(flows.dest_hi, flows.dest_lo, site).view(np.uint32)
        rule = np.minimum(client, server).view(np.int32)  # unsigned, -1 comes last
        return Judgement(rule, np.where(rule < 0, np.uint8(ACCEPT), np.uint8(DROP)))

    def find(self, hi: Halves, lo: Halves, site: Site) -> Numbers:
        """Return the first entry that lists each address, or -1. None lists the site's own."""
        hi, lo = np.ascontiguousarray(hi), np.ascontiguousarray(lo)
        found, four = np.full(len(hi), -1, np.int32), is_ipv4(hi, lo)
        for family in self._families:
            own = four if family.version == 4 else ~four
            if own.all():
                found = family.find(hi, lo)
            elif len(rows := np.flatnonzero(own)):
                found[rows] = family.find(hi[rows], lo[rows])
        for ours in () if self._include_local else (site.home, site.host):
            if ours and ours is not PRIVATE:  # the default home is cut out already
                listed = np.flatnonzero(found >= 0)
                found[listed[ours.holds(hi[listed], lo[listed])]] = -1
        return found


def _to_ranges(networks: tuple[str, ...]) -> Records:
    parsed = map(ip_network, networks)
    return np.array(
        [(*to_halves(each[0]), *to_halves(each[-1]), each.version) for each in parsed], RANGE
    )
