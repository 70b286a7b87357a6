"""Find rules and chains that have no effect. What is reported is proven; some may be missed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from netwarden.records import ACCEPT, DROP, REJECT, VERDICT_NAMES
from netwarden_netfilter import model, packet, ranges
from netwarden_netfilter.analysis.finding import Finding, Kind
from netwarden_netfilter.analysis.regions import GaveUpError, Region, Stretch, Sweep, overlap
from netwarden_netfilter.analysis.samples import USUAL, sample
from netwarden_netfilter.model import Chain, Clause
from netwarden_netfilter.program import Program

MOST_WAYS = 16  # from hooks to one chain; with more, it is checked by itself alone
MOST_NAMED = 4  # lines in one message

Spot = tuple[Chain, int]  # a clause, by its position
Check = Callable[[int, list[Spot]], Finding | None]  # of a rule, with its clauses
_LOGS = re.compile(r"(?<![\w\"-])log(?![\w\"-])")
_STATES = ranges.among(packet.STATES.values())


class DeadRules:
    def __init__(self, program: Program) -> None:
        self._program, self._rules = program, program.ruleset.rules
        self._sweep = Sweep(program.index)
        self._spots: dict[int, list[Spot]] = defaultdict(list)  # by rule
        self._callers: dict[Chain, list[Spot]] = defaultdict(list)
        # By table, the fields that a packet may have changed on its way to a rule
        self._rewritten: dict[str, set[str]] = {}
        self._reachable = program.chains_from(*model.HOOKS)
        for chain in self._reachable:
            for position, clause in enumerate(chain.clauses):
                self._spots[clause.rule].append((chain, position))
                if clause.action.target is not None:
                    self._callers[clause.action.target].append((chain, position))
                if clause.action.kind != ACCEPT:
                    for change in clause.action.changes:
                        if change.field not in ("mark", "ct_mark"):
                            self._rewritten.setdefault(chain.table, set()).add(change.field)
        self._known_ways: dict[Chain, list[tuple[Spot, ...]] | None] = {}
        self.undecided = 0  # rules that cut too many others to be checked

    def findings(self) -> Iterator[Finding]:
        reachable = set(self._reachable)
        for chain in self._program.ruleset.chains:
            if chain not in reachable:
                yield Finding("unreachable", chain.place, f"No hook leads to chain {chain}.")
        checks = self._never_reached, self._overruled, self._needless
        yield from self._remove(dict(self._spots), checks)

    def removable(self, clauses: list[int]) -> int:
        """Return those of the index's clauses that can go, and leave every verdict as it is."""
        index, given = self._program.index, set(clauses)
        rules = dict.fromkeys(index.clauses[each].rule for each in clauses)
        whole = {
            rule: spots
            for rule in rules
            if (spots := self._spots.get(rule))
            and all(index.first[chain] + position in given for chain, position in spots)
        }
        list(self._remove(whole, (self._never_reached, self._needless)))
        return self._sweep.ignored

    def _remove(self, left: dict[int, list[Spot]], checks: Iterable[Check]) -> Iterator[Finding]:
        """Leave out each rule that is reported, so that all of them can go together."""
        for check in checks:
            for rule, spots in list(left.items()):
                try:
                    finding = check(rule, spots)
                except GaveUpError:
                    self.undecided += 1
                    del left[rule]
                    continue
                if finding:
                    del left[rule]
                    for chain, position in spots:
                        self._sweep.ignored |= 1 << self._program.index.first[chain] + position
                    yield finding

    def _finding(self, kind: Kind, rule: int, message: str, causes: list[Clause]) -> Finding:
        own = self._rules[rule]
        places = sorted({self._rules[cause.rule].place for cause in causes})
        named = [
            str(each.line) if each.path == own.place.path else f"{each.line} of {each.path.name}"
            for each in places[:MOST_NAMED]
        ]
        more = f" and {len(places) - MOST_NAMED} more" if len(places) > MOST_NAMED else ""
        lines = f"line{'s' * (len(places) > 1)} {', '.join(named)}{more}"
        return Finding(kind, own.place, message.replace("LINES", lines), own.text, tuple(places))

    def _never_reached(self, rule: int, spots: list[Spot]) -> Finding | None:
        takers: list[Clause] = []
        same = True
        for chain, position in spots:
            if (found := self._takers(chain, position)) is None:
                return None
            takers += found
            same &= all(each.action == chain.clauses[position].action for each in found)
        if not takers:
            return self._finding("unreachable", rule, "No packet in this chain can match it.", [])
        if same:
            message = "All that it matches has met the same fate before, on LINES."
            return self._finding("redundant", rule, message, takers)
        message = "It never applies: all that it matches is decided before, on LINES."
        return self._finding("shadowed", rule, message, takers)

    def _takers(self, chain: Chain, position: int) -> list[Clause] | None:
        """Return the clauses that take a clause's packets first, or None if some arrive."""
        if (takers := self._takers_along(((chain, position),))) is not None or chain.hook:
            return takers
        if (ways := self._ways(chain)) is None:
            return None
        takers = []
        for way in ways:
            if (found := self._takers_along((*way, (chain, position)))) is None:
                return None
            takers += found
        return takers

    def _takers_along(self, way: tuple[Spot, ...]) -> list[Clause] | None:
        stretch = None
        for chain, position in reversed(way):
            stretch = Stretch(chain, 0, position, stretch)
        assert stretch
        takers: list[Clause] = []
        chain, position = way[-1]
        granted = chain.clauses[position].match.unknowns
        for region in self._regions(way):
            found = []
            for each in _point(region), region:  # mostly, one packet shows that the rule is alive
                for clause, final in self._sweep.exits(each, stretch, granted):
                    if clause is None:
                        return None
                    found += [clause] * final
            own = (each for each in found if self._rules[each.rule].chain is chain)
            takers += [each for each in own if overlap(region, each.match.fields) == region][
                :1
            ] or found
        return takers

    def _regions(self, way: tuple[Spot, ...]) -> Iterator[Region]:
        """Yield, for each family, the packets that match all the clauses of a way."""
        chain = way[-1][0]
        rewritten = self._rewritten.get(chain.table, ())
        for family in chain.families:
            addresses = packet.ADDRESSES[family]
            region: Region | None = {
                "family": ranges.only(family), "src": addresses, "dest": addresses,
                "state": _STATES,
            }  # fmt: skip
            for caller, position in way:
                fields = caller.clauses[position].match.fields
                steady = {name: each for name, each in fields.items() if name not in rewritten}
                region = region and overlap(region, steady)
            if region:
                yield region

    def _ways(self, chain: Chain) -> list[tuple[Spot, ...]] | None:
        """Return the series of jumps from a hook to a chain, or None if they are too many."""
        if chain not in self._known_ways:
            ways: list[tuple[Spot, ...]] = [()] if chain.hook else []
            for spot in self._callers[chain]:
                if (before := self._ways(spot[0])) is None or len(ways) > MOST_WAYS:
                    self._known_ways[chain] = None
                    return None
                ways += ((*way, spot) for way in before)
            self._known_ways[chain] = ways
        return self._known_ways[chain]

    def _plain_verdict(self, rule: int, spots: list[Spot]) -> int | None:
        """Return the verdict of a rule that gives one and is there for nothing else."""
        chain, position = spots[0]
        match, action, _ = chain.clauses[position]
        plain = action.kind in (ACCEPT, DROP, REJECT) and not action.changes
        if not plain or any(chain.clauses[at].action != action for _, at in spots):
            return None
        # A last word that repeats the policy is deliberate, and so is a rule that counts or logs.
        if not match.fields or match.unknowns or _LOGS.search(self._rules[rule].text):
            return None
        return action.kind

    def _needless(self, rule: int, spots: list[Spot]) -> Finding | None:
        if (verdict := self._plain_verdict(rule, spots)) is None:
            return None
        chain = spots[0][0]
        after = Stretch(chain, spots[-1][1] + 1, len(chain.clauses), called=bool(chain.hook))
        policy = chain.policy if chain.hook else None
        if (later := self._ends_as((verdict,), spots, after, policy)) is None:
            return None
        by = " or ".join(["LINES"] * any(later) + ["the policy"] * (None in later))
        message = f"Without it, {by} would {VERDICT_NAMES[verdict]} the same packets."
        return self._finding("redundant", rule, message, list(filter(None, later)))

    def _overruled(self, rule: int, spots: list[Spot]) -> Finding | None:
        """An accept ends only its own chain. Another on the same hook may still drop."""
        chain = spots[0][0]
        if (
            chain.nat
            or chain.hook in model.DNAT_HOOKS
            or self._plain_verdict(rule, spots) != ACCEPT
        ):
            return None
        for other in self._program.hooks[chain.families[0], chain.hook] if chain.hook else ():
            alike = (
                set(chain.families) <= set(other.families) and not other.nat and not other.devices
            )
            if other is not chain and alike and min(chain.priority, other.priority) > model.MANGLE:
                whole = Stretch(other, 0, len(other.clauses), called=True)
                ends = self._ends_as((DROP, REJECT), spots, whole, other.policy, quiet=False)
                if ends:
                    message = f"Chain {other}, on the same hook, refuses all that it accepts."
                    return self._finding("shadowed", rule, message, list(filter(None, ends)))
        return None

    def _ends_as(
        self,
        verdicts: tuple[int, ...],
        spots: list[Spot],
        stretch: Stretch,
        policy: int | None,
        quiet: bool = True,
    ) -> list[Clause | None] | None:
        """Return what gives the clauses' packets these verdicts, or None if some fare otherwise.

        With `quiet`, meeting a rule that only logs counts as faring otherwise.
        """
        ends: list[Clause | None] = []
        regions = [region for spot in spots for region in self._regions((spot,))]
        for region in [*map(_point, regions), *regions]:
            for clause, _ in self._sweep.exits(region, stretch):
                kind = clause.action.kind if clause else policy
                if kind in verdicts and not (clause and clause.action.changes):
                    ends.append(clause)
                elif quiet or kind != model.CONTINUE:
                    return None
        return ends or None


def _point(region: Region) -> Region:
    """Return one packet of a region, as ordinary as the region allows."""
    usual = USUAL[region["family"][0][0]]
    point = {field: ranges.only(value) for field, value in usual.items()}
    return point | {
        name: ranges.only(sample(each, usual.get(name))) for name, each in region.items()
    }
