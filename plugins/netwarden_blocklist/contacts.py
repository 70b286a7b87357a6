"""Report contact with listed addresses: once for each, and in bulk when there are too many."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden import Alert, Batch, Context, Flow, Flows, KeyedTable, Severity
from netwarden.jit import inner, kernel
from netwarden.records import CONNECTED, DROP, OPENED, REJECT, SECOND, TCP, Records
from netwarden.text import counted
from netwarden_blocklist.rules import AddressList

KIND = "blocklisted"
TRACKED_CONTACTS = 1 << 16
FORGET_SECONDS = 3600.0
MINUTE = 60 * SECOND

# The ways of contact. Each has its own allowance of alerts, so a flood of one hides no other.
KNOCKED, LET_IN, CALLED = range(3)
# What a record calls for, if anything
_ALERT, _SUMMARY = 1, 2

_CONTACT = np.dtype(
    [("flows", "i8"), ("since", "i8"), ("server", "u8"), ("reported", "?"), ("many_servers", "?")],
    align=True,
)
_MINUTE = np.dtype([("number", "i8"), ("alerts", "i8"), ("left_out", "i8")])


class _Outcome(NamedTuple):
    call: int
    amount: int
    since: int
    many_servers: int


_OUTCOME = np.dtype([(name, "i8") for name in _Outcome._fields])


class Contacts:
    def __init__(
        self, lists: Sequence[AddressList], context: Context, alerts_a_minute: int
    ) -> None:
        self.lists, self._context, self._allowance = lists, context, alerts_a_minute
        self.table = KeyedTable(words=5, capacity=TRACKED_CONTACTS, seconds=FORGET_SECONDS)
        self._contacts = np.zeros(TRACKED_CONTACTS, _CONTACT)
        self._minutes = np.zeros(CALLED + 1, _MINUTE)

    def inspect(self, batch: Batch) -> Iterator[Alert]:
        flows = batch.flows
        verdict = flows.verdict.copy()  # a listed flow is dropped, by its list or an earlier file
        rows = np.flatnonzero((verdict == DROP) | (verdict == REJECT))
        events = flows.event[rows]
        flows = flows[rows[(events == OPENED) | (events == CONNECTED)]]
        if not len(flows):
            return
        clients, servers = self._listings(flows, "src"), self._listings(flows, "dest")
        client, server = clients.max(axis=0) >= 0, servers.max(axis=0) >= 0
        opened = flows.event == OPENED
        let_in = client & ~opened & (flows.proto == TCP)
        rows = np.flatnonzero((opened & (client | server)) | let_in)
        if len(rows):
            ways, listings = np.where(client, let_in, CALLED), np.where(client, clients, servers)
            yield from self._count(flows[rows], ways[rows], listings.T[rows])

    def _listings(self, flows: Flows, end: str) -> NDArray[np.int32]:
        """Return the entry for one end of each flow, or -1, shaped (list, flow)."""
        hi, lo = flows.array[f"{end}_hi"], flows.array[f"{end}_lo"]
        return np.array([each.find(hi, lo, self._context.site) for each in self.lists])

    def _count(
        self, flows: Flows, ways: NDArray[np.int64], listings: NDArray[np.int32]
    ) -> Iterator[Alert]:
        ends = flows.src_hi, flows.src_lo, flows.dest_hi, flows.dest_lo
        keys = np.stack([*ends, ways.astype(np.uint64)], axis=1)
        keys[ways == KNOCKED, 2:4] = 0  # one knocker is one alert, however many doors it tries
        slots, fresh = self.table.slots(keys, flows.time)
        outcomes = np.zeros(len(flows), _OUTCOME)
        _tally(
            flows.array,
            slots,
            fresh,
            ways,
            self._allowance,
            self._contacts,
            self._minutes,
            outcomes,
        )
        for row in np.flatnonzero(outcomes["call"]).tolist():
            flow, way = flows.row(row), int(ways[row])
            outcome = _Outcome(*outcomes[row].tolist())
            if outcome.call == _ALERT:
                yield self._alert(flow, way, listings[row].tolist(), outcome)
            else:
                yield self._summary(flow, way, outcome)

    def _alert(self, flow: Flow, way: int, entries: list[int], outcome: _Outcome) -> Alert:
        client, server, count = flow.src_ip, flow.dest_ip, outcome.amount
        source, entry = next(each for each in zip(self.lists, entries, strict=True) if each[1] >= 0)
        (path, line), written = source.place(entry), source.describe(entry)
        listing = f"listed as {written} in {path.name}, line {line}"
        service = f"{server} on port {flow.dest_port}" if flow.dest_port else str(server)
        if way == CALLED:
            message = f"{client} opened {counted(count, 'flow')} to {service}, which is {listing}"
        else:
            deed = "made" if way == LET_IN else "opened"
            amount = counted(count, "connection" if way == LET_IN else "flow")
            message = (
                f"{client}, {listing}, {deed} {amount}{', the last' * (count > 1)} to {service}"
            )
        offender, victim = (server, client) if way == CALLED else (client, server)
        return Alert.about(
            flow,
            KIND,
            _severity(way),
            message,
            offender=offender,
            victim=None if outcome.many_servers else victim,
            since=outcome.since,
            subject=f"from {client}" if way == CALLED else "inbound",
            evidence={"flows": count, "list": str(path), "line": line, "entry": written},
            filter=f"host {offender}",
        )

    def _summary(self, flow: Flow, way: int, outcome: _Outcome) -> Alert:
        count = outcome.amount
        direction = "to" if way == CALLED else "from"
        return Alert(
            time=flow.time,
            since=outcome.since,
            kind=KIND,
            severity=_severity(way),
            message=f"At least {counted(count, 'more contact')} {direction} listed addresses in one"
            f" minute, beyond the {self._allowance:,} that are reported one by one",
            subject=f"many {direction}",
            evidence={"contacts": count},
        )


def _severity(way: int) -> Severity:
    """Any public address is knocked at all day. That wakes nobody unless a door opens."""
    return Severity.NOTICE if way == KNOCKED else Severity.WARNING


@inner
def _doubled(count: int) -> bool:
    """Tell whether the count is 1, 2, 4 and so on, at which an alert is raised again."""
    return count & (count - 1) == 0


@kernel
def _tally(
    flows: Records,
    slots: NDArray[np.int32],
    fresh: NDArray[np.bool_],
    ways: NDArray[np.int64],
    allowance: int,
    contacts: Records,
    minutes: Records,
    outcomes: Records,
) -> None:
    for row in range(len(flows)):
        flow, contact, outcome = flows[row], contacts[slots[row]], outcomes[row]
        server = flow.dest_hi ^ flow.dest_lo
        if fresh[row]:
            contact.flows, contact.since, contact.server = 0, flow.start, server
            contact.reported = contact.many_servers = False
        contact.flows += 1
        contact.many_servers |= server != contact.server
        if not _doubled(contact.flows):
            continue
        minute = minutes[ways[row]]
        if minute.number != flow.time // MINUTE:
            minute.number, minute.alerts, minute.left_out = flow.time // MINUTE, 0, 0
        if contact.reported or minute.alerts < allowance:
            minute.alerts += not contact.reported
            contact.reported, outcome.many_servers = True, contact.many_servers
            outcome.call, outcome.amount, outcome.since = _ALERT, contact.flows, contact.since
        else:
            minute.left_out += 1
            if _doubled(minute.left_out):
                outcome.call, outcome.amount, outcome.since = _SUMMARY, minute.left_out, flow.time
