"""Give each flow of a run its rule and verdict."""

import bisect
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import Flows
from netwarden.chain import Chain
from netwarden.context import Context
from netwarden.events import Alert
from netwarden.jit import kernel
from netwarden.machine import copy, prefetch
from netwarden.records import ACCEPT, DEPENDS, DROP, FLOW, OPENED, REJECT, VERDICT_NAMES, Records
from netwarden.rules.history import Entries, History, write_entry
from netwarden.rules.hits import RuleHits, Tally
from netwarden.rules.loading import lookup_through
from netwarden.rules.model import Judgement, Rules

STRETCH = 16_384  # flow records
_AHEAD = 24  # likewise

# `number` is the rule plus one, so that a flow which opened before these rules came has none.
_DECISION = np.dtype([("number", "i4"), ("verdict", "u1")], align=True)

_STRICTNESS = np.zeros(len(VERDICT_NAMES), np.int8)  # by verdict
_STRICTNESS[[ACCEPT, DEPENDS, DROP, REJECT]] = 1, 2, 3, 3


class Judge:
    """Judges each flow once, when it opens, by every file.

    A flow has to pass them all, so the strictest verdict stands. Among equals, the first file that
    names a rule gives it. Rules are numbered through the files, in order.
    """

    def __init__(self, rules: Sequence[Rules], chain: Chain, context: Context) -> None:
        self.rules = tuple(rules)
        self._context = context
        self._lookup = lookup_through(chain)
        self._firsts = [0, *itertools.accumulate(map(len, self.rules))]
        self._tallies = [Tally(each) for each in self.rules]
        self._by_slot = np.zeros(context.flow_slots, _DECISION)
        self._history = History()
        self._opened = np.empty(STRETCH, FLOW)

    def stamp(self, flows: Records) -> None:
        """Fill the columns `rule` and `verdict` of a batch's flow records."""
        # A stretch at a time, so that it stays in the cache from the first pass to the last.
        for first in range(0, len(flows), STRETCH):
            stretch = flows[first : first + STRETCH]
            opened = Flows(self._opened[: _copy_opened(stretch, self._opened)])
            rule, verdict, _ = self._decide(opened)
            _stamp(stretch, rule, verdict, self._by_slot, self._history.extend(len(opened)))

    def place(self, rule: int) -> tuple[Path, int]:
        """Return the file and line of the rule in a flow's `rule` column."""
        if not 0 <= rule < self._firsts[-1]:
            raise IndexError(f"no rule {rule}")
        file = bisect.bisect_right(self._firsts, rule) - 1
        return self.rules[file].place(rule - self._firsts[file])

    def verdict_for(self, alert: Alert) -> str | None:
        """Return what the rules make of the attack: "accept" if any of its flows gets in."""
        return self._history.verdict_for(alert)

    def report(self) -> list[RuleHits]:
        """Return the counts so far, file by file."""
        return [tally.report() for tally in self._tallies]

    def _decide(self, opened: Flows) -> Judgement:
        rule, verdict = np.full(len(opened), -1, np.int32), np.zeros(len(opened), np.uint8)
        for file, tally in enumerate(self._tallies if len(opened) else ()):
            own = tally.rules.judge(opened, self._lookup, self._context.site)
            tally.add(own)
            if file == 0:
                rule[:], verdict[:] = own.rule, own.verdict
                continue
            stricter = _STRICTNESS.take(own.verdict) - _STRICTNESS.take(verdict)
            wins = (stricter > 0) | ((stricter == 0) & (rule < 0) & (own.rule >= 0))
            np.copyto(rule, np.where(own.rule < 0, -1, own.rule + self._firsts[file]), where=wins)
            np.copyto(verdict, own.verdict, where=wins)
        return Judgement(rule, verdict)


@kernel
def _copy_opened(flows: Records, opened: Records) -> int:
    count = 0
    for row in range(len(flows)):
        prefetch(flows, row + _AHEAD)
        if flows[row].event == OPENED:
            copy(opened[count], flows[row])
            count += 1
    return count


@kernel
def _stamp(
    flows: Records,
    rule: NDArray[np.int32],
    verdict: NDArray[np.uint8],
    by_slot: Records,
    history: Entries,
) -> None:
    opened = 0
    for row in range(len(flows)):  # in order, since a slot may change hands within a batch
        prefetch(flows, row + _AHEAD)
        prefetch(by_slot, flows[min(row + _AHEAD // 2, len(flows) - 1)].slot)
        flow = flows[row]
        decision = by_slot[flow.slot]
        if flow.event == OPENED:
            decision.number, decision.verdict = rule[opened] + 1, verdict[opened]
        flow.rule, flow.verdict = decision.number - 1, decision.verdict
        if flow.event == OPENED:
            write_entry(history, opened, flow)
            opened += 1
