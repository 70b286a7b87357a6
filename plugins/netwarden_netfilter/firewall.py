"""A netfilter rule set, as the `Rules` that a replay judges flows by."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from netwarden.batch import Flows
from netwarden.rules.model import BOX, Judgement, Lookup, Rules
from netwarden.site import Site
from netwarden_netfilter.model import VERDICTS, Ruleset
from netwarden_netfilter.packet import IN, OUT
from netwarden_netfilter.program import Program
from netwarden_netfilter.settings import NetfilterSettings
from netwarden_netfilter.topology import Topology

if TYPE_CHECKING:
    from netwarden_netfilter.flows import FlowJudge

LONGEST_DESCRIPTION = 400  # characters; a rule may hold a set of thousands


def shortened(rule: str) -> str:
    """Return a rule's text on one line."""
    text = " ".join(rule[: 16 * LONGEST_DESCRIPTION].replace("\\\n", " ").split())
    return text if len(text) <= LONGEST_DESCRIPTION else f"{text[:LONGEST_DESCRIPTION]} ..."


class Firewall(Rules):
    """Its rules stand in chains, so it has no one list of `boxes`."""

    def __init__(self, ruleset: Ruleset, settings: NetfilterSettings) -> None:
        ruleset.refuse_loops()
        verdicts = [0] * len(ruleset.rules)
        for chain in ruleset.chains:
            for _, action, rule in chain.clauses:
                verdicts[rule] = action.kind if action.kind in VERDICTS else 0
        lines = np.array([rule.place.line for rule in ruleset.rules], np.int32)
        super().__init__(ruleset.path, np.zeros(0, BOX), lines, np.array(verdicts, np.uint8))
        self.ruleset, self.settings = ruleset, settings
        self.assumptions = list(ruleset.notes)
        self._judge: FlowJudge | None = None
        self._judged_at: object = None

    @cached_property
    def program(self) -> Program:
        return Program(self.ruleset)

    def topology(self, site: Site) -> Topology:
        return Topology(self.program, self.settings, site)

    def describe(self, rule: int) -> str:
        return shortened(self.ruleset.rules[rule].text)

    def place(self, rule: int) -> tuple[Path, int]:
        return self.ruleset.rules[rule].place[:2]

    def judge(self, flows: Flows, lookup: Lookup, site: Site) -> Judgement:
        from netwarden_netfilter.flows import FlowJudge

        where = site.home.networks, site.host.networks  # live, they change
        if self._judge is None or where != self._judged_at:
            topology = self.topology(site)
            self.assumptions = [topology.settle_role(), *self._on_flows(topology)]
            self._judge, self._judged_at = FlowJudge(self.program, topology), where
        return self._judge.judge(flows.array, lookup)

    def _on_flows(self, topology: Topology) -> list[str]:
        said = [*topology.on_interfaces, *self.ruleset.notes]
        if not self.settings.interfaces and any(
            len(self.program.interfaces(s)) > 1 for s in (IN, OUT)
        ):
            said.append(
                "Where a flow's interface is not known, all but lo are tried. Name them with "
                "--set netfilter.interfaces=eth0=default,eth1=192.168.1.0/24."
            )
        if "reverse_path" in self.program.index.fields:
            said.append("Every flow passes the reverse-path filter.")
        for family in {4, 6} - set(self.ruleset.families):
            said.append(f"The file holds no rules for IPv{family}, so it judges no such flow.")
        return said
