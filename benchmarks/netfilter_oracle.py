"""Compare netwarden's verdicts with the kernel's, on packets aimed at the edges of the rules."""

import ipaddress
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.netfilter_kernel import Kernel, Probe
from netwarden.addresses import Address, Networks
from netwarden.records import ACK, FIN, ICMP, ICMPV6, PSH, RST, SYN, TCP, UDP, URG, VERDICT_NAMES
from netwarden.site import Site
from netwarden_netfilter import inference, names, packet, ranges
from netwarden_netfilter.firewall import Firewall
from netwarden_netfilter.packet import IN, OUT, Packet, interface_name, interface_number
from netwarden_netfilter.plugin import read_ruleset
from netwarden_netfilter.settings import NetfilterSettings
from netwarden_netfilter.topology import Topology
from netwarden_netfilter.tracking import as_first
from netwarden_netfilter.walk import walk
from pcaps.lab.network import Lab

MOST_INTERFACES, MOST_OWN = 8, 4
GRE, ESP = 47, 50

_LISTINGS = {"nft list": ("nft", "list", "ruleset"), "nft -j": ("nft", "-j", "list", "ruleset")}
_OWN = ("192.0.2.1", "2001:db8::1")
_GROUPS = {4: ("224.0.0.1", "255.255.255.255"), 6: ("ff02::1",)}
_FLAGS = (
    *[SYN] * 12,
    ACK,
    SYN | ACK,
    FIN,
    0,
    FIN | PSH | URG,
    SYN | FIN,
    RST,
    FIN | ACK,
    SYN | 0xC0,
)
_TYPES = {4: (8, 8, 8, 0, 13, 3, 11, 9), 6: (128, 128, 128, 129, 1, 133, 134, 135, 136, 137)}


@dataclass
class Result:
    packets: int = 0
    left_out: int = 0  # lines that this kernel or its tools refuse
    kernel: Counter[str] = field(default_factory=Counter)
    depends: Counter[str] = field(default_factory=Counter)  # by the form that was read
    wrong: list[str] = field(default_factory=list)


def read(text: str, name: str = "rules") -> Firewall:
    ruleset = read_ruleset(Path(name), text)
    assert ruleset
    return Firewall(ruleset, NetfilterSettings())


def compare(text: str, loader: str, count: int, seed: int) -> Result:
    """Load rules with `loader`, and judge by the text and by what the kernel lists of it."""
    name = {"iptables-restore": "rules.v4", "ip6tables-restore": "rules.v6"}.get(
        loader, "rules.nft"
    )
    aim = _Aim(read(text, name), random.Random(seed))
    probes = [aim.probe(number) for number in range(count)]
    with Lab() as lab:
        required = re.findall(r"\b(?:eth|enp|wlan)[\w.]+", text) if loader == "nft" else []
        kernel = Kernel(lab, list(dict.fromkeys([*aim.interfaces, *required])), aim.own)
        # What the kernel refuses without any rule, such as a martian source, says nothing.
        probes = [p for p, v in zip(probes, kernel.verdicts(probes), strict=True) if v == "accept"]
        loaded = kernel.load(loader, text)
        truths = kernel.verdicts(probes)
        forms = {"as written": (loaded, truths)}
        if loader == "nft":  # its listing may leave out a match, so ask again with that loaded
            kernel.load(
                loader, f"flush ruleset\n{kernel.firewall.run(*_LISTINGS['nft list']).stdout}"
            )
        again = kernel.verdicts(probes) if loader == "nft" else truths
        for form in (
            ("nft list", "nft -j") if loader == "nft" else (loader.replace("restore", "save"),)
        ):
            forms[form] = kernel.firewall.run(*_LISTINGS.get(form, (form,))).stdout, again
    left_out = sum(a != b for a, b in zip(text.split("\n"), loaded.split("\n"), strict=True))
    result = Result(len(probes), left_out, Counter(truths))
    site = Site(host=Networks(aim.own))
    for form, (listed, answers) in forms.items():
        program = read(listed, name).program
        places = {
            way: Topology(program, NetfilterSettings(interfaces=(f"{way}=default",)), site)
            for way in aim.interfaces
        }
        for probe, truth in zip(probes, answers, strict=True):
            topology, way_in = places[probe.way_out], interface_number(probe.way_in)
            outcome = walk(
                program, topology, topology.trip(_packets(probe), probe.hook, way_in, None)
            )
            result.depends[form] += len(outcome.possible) > 1
            possible = {VERDICT_NAMES[each] for each in outcome.possible}
            if truth not in possible and not (
                truth == "drop" and "reject" in possible and _mute(probe)
            ):
                rule = program.ruleset.rules[outcome.rule].text if outcome.rule >= 0 else "policy"
                result.wrong.append(f"{form}: {probe}: kernel {truth}, we {possible} by {rule}")
    return result


def _mute(probe: Probe) -> bool:
    """Return whether the kernel may reject this without an answer, which looks like a drop."""
    if probe.proto in (ICMP, ICMPV6) and probe.detail not in packet.ECHO_OF.values():
        return True
    to_group = str(probe.dest) in _GROUPS[probe.dest.version]
    return (
        to_group or probe.proto in (GRE, ESP) or (probe.proto == TCP and bool(probe.detail & RST))
    )


def _packets(probe: Probe) -> list[Packet]:
    family = probe.src.version
    ends = (names.address(address, family) for address in (probe.src, probe.dest))
    sent = Packet(family, probe.proto, *ends, ttl=probe.ttl)
    if probe.proto in (TCP, UDP):
        flags = probe.detail if probe.proto == TCP else None
        sent = sent._replace(src_port=probe.src_port, dest_port=probe.dest_port, tcp_flags=flags)
    elif probe.proto in (ICMP, ICMPV6):
        sent = sent._replace(icmp_type=probe.detail, icmp_code=0)
    return [sent._replace(state=packet.ESTABLISHED)] if probe.established else as_first(sent)


class _Aim:
    """Draws packets in and just beside what the rules name."""

    def __init__(self, firewall: Firewall, chance: random.Random) -> None:
        self._chance, self._program = chance, firewall.program
        self._families = firewall.ruleset.families
        program = self._program
        named = {interface_name(each) for side in (IN, OUT) for each in program.interfaces(side)}
        usable = sorted(name for name in named if re.fullmatch(r"[\w.-]{1,15}", name))
        self.interfaces = chance.sample(usable, min(len(usable), MOST_INTERFACES))
        own = [_address(low) for low, _ in inference.own_addresses(program)]
        own = [
            each for each in own if not (each.is_multicast or each.is_loopback or each.is_reserved)
        ]
        self.own = list(dict.fromkeys([*map(ipaddress.ip_address, _OWN), *own[:MOST_OWN]]))
        self._clauses = {
            hook: list(program.clauses_from(hook, "output" if hook == "output" else "prerouting"))
            for hook in ("input", "forward", "output")
        }

    def probe(self, number: int) -> Probe:
        choice = self._chance.choice
        family, hook = (
            choice(self._families),
            choice(("input", "input", "forward", "forward", "output")),
        )
        self._fields = {}
        for _ in range(2 * bool(self._clauses[hook])):
            self._fields |= choice(self._clauses[hook]).match.fields
        icmp = packet.ICMP_OF[family]
        proto = self._value("proto", choice((TCP, TCP, TCP, UDP, UDP, icmp)))
        proto = proto if proto in (TCP, UDP, icmp, GRE, ESP) else TCP
        own = [each for each in self.own if each.version == family]
        src = choice(own) if hook == "output" else self._stranger("src", family)
        dest = choice(own) if hook == "input" else self._stranger("dest", family)
        if hook == "input" and proto != TCP and self._chance.random() < 0.1:
            dest = ipaddress.ip_address(choice(_GROUPS[family]))
        # An entry that is put into the table by hand has no NAT.
        established = (
            proto in (TCP, UDP) and "dnat" not in self._program.changed and number % 8 == 0
        )
        detail = (
            self._value("icmp_type", choice(_TYPES[family])) if proto == icmp else choice(_FLAGS)
        )
        way_in = self._interface(IN)
        return Probe(
            hook,
            way_in,
            way_in if hook == "input" and number % 4 else self._interface(OUT),
            proto,
            src,
            dest,
            # An established connection gets a port of its own, so that no other packet joins it.
            20000 + number if established else self._value("src_port", 40000),
            self._value("dest_port", choice((22, 53, 80, 443, 8080, 33333))),
            ACK if established else detail,
            choice((64, 64, 255, 2)),
            established,
        )

    def _value(self, name: str, otherwise: int) -> int:
        if name not in self._fields or self._chance.random() < 0.1:
            return otherwise
        low, high = self._chance.choice(self._fields[name])
        inside = self._chance.randint(low, high)
        value = self._chance.choice((low, high, inside, inside, low, high, low - 1, high + 1))
        return min(max(value, 1), packet.LARGEST[name])

    def _stranger(self, name: str, family: int) -> Address:
        usual = names.address("198.51.100.0" if family == 4 else "2001:db8:7::", family)
        usual += self._chance.randint(1, 254)
        address = _address(self._value(name, usual))
        odd = address.is_multicast or address.is_loopback or address.is_link_local
        if family == 4:
            odd = odd or address.packed[0] == 0 or address.is_reserved
        return (
            _address(usual) if address.version != family or odd or address in self.own else address
        )

    def _interface(self, side: str) -> str:
        wanted = self._fields.get(side, ())
        fitting = [
            name for name in self.interfaces if ranges.contains(wanted, interface_number(name))
        ]
        return self._chance.choice(
            fitting if fitting and self._chance.random() < 0.8 else self.interfaces
        )


def _address(number: int) -> Address:
    return ipaddress.ip_address(names.address_text(number))
