"""What the traffic itself has shown: whose address is real, who resolves our names, who logs in."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Address, to_address, to_halves
from netwarden.batch import Flows
from netwarden.jit import inner, kernel
from netwarden.machine import prefetch
from netwarden.records import (
    CONNECTED,
    DIRECTED,
    ESTABLISHED,
    OPENED,
    PROVEN,
    SECOND,
    STILL_OPEN,
    TCP,
    TUNNELLED,
    UDP,
    Records,
)
from netwarden.site import Site

_PROOFS = 1 << 17  # the proof of a flow stands until this many later flows have opened, at least
_AHEAD = 24  # records
_MOST_PEERS = 4096
_KNOWN = 4093  # places for the servers whose further answers need not be looked at; a prime
_DNS, _SSH, _RDP = 53, 22, 3389
# A server hangs up on whoever has not logged in after two minutes, and says little until then.
_LOGIN_NANOSECONDS, _LOGIN_BYTES = 150 * SECOND, 16_384

_PROOF = np.dtype(
    [("id", "i8"), ("src_hi", "u8"), ("src_lo", "u8"), ("dest_port", "u2"), ("flags", "u2")],
    align=True,
)


class Witness:
    """Takes in flow records in time order.

    Where the source is `directed`, a flow without a direction was only overheard, as on a mirror
    port. Any neighbour can make up both halves of such a flow.
    """

    def __init__(self, site: Site, *, directed: bool = False) -> None:
        self._site, self._directed = site, directed
        self._proofs = np.zeros(_PROOFS, _PROOF)
        self._undirected = np.zeros(_PROOFS, bool)
        self._known = np.zeros((_KNOWN, 2), np.uint64)
        self.latest_flow = 0  # the highest id so far
        self.resolvers: OrderedDict[Address, int] = OrderedDict()  # each since when
        self.logins: OrderedDict[Address, int] = OrderedDict()

    def observe(self, flows: Records) -> None:
        rows = np.empty(len(flows), np.int32)
        count, latest = _observe(flows, self._proofs, self._undirected, self._known, rows)
        self.latest_flow = max(self.latest_flow, latest)
        if not count:
            return
        found = Flows(flows)[rows[:count]]
        if len(entered := found[found.proto == TCP]):
            _remember(self.logins, entered.src_hi, entered.src_lo, entered.start)
        if len(asked := found[found.proto == UDP]):
            self._note_resolvers(asked)

    def _note_resolvers(self, asked: Flows) -> None:
        ours = self._site.home.holds(asked.src_hi, asked.src_lo)
        if self._site.host:
            ours |= self._site.host.holds(asked.src_hi, asked.src_lo)
        asked = asked[ours]
        self._known[asked.dest_lo % _KNOWN] = np.column_stack([asked.dest_hi, asked.dest_lo])
        _remember(self.resolvers, asked.dest_hi, asked.dest_lo, asked.start)

    def proofs(self, offender: Address, flow_ids: Iterable[int]) -> list[tuple[int, bool]]:
        """For each flow that is proven the offender's: its port, and whether it was overheard."""
        ids = np.fromiter(flow_ids, np.int64)
        proofs, (hi, lo) = self._proofs[(ids >> 1) % _PROOFS], to_halves(offender)
        proofs = proofs[(proofs["id"] == ids) & (proofs["src_hi"] == hi) & (proofs["src_lo"] == lo)]
        overheard = (proofs["flags"] & DIRECTED == 0) & self._directed
        return list(zip(proofs["dest_port"].tolist(), overheard.tolist(), strict=True))

    def count_overheard(self, flow_ids: Iterable[int]) -> int:
        if not self._directed:
            return 0
        return int(self._undirected[(np.fromiter(flow_ids, np.int64) >> 1) % _PROOFS].sum())


def _remember(peers: OrderedDict[Address, int], *columns: NDArray[Any]) -> None:
    firsts: dict[tuple[int, int], int] = {}
    for hi, lo, start in zip(*(column.tolist() for column in columns), strict=True):
        firsts.setdefault((hi, lo), start)
    for halves, start in firsts.items():
        peers.setdefault(to_address(*halves), start)
    while len(peers) > _MOST_PEERS:
        peers.popitem(last=False)


@inner
def _shows_new_resolver(flow: Any, known: NDArray[np.uint64]) -> bool:
    if flow.proto != UDP or flow.dest_port != _DNS or flow.event != CONNECTED:
        return False
    place = flow.dest_lo % np.uint64(_KNOWN)
    return bool(known[place, 0] != flow.dest_hi or known[place, 1] != flow.dest_lo)


@inner
def _shows_login(flow: Any) -> bool:
    if flow.proto != TCP or flow.dest_port not in (_SSH, _RDP):
        return False
    # A guesser can go on sending after the server has hung up, so the flow must still be open.
    lasts = flow.reason == STILL_OPEN and flow.last - flow.start > _LOGIN_NANOSECONDS
    return bool(lasts or flow.payload_toclient > _LOGIN_BYTES)


@kernel
def _observe(
    flows: Records,
    proofs: Records,
    undirected: NDArray[np.bool_],
    known: NDArray[np.uint64],
    rows: NDArray[np.int32],
) -> tuple[int, int]:
    """Note the proofs, list the rows that show a resolver or a login, and find the highest id."""
    count = latest = 0
    for row in range(len(flows)):
        prefetch(flows, row + _AHEAD)
        flow: Any = flows[row]
        if flow.event == OPENED:
            latest = flow.id
            undirected[(flow.id >> 1) % _PROOFS] = flow.flags & DIRECTED == 0
        if flow.flags & (ESTABLISHED | TUNNELLED) != ESTABLISHED:
            continue
        if flow.event == CONNECTED and flow.flags & PROVEN:
            proof = proofs[(flow.id >> 1) % _PROOFS]
            proof.id, proof.dest_port, proof.flags = flow.id, flow.dest_port, flow.flags
            proof.src_hi, proof.src_lo = flow.src_hi, flow.src_lo
        if _shows_new_resolver(flow, known) or _shows_login(flow):
            rows[count] = row
            count += 1
    return count, latest
