"""One attack is one alert, however often it is raised."""

from collections import OrderedDict
from dataclasses import dataclass

from netwarden.events import Alert, Severity
from netwarden.records import SECOND
from netwarden.settings import Count, Seconds, Settings


class AlertSettings(Settings, frozen=True):
    """The section `alerts`."""

    silence: tuple[str, ...] = ()  # lines such as "port_scan 10.0.0.5 > 10.0.1.0/24"
    update_seconds: Seconds = 600  # between reports of an attack that goes on as it was
    notice_update_seconds: Seconds = 86_400  # the same for a notice, which nobody acts on at once
    forget_seconds: Seconds = 3600  # of quiet, after which an attack counts as a new one
    capacity: Count = 20_000  # attacks remembered, and kept for the summary


@dataclass(slots=True)
class _Attack:
    latest: Alert
    raised: int
    reported: int


class Merger:
    """Gives each attack an id, and says which of its alerts are news."""

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._attacks: OrderedDict[tuple[object, ...], _Attack] = OrderedDict()
        self.count = 0

    def merge(self, alert: Alert) -> tuple[bool, Severity | None]:
        """Fill in the alert from its predecessors.

        Return whether to report it, and the attack's severity so far, if it is not a new one.
        """
        offender = alert.offender or alert.offender_mac
        key = (alert.plugin, alert.kind, offender, alert.subject or alert.victim)
        attack = self._attacks.pop(key, None)
        if attack is None or alert.time - attack.raised > self._settings.forget_seconds * SECOND:
            self.count += 1
            alert.id = self.count
            alert.since = alert.time if alert.since is None else alert.since
            self._attacks[key] = _Attack(alert, alert.time, alert.time)
            if len(self._attacks) > self._settings.capacity:
                self._attacks.popitem(last=False)
            return True, None
        before = attack.latest
        news = (
            alert.severity < before.severity
            or alert.succeeded > before.succeeded
            or alert.time - attack.reported >= self._pace(before.severity) * SECOND
        )
        alert.id, alert.update = before.id, before.update + news
        alert.since = min(time for time in (alert.since, before.since) if time is not None)
        alert.response, alert.verdict = before.response, before.verdict
        if alert.severity > before.severity or alert.succeeded < before.succeeded:
            # The worst of it stands: a quiet spell does not undo a break-in.
            alert.severity, alert.message = before.severity, before.message
            alert.evidence = before.evidence
            alert.succeeded |= before.succeeded
        self._attacks[key] = _Attack(alert, alert.time, alert.time if news else attack.reported)
        return news, before.severity

    def _pace(self, severity: Severity) -> float:
        settings = self._settings
        return (
            settings.notice_update_seconds
            if severity is Severity.NOTICE
            else settings.update_seconds
        )
