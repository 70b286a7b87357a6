"""Tell a run's alerts host by host, with what matters most first."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from netwarden.addresses import Networks
from netwarden.events import Alert, Severity
from netwarden.kinds import describe_kind
from netwarden.summary import Summary
from netwarden.text import counted

# What strangers try on every public address, all day long
_KNOCKS = frozenset({"port_scan", "host_sweep", "brute_force", "blocklisted", "anomaly"})
_VERDICTS = {
    "accept": "the rules let it in",
    "drop": "the rules drop it",
    "reject": "the rules reject it",
    "depends": "whether the rules let it in depends on more than the packets",
}
_FEW = 5  # failed strangers, and hosts with only notices, are told one by one up to this many


@dataclass(frozen=True)
class Story:
    """One offender's alerts in time order or, where offenders are many, one victim's."""

    who: str
    name: str  # what the capture calls it, if anything
    role: str  # "inside", "outside", "victim" or "network"
    alerts: list[Alert]

    @property
    def severity(self) -> Severity:
        return min(alert.severity for alert in self.alerts)

    @property
    def got_in(self) -> bool:
        return any(alert.succeeded for alert in self.alerts)

    @property
    def only_knocked(self) -> bool:
        kinds = {alert.kind for alert in self.alerts}
        return self.role == "outside" and not self.got_in and kinds <= _KNOCKS

    @property
    def plot(self) -> str:
        """Such as "port scan, then password guessing, then probably got in"."""
        steps = dict.fromkeys(_lower(describe_kind(alert.kind).title) for alert in self.alerts)
        return ", then ".join([*steps, *["probably got in"] * self.got_in])

    @property
    def aside(self) -> str:
        """Such as "mail.example.com, outside"."""
        role = {"victim": "attacked by many", "network": ""}.get(self.role, self.role)
        return ", ".join(filter(None, [self.name, role]))

    def remarks(self, alert: Alert) -> list[str]:
        """Return what is worth adding to the alert's sentence."""
        names = alert.names.items()
        others = [
            f"{at} is {name}" for at, name in names if at != self.who and name not in alert.message
        ]
        return [*others, *filter(None, [_VERDICTS.get(alert.verdict or ""), alert.response])]


@dataclass(frozen=True)
class Stories:
    leading: list[Story]
    rolled_up: list[Story]  # too many and too slight to be told one by one
    in_short: list[str]  # a sentence for each sort of those


def tell(summary: Summary) -> Stories:
    grouped: dict[tuple[str, str], list[Alert]] = defaultdict(list)
    ours = summary.site.home | summary.site.host
    for alert in sorted(summary.alerts, key=lambda alert: alert.since or alert.time):
        grouped[_protagonist(alert, ours)].append(alert)
    stories = [
        Story(who, _name(who, alerts), role, alerts) for (who, role), alerts in grouped.items()
    ]
    stories.sort(key=_urgency)
    crowds = {
        "{} outside tried, with no sign of success": [
            each for each in stories if each.only_knocked
        ],
        "{} with nothing but notices": [
            each for each in stories if each.severity is Severity.NOTICE and not each.only_knocked
        ],
    }
    crowds = {sentence: crowd for sentence, crowd in crowds.items() if len(crowd) > _FEW}
    rolled_up = [story for crowd in crowds.values() for story in crowd]
    hidden = set(map(id, rolled_up))
    leading = [story for story in stories if id(story) not in hidden]
    return Stories(leading, rolled_up, [_in_short(*each) for each in crowds.items()])


def _protagonist(alert: Alert, ours: Networks) -> tuple[str, str]:
    """Return whose story the alert is part of, and their role."""
    if offender := alert.offender or alert.offender_mac:
        inside = alert.offender is None or alert.offender in ours
        return str(offender), "inside" if inside else "outside"
    return (str(alert.victim), "victim") if alert.victim else ("The network", "network")


def _name(who: str, alerts: list[Alert]) -> str:
    return next((alert.names[who] for alert in alerts if who in alert.names), "")


def _in_short(sentence: str, crowd: list[Story]) -> str:
    kinds = Counter(
        kind for story in crowd for kind in sorted({each.kind for each in story.alerts})
    )
    tally = (
        f"{_lower(describe_kind(kind).title)} {count:,}" for kind, count in kinds.most_common()
    )
    return f"{sentence.format(counted(len(crowd), 'host'))}: {', '.join(tally)}"


def _urgency(story: Story) -> tuple[bool | int, ...]:
    is_notice = story.severity >= Severity.NOTICE
    return (
        not story.got_in,
        is_notice,
        story.role != "inside",
        story.only_knocked,
        story.severity,
        -len(story.alerts),
    )


def _lower(title: str) -> str:
    return title if title[1:2].isupper() else title[:1].lower() + title[1:]
