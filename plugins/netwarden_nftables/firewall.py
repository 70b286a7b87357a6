"""The ledger and the kernel's table, kept in step."""

import logging
import time
from collections.abc import Callable, Sequence

import msgspec

from netwarden.live.namespace import state_file
from netwarden.records import Records
from netwarden.response.settings import LONGEST_SECONDS
from netwarden_nftables import ledger
from netwarden_nftables.ledger import Entry
from netwarden_nftables.netlink import KernelError
from netwarden_nftables.table import Surroundings, Table

log = logging.getLogger(__name__)


class Firewall:
    """Opening it changes nothing. Whoever changes it must hold the claim of `control`."""

    def __init__(self) -> None:
        self.path = state_file("blocks")
        self.ledger = ledger.load(self.path)
        self.table = Table()
        self.surroundings = Surroundings()
        self.blocklists: Sequence[Records] = ()
        self.unsaved = False
        self.restorations = 0
        self._is_built = False

    def listing(self) -> list[tuple[Entry, bool]]:
        """Return the entries in force with their counts, and whether the kernel has each."""
        held = {entry.target: entry for entry in self.table.read()}
        rows = []
        for entry in self.ledger.in_force():
            if counted := held.pop(entry.target, None):
                packets, size = entry.packets + counted.packets, entry.bytes + counted.bytes
                entry = msgspec.structs.replace(entry, packets=packets, bytes=size)
            rows.append((entry, counted is not None))
        return rows + [(entry, True) for entry in held.values() if self._is_news(entry)]

    def take_over(self) -> None:
        """Enter what only the kernel knows, such as the last block before a kill."""
        self.ledger.entries |= {entry.target: entry for entry, _ in self.listing()}
        self.unsaved = True

    def build(self) -> None:
        self.table.build(self.surroundings, self.ledger.in_force())
        if self.blocklists:
            self.table.keep_out(self.blocklists)
        self._is_built = True

    def restore_if_lost(self) -> None:
        if not self.table.is_intact():
            self.build()
            self.restorations += 1
            log.warning("something else removed or changed the nftables table; it is restored")

    def surround(self, surroundings: Surroundings) -> None:
        if surroundings != self.surroundings:
            self.surroundings, self.unsaved = surroundings, True
            self.apply(lambda: self.table.surround(surroundings))

    def keep_out(self, blocklists: Sequence[Records]) -> None:
        self.blocklists = blocklists
        self.apply(lambda: self.table.keep_out(blocklists))

    def add(self, entries: Sequence[Entry]) -> None:
        known = self.ledger.entries
        replaced = [known[entry.target] for entry in entries if entry.target in known]
        self.apply(lambda: self.table.change(replaced, entries))
        known |= {entry.target: entry for entry in entries}
        self.unsaved = True

    def lift(self, entries: Sequence[Entry]) -> None:
        self.apply(lambda: self.table.change(leaving=entries))
        for entry in entries:
            entry.lifted = True
        self.unsaved = True

    def apply(self, change: Callable[[], None]) -> None:
        """Make a change in the kernel, whose table may have gone a moment ago."""
        if self._is_built:
            try:
                change()
            except KernelError:
                self.build()
                self.restorations += 1
                change()

    def _is_news(self, found: Entry) -> bool:
        known = self.ledger.entries.get(found.target)
        # A rule set that was saved and loaded again brings back what has been lifted since.
        is_lifted = known is not None and known.lifted and not known.is_forgotten(time.time())
        return not is_lifted and 0 < found.seconds <= LONGEST_SECONDS
