"""What the ledger has to tell the run, as events."""

import ipaddress
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from netwarden import Action, Alert, Severity
from netwarden.records import SECOND
from netwarden_nftables.ledger import Entry


def break_in(peer: str, now: int) -> Alert:
    return Alert(
        time=now,
        kind="offender_login",
        severity=Severity.CRITICAL,
        message=(
            f"{peer}, a recent attacker, has logged in to this machine and so cannot be blocked; "
            "if that was not you, end its session and change the password"
        ),
        offender=ipaddress.ip_address(peer),
        succeeded=True,
    )


def history(entries: Iterable[Entry]) -> Iterator[Action]:
    """Yield the actions of earlier runs that still bear on what the policy decides."""
    for entry in entries:
        if not (entry.by_user or entry.lifted):
            if seconds := entry.earlier_seconds:
                yield to_action(
                    replace(entry, type="block", started=entry.started - seconds, seconds=seconds)
                )
            yield to_action(entry)


def to_action(entry: Entry) -> Action:
    return Action(
        time=int(entry.started * SECOND),
        type="unblock" if entry.lifted else entry.type,
        target=ipaddress.ip_address(entry.target),
        seconds=0 if entry.lifted else int(entry.seconds),
        reason=entry.reason,
        kind=entry.kind,
        enforced=True,
    )
