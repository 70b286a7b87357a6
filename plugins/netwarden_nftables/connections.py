"""The connections that are open now, so that a block can tell the new from the old."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Address, to_halves
from netwarden.batch import Flows
from netwarden.jit import kernel
from netwarden.records import CONNECTED, ENDED, MIDSTREAM, TCP, TUNNELLED, UDP, Records
from netwarden_nftables.ledger import Connection

MOST_PER_ADDRESS = 20_000
_OPEN = np.dtype(
    [
        ("src_hi", "u8"), ("src_lo", "u8"), ("dest_hi", "u8"), ("dest_lo", "u8"), ("start", "i8"),
        ("src_port", "u2"), ("dest_port", "u2"), ("proto", "u1"),  # 0 where none is open
    ],
    align=True,
)  # fmt: skip


class Connections:
    """Has a row for each slot of the flow table."""

    def __init__(self, slots: int) -> None:
        self._rows = np.zeros(slots, _OPEN)
        self._used = 0

    def note(self, flows: Flows) -> None:
        self._used = max(self._used, _note(flows.array, self._rows))

    def opened_since(self, address: Address, since: int) -> list[Connection]:
        rows = self._with(address, "src")
        return _listed(rows[rows["start"] >= since])

    def udp_with(self, address: Address) -> list[Connection]:
        theirs, ours = self._with(address, "src"), self._with(address, "dest")
        turned = [(proto, dest, src) for proto, src, dest in _listed(ours[ours["proto"] == UDP])]
        return _listed(theirs[theirs["proto"] == UDP]) + turned

    def _with(self, address: Address, end: str) -> Records:
        hi, lo = to_halves(address)
        rows = self._rows[np.flatnonzero(self._rows[f"{end}_lo"][: self._used] == lo)]
        found: Records = rows[(rows["proto"] != 0) & (rows[f"{end}_hi"] == hi)]
        return found


def _listed(rows: Records) -> list[Connection]:
    found: list[Connection] = rows[["proto", "src_port", "dest_port"]][:MOST_PER_ADDRESS].tolist()
    return found


@kernel
def _note(flows: Records, rows: NDArray[Any]) -> int:
    """Enter and strike out connections, and return how many slots that has reached into."""
    used = 0
    for index in range(len(flows)):
        flow = flows[index]
        row = rows[flow.slot]
        if flow.event == ENDED:
            row.proto = 0
        elif flow.event == CONNECTED and flow.proto in (TCP, UDP) and not flow.flags & TUNNELLED:
            row.src_hi, row.src_lo, row.src_port = flow.src_hi, flow.src_lo, flow.src_port
            row.dest_hi, row.dest_lo, row.dest_port = flow.dest_hi, flow.dest_lo, flow.dest_port
            row.start = 0 if flow.flags & MIDSTREAM else flow.start  # one that we missed is older
            row.proto = flow.proto
            used = max(used, flow.slot + 1)
    return used
