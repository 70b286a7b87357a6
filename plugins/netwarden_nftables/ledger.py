"""The record of who is blocked and why, which outlasts the process and the kernel's table."""

import ipaddress
import logging
import time
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from netwarden import storage
from netwarden.errors import NetwardenError
from netwarden.response.settings import LONGEST_SECONDS, MEMORY_SECONDS
from netwarden_nftables.targets import Target

log = logging.getLogger(__name__)

_KIND, _VERSION = "ledger of blocks", 1

Byte = Annotated[int, msgspec.Meta(ge=0, le=0xFF)]
Port = Annotated[int, msgspec.Meta(ge=0, le=0xFFFF)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=LONGEST_SECONDS)]
Connection = tuple[Byte, Port, Port]  # protocol, their port, our port


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    target: str  # an address, or a network with its prefix length
    type: Literal["block", "limit"]
    reason: str
    started: Annotated[float, msgspec.Meta(ge=0, le=1 << 33)]  # seconds since 1970
    seconds: Seconds
    kind: str = ""  # of the alert
    by_user: bool = False  # then nothing of the target's passes, old connections neither
    earlier_seconds: Seconds = 0  # of the block that this limit follows
    lifted: bool = False
    cuts: tuple[Connection, ...] = ()
    packets: int = 0  # dropped by earlier incarnations of the table
    bytes: int = 0

    @property
    def network(self) -> Target:
        return Target.typed(self.target)

    def left(self, now: float) -> float:
        """Return the seconds that it has yet to run. A clock that is set back adds none."""
        return 0 if self.lifted else max(0, min(self.seconds, self.started + self.seconds - now))

    @property
    def block_seconds(self) -> float:
        """The length of the latest block that the target earned, which its next one builds on."""
        if self.by_user or self.lifted:
            return 0
        return self.seconds if self.type == "block" else self.earlier_seconds

    @property
    def suggests_guessing(self) -> bool:
        """Whether a login from the target is suspect. A scan's source may have been forged."""
        return bool(self.block_seconds) or (self.kind == "brute_force" and not self.lifted)

    def is_forgotten(self, now: float) -> bool:
        return now > self.started + self.seconds + (MEMORY_SECONDS if self.block_seconds else 0)


class Ledger(msgspec.Struct, kw_only=True):
    entries: dict[str, Entry] = {}  # by target
    services: list[tuple[Byte, Port, float]] = []  # protocol, port, when it was last used
    # What the latest watch knew, for `blocks add` while none runs.
    kept: list[tuple[Byte, Port]] = []  # services that need not be learned
    watched: tuple[str, ...] = ()
    given_home: list[str] = []
    spared: dict[str, list[str]] = {}

    def in_force(self) -> list[Entry]:
        now = time.time()
        return [entry for entry in self.entries.values() if entry.left(now)]

    def prune(self) -> None:
        now = time.time()
        self.entries = {
            key: each for key, each in self.entries.items() if not each.is_forgotten(now)
        }

    def encode(self) -> bytes:
        return msgspec.json.encode(self)


def save(path: Path, encoded: bytes) -> None:
    storage.save_state(path, _KIND, _VERSION, {}, {"json": np.frombuffer(encoded, np.uint8)})


def load(path: Path) -> Ledger:
    """Read the ledger. A damaged one is no reason to go unprotected: the kernel has the rest."""
    try:
        if not path.exists():
            return Ledger()
        kind, stored = storage.load_any(path)
        if kind == _KIND and stored.version <= _VERSION:
            return _checked(msgspec.json.decode(stored.arrays["json"].tobytes(), type=Ledger))
    except (NetwardenError, OSError, KeyError, ValueError, msgspec.MsgspecError) as error:
        log.warning("the stored blocks cannot be read, so only the kernel's are kept: %s", error)
        return Ledger()
    raise NetwardenError(f"{path} was written by a newer netwarden, or holds something else")


def _checked(ledger: Ledger) -> Ledger:
    for key, entry in ledger.entries.items():
        if str(entry.network) != key or ("/" in key and not entry.by_user):
            raise ValueError(f"{key} is not a target")
    for networks in ledger.given_home, *ledger.spared.values():
        for network in networks:
            ipaddress.ip_network(network)
    return ledger
