"""Send a whole region of packets through chains, splitting it where rules cut across it."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from netwarden.records import ACCEPT, DEPENDS, DROP, REJECT
from netwarden_netfilter import model, ranges
from netwarden_netfilter.conditions import Unknown
from netwarden_netfilter.index import Index, set_bits
from netwarden_netfilter.model import Chain, Clause
from netwarden_netfilter.packet import LARGEST
from netwarden_netfilter.ranges import Ranges

Region = dict[str, Ranges]  # a field that is not named may have any value

MOST_STEPS = 3000  # for one region
MOST_STEPS_IN_ALL = 1_500_000
CLAUSES_PER_STEP = 1000  # a look-up in the index takes longer with more clauses
LARGE_SET, RANGES_PER_STEP = 100, 2  # ranges

_DECIDING = (ACCEPT, DROP, REJECT)
_LEAVING = (model.RETURN, model.GOTO)
_PASSING = (model.CONTINUE, DEPENDS)


class Stretch(NamedTuple):
    """Clauses that a region has yet to pass, and what comes after them."""

    chain: Chain
    start: int
    stop: int
    then: "Stretch | None" = None
    called: bool = False  # a return leads to `then`; otherwise it leaves the way


class Exit(NamedTuple):
    """Some of the region met this clause, or passed all stretches if it is None."""

    clause: Clause | None
    final: bool = True  # the clause is certain, and that part goes no further


class GaveUpError(Exception):
    """The region fell into too many parts."""


def overlap(region: Region, other: Region) -> Region | None:
    common = dict(region)
    for field, values in other.items():
        common[field] = ranges.intersect(region[field], values) if field in region else values
        if not common[field]:
            return None
    return common


def _outside(region: Region, other: Region) -> Iterator[Region]:
    for field, values in other.items():
        own = region.get(field, ((0, LARGEST[field]),))
        if rest := ranges.subtract(own, values):
            yield {**region, field: rest}
            region = {**region, field: ranges.intersect(own, values)}


def _effort(region: Region, other: Region) -> int:
    """Return the steps that large sets add to cutting a region by another."""
    met = 0
    for field, values in other.items():
        if len(values) > LARGE_SET and (own := region.get(field)) is not values:
            own = own or ((0, LARGEST[field]),)
            met += bisect.bisect(values, (own[-1][1] + 1,)) - bisect.bisect(values, (own[0][0],))
    return met // RANGES_PER_STEP


class Sweep:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.ignored = 0  # clauses, as bits
        self.budget = MOST_STEPS_IN_ALL

    def exits(
        self, region: Region, way: Stretch, granted: tuple[Unknown, ...] = ()
    ) -> Iterator[Exit]:
        """Yield what becomes of the region's parts. The `granted` tests are known to hold."""
        pending: list[tuple[Region, Stretch | None, int | None]] = [(region, way, None)]
        steps = 0
        while pending:
            part, at, near = pending.pop()
            if at is None:
                yield Exit(None)
                continue
            near = self._near(part) if near is None else near
            ahead = (self._index.of_chain(near, at.chain) & (1 << at.stop) - 1) >> at.start
            for offset in set_bits(ahead):
                clause = at.chain.clauses[at.start + offset]
                steps += 1
                self.budget -= 1 + _effort(part, clause.match.fields)
                if self.budget < 0 or steps > MOST_STEPS:
                    raise GaveUpError
                if (inside := overlap(part, clause.match.fields)) is None:
                    continue
                match, action = clause.match, clause.action
                certain = not match.marks and all(u.key and u in granted for u in match.unknowns)
                after = at._replace(start=at.start + offset + 1)
                leaves = action.kind in _DECIDING or (action.kind in _LEAVING and not at.called)
                if leaves or action.kind in _PASSING:
                    yield Exit(clause, certain and leaves)
                if action.kind in _PASSING and not action.changes:
                    continue
                if not leaves:
                    changed = {change.field for change in action.changes}
                    inside = {field: each for field, each in inside.items() if field not in changed}
                    pending.append((inside, _onward(action, after), None if changed else near))
                if not certain:
                    pending.append((part, after, near))
                else:
                    pending += ((rest, after, None) for rest in _outside(part, match.fields))
                break
            else:
                pending.append((part, at.then, near))

    def _near(self, region: Region) -> int:
        self.budget -= len(self._index.clauses) // CLAUSES_PER_STEP
        if self.budget < 0:
            raise GaveUpError
        near = self._index.everything & ~self.ignored
        for field, values in region.items():
            if field in self._index.fields:
                near &= self._index.fields[field].near(values)
        return near


def _onward(action: model.Action, after: Stretch) -> Stretch | None:
    """Return where an action that stays on the way sends what it matches."""
    back = after.then if action.kind in _LEAVING else after
    if action.target is None:
        return back
    return Stretch(action.target, 0, len(action.target.clauses), back, called=True)
