"""Give rules without chains, such as a blocklist, a firewall's form, to check and compare."""

from collections import defaultdict

from netwarden.errors import NetwardenError
from netwarden.records import ACCEPT
from netwarden.rules.model import Rules
from netwarden_netfilter import model, ranges
from netwarden_netfilter.conditions import Match
from netwarden_netfilter.firewall import Firewall
from netwarden_netfilter.model import Action, Chain, Place, Rule, Ruleset
from netwarden_netfilter.packet import ADDRESSES, LARGEST
from netwarden_netfilter.settings import NetfilterSettings

_FIELDS = ("src", "dest", "src_port", "dest_port", "proto")


def as_firewall(rules: Rules) -> Firewall:
    if isinstance(rules, Firewall):
        return rules
    if len(rules) > model.MOST_CLAUSES or len(rules.boxes) > model.MOST_CLAUSES:
        raise NetwardenError(
            f"{rules.path} is too large to check or to compare without a capture: the limit is"
            f" {model.MOST_CLAUSES:,} rules, and a blocklist's entry counts twice"
        )
    matches = defaultdict(list)
    for low, high, rule, family in rules.boxes[["low", "high", "rule", "version"]].tolist():
        spans = zip(_FIELDS, zip(_values(low), _values(high), strict=True), strict=True)
        whole = ADDRESSES[family][0]
        fields = {name: (span,) for name, span in spans if span not in (whole, (0, LARGEST[name]))}
        matches[rule].append(Match({"family": ranges.only(family), **fields}))
    policy = rules.unmatched or ACCEPT
    chain = Chain("rules", rules.path.name, Place(rules.path, 1), (4, 6), "input", policy=policy)
    ruleset = Ruleset(rules.path, chains=[chain], notes=dict.fromkeys(rules.assumptions))
    for rule, verdict in enumerate(rules.verdicts.tolist()):
        written = Rule(Place(*rules.place(rule)), rules.describe(rule), chain)
        ruleset.add_rule(written, [(tuple(matches[rule]), Action(verdict))])
    return Firewall(ruleset, NetfilterSettings())


def _values(header: tuple[int, ...]) -> tuple[int, ...]:
    src_hi, src_lo, dest_hi, dest_lo, *rest = header
    return src_hi << 64 | src_lo, dest_hi << 64 | dest_lo, *rest
