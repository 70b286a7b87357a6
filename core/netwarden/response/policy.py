"""Decide what follows from an alert. Addresses can be forged, so the policy grants little."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Literal

from netwarden.addresses import Address, Networks
from netwarden.context import Context
from netwarden.events import Action, Alert, Severity
from netwarden.records import SECOND, Records
from netwarden.response.settings import LONGEST_SECONDS, MEMORY_SECONDS, ResponseSettings
from netwarden.response.witness import Witness
from netwarden.site import ALLOWED
from netwarden.text import duration

_MOST_OFFENDERS = 100_000

Measure = Literal["block", "limit"]


@dataclass(slots=True)
class _Record:
    """An offender's latest action, and what its earlier ones still mean."""

    type: str = ""
    until: int = 0
    overheard: bool = False  # the offence did not pass through us, so the action is only shown
    block_seconds: int = 0  # of its latest block
    block_end: int = 0
    settled_flow: int = 0  # flows up to this id have been punished or forgiven


class Policy:
    """Grants actions. Give it each flow record before any alert that is as late."""

    def __init__(self, settings: ResponseSettings, context: Context) -> None:
        self._context = context
        # Frames that a program feeds have no direction, and are taken at its word.
        self.witness = Witness(context.site, directed=context.live and bool(context.inputs))
        self._records: OrderedDict[Address, _Record] = OrderedDict()
        self._minute, self._limits = 0, 0
        self.adopt(settings)

    def adopt(self, settings: ResponseSettings) -> None:
        self._settings, site = settings, self._context.site
        site.protected = site.protected | {ALLOWED: Networks(settings.allow)}

    def observe(self, flows: Records) -> None:
        if len(flows):
            self.witness.observe(flows)

    def decide(self, alert: Alert) -> Action | None:
        """Return the action that the alert earns now, if any, and say so in `alert.response`."""
        if alert.threshold <= 0 or not alert.cites:
            return None
        offender = alert.offender
        if refusal := self._refusal(alert) or (offender and self._protection(offender, alert)):
            alert.response = f"no action: {refusal}"
            return None
        assert offender is not None
        record = self._records.get(offender) or _Record()
        fresh = {flow for flow in alert.cites if flow > record.settled_flow}
        measure, overheard = self._weigh(offender, fresh, alert.threshold)
        covered = (measure == "limit" or record.type == "block") and overheard >= record.overheard
        if alert.time < record.until and covered:
            alert.response = alert.response or f"already under a {record.type}"
            return None
        if record.settled_flow and len(fresh) < min(alert.threshold, len(set(alert.cites))):
            return None
        if measure == "limit" and not self._may_limit(alert.time):
            alert.response = "no action: so many new offenders at once are forged"
            return None
        action = Action(
            time=alert.time,
            type=measure,
            target=offender,
            seconds=self._length(measure, record, alert.time),
            reason=alert.message,
            kind=alert.kind,
            alert_id=alert.id,
            since=alert.since,
        )
        self._note(action, overheard)
        alert.response = f"{measure} for {duration(action.seconds)}"
        return action

    def may_enforce(self, action: Action) -> bool:
        """Return whether the offence behind an action just granted passed through this machine."""
        return self._context.enforce and not self._records[action.target].overheard

    def take_reported(self) -> list[Action]:
        """Learn of the actions in `Context.reported`, and return them."""
        reported = self._context.reported
        actions = [reported.popleft() for _ in range(len(reported))]
        for action in actions:
            self._note(action, overheard=False)
        return actions

    def _refusal(self, alert: Alert) -> str:
        if alert.offender is None:
            return "the sources are many, and may be forged"
        if alert.learned or alert.severity >= Severity.NOTICE:
            return "a notice or a learned model is not enough"
        if alert.web or alert.port in self._settings.web_ports:
            return "web traffic may come through a CDN"
        if 2 * sum(flow & 1 for flow in alert.cites) >= len(alert.cites):
            return "the address is inside a tunnel"
        return ""

    def _protection(self, address: Address, alert: Alert) -> str:
        began = alert.since or alert.time
        if what := self._context.site.protection(address):
            return f"it is {what}"
        if (
            address.is_loopback
            or address.is_multicast
            or address.is_unspecified
            or address.is_link_local
        ):
            return "it is no address of a remote host"
        if self.witness.resolvers.get(address, began) < began:
            return "it is a resolver"
        if self.witness.logins.get(address, began) < began:
            return "it is the peer of a login"
        return ""

    def _weigh(self, offender: Address, flows: set[int], threshold: int) -> tuple[Measure, bool]:
        """Return what the flows earn, and whether they were only overheard."""
        proofs = self.witness.proofs(offender, flows)
        counting = [overheard for port, overheard in proofs if port not in self._settings.web_ports]
        if counting.count(False) >= threshold:
            return "block", False
        if counting.count(True) >= threshold:
            return "block", True
        return "limit", 2 * self.witness.count_overheard(flows) > len(flows)

    def _length(self, measure: Measure, record: _Record, now: int) -> int:
        seconds = self._settings.first_seconds
        # Only proven offences escalate, or a forger could lengthen what his victim gets.
        if measure == "block" and now - record.block_end < MEMORY_SECONDS * SECOND:
            seconds = max(seconds, record.block_seconds * self._settings.growth)
        return max(int(min(seconds, LONGEST_SECONDS)), 1)

    def _note(self, action: Action, overheard: bool) -> None:
        record = self._records.pop(action.target, None) or _Record()
        record.type, record.overheard = action.type, overheard
        record.until = action.time + action.seconds * SECOND
        if action.type == "unblock":  # the user says that it was a mistake
            record = _Record(settled_flow=self.witness.latest_flow)
        elif action.type == "block" and action.kind:
            record.block_seconds, record.block_end = action.seconds, record.until
            record.settled_flow = record.settled_flow if overheard else self.witness.latest_flow
        self._records[action.target] = record
        if len(self._records) > _MOST_OFFENDERS:
            self._records.popitem(last=False)

    def _may_limit(self, time: int) -> bool:
        minute = time // (60 * SECOND)
        self._minute, self._limits = minute, self._limits + 1 if minute == self._minute else 1
        return self._limits <= self._settings.limits_a_minute
