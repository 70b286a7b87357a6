"""A host gets many answers to questions that it never asked: someone asked in its name."""

from collections import Counter
from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import be64
from netwarden.records import FRAGMENT, TCP, Bytes
from netwarden_behaviour.detector import Case
from netwarden_behaviour.flood import Flood, main_sources
from netwarden_behaviour.notebook import (
    AMPLIFICATION,
    file_under_victim,
    heading,
    memo,
    target_of,
    write_clue,
)
from netwarden_behaviour.payload import end_of
from netwarden_behaviour.ports import REFLECTOR

SYN_ACK = 0.25
LARGE = 400  # bytes of payload, several times any question
_SMALL_ANSWER = 0.1  # in a capture of one direction, every answer looks unasked
_SHORTEST_ANSWER = 12
_NTP = 123  # only its lists of clients and peers are large
_LAST_ANSWER = heading("last answer")


@inner
def weigh_datagram(notebook: Any, packet: Any) -> float:
    """Weigh a datagram that nobody asked for. One that no reflector sent weighs nothing."""
    if not notebook.roles[packet.src_port] & REFLECTOR or packet.payload_length < _SHORTEST_ANSWER:
        return 0.0
    if packet.flags & FRAGMENT or packet.payload_length >= LARGE:
        return 1.0
    return float(max((packet.payload_length / LARGE) ** 2, _SMALL_ANSWER))


@inner
def note_answer(notebook: Any, data: Bytes, packet: Any) -> None:
    """Take a large answer whose question is in the capture, as it is near a reflector. No real
    client asks for the same one over and over."""
    if (
        not notebook.roles[packet.src_port] & REFLECTOR
        or end_of(packet) < packet.payload_offset + 24
    ):
        return
    last = memo(notebook, target_of(packet), _LAST_ANSWER)
    content = np.int64(be64(data, packet.payload_offset + 12) ^ be64(data, end_of(packet) - 8))
    if packet.src_port == _NTP or (last.value == content and last.other == packet.payload_length):
        clue = write_clue(notebook, AMPLIFICATION, packet, 1.0)
        clue.port = packet.src_port
        file_under_victim(notebook, clue)
    last.value, last.other = content, packet.payload_length


class Amplification(Flood):
    kind, code, technique = "amplification", AMPLIFICATION, "T1498.002"
    port_is_victims = False

    def is_something_else(self, case: Case) -> bool:
        """One server's SYN-ACKs are the other half of a flood or scan against that server."""
        return case.proto == TCP and len(main_sources(case)) == 1

    def packets(self, case: Case) -> tuple[str, str]:
        port = Counter(port for *_, port in case.samples).most_common(1)[0][0]
        share = "mostly " if case.ports_differ else ""
        what = (
            f"reflected {'SYN-ACKs' if case.proto == TCP else 'UDP answers'} ({share}port {port})"
        )
        return what, "(tcp or udp)" if case.ports_differ else f"src port {port}"
