"""Find the ports that a stranger can connect to."""

from collections import defaultdict
from collections.abc import Iterator

from netwarden.records import ACCEPT, DROP, REJECT, SYN, TCP, UDP
from netwarden_netfilter import inference, model, names, ranges
from netwarden_netfilter.analysis.finding import Finding
from netwarden_netfilter.analysis.samples import USUAL, sample
from netwarden_netfilter.conditions import CONNECTION_COUNT, RATE_LIMIT
from netwarden_netfilter.index import Partition
from netwarden_netfilter.model import Clause, Place
from netwarden_netfilter.packet import ADDRESSES, IN, Packet, interface_name
from netwarden_netfilter.program import UNNAMED, Program
from netwarden_netfilter.ranges import Range, Ranges
from netwarden_netfilter.topology import Topology
from netwarden_netfilter.traversal import POLICY
from netwarden_netfilter.walk import Outcome, walk

MOST_ADDRESSES, MOST_INTERFACES, MOST_WALKS = 16, 16, 30_000  # that are tried
BASE_CHAINS_A_WALK = 64  # with more, one counts as several
MOST_PORTS_SHOWN = 12

# Far apart, and in no list of bogons. They are only compared with the rules.
_STRANGERS = {4: ("93.184.216.34", "13.107.21.200"), 6: ("2606:2800:220::1", "2a03:2880::1")}
_PROTOCOLS = {TCP: "TCP", UDP: "UDP"}
_PORTS: Ranges = ((1, 0xFFFF),)
_DISTANT_TTL = 50

Way = tuple[int, int, int | None, int | None]  # rule, protocol, own address, interface


class OpenServices:
    def __init__(self, program: Program, topology: Topology) -> None:
        self._program, self._topology = program, topology
        self._walks = 0
        self._walk_cost = 1 + sum(map(len, program.hooks.values())) // BASE_CHAINS_A_WALK
        serving = list(program.clauses_from("ingress", "prerouting", "input"))
        port_sets = {
            values
            for clause in serving
            for field, values in clause.match.fields.items()
            if field in ("dest_port", "original_dest_port")
        }
        if "dest" in program.changed:
            port_sets |= set(program.index.sets("dest_port"))
        self._ports = Partition(list(port_sets)).classes(_PORTS)
        self._addresses = [low for low, _ in inference.own_addresses(program)][:MOST_ADDRESSES]
        self._by_rule: dict[int, list[Clause]] = defaultdict(list)
        for clause in program.index.clauses:
            self._by_rule[clause.rule].append(clause)

    @property
    def complete(self) -> bool:
        return self._walks <= MOST_WALKS

    def findings(self) -> Iterator[Finding]:
        found: dict[Way, dict[int, list[Range]]] = defaultdict(lambda: defaultdict(list))
        for family in self._program.ruleset.families:
            for proto in _PROTOCOLS:
                for ports in self._ports:
                    for way in self._ways(family, proto, sample(ports, None)):
                        found[way][family] += ports
        for way, by_family in found.items():
            merged = {family: ranges.merge(ports) for family, ports in by_family.items()}
            if merged.get(4) == merged.get(6):
                yield self._finding(way, merged[4], "")
                continue
            both = len(self._program.ruleset.families) > 1
            for family, some in merged.items():
                yield self._finding(way, some, f" over IPv{family}" * both)

    def _ways(self, family: int, proto: int, port: int) -> Iterator[Way]:
        usual = USUAL[family]
        own = [
            each for each in self._addresses if ranges.contains(ADDRESSES[4], each) == (family == 4)
        ]
        seen = set()
        for address in None, *own:
            sent = Packet(family, proto, None, address or usual["dest"], usual["src_port"], port)
            sent = sent._replace(tcp_flags=SYN if proto == TCP else None, ttl=_DISTANT_TTL)
            for rule, interface in self._openings(sent):
                if (rule, interface) not in seen:
                    yield rule, proto, address, interface
                if address is None:
                    seen.add((rule, interface))

    def _openings(self, sent: Packet) -> Iterator[tuple[int, int | None]]:
        """Yield the rule that lets any stranger in, with its interface unless any will do."""
        outcome = self._walk(sent, 0, None)
        if outcome is None or ACCEPT not in outcome.possible:
            return
        if outcome.verdict == ACCEPT:
            if self._admitting_rule(sent, None) is not None:
                yield outcome.rule, None
            return
        anywhere = self._admitting_rule(sent, self._topology.uplink or UNNAMED)
        if anywhere is not None:
            yield anywhere, None
            return
        for interface in self._program.interfaces(IN)[1:MOST_INTERFACES]:
            rule = self._admitting_rule(sent, interface)
            # An interface on which all is accepted is a trusted one, and no service.
            if rule is not None and any("dest_port" in c.match.fields for c in self._by_rule[rule]):
                yield rule, interface

    def _admitting_rule(self, sent: Packet, interface: int | None) -> int | None:
        """Return what lets all strangers in, but for limits and bans; None if nothing does."""
        rule = None
        for stranger in range(len(_STRANGERS[sent.family])):
            outcome = self._walk(sent, stranger, interface)
            if outcome is None or ACCEPT not in outcome.possible:
                return None
            rule = outcome.rule
            if outcome.verdict != ACCEPT:
                hit = [clause for each in sorted(outcome.hits) for clause in self._by_rule[each]]
                accepting = [each for each in hit if each.action.kind == ACCEPT]
                if any(map(_selects, hit)) and all(map(_selects, accepting)):
                    return None
                rule = next((each.rule for each in accepting if not _selects(each)), POLICY)
        return rule

    def _walk(self, sent: Packet, stranger: int, interface: int | None) -> Outcome | None:
        self._walks += self._walk_cost
        if not self.complete:
            return None
        src = names.address(_STRANGERS[sent.family][stranger], sent.family)
        trip = self._topology.trip([sent._replace(src=src)], "input", interface, None)
        return walk(self._program, self._topology, trip)

    def _finding(self, way: Way, ports: Ranges, over: str) -> Finding:
        rule, proto, address, interface = way
        where = f" at {names.address_text(address)}" if address else ""
        where += f" on {interface_name(interface)}" if interface else ""
        message = f"{_ports_text(_PROTOCOLS[proto], ports)} open to everyone{where}{over}"
        if rule != POLICY:
            place, text, _ = self._program.ruleset.rules[rule]
            return Finding("open", place, f"{message}.", text)
        inputs = [chain.place for chain in self._program.ruleset.chains if chain.hook == "input"]
        place = inputs[-1] if inputs else Place(self._program.ruleset.path, 1)
        return Finding("open", place, f"{message}, since no rule refuses it.")


def _selects(clause: Clause) -> bool:
    """Return whether a clause admits by something that not every stranger has, such as a MAC."""
    if clause.action.kind in (DROP, REJECT, model.CONTINUE):
        return False
    reasons = {each.reason for each in clause.match.unknowns} - {RATE_LIMIT, CONNECTION_COUNT}
    return bool(reasons or clause.match.marks or clause.action.reason)


def _ports_text(protocol: str, ports: Ranges) -> str:
    def listed(some: Ranges) -> str:
        words = [str(low) if low == high else f"{low}-{high}" for low, high in some]
        return ", ".join(words[:MOST_PORTS_SHOWN]) + ", ..." * (len(words) > MOST_PORTS_SHOWN)

    others = ranges.subtract(_PORTS, ports)
    if sum(high - low + 1 for low, high in others) < 0x1000 and len(others) < len(ports) + 1:
        return f"Every {protocol} port{f' but {listed(others)}' if others else ''} is"
    if ranges.single(ports):
        return f"{protocol} port {listed(ports)} is"
    return f"{protocol} ports {listed(ports)} are"
