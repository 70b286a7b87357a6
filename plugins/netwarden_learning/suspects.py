"""Count suspect flows by client and by server, until there are enough to speak of."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.keyed import KeyedTable
from netwarden.records import SECOND, Records
from netwarden_learning.activity import WINDOW, bit_of, count_bits
from netwarden_learning.features import NAMES

CROWD = 8  # suspect clients of one server; from here on the server is named, and none of them
_CROWD_FACTOR = 10  # times the flows that it takes to name a client
_PACKETS_AS_A_FLOW = 1000  # so that a flood or an upload in a single flow can be a finding
_CAPACITY = 1 << 14
_CLIENT_FLOWS, _SERVER_FLOWS = NAMES.index("client_flows"), NAMES.index("server_flows")

_TALLY = np.dtype(
    [
        ("opened", "i8"),  # the window
        ("since", "i8"),  # the start of the earliest flow
        ("count", "i8"),  # of the flows that were scored
        ("flows", "f8"),  # with those that sampling passed over
        ("bulk", "f8"),  # their packets, as so many flows more
        ("due", "f8"),  # the count and bulk at which to speak again
        ("peers", "u8"),  # a bit for each, by its hash
        ("peer", "u8"),  # the first
        ("service", "i8"),  # protocol and port of the first flow
        ("one_peer", "?"),
        ("one_service", "?"),
    ],
    align=True,
)
# Enough suspect flows of one client or, if `crowd`, to one server. `row` is the latest.
FINDING = np.dtype(
    [
        ("row", "i8"),
        ("since", "i8"),
        ("flows", "i8"),
        ("sampled", "?"),
        ("crowd", "?"),
        ("one_peer", "?"),
        ("one_service", "?"),
    ],
    align=True,
)


class _Limits(NamedTuple):
    flows: int
    share: float


class Suspects:
    """A host is a finding with `flows` suspect flows in a minute that are `share` of all it has."""

    def __init__(self, flows: int, share: float) -> None:
        self._limits = _Limits(int(flows), float(share))
        self._table = KeyedTable(1, _CAPACITY, WINDOW / SECOND)
        self._tallies = np.zeros(_CAPACITY, _TALLY)

    def add(self, suspect: Records) -> Records:
        """Count sightings, and return findings. One is repeated when it has grown fourfold."""
        keys = np.empty((2 * len(suspect), 1), np.uint64)
        keys[::2, 0], keys[1::2, 0] = suspect["client"], ~suspect["server"]
        slots, fresh = self._table.slots(keys, suspect["time"].repeat(2))
        findings = np.empty(len(suspect), FINDING)
        return findings[: _tally(suspect, slots, fresh, self._tallies, self._limits, findings)]


@inner
def _count(tally: Any, fresh: bool, seen: Any, peer: np.uint64) -> None:
    service = np.int64(seen.proto) << 16 | np.int64(seen.dest_port)
    if fresh or seen.time - tally.opened > WINDOW:
        tally.opened, tally.since, tally.peer, tally.service = seen.time, seen.start, peer, service
        tally.count = tally.bulk = tally.due = tally.flows = tally.peers = 0
        tally.one_peer = tally.one_service = True
    if seen.previous < tally.opened or tally.count == 0:
        tally.count += 1
        tally.flows += seen.weight
    tally.bulk += seen.packets / _PACKETS_AS_A_FLOW
    tally.peers |= bit_of(peer)
    tally.since = seen.start if seen.start < tally.since else tally.since
    tally.one_peer &= peer == tally.peer
    tally.one_service &= service == tally.service


@kernel
def _tally(
    suspect: Records,
    slots: NDArray[np.int32],
    fresh: NDArray[np.bool_],
    tallies: Records,
    limits: _Limits,
    findings: Records,
) -> int:
    found = 0
    for row in range(len(suspect)):
        seen, client, server = suspect[row], tallies[slots[2 * row]], tallies[slots[2 * row + 1]]
        _count(server, fresh[2 * row + 1], seen, seen.client)
        _count(client, fresh[2 * row], seen, seen.server)
        # A client with suspect flows to several servers is not one of a crowd.
        crowd = client.one_peer and count_bits(server.peers) >= CROWD
        tally = server if crowd else client
        needed = limits.flows * _CROWD_FACTOR if crowd else limits.flows
        of_all = seen.features[_SERVER_FLOWS if crowd else _CLIENT_FLOWS]
        amount = tally.count + tally.bulk
        if (
            amount >= needed
            and amount >= tally.due
            and tally.flows + tally.bulk >= limits.share * of_all
        ):
            tally.due = 4 * amount
            finding = findings[found]
            finding.row, finding.since, finding.flows = row, tally.since, round(tally.flows)
            finding.crowd, finding.one_peer = crowd, tally.one_peer
            finding.one_service, finding.sampled = tally.one_service, tally.flows > tally.count
            found += 1
    return found
