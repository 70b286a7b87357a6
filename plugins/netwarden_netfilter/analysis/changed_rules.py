"""Find the clauses in which two rule sets differ."""

import difflib
import itertools
from collections.abc import Iterator

from netwarden_netfilter.analysis.dead_rules import DeadRules
from netwarden_netfilter.index import Index, set_bits
from netwarden_netfilter.model import Chain, Clause
from netwarden_netfilter.program import Program

MOST_ALIGNED = 2000  # clauses of a chain between its first and its last change
MOST_CHECKED = 500  # changed clauses of one side, for whether they have any effect


def changed_clauses(index: Index, old: Program, new: Program) -> int | None:
    """Return the clauses of which a packet must match one to fare differently, or None for any.

    `index` holds the old chains, then the new.
    """
    if (changed := _unshared(index, old.ruleset.chains, new.ruleset.chains)) is None:
        return None
    for program, first in (old, 0), (new, len(old.index.clauses)):
        own = changed >> first & program.index.everything
        if 0 < own.bit_count() <= MOST_CHECKED:
            changed &= ~(DeadRules(program).removable(list(set_bits(own))) << first)
    return changed


def _unshared(index: Index, old: list[Chain], new: list[Chain]) -> int | None:
    """Return the clauses that only one side has, or None if the base chains themselves differ."""

    def identity(chain: Chain) -> tuple[object, ...]:
        return chain.table, chain.name, chain.families

    def hooks(chains: list[Chain]) -> list[object]:
        return [
            (identity(c), c.hook, c.priority, c.policy, c.nat, c.devices) for c in chains if c.hook
        ]

    def meaning(clause: Clause) -> object:
        match, action = clause.match, clause.action
        target = action.target and identity(action.target)
        return frozenset(match.fields.items()), match[1:], action.kind, action.changes, target

    if hooks(old) != hooks(new):
        return None
    same, counterparts = 0, {identity(chain): chain for chain in new}
    for chain in old:
        if other := counterparts.get(identity(chain)):
            before, after = (list(map(meaning, each.clauses)) for each in (chain, other))
            for at, other_at, length in _common_runs(before, after):
                run = (1 << length) - 1
                same |= run << index.first[chain] + at | run << index.first[other] + other_at
    return index.everything & ~same


def _common_runs(one: list[object], other: list[object]) -> Iterator[tuple[int, int, int]]:
    def alike(pairs: Iterator[tuple[object, object]]) -> int:
        return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))

    head = alike(zip(one, other, strict=False))
    tail = alike(zip(reversed(one[head:]), reversed(other[head:]), strict=False))
    yield 0, 0, head
    yield len(one) - tail, len(other) - tail, tail
    middles = one[head : len(one) - tail], other[head : len(other) - tail]
    if max(map(len, middles)) <= MOST_ALIGNED:
        for at, other_at, length in difflib.SequenceMatcher(None, *middles).get_matching_blocks():
            yield head + at, head + other_at, length
