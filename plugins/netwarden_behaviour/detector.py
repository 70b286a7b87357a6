"""What all detectors share: the reports of their cases, and the common parts of an alert."""

from collections.abc import Iterator
from typing import Any, ClassVar

from netwarden import Alert, Batch, Context, Severity
from netwarden.addresses import Address, to_address
from netwarden.records import ICMP, ICMPV6, SECOND, TCP, UDP, Records
from netwarden.text import duration
from netwarden_behaviour.settings import BehaviourSettings
from netwarden_behaviour.tally import Counting

PROTOCOLS = {TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMPV6: "ICMPv6"}


class Case:
    """A report of a tally: `tally.CASE` and its latest clue, as Python values."""

    def __init__(self, record: Any, samples: Records, now: int) -> None:
        clue = record["latest"]
        self.code, self.sign = int(clue["kind"]), int(clue["sign"])
        self.suspect: Address = to_address(clue["src_hi"], clue["src_lo"])
        self.target: Address = to_address(clue["dest_hi"], clue["dest_lo"])
        self.port, self.proto, self.mac = int(clue["port"]), int(clue["proto"]), int(clue["mac"])
        self.row, self.column = int(clue["row"]), int(clue["column"])
        self.time = min(int(record["time"]), now)  # at the end, reports come before they are due
        self.since = int(record["since"])
        self.seconds = (int(clue["ended"]) - self.since) / SECOND
        self.count, self.cleared = int(record["count"]), int(record["cleared"])
        self.amount, self.signs = int(record["amount"]), int(record["signs"])
        self.spread = int(record["spread_hi"]) << 64 | int(record["spread_lo"])
        self.ports_differ = bool(record["ports_differ"])
        self.slot, self.is_new = int(record["slot"]), bool(record["reports"] == 0)
        self.flows: tuple[int, ...] = tuple(sorted(set(record["cites"].tolist()) - {0}))
        self.samples: list[tuple[int, int, int]] = samples[: self.count].tolist()

    @property
    def span(self) -> str:
        """Return how long the attack has lasted, in words."""
        return duration(self.seconds) if self.seconds >= 1 else "under a second"


class Detector:
    """The Python half of a detector. Its compiled half writes clues of the kind `code`."""

    kind: ClassVar[str]
    code: ClassVar[Any]
    technique: ClassVar[str]
    severity: ClassVar[Severity] = Severity.WARNING

    def __init__(self, settings: BehaviourSettings, context: Context) -> None:
        self.settings, self.context = settings, context

    def counting(self) -> Counting:
        raise NotImplementedError

    def describe(self, case: Case, batch: Batch) -> Iterator[Alert]:
        """Yield the alerts that a case deserves, if any."""
        raise NotImplementedError

    def alert(self, case: Case, message: str, **fields: Any) -> Alert:
        known: dict[str, Any] = {
            "kind": self.kind,
            "severity": self.severity,
            "technique": self.technique,
            "time": case.time,
            "since": case.since,
            "offender": case.suspect,
            "victim": case.target,
            "proto": case.proto or None,
            "port": None if case.ports_differ else case.port or None,
            "cites": case.flows,
        }
        alert = Alert(message=message, **known | fields)
        alert.evidence = {**alert.evidence, "seconds": round(case.seconds, 3)}
        return alert
