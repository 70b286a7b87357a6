"""Carry out the `rules` commands: load the files with the user's settings, and make a report."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from netwarden.pipeline import Pipeline
from netwarden.records import VERDICT_NAMES
from netwarden.rules.loading import load_rules, lookup_through
from netwarden.rules.model import Rules
from netwarden.settings import extend_list, read_settings
from netwarden.text import counted
from netwarden_netfilter.analysis.dead_rules import DeadRules
from netwarden_netfilter.analysis.examples import Examples
from netwarden_netfilter.analysis.explanation import Explanation, explain, explain_plainly
from netwarden_netfilter.analysis.finding import Finding
from netwarden_netfilter.analysis.notation import read_packet, write_packet
from netwarden_netfilter.analysis.open_services import OpenServices
from netwarden_netfilter.analysis.plain_rules import as_firewall
from netwarden_netfilter.firewall import Firewall
from netwarden_netfilter.packet import STATES, interface_name, interface_number
from netwarden_netfilter.traversal import POLICY

log = logging.getLogger(__name__)

FLOWS_LISTED = 20  # for each pair of rules, unless all are asked for

_STATE_NAMES = {value: name for name, value in STATES.items()}


class CheckReport(NamedTuple):
    file: Path
    rules: int
    findings: list[Finding]
    assumptions: list[str]


class Decision(NamedTuple):
    verdict: str
    line: int | None
    rule: str | None
    possible: list[str] | None  # what an example's `depends` may turn into


class Difference(NamedTuple):
    """Packets that two rules decide differently."""

    old: Decision
    new: Decision
    flows: int | None  # None for an example
    packets: list[str]
    options: str = ""  # of `rules explain`, to follow an example


class DiffReport(NamedTuple):
    changes: list[Difference]
    flows: int | None  # in the captures
    complete: bool
    assumptions: list[str]


class Workbench:
    def __init__(
        self,
        config: Path | None,
        assignments: Sequence[str] | None,
        interfaces: Sequence[str] | None,
        host: Sequence[str] | None,
        home: Sequence[str] | None,
    ) -> None:
        given = read_settings(config, assignments or ())
        given = extend_list(given, "netfilter.interfaces", interfaces or ())
        self._pipeline = Pipeline(given, host=host or (), home=home or ())
        self._chain, self._site = self._pipeline.chain(), self._pipeline.settings.site.to_site()

    def explain(
        self, file: Path, text: str, state: str, hook: str | None, *ways: str | None
    ) -> Explanation:
        packets = read_packet(text, state)
        rules = load_rules(file, self._chain)
        if not isinstance(rules, Firewall):
            return explain_plainly(rules, lookup_through(self._chain), self._site, packets[0])
        way_in, way_out = (interface_number(name) if name else None for name in ways)
        topology = rules.topology(self._site)
        trip = topology.trip(
            packets, hook or (None if self._site.host else "input"), way_in, way_out
        )
        return explain(rules, topology, trip)

    def check(self, file: Path) -> CheckReport:
        rules = load_rules(file, self._chain)
        firewall = as_firewall(rules)
        dead, said = DeadRules(firewall.program), list(firewall.ruleset.notes)
        findings = list(dead.findings())
        if dead.undecided:
            said.append(f"Rules left unchecked, as too many or too entangled: {dead.undecided:,}.")
        if rules is firewall:
            topology = firewall.topology(self._site)
            services = OpenServices(firewall.program, topology)
            findings += services.findings()
            said += topology.on_interfaces
            if not services.complete:
                said.append("There are too many ports to try them all, so more may be open.")
        return CheckReport(file, len(rules), sorted(findings, key=lambda each: each.place), said)

    def diff(self, old_file: Path, new_file: Path) -> DiffReport:
        old, new = (as_firewall(load_rules(file, self._chain)) for file in (old_file, new_file))
        search = Examples(old, new, self._site)
        changes = []
        for examples in search.find():
            packet, hook, way_in, way_out, before, after = examples[0]
            options = [f"--hook {hook}"] * (hook != "input")
            for option, way in ("--in", way_in), ("--out", way_out):
                if way is not None:
                    options.append(f"{option} {interface_name(way)}")
            if (state := _STATE_NAMES[packet.state]) not in ("new", "untracked"):
                options.append(f"--state {state}")
            decisions = _decision(old, *before[:3]), _decision(new, *after[:3])
            packets = [write_packet(each.packet) for each in examples]
            changes.append(Difference(*decisions, None, packets, " ".join(options)))
        return DiffReport(changes, None, search.complete, _of_both(old, new))

    def diff_flows(
        self, old_file: Path, new_file: Path, captures: Sequence[str], every_flow: bool
    ) -> DiffReport:
        # Only this command needs compiled code, and importing it doubles the time to start.
        from netwarden.cli.reading import reading
        from netwarden_netfilter.analysis.changed_flows import ChangedFlows

        old, new = (load_rules(file, self._chain) for file in (old_file, new_file))
        most = None if every_flow else FLOWS_LISTED
        found = ChangedFlows(old, new, lookup_through(self._chain), self._site, most)
        pipeline = self._pipeline
        with reading(pipeline):
            found.read(pipeline.batches(*captures))
        changes = [
            Difference(
                _decision(old, *pair[0]),
                _decision(new, *pair[1]),
                count,
                list(map(write_packet, found.listed[pair])),
            )
            for pair, count in found.counts.most_common()
        ]
        problems = pipeline.run.problems if pipeline.run else []
        for problem in problems:
            log.warning("%s", problem)
        said = _of_both(old, new)
        if found.undecided:
            said.append(
                f"For {counted(found.undecided, 'flow')} both verdicts are `depends`, which counts"
                " as no change. A comparison without captures looks closer."
            )
        return DiffReport(changes, found.flows, not problems, said)


def _decision(rules: Rules, verdict: int, rule: int, possible: Sequence[int] = ()) -> Decision:
    line, text = (None, None) if rule == POLICY else (rules.place(rule)[1], rules.describe(rule))
    outcomes = [VERDICT_NAMES[each] for each in possible] if len(possible) > 1 else None
    return Decision(VERDICT_NAMES[verdict], line, text, outcomes)


def _of_both(old: Rules, new: Rules) -> list[str]:
    return list(dict.fromkeys([*old.assumptions, *new.assumptions]))
