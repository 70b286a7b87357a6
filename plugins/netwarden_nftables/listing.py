"""What `blocks list` prints."""

import functools
import math
import time

from netwarden import eve
from netwarden.records import SECOND
from netwarden.text import data_size, duration, printable
from netwarden_nftables.ledger import Entry
from netwarden_nftables.requests import Reply

_HEADINGS = ("Target", "Action", "Since", "Left", "Dropped packets", "Bytes", "Why")


def as_table(reply: Reply) -> bytes:
    """Lay the columns out by hand, since rich would take a minute over a hundred thousand rows."""
    if not reply.entries:
        return b"Nobody is blocked.\n"
    missing, now = set(reply.missing), time.time()
    rows = [_HEADINGS, *(_row(entry, entry.target not in missing, now) for entry in reply.entries)]
    widths = [*(max(len(row[column]) for row in rows) for column in range(len(_HEADINGS) - 1)), 0]
    return "".join("  ".join(map(str.ljust, row, widths)) + "\n" for row in rows).encode()


def as_eve(reply: Reply) -> bytes:
    missing, now = set(reply.missing), time.time()
    return eve.encode_objects(
        [_object(entry, entry.target not in missing, now) for entry in reply.entries]
    )


def _row(entry: Entry, is_enforced: bool, now: float) -> tuple[str, ...]:
    return (
        entry.target,
        entry.type if is_enforced else f"{entry.type}, not in the kernel",
        *_times(int(entry.started), math.ceil(entry.left(now)), round(entry.seconds)),
        f"{entry.packets:,}",
        data_size(entry.bytes),
        printable(f"{entry.kind}: {entry.reason}" if entry.kind else entry.reason),
    )


@functools.lru_cache(1)  # the rows of a long list are alike in this
def _times(started: int, left: int, seconds: int) -> tuple[str, str]:
    since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(started))
    return since, f"{duration(left)} of {duration(seconds)}"


def _object(entry: Entry, is_enforced: bool, now: float) -> dict[str, object]:
    return {
        "timestamp": eve.timestamp(int(entry.started * SECOND)),
        "event_type": "action",
        "action": {
            "type": entry.type,
            "target": entry.target,
            "seconds": round(entry.seconds),
            "seconds_left": math.ceil(entry.left(now)),
            "enforced": is_enforced,
            "kind": entry.kind,
            "reason": entry.reason,
            "packets": entry.packets,
            "bytes": entry.bytes,
        },
    }
