"""Turn a model's suspect flows into a few alerts that explain themselves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Address, to_address
from netwarden.context import Context
from netwarden.events import Alert, Severity
from netwarden.records import SECOND, Records
from netwarden.text import counted
from netwarden_learning.features import NAMES
from netwarden_learning.flagged import Flagged
from netwarden_learning.models import Model
from netwarden_learning.settings import DetectorSettings
from netwarden_learning.suspects import Suspects

_MINUTE = 60 * SECOND
_REMEMBERED = 4096  # hosts that have had an alert


class Reporter:
    """Reports for one plugin, and keeps quiet about what a written detector has reported."""

    def __init__(self, plugin: str, settings: DetectorSettings, context: Context) -> None:
        self._plugin, self._settings, self._context = plugin, settings, context
        self._suspects = Suspects(settings.flows, settings.share)
        self._explained = Flagged()
        self._reported: dict[tuple[Address, bool], None] = {}
        self._minute = self._new_in_minute = 0

    def hear(self, alerts: Sequence[Alert], since: int) -> None:
        """Take in a batch's alerts. No record to come is older than `since`."""
        self._explained.advance(since)
        self._explained.add(alert for alert in alerts if not alert.learned)

    def report(self, model: Model, threshold: float, sightings: Records) -> Iterator[Alert]:
        """Yield the alerts that follow from the sightings that score above the threshold."""
        rows = rows_for(model, sightings)
        numbers = np.flatnonzero(model.scores(rows) > threshold)
        if not len(numbers):
            return
        suspect = sightings.take(numbers)
        for finding in self._suspects.add(suspect):
            seen = suspect[finding["row"]]
            client = to_address(seen["src_hi"], seen["src_lo"])
            server = to_address(seen["dest_hi"], seen["dest_lo"])
            now, crowd = int(seen["time"]), bool(finding["crowd"])
            self._explained.advance(now)
            if self._explained.holds(client, server, now):
                continue
            if self._admit((server if crowd else client, crowd), now):
                verdict = model.explain(rows[numbers[finding["row"]]])
                yield self._alert(finding, seen, client, server, verdict)

    def _admit(self, host: tuple[Address, bool], now: int) -> bool:
        if now - self._minute > _MINUTE:
            self._minute, self._new_in_minute = now, 0
        if host not in self._reported:
            if self._new_in_minute >= self._settings.alerts_per_minute:
                self._context.counts[f"{self._plugin}_alerts_withheld"] += 1
                return False
            self._new_in_minute += 1
            self._reported[host] = None
            if len(self._reported) > _REMEMBERED:
                del self._reported[next(iter(self._reported))]
        return True

    def _alert(
        self,
        finding: np.void,
        seen: np.void,
        client: Address,
        server: Address,
        verdict: tuple[str, dict[str, Any]],
    ) -> Alert:
        offender = None if finding["crowd"] else client
        victim = server if finding["crowd"] or finding["one_peer"] else None
        port = int(seen["dest_port"]) if finding["one_service"] else 0
        flows, (clause, evidence) = int(finding["flows"]), verdict
        target = f"{victim or 'several hosts'}{f' port {port}' if port else ''}"
        amount = f"{'about ' if finding['sampled'] else ''}{counted(flows, 'flow')}"
        terms = [f"host {host}" for host in (offender, victim) if host]
        return Alert(
            time=int(seen["time"]),
            since=int(finding["since"]),
            kind="anomaly",
            severity=Severity[self._settings.severity.upper()],
            message=f"{offender or 'Many hosts'} had {amount} to {target} {clause}",
            offender=offender,
            victim=victim,
            proto=int(seen["proto"]) if finding["one_service"] else None,
            port=port or None,
            subject=self._plugin if offender else None,  # one alert, whoever the victims are
            evidence={"flows": flows, **evidence},
            filter=" and ".join(terms + ([f"port {port}"] if port else [])),
            learned=True,
        )


def rows_for(model: Model, sightings: Records) -> NDArray[np.float32]:
    """Return the features of the sightings that the model reads, in its order."""
    features: NDArray[np.float32] = sightings["features"]
    return features.T[[NAMES.index(column.name) for column in model.columns]].T
