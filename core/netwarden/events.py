"""What the chain produces: alerts, actions, forecasts and statistics."""

import enum
import ipaddress
import operator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import msgspec

from netwarden.addresses import Address

if TYPE_CHECKING:
    from netwarden.batch import Flow


class Severity(enum.IntEnum):
    """As in Suricata, lower is worse. The first two are worth waking someone."""

    CRITICAL = 1
    WARNING = 2
    NOTICE = 3


class Event(msgspec.Struct, kw_only=True):
    """Something that happened at `time`, in nanoseconds since 1970. It owns its data."""

    event_type: ClassVar[str]
    time: int

    def to_eve(self) -> dict[str, Any]:
        """Return the event as an object of Suricata's EVE format."""
        from netwarden.eve import to_eve

        return to_eve(self)


class Alert(Event, kw_only=True):
    """A finding. Raise it again with newer numbers while the attack lasts: the core merges repeats.

    `time` is that of the record which decided it. Leave out an offender or a victim of which there
    are many. To ask for a firewall action, set `cites` to the ids of flows that are the offence,
    and `threshold` to how many such flows make an offence. The core decides what follows.
    """

    event_type: ClassVar[str] = "alert"
    kind: str
    severity: Severity
    message: str  # one sentence, with the numbers that prove it
    offender: Address | None = None
    victim: Address | None = None
    offender_mac: str | None = None
    proto: int | None = None
    port: int | None = None  # the victim's
    since: int | None = None  # when the offence began
    subject: str | None = None  # tells an offender's attacks of one kind apart; default: the victim
    evidence: dict[str, Any] = {}
    technique: str | None = None  # MITRE ATT&CK, such as "T1046"
    filter: str | None = None  # a tcpdump filter that shows the packets
    names: dict[str, str] = {}  # address: the name that the capture gives it
    cites: tuple[int, ...] = ()
    threshold: int = 0
    succeeded: bool = False  # the attack has probably worked, such as a login after guesses
    learned: bool = False  # it rests on a learned model, so no action follows
    web: bool = False  # it rests on web traffic, whose source may be a CDN, so no action follows
    # The core fills in the rest.
    plugin: str = ""
    id: int = 0  # the same in every update of one alert
    update: int = 0  # 0 the first time
    verdict: str | None = None  # what the rules make of the attack's flows
    response: str | None = None  # the action that followed, or why none did

    @classmethod
    def about(cls, flow: "Flow", kind: str, severity: Severity, message: str, **more: Any) -> Self:
        """Make an alert with the flow's client as the offender and its server as the victim."""
        known = {
            "time": flow.time,
            "since": flow.start,
            "offender": flow.src_ip,
            "victim": flow.dest_ip,
            "proto": flow.proto,
            "port": flow.dest_port or None,
            "cites": (flow.id,),
        }
        return cls(kind=kind, severity=severity, message=message, **known | more)

    def check(self) -> None:
        """Turn numpy's values and addresses in text into plain ones, or raise if that fails.

        The core calls this as the plugin yields the alert, so that a fault counts as the plugin's.
        """
        from netwarden.eve import encode, to_plain

        self.time, self.threshold = operator.index(self.time), operator.index(self.threshold)
        self.severity, self.cites = Severity(self.severity), tuple(map(int, self.cites))
        for name in "proto", "port", "since":
            if (number := getattr(self, name)) is not None:
                setattr(self, name, operator.index(number))
        for name in "offender", "victim":
            if not isinstance(address := getattr(self, name), Address | None):
                setattr(self, name, ipaddress.ip_address(address))
        optional = filter(None, (self.subject, self.filter, self.technique, self.offender_mac))
        for text in self.kind, self.message, *optional, *self.names, *self.names.values():
            if not isinstance(text, str):
                raise TypeError(f"an alert has {text!r} where text belongs")
        self.evidence = msgspec.to_builtins(dict(self.evidence), enc_hook=to_plain)
        encode([self])


class Action(Event, kw_only=True):
    """What the firewall should do about an address. It lasts for `seconds`."""

    event_type: ClassVar[str] = "action"
    type: Literal["block", "limit", "unblock"]
    target: Address
    seconds: int
    reason: str
    kind: str = ""  # of the alert that it follows from
    alert_id: int = 0
    since: int | None = None  # a block also cuts the connections opened since then
    enforced: bool = False


class Forecast(Event, kw_only=True):
    """The value that a series is expected to have at `time`, and the band around it."""

    event_type: ClassVar[str] = "forecast"
    series: str
    method: str
    value: float
    low: float
    high: float
    actual: float | None = None


class Stats(Event, kw_only=True):
    """Counts since the run began."""

    event_type: ClassVar[str] = "stats"
    counts: dict[str, int]


class FlowEvent(Event, kw_only=True):
    """A flow that has ended, as its EVE object. It is written only on request."""

    event_type: ClassVar[str] = "flow"
    record: dict[str, Any]
