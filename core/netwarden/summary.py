"""What a run found, in all."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from netwarden.events import Action, Alert, Severity
from netwarden.settings import Settings
from netwarden.site import Site
from netwarden.text import counted

if TYPE_CHECKING:
    from netwarden.rules.hits import RuleHits
    from netwarden.series import Samples

_LOSSES = {
    "undecoded": "packets could not be decoded",
    "dropped": "packets were dropped before netwarden saw them",
    "flows_evicted": "flows were ended early to make room for new ones",
    "silenced": "findings were silenced",
}


@dataclass
class Plugin:
    """A plugin in the chain, and how it has fared."""

    name: str
    origin: str
    state: str = "on"  # or "disabled", "broken" (it could not load or start), "switched off"
    hooks: list[str] = field(default_factory=list)
    settings: Settings = field(default_factory=Settings)
    failures: int = 0
    error: str = ""  # the first
    seconds: float = 0.0


@dataclass
class Summary:
    """Times are nanoseconds since 1970, or 0 before the first packet."""

    inputs: tuple[str, ...] = ()
    site: Site = field(default_factory=Site)
    start: int = 0
    end: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    alerts: list[Alert] = field(default_factory=list)  # one for each attack, with its last numbers
    actions: list[Action] = field(default_factory=list)
    rules: list[RuleHits] = field(default_factory=list)
    series: dict[str, Samples] = field(default_factory=dict)
    plugins: list[Plugin] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # why the result is incomplete
    notes: dict[str, str] = field(default_factory=dict)
    attachments: dict[str, Any] = field(default_factory=dict)  # plain data, by plugin
    parts: list[Summary] = field(default_factory=list)  # the separate runs that this one sums up

    @property
    def complete(self) -> bool:
        """Whether all input was read, and every plugin did its work."""
        return not self.problems

    @property
    def remarks(self) -> list[str]:
        """What was lost on the way, and what the plugins have to say."""
        lost = [
            f"{self.counts[name]:,} {what}" for name, what in _LOSSES.items() if self.counts[name]
        ]
        others = [name for name in self.counts if name.endswith("evicted") and name not in _LOSSES]
        if forgotten := sum(self.counts[name] for name in others):
            lost.append(f"other full tables forgot {counted(forgotten, 'record')} early")
        return lost + [f"{topic}: {note}" for topic, note in self.notes.items()]

    @classmethod
    def of_parts(cls, parts: list[Summary]) -> Summary:
        """Sum up separate runs. Series and attachments stay with the parts."""
        whole = cls(site=parts[0].site if parts else Site(), parts=parts)
        whole.start = min((part.start for part in parts if part.start), default=0)
        plugins: dict[str, Plugin] = {}
        for part in parts:
            whole.inputs += part.inputs
            whole.end = max(whole.end, part.end)
            whole.counts.update(part.counts)
            whole.alerts += part.alerts
            whole.actions += part.actions
            whole.problems += [each for each in part.problems if each not in whole.problems]
            whole.notes |= part.notes
            for plugin in part.plugins:
                total = plugins.setdefault(plugin.name, replace(plugin, seconds=0, failures=0))
                total.seconds += plugin.seconds
                total.failures += plugin.failures
        whole.plugins = list(plugins.values())
        by_file = zip(*(part.rules for part in parts if part.rules), strict=True)
        whole.rules = [functools.reduce(operator.add, hits) for hits in by_file]
        return whole

    def has_finding(self, severity: int) -> bool:
        """Return whether any alert was at least this bad."""
        return any(
            self.counts[f"alerts_{each.name.lower()}"] for each in Severity if each <= severity
        )


class Findings:
    """The alerts and actions that a summary keeps. When they grow too many, the worst stay."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._alerts: dict[int, Alert] = {}
        self.actions: list[Action] = []
        self.counts: Counter[str] = Counter()

    @property
    def alerts(self) -> list[Alert]:
        return sorted(self._alerts.values(), key=lambda alert: alert.id)

    def add_alert(self, alert: Alert, before: Severity | None) -> None:
        """Keep an attack's latest alert. `before` is its severity so far, or None if it is new."""
        self.counts["alerts"] += before is None
        self.counts[f"alerts_{alert.severity.name.lower()}"] += 1
        if before is not None:
            self.counts[f"alerts_{before.name.lower()}"] -= 1
        self._alerts[alert.id] = alert
        if len(self._alerts) > self._capacity:
            ranked = sorted(
                self._alerts.values(), key=lambda each: (not each.succeeded, each.severity)
            )
            self._alerts = {each.id: each for each in ranked[: self._capacity * 3 // 4 + 1]}

    def add_action(self, action: Action) -> None:
        self.counts["actions"] += 1
        if len(self.actions) < self._capacity:
            self.actions.append(action)
