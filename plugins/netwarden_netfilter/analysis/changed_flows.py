"""Find the recorded flows to which two rule files give different verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from netwarden.batch import Batch
from netwarden.records import ACCEPT, DEPENDS, UNJUDGED
from netwarden.rules.model import Lookup, Rules
from netwarden.site import Site
from netwarden_netfilter.flows import COLUMNS, opening_packets
from netwarden_netfilter.packet import Packet

Pair = tuple[tuple[int, int], tuple[int, int]]  # the old verdict and rule, and the new


class ChangedFlows:
    """Counts every change, and keeps the first `most` flows of each pair of rules."""

    def __init__(
        self, old: Rules, new: Rules, lookup: Lookup, site: Site, most: int | None
    ) -> None:
        self._sides, self._lookup, self._site, self._most = (old, new), lookup, site, most
        self.flows = 0
        self.undecided = 0  # flows whose verdict is `depends` on both sides
        self.counts: Counter[Pair] = Counter()
        self.listed: dict[Pair, list[Packet]] = defaultdict(list)

    def read(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            if len(batch.opened_flows):
                self._compare(batch)

    def _compare(self, batch: Batch) -> None:
        flows, columns = batch.opened_flows, []
        self.flows += len(flows)
        for rules in self._sides:
            rule, verdict, _ = rules.judge(flows, self._lookup, self._site)
            columns += [np.where(verdict == UNJUDGED, ACCEPT, verdict), rule]
        self.undecided += int(((columns[0] == DEPENDS) & (columns[2] == DEPENDS)).sum())
        rows = np.flatnonzero(columns[0] != columns[2])
        changes = zip(rows.tolist(), *(column[rows].tolist() for column in columns), strict=True)
        for row, old_verdict, old_rule, new_verdict, new_rule in changes:
            pair = (old_verdict, old_rule), (new_verdict, new_rule)
            self.counts[pair] += 1
            if self._most is None or self.counts[pair] <= self._most:
                packet = opening_packets(flows.array[COLUMNS][row].item())[-1]
                self.listed[pair].append(packet._replace(ttl=None))
