"""A packet's way, line by line."""

from typing import NamedTuple

import numpy as np

from netwarden.batch import Flows
from netwarden.records import ACCEPT, DEPENDS, FLOW, VERDICT_NAMES
from netwarden.rules.model import Lookup, Rules
from netwarden.site import Site
from netwarden_netfilter import model
from netwarden_netfilter.analysis.notation import write_end, write_packet
from netwarden_netfilter.firewall import Firewall
from netwarden_netfilter.model import Clause
from netwarden_netfilter.packet import ESTABLISHED, IN, OUT, Packet, interface_name
from netwarden_netfilter.program import UNNAMED
from netwarden_netfilter.topology import Topology, Trip
from netwarden_netfilter.traversal import POLICY, Step, changed
from netwarden_netfilter.walk import walk

MOST_STEPS = 500  # that are shown

_FIELD_NAMES = {
    "src": "the source", "dest": "the destination", "src_port": "the source port",
    "dest_port": "the destination port", "ttl": "the hop limit", "mark": "the packet's mark",
    "ct_mark": "the connection's mark", "reverse_path": "the routing table", "snat": "source NAT",
    "dnat": "destination NAT", IN: "the incoming interface (--in)",
    OUT: "the outgoing interface (--out)",
}  # fmt: skip


class Line(NamedTuple):
    """A base chain's start, a rule that matched or may have, or a policy."""

    chain: str
    depth: int
    file: str | None
    line: int | None
    rule: str | None
    effect: str
    depends_on: str | None = None


class Explanation(NamedTuple):
    verdict: str
    line: int | None  # None for a policy
    file: str | None
    rule: str | None
    possible: list[str]
    depends_on: str | None
    packet: str
    steps: list[Line]
    assumptions: list[str]


def explain(firewall: Firewall, topology: Topology, trip: Trip) -> Explanation:
    steps: list[Step] = []
    outcome = walk(firewall.program, topology, trip, steps)
    lines = [_line(firewall, trip, step) for step in steps[:MOST_STEPS]]
    reason = None
    if outcome.verdict == DEPENDS:
        own = [each for each in steps if each.clause and each.clause.rule == outcome.rule]
        reasons = [_doubts(step, trip) for step in own[-MOST_STEPS:]]
        reason = next(filter(None, reasons), "the connection's state, or where it is routed")
    return Explanation(
        VERDICT_NAMES[outcome.verdict],
        *_named(firewall, outcome.rule),
        [VERDICT_NAMES[each] for each in outcome.possible],
        reason,
        write_packet(trip.packets[0]),
        lines,
        _assumptions(firewall, topology, trip, steps),
    )


def explain_plainly(rules: Rules, lookup: Lookup, site: Site, packet: Packet) -> Explanation:
    """Explain a packet by rules without chains, such as a blocklist."""
    flow = np.zeros(1, FLOW)
    for end, address in ("src", packet.src or 0), ("dest", packet.dest or 0):
        flow[f"{end}_hi"], flow[f"{end}_lo"] = divmod(address, 1 << 64)
    for field in "src_port", "dest_port", "proto":
        flow[field] = getattr(packet, field) or 0
    judgement = rules.judge(Flows(flow), lookup, site)
    verdict = VERDICT_NAMES[judgement.verdict[0] or ACCEPT]
    named = _named(rules, int(judgement.rule[0]))
    return Explanation(
        verdict, *named, [verdict], None, write_packet(packet), [], rules.assumptions
    )


def _named(rules: Rules, rule: int) -> tuple[int | None, str | None, str | None]:
    if rule == POLICY:
        return None, None, None
    path, line = rules.place(rule)
    return line, str(path), rules.describe(rule)


def _line(firewall: Firewall, trip: Trip, step: Step) -> Line:
    chain, depth, clause, _, packet = step
    if packet is None:
        return Line(str(chain), depth, None, None, None, f"{chain.hook} hook")
    if clause is None:
        return Line(str(chain), depth, None, None, None, f"policy {VERDICT_NAMES[chain.policy]}")
    line, file, text = _named(firewall, clause.rule)
    return Line(str(chain), depth, file, line, text, _effect(clause, packet), _doubts(step, trip))


def _effect(clause: Clause, packet: Packet) -> str:
    kind, changes, target, _ = clause.action
    fields, after = {change.field for change in changes}, changed(packet, changes)
    if "dnat" in fields:
        local = after.dest_type == model.REDIRECTED
        return "redirect" if local else f"DNAT to {write_end(after.dest, after.dest_port)}"
    if "snat" in fields:
        return "source NAT"
    if kind == model.CONTINUE and changes:
        return "no tracking" if "state" in fields else f"set {', '.join(sorted(fields))}"
    others = {
        model.CONTINUE: "go on",
        model.JUMP: "jump",
        model.GOTO: "goto",
        model.RETURN: "return",
    }
    return others[kind] if target or kind in others else VERDICT_NAMES[kind]


def _doubts(step: Step, trip: Trip) -> str | None:
    """Say what the packet does not tell about a clause."""
    assert step.clause
    match, action, _ = step.clause
    reasons = [action.reason] if action.reason else []
    if not step.certain:
        reasons += (each.reason for each in match.unknowns)
        open_sides = {IN: len(trip.ins) > 1, OUT: trip.outs is None}
        for field in (*match.fields, *(test.field for test in match.marks)):
            if open_sides[field] if field in open_sides else getattr(step.packet, field) is None:
                reasons.append(_FIELD_NAMES.get(field, f"the {field.replace('_', ' ')}"))
    return " and ".join(dict.fromkeys(reasons)) or None


def _assumptions(
    firewall: Firewall, topology: Topology, trip: Trip, steps: list[Step]
) -> list[str]:
    sent, fields = trip.packets[0], firewall.program.index.fields
    said = list(firewall.ruleset.notes)
    if sent.family not in firewall.ruleset.families:
        said.append(
            f"The file holds no rules for IPv{sent.family}, so nothing in it stops the packet."
        )
    leaves = any(step.chain.hook in ("forward", "output") for step in steps)
    if (trip.in_assumed and IN in fields) or (trip.outs is None and leaves and OUT in fields):
        said += topology.on_interfaces
    if trip.in_assumed and IN in fields:
        known = len(trip.ins) == 1 and trip.ins[0] != UNNAMED
        way = interface_name(trip.ins[0]) if known else "any interface but lo"
        said.append(f"Without --in, it comes in by {way}.")
    if trip.hook == "input" and any(step.chain.hook == "forward" for step in steps):
        said.append("Its new destination is not the firewall's (see --host), so it is forwarded.")
    if sent.state == ESTABLISHED and "dnat" in firewall.program.changed:
        said.append("It comes from the end that opened the connection, so destination NAT applies.")
    if "reverse_path" in fields and trip.in_assumed:
        said.append("It passes the reverse-path filter.")
    return said
