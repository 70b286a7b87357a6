"""Find packets to which two rule sets give different verdicts.

The search chooses one field after another. It tries one value of each kind that the rules still in
play tell apart, and turns back once no changed rule is in play. Each example is walked through both
rule sets, so it is real; and a search that is not cut short has tried every kind.
"""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from netwarden.records import ACCEPT, ACK, SYN, TCP, UDP
from netwarden.site import Site
from netwarden_netfilter import model, packet, ranges
from netwarden_netfilter.analysis.changed_rules import changed_clauses
from netwarden_netfilter.analysis.samples import USUAL, samples
from netwarden_netfilter.firewall import Firewall
from netwarden_netfilter.index import Index, Partition, set_bits, to_bits
from netwarden_netfilter.model import Chain, Clause
from netwarden_netfilter.packet import ICMP_OF, IN, LOOPBACK, NO_INTERFACE, OUT, WITH_PORTS, Packet
from netwarden_netfilter.program import interface_samples
from netwarden_netfilter.tracking import as_first
from netwarden_netfilter.walk import Outcome, walk

STEPS = 200_000  # of the search for all changes at once; a few seconds
LATER_STEPS = 40_000  # of the searches for each change by itself, if that one is cut short
LEAST_STEPS = 40  # of the search for one change
CLAUSES_PER_STEP, CHAINS_PER_STEP, HITS_PER_STEP = 20_000, 40, 10  # larger rule sets cost more
FEW_CHANGES, CACHED_OPTIONS = 64, 256
MOST_EXAMPLES = 6  # of one pair of rules
MANY_SOURCES = 256  # beyond that, one stands for those that rules alike in all else single out
MOST_SOURCE_TESTS = 200_000_000  # sources times clauses, to find those

_WAYS = {
    "input": ("ingress", "prerouting", "input"),
    "forward": ("ingress", "prerouting", "forward", "postrouting", "egress"),
    "output": ("output", "postrouting", "egress"),
}
_ALSO_TESTED_AS = {"dest": "original_dest", "dest_port": "original_dest_port"}

Option = tuple[int, int, int]  # a field's value, the clauses that it passes, and its kind


class Example(NamedTuple):
    packet: Packet
    hook: str
    way_in: int | None
    way_out: int | None
    old: Outcome
    new: Outcome


def _fate(outcome: Outcome) -> tuple[int, bool]:
    """A verdict that depends on something has changed too, once the packet can no longer pass."""
    return outcome.verdict, ACCEPT in outcome.possible


class _CutShortError(Exception):
    pass


class Examples:
    def __init__(self, old: Firewall, new: Firewall, site: Site) -> None:
        self._sides = [(each.program, each.topology(site)) for each in (old, new)]
        self._families = sorted({*old.ruleset.families, *new.ruleset.families})
        self._chains = [*old.ruleset.chains, *new.ruleset.chains]
        self._index = index = Index(self._chains)
        self._rewritten = (old.program.changed | new.program.changed) - {"src", "src_port"}
        self._jumps = self._bits(lambda clause: clause.action.target is not None)
        self._effective = self._bits(lambda clause: clause.action != model.Action())
        self._changed = changed_clauses(index, old.program, new.program)
        self._values = functools.cache(self._list_values)
        self._options = functools.lru_cache(CACHED_OPTIONS)(self._list_options)
        self._found: dict[tuple[int, ...], dict[object, Example]] = {}
        self._devices = [chain.devices for chain in self._chains if chain.devices]
        self._steps = 0.0
        self.complete = True

    def _bits(self, test: Callable[[Clause], bool]) -> int:
        return to_bits(np.array([test(clause) for clause in self._index.clauses], bool))

    def find(self) -> list[list[Example]]:
        """Return a few examples for each pair of rules that decide differently."""
        self.complete = self._search(self._changed, STEPS)
        changed = self._effective & (-1 if self._changed is None else self._changed)
        if not self.complete and changed.bit_count() > 1:
            share = max(LATER_STEPS // changed.bit_count(), LEAST_STEPS)
            for _, clause in zip(range(LATER_STEPS // share), set_bits(changed), strict=False):
                self._search(1 << clause, share)
        return [self._with_more_ports(list(each.values())) for each in self._found.values()]

    def _with_more_ports(self, examples: list[Example]) -> list[Example]:
        """The search tries one of the ports that all rules treat alike. Show others too."""
        first = examples[0].packet
        sets = self._index.sets("dest_port", "original_dest_port")
        if first.dest_port is None or not any(ranges.contains(s, first.dest_port) for s in sets):
            return examples
        groups = Partition(sets).classes(((1, 0xFFFF),))
        alike = next(group for group in groups if ranges.contains(tuple(group), first.dest_port))
        more = [examples[0]._replace(packet=first._replace(dest_port=low)) for low, _ in alike]
        return list({each.packet: each for each in [*more, *examples]}.values())[:MOST_EXAMPLES]

    def _search(self, focus: int | None, steps: int) -> bool:
        """Try the packets that match a clause in `focus`, or all. Return whether that was done."""
        self._steps, self._focus = steps, focus
        try:
            for (sent, alive), hook in itertools.product(self._kinds, _WAYS):
                if focus is None or focus & alive:
                    self._sent, self._hook = sent, hook
                    self._starts = self._base_chains(sent.family, hook)
                    self._seen: set[object] = set()
                    self._choose({}, (), alive)
        except _CutShortError:
            return False
        return True

    @functools.cached_property
    def _kinds(self) -> list[tuple[Packet, int]]:
        """Packets without addresses and ports, the most ordinary first, and what they may match."""
        found = []
        for family in self._families:
            for rank, sent in self._sorts(family):
                fields = ("family", "proto", "tcp_flags", "icmp_type", "icmp_code", "ttl")
                alive = self._effective
                for field in fields:
                    if (value := getattr(sent, field)) is not None and field not in self._rewritten:
                        alive &= self._passing(field, value)
                found.append((rank, sent, alive))
        return [(sent, alive) for _, sent, alive in sorted(found, key=lambda each: each[0])]

    def _sorts(self, family: int) -> Iterator[tuple[int, Packet]]:
        def values(field: str, usual: int | None, *more: ranges.Ranges) -> list[int]:
            return samples([*self._index.sets(field), *more], ((0, 0xFF),), usual)

        echo = packet.ECHO_OF[family]
        special = map(ranges.only, (TCP, UDP, ICMP_OF[family]))
        for proto in values("proto", TCP, *special, *self._index.sets("next_header")):
            base = Packet(family, proto, None, None)
            variants = [base]
            if proto == TCP:
                tracked = ranges.only(SYN), ranges.only(ACK)
                variants = [base._replace(tcp_flags=f) for f in values("tcp_flags", SYN, *tracked)]
            elif proto == ICMP_OF[family]:
                variants = [
                    base._replace(icmp_type=kind, icmp_code=code)
                    for kind in values("icmp_type", echo, ranges.only(echo))
                    for code in values("icmp_code", 0)
                ]
            for ttl in values("ttl", 64) if self._index.sets("ttl") else [None]:
                for at, variant in enumerate(variants):
                    for sent in as_first(variant._replace(ttl=ttl)):
                        yield 2 * (at > 0 or proto not in (TCP, UDP, ICMP_OF[family])), sent
                flags = ACK if proto == TCP else None
                yield 1, variants[0]._replace(state=packet.ESTABLISHED, tcp_flags=flags, ttl=ttl)

    def _base_chains(self, family: int, hook: str) -> list[Chain]:
        hooks = _WAYS[hook]
        if hook != "output" and "dest" in self._rewritten:  # NAT may send it the other way
            hooks = (*_WAYS["forward"], "input")
        return [c for program, _ in self._sides for h in hooks for c in program.hooks[family, h]]

    def _choose(self, chosen: dict[str, int], kinds: tuple[object, ...], alive: int) -> None:
        """Choose the next field. Of those chosen, only `kinds` and what is `alive` matter."""
        alive = self._reached(alive)
        if self._focus is not None and not alive & self._focus:
            return
        self._spend(1 + len(self._chains) / CHAINS_PER_STEP)
        if (kinds, alive) in self._seen:
            return
        self._seen.add((kinds, alive))
        field = next((each for each in self._fields() if each not in chosen), None)
        if field is None:
            self._try(chosen)
            return
        telling = alive & self._testing(field)
        for value, passing, kind in self._options(
            field, self._sent.family, telling, self._wanted(field, alive)
        ):
            # After NAT, clauses match another destination.
            left = alive if field in self._rewritten else alive & passing
            if (self._focus is None or left & self._focus) and self._can_occur(field, kind):
                also = (kind, alive & passing) if field in self._rewritten else kind
                self._choose({**chosen, field: value}, (*kinds, also), left)

    def _fields(self) -> list[str]:
        sides = {"input": [IN], "forward": [IN, OUT], "output": [OUT]}[self._hook]
        return [
            *sides,
            "src",
            "dest",
            *["dest_port", "src_port"] * (self._sent.proto in WITH_PORTS),
        ]

    def _can_occur(self, field: str, kind: int) -> bool:
        if field in (IN, OUT):
            return self._hook != "forward" or kind != LOOPBACK
        if field == "src":
            return kind != packet.MULTICAST
        return field != "dest" or self._hook != "forward" or kind == packet.UNICAST

    def _list_options(
        self, field: str, family: int, telling: int, wanted: ranges.Ranges
    ) -> list[Option]:
        """Return a value of each kind that the `telling` clauses set apart."""
        also, values = _ALSO_TESTED_AS.get(field, field), self._values(field, family)
        options: dict[tuple[int, int], Option] = {}
        if wanted:
            values = [
                value
                for low, high in wanted
                for value in values[bisect.bisect_left(values, low) : bisect.bisect(values, high)]
            ]
        for value in sorted(values, key=USUAL[family][field].__ne__):
            self._spend(1 / 20 + len(self._index.clauses) / CLAUSES_PER_STEP)
            passing = self._passing(field, value) & self._passing(also, value)
            if field == OUT:
                # Before routing there is no way out, and clauses that allow for that stay in play.
                passing |= self._passing(field, NO_INTERFACE) & self._before_routing
            if field in (IN, OUT):
                kind = value if self._devices or value == LOOPBACK else 0
            else:
                kind = 0 if "port" in field else self._sides[0][1].type_of(value)
            options.setdefault((telling & passing, kind), (value, passing, kind))
        return list(options.values())

    def _testing(self, field: str) -> int:
        fields, also = self._index.fields, _ALSO_TESTED_AS.get(field, field)
        own, more = (fields[name].testing if name in fields else 0 for name in (field, also))
        return own | more

    def _wanted(self, field: str, alive: int) -> ranges.Ranges:
        """Return the values that the changed clauses ask for, if those are few and all do ask."""
        focus = alive & (self._focus or 0)
        if field in self._rewritten or field == OUT or focus.bit_count() > FEW_CHANGES:
            return ()
        tests = [self._index.clauses[each].match.fields.get(field, ()) for each in set_bits(focus)]
        return ranges.merge(each for test in tests for each in test) if all(tests) else ()

    def _list_values(self, field: str, family: int) -> list[int]:
        sets = self._index.sets(*{field, _ALSO_TESTED_AS.get(field, field)})
        if field in (IN, OUT):
            return sorted((*interface_samples(sets + self._devices), LOOPBACK))
        if "port" in field:
            return sorted(samples(sets, ((1, 0xFFFF),), USUAL[family][field]))
        within = packet.ADDRESSES[4]
        if family == 6:
            within = ranges.subtract(((1, packet.LAST_ADDRESS),), within)
        found = samples(sets + self._sides[0][1].boundaries(), within, USUAL[family][field])
        if field == "src" and MANY_SOURCES < len(found) < MOST_SOURCE_TESTS / (
            len(self._index.clauses) + 1
        ):
            found = list({self._treatment(each): each for each in reversed(found)}.values())
        return sorted(found)

    @functools.cached_property
    def _roles(self) -> list[int]:
        """Number the clauses. Unchanged ones of a run that differ only in the source share one."""
        facts = {key for program, _ in self._sides for key in program.facts}
        changed = set(set_bits(self._changed or 0))
        roles: dict[object, int] = {}
        numbers: list[int] = []
        for chain in self._chains:
            run = len(numbers)
            for match, action, _ in chain.clauses:
                if "src" not in match.fields or len(numbers) in changed:
                    run = len(numbers) + 1
                    numbers.append(-run)
                    continue
                others = frozenset(each for each in match.fields.items() if each[0] != "src")
                unknowns = tuple(each if each.key in facts else None for each in match.unknowns)
                role = run, chain, others, match.marks, unknowns, action
                numbers.append(roles.setdefault(role, len(roles)))
        return numbers

    def _treatment(self, source: int) -> object:
        """Return what is the same for two sources that get the same verdict with any packet."""
        tests = self._index.fields.get("src")
        matched = set_bits(tests.passing(source) & tests.testing) if tests else ()
        places = (each.boundaries() for _, each in self._sides)
        where = tuple(ranges.contains(each, source) for sets in places for each in sets)
        return where, tuple(self._roles[each] for each in matched)

    def _spend(self, steps: float) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise _CutShortError

    @functools.cached_property
    def _before_routing(self) -> int:
        hooks = "ingress", "prerouting"
        chains = [chain for program, _ in self._sides for chain in program.chains_from(*hooks)]
        return sum((1 << len(chain.clauses)) - 1 << self._index.first[chain] for chain in chains)

    def _passing(self, field: str, value: int) -> int:
        fields = self._index.fields
        return fields[field].passing(value) if field in fields else self._index.everything

    def _reached(self, alive: int) -> int:
        """Keep the clauses of the chains that a jump still in play leads to."""
        index, reached = self._index, 0
        queue, seen = list(self._starts), set(self._starts)
        for chain in queue:
            reached |= (1 << len(chain.clauses)) - 1 << index.first[chain]
            for position in set_bits(index.of_chain(alive & self._jumps, chain)):
                if (target := chain.clauses[position].action.target) and target not in seen:
                    seen.add(target)
                    queue.append(target)
        return alive & reached

    def _try(self, chosen: dict[str, int]) -> None:
        way_in, way_out = chosen.get(IN), chosen.get(OUT)
        header = {field: value for field, value in chosen.items() if field not in (IN, OUT)}
        sent = self._sent._replace(**header)
        old, new = (
            walk(program, topology, topology.trip([sent], self._hook, way_in, way_out))
            for program, topology in self._sides
        )
        self._steps -= 2 + (len(old.hits) + len(new.hits)) / HITS_PER_STEP
        if _fate(old) != _fate(new):
            pair = *_fate(old), old.rule, *_fate(new), new.rule, list(_WAYS).index(self._hook)
            alike = self._found.setdefault(pair, {})
            example = Example(sent, self._hook, way_in, way_out, old, new)
            # Examples of one pair are shown with the same options.
            first = next(iter(alike.values()), example)
            if len(alike) < MOST_EXAMPLES and (first[2:4], first[0].state) == (
                example[2:4],
                sent.state,
            ):
                alike.setdefault((sent.family, sent.proto, sent.dest_port), example)
