"""Learn which services innocent clients use, because a limited address keeps those.

A scanner connects too. So a connection puts its port only on trial: the port counts at once, and
is struck off if its only clients turn out to have been scanning then. It is settled when a client
says something over TCP or keeps up a dialogue over UDP, or when nobody objects for an hour.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Address, Halves, Network, to_halves
from netwarden.batch import Batch, Flows
from netwarden.jit import inner, kernel
from netwarden.records import ESTABLISHED, SECOND, TCP, TO_SERVER, TUNNELLED, UDP, Records
from netwarden.site import Site
from netwarden_nftables.table import Service

TRIAL_SECONDS = 3600
_MOST_WITNESSES = 4  # a port with this many clients is in use, whoever they are
_DIALOGUE = 6  # turns; a scanner's probe and its repeat make four
_EARLY = SECOND // 10  # a scan may find an open port just before it finds the first closed one
_PORTS = 1 << 16


class _Witness(NamedTuple):
    flow: int
    start: int


class Services:
    """A service is kept as its port's number, with 65,536 added for UDP."""

    def __init__(self, remembered: Iterable[tuple[int, int, float]], seconds: float) -> None:
        self._seconds = seconds
        self._last_used = np.zeros(2 * _PORTS)  # of the settled, in seconds since 1970
        self._on_trial: dict[int, dict[Address, _Witness]] = {}
        self._trial_began: dict[int, float] = {}
        self._ours_of: object = None
        self._ours = _to_ranges(())
        self.changed = True
        for proto, port, last in remembered:
            self._last_used[port + _PORTS * (proto == UDP)] = last

    def in_use(self, now: float) -> list[tuple[int, int, float]]:
        """Return each service's protocol and port, and when it was last used."""
        self._settle(
            [key for key, began in self._trial_began.items() if now > began + TRIAL_SECONDS], now
        )
        self._last_used[self._last_used < now - self._seconds] = 0
        used = {
            key: float(self._last_used[key]) for key in np.flatnonzero(self._last_used).tolist()
        }
        self.changed = False
        return [(*_service(key), last) for key, last in (used | self._trial_began).items()]

    def learn(
        self, batch: Batch, site: Site, is_suspect: Callable[[Address], bool], now: float
    ) -> None:
        if self._ours_of != (site.home, site.host):
            self._ours_of, self._ours = (site.home, site.host), _to_ranges([*site.home, *site.host])
        rows = np.empty(len(batch.flows), np.int32)
        if count := _sift(batch.flows.array, self._ours, self._last_used, now, rows):
            self._try(batch.flows[rows[:count]], is_suspect, now)
        if self._on_trial:
            self._hear_witnesses(batch, now)

    def strike(self, offender: Address, since: int) -> None:
        """Forget what an offender has merely touched since its offence began."""
        for key, witnesses in list(self._on_trial.items()):
            if offender in witnesses and witnesses[offender].start >= since - _EARLY:
                del witnesses[offender]
                if not witnesses:
                    self._end_trial(key)

    def _try(self, flows: Flows, is_suspect: Callable[[Address], bool], now: float) -> None:
        keys = flows.dest_port + _PORTS * (flows.proto == UDP)
        spoke = np.where(flows.proto == TCP, flows.payload_toserver > 0, flows.turns >= _DIALOGUE)
        self._settle(np.unique(keys[spoke]).tolist(), now)
        unsettled = np.flatnonzero(self._last_used[keys] == 0)
        for row in unsettled[_first_of_each_client(flows[unsettled], keys[unsettled])]:
            if not is_suspect((flow := flows.row(row)).src_ip):
                self._add_witness(int(keys[row]), flow.src_ip, _Witness(flow.id, flow.start), now)

    def _add_witness(self, key: int, client: Address, witness: _Witness, now: float) -> None:
        if not self._last_used[key]:
            self.changed |= key not in self._on_trial
            self._trial_began.setdefault(key, now)
            self._on_trial.setdefault(key, {}).setdefault(client, witness)
            if len(self._on_trial[key]) >= _MOST_WITNESSES:
                self._settle([key], now)

    def _hear_witnesses(self, batch: Batch, now: float) -> None:
        """Settle the ports on which a client speaks, without waiting for its flow's next record."""
        trials = [(key, found) for key, found in self._on_trial.items() if key < _PORTS]
        if trials and len(packets := batch.packets):
            ports = {witness.flow: key for key, found in trials for witness in found.values()}
            speaking = packets.flow[(packets.payload_length > 0) & (packets.flags & TO_SERVER != 0)]
            self._settle(
                {ports[flow] for flow in np.intersect1d(speaking, list(ports)).tolist()}, now
            )

    def _settle(self, keys: Iterable[int], now: float) -> None:
        for key in keys:
            self._last_used[key] = now
            self._end_trial(key)

    def _end_trial(self, key: int) -> None:
        self._on_trial.pop(key, None)
        self._trial_began.pop(key, None)
        self.changed = True


def _service(key: int) -> Service:
    return UDP if key >= _PORTS else TCP, key % _PORTS


def _to_ranges(networks: Iterable[Network]) -> Halves:
    """Return rows of the first address's two halves, and the last one's."""
    rows = {(*to_halves(network[0]), *to_halves(network[-1])) for network in networks}
    return np.array(sorted(rows), np.uint64).reshape(-1, 4)


@inner
def _is_within(ranges: Halves, hi: np.uint64, lo: np.uint64) -> bool:
    for row in range(len(ranges)):
        if ranges[row, 0] <= hi <= ranges[row, 2] and ranges[row, 1] <= lo <= ranges[row, 3]:
            return True
    return False


@kernel
def _sift(
    flows: Records,
    ours: Halves,
    last_used: NDArray[np.float64],
    now: float,
    rows: NDArray[np.int32],
) -> int:
    """Of the connections made to us, note those to settled ports and list the others."""
    count = 0
    for row in range(len(flows)):
        flow = flows[row]
        if flow.flags & (ESTABLISHED | TUNNELLED) != ESTABLISHED or flow.proto not in (TCP, UDP):
            continue
        from_us = _is_within(ours, flow.src_hi, flow.src_lo)
        if from_us and not _is_within(ours, flow.dest_hi, flow.dest_lo):
            continue
        key = flow.dest_port + _PORTS * (flow.proto == UDP)
        if last_used[key]:
            last_used[key] = now
        else:
            rows[count] = row
            count += 1
    return count


def _first_of_each_client(flows: Flows, keys: NDArray[np.int64]) -> NDArray[np.intp]:
    if not len(flows):
        return np.zeros(0, np.intp)
    pairs = np.column_stack([keys.astype(np.uint64), flows.src_hi, flows.src_lo])
    return np.sort(np.unique(pairs, axis=0, return_index=True)[1])
