"""A rule set, in one form for both languages."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from netwarden.errors import NetwardenError
from netwarden.records import ACCEPT, DEPENDS, DROP, REJECT
from netwarden.settings import suggestion
from netwarden.text import printable
from netwarden_netfilter.conditions import Condition, Match
from netwarden_netfilter.packet import LAST_MARK, UNTRACKED
from netwarden_netfilter.ranges import Ranges, single

MOST_CLAUSES = 200_000  # and as many chains
MOST_PARTS = 256  # matches, options or statements of one rule; the kernel takes fewer
MOST_STEPS = 10_000_000  # rules and elements that reading goes through again; see `Ruleset.spend`
MOST_DEPTH = 64  # of chains that jump to chains; nftables itself allows 16
LONGEST_QUOTE = 60  # characters of a file that an error message repeats
MOST_SUGGESTED, LONGEST_HINT = 500, 200  # names that are compared, and characters of the result
_SMALL_SET = 16  # ranges

# What a clause does. The verdicts of `netwarden.records` are actions too.
VERDICTS = (ACCEPT, DROP, REJECT, DEPENDS)
CONTINUE, JUMP, GOTO, RETURN = 0, 5, 6, 7

HOOKS = ("ingress", "prerouting", "input", "forward", "output", "postrouting", "egress")
DNAT_HOOKS = ("prerouting", "output")  # at the others, a NAT chain rewrites the source
RAW, CONNTRACK, MANGLE, DSTNAT, FILTER, SECURITY, SRCNAT = -300, -200, -150, -100, 0, 50, 100


class Change(NamedTuple):
    """Set a field to `(field & keep) ^ (source & mask) ^ value`, or to unknown without `value`."""

    field: str
    value: int | None
    keep: int = 0
    source: str = ""
    mask: int = LAST_MARK


class Action(NamedTuple):
    kind: int = CONTINUE
    changes: tuple[Change, ...] = ()
    target: "Chain | None" = None  # of a jump or a goto
    reason: str = ""  # what DEPENDS depends on


class Clause(NamedTuple):
    """A match and its action. A rule has several if it has alternatives, as a verdict map does."""

    match: Match
    action: Action
    rule: int


class Place(NamedTuple):
    path: Path
    line: int
    column: int = 1


class Rule(NamedTuple):
    place: Place
    text: str
    chain: "Chain"


@dataclass(eq=False)
class Chain:
    """A base chain has a `hook`. Any other is reached by jumps."""

    table: str
    name: str
    place: Place
    families: tuple[int, ...]
    hook: str = ""
    priority: int = FILTER
    policy: int = ACCEPT
    nat: bool = False
    devices: Ranges = ()  # the interfaces that an ingress or egress chain is bound to
    clauses: list[Clause] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return f"{self.table} {self.name}"


class RuleError(NetwardenError):
    """A fault at a place in a rule file."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(
            printable(f"{place.path}, line {place.line}, column {place.column}: {cause}")
        )


class BadWordError(ValueError):
    """A word that makes no sense where it stands. Whoever knows its place makes a `RuleError`."""

    def __init__(self, word: object, cause: str) -> None:
        super().__init__(f"{quote(word)} {cause}")
        self.word = word


def quote(word: object) -> str:
    text = str(word)
    return repr(text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}...")


def hint(word: object, known: Iterable[str]) -> str:
    """Return the end of a message that offers the nearest known name, or a short list of them."""
    text = suggestion(str(word)[:LONGEST_QUOTE], itertools.islice(known, MOST_SUGGESTED))
    return text if len(text) <= LONGEST_HINT else ""


@dataclass
class Ruleset:
    path: Path
    families: tuple[int, ...] = (4, 6)  # the file says nothing about any other
    chains: list[Chain] = field(default_factory=list)  # in the order of their creation
    rules: list[Rule] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)  # what the reader assumed, in order
    # The starts of the keys of unknown tests whose result a rule may change, such as "ip dscp"
    unsteady: set[str] = field(default_factory=set)
    _clauses: int = 0
    _steps: int = 0
    _large_sets: set[int] = field(default_factory=set)  # by identity, since rules share them

    def add_rule(self, rule: Rule, parts: list[tuple[Condition, Action]]) -> None:
        """Append a rule to its chain."""
        number, clauses = len(self.rules), rule.chain.clauses
        self.rules.append(rule)
        for condition, action in parts:
            self._clauses += len(condition) or 1
            for match in condition:
                clauses.append(Clause(match, action, number))
                for values in match.fields.values():
                    if len(values) > _SMALL_SET and id(values) not in self._large_sets:
                        self._large_sets.add(id(values))
                        self.spend(len(values))
        self.refuse_excess(self._clauses, rule.place)

    def refuse_excess(self, count: int, place: Place, what: str = "rules") -> None:
        if count > MOST_CLAUSES:
            raise RuleError(place, f"the rule set has over {MOST_CLAUSES:,} {what}, the limit")

    def spend(self, steps: int) -> None:
        """Count the work that a short line can cause, by searching a chain or copying a set."""
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise NetwardenError(
                f"{self.path} edits long chains or combines large sets too often: that goes"
                f" through over {MOST_STEPS:,} rules and elements, the limit"
            )

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def refuse_loops(self) -> None:
        """Raise a `RuleError` for chains that jump in a circle, or too deep."""
        heights: dict[Chain, int] = {}
        for chain in self.chains:
            self._height([chain], heights)

    def _height(self, path: list[Chain], heights: dict[Chain, int]) -> int:
        if path[-1] not in heights:
            height = 0
            for _, action, rule in path[-1].clauses:
                if (target := action.target) is None:
                    continue
                if target in path:
                    loop = " > ".join(each.name for each in [*path[path.index(target) :], target])
                    raise RuleError(self.rules[rule].place, f"a loop of chains: {loop}")
                if len(path) + heights.get(target, 0) > MOST_DEPTH:
                    cause = f"jumps go more than {MOST_DEPTH} chains deep, the limit"
                    raise RuleError(self.rules[rule].place, cause)
                height = max(height, 1 + self._height([*path, target], heights))
            heights[path[-1]] = height
        return heights[path[-1]]


NOTRACK = Change("state", UNTRACKED)
REDIRECTED = 0xFF  # as `dest_type`, until the walk has chosen a local address
UNKNOWN_VALUE: Ranges = ((0, 1),)  # as a NAT's address or port: one of several


def dnat(address: Ranges | None, port: Ranges | None) -> Action:
    """Return the action that rewrites the destination. None leaves a part as it is."""
    parts = {"dest": address, "dest_port": port}
    changes = [Change(name, single(to)) for name, to in parts.items() if to is not None]
    return Action(ACCEPT, (*changes, Change("dnat", 1)))


def redirect(port: Ranges | None) -> Action:
    """Return the action that sends a packet to the firewall itself."""
    return Action(ACCEPT, (*dnat(UNKNOWN_VALUE, port).changes, Change("dest_type", REDIRECTED)))


SNAT = Action(ACCEPT, (Change("src", None), Change("src_port", None), Change("snat", 1)))
