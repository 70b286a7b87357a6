"""A rule set made ready for walking."""

import functools
from collections import Counter
from collections.abc import Iterator

from netwarden_netfilter import model, ranges
from netwarden_netfilter.index import Index, Partition
from netwarden_netfilter.model import Chain, Clause, Ruleset
from netwarden_netfilter.packet import LOOPBACK, NO_INTERFACE, interface_name, interface_number
from netwarden_netfilter.ranges import Ranges
from netwarden_netfilter.worlds import MOST_FACTS, Worlds

UNNAMED = interface_number("other0")  # stands for the interfaces that no rule names


class Program:
    def __init__(self, ruleset: Ruleset) -> None:
        self.ruleset = ruleset
        self.index = Index(ruleset.chains)
        self.hooks = {
            (family, hook): _in_order(
                [each for each in ruleset.chains if each.hook == hook and family in each.families]
            )
            for family in (4, 6)
            for hook in model.HOOKS
        }
        clauses = self.index.clauses
        self.changes = {change for clause in clauses for change in clause.action.changes}
        self.changed = {change.field for change in self.changes}
        keys = Counter(each.key for clause in clauses for each in clause.match.unknowns if each.key)
        recurring = (key for key, count in keys.most_common(MOST_FACTS) if count > 1)
        self.facts = [key for key in recurring if not key.startswith(tuple(ruleset.unsteady))]
        self.worlds = functools.lru_cache(256)(self._worlds)

    def _worlds(self, ins: tuple[int, ...], outs: tuple[int, ...]) -> Worlds:
        return Worlds(self.facts, ins, outs)

    def interfaces(self, side: str) -> tuple[int, ...]:
        """Return one of each kind of interface that the rules tell apart, except the loopback."""
        devices = [chain.devices for chain in self.ruleset.chains if chain.devices]
        return interface_samples([*self.index.sets(side), *devices])

    def chains_from(self, *hooks: str) -> list[Chain]:
        """Return the chains on these hooks, and all that they lead to."""
        found = dict.fromkeys(chain for chain in self.ruleset.chains if chain.hook in hooks)
        queue = list(found)
        for chain in queue:
            for _, action, _ in chain.clauses:
                if action.target is not None and action.target not in found:
                    found[action.target] = None
                    queue.append(action.target)
        return queue

    def clauses_from(self, *hooks: str) -> Iterator[Clause]:
        return (clause for chain in self.chains_from(*hooks) for clause in chain.clauses)


def interface_samples(sets: list[Ranges]) -> tuple[int, ...]:
    partition = Partition([*sets, ranges.only(LOOPBACK)])
    signatures = partition.signatures(0).tolist()
    edges = [interface_name(start) for start in partition.starts if start >> 128 == 0]
    named = [name for name in edges if name.isprintable()]
    samples: dict[int, int] = {}
    for number in UNNAMED, *map(interface_number, [*named, *(f"{name}~" for name in named)]):
        if number not in (LOOPBACK, NO_INTERFACE):
            samples.setdefault(signatures[partition.piece(number)], number)
    return tuple(samples.values())


def _in_order(chains: list[Chain]) -> list[Chain]:
    """Sort the chains of a hook as the kernel does.

    The newer of two with one priority comes first. NAT chains run together, at a fixed priority.
    """

    def rank(numbered: tuple[int, Chain]) -> tuple[int, ...]:
        number, chain = numbered
        if not chain.nat:
            return chain.priority, -number
        fixed = model.DSTNAT if chain.hook in model.DNAT_HOOKS else model.SRCNAT
        return fixed, -first_nat, chain.priority, -number

    first_nat = next((number for number, chain in enumerate(chains) if chain.nat), 0)
    return [chain for _, chain in sorted(enumerate(chains), key=rank)]
