"""A host gets many SYNs whose handshakes are never completed."""

from typing import Any

from netwarden.jit import inner
from netwarden.machine import byte
from netwarden.records import IPV4, RESENT, Bytes
from netwarden_behaviour.detector import Case
from netwarden_behaviour.flood import Flood, is_port_scan, to_port
from netwarden_behaviour.notebook import SYN_FLOOD
from netwarden_behaviour.payload import end_of

_FROM_A_REAL_STACK = 0.15  # clients also pile up at a server that is down
_BARE_HEADER = 20  # bytes; every operating system adds options to its SYN


@inner
def weigh(data: Bytes, packet: Any) -> float:
    start = packet.offset + packet.header_start
    ip_header = (byte(data, start) & 15) * 4 if packet.network == IPV4 else 40
    whole = packet.captured == packet.length or packet.payload_offset < end_of(packet)
    if whole and packet.payload_offset - start - ip_header <= _BARE_HEADER:
        return 1.0
    return 0.0 if packet.flags & RESENT else _FROM_A_REAL_STACK


class SynFlood(Flood):
    kind, code, technique = "syn_flood", SYN_FLOOD, "T1499.001"

    def is_something_else(self, case: Case) -> bool:
        return is_port_scan(case)

    def packets(self, case: Case) -> tuple[str, str]:
        flags = "tcp[tcpflags]" if case.target.version == 4 else "tcp and ip6[53]"
        return f"SYNs{to_port(case)}, most never completed,", f"{flags} & 18 = 2"
