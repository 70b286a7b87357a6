"""A host gets many datagrams that it does not answer, and that carry nothing of use.

Calls, video and logs also flow one way, but in few flows whose packets all differ.
"""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import be64
from netwarden.records import FIRST, HEADLESS, SECOND, Bytes
from netwarden_behaviour.detector import Case
from netwarden_behaviour.flood import Flood, is_port_scan, to_port
from netwarden_behaviour.notebook import (
    UDP_FLOOD,
    blend,
    file_under_victim,
    heading,
    memo,
    source_of,
    target_of,
    write_clue,
)
from netwarden_behaviour.payload import end_of
from netwarden_behaviour.ports import WEB

_UNWANTED = 0.125  # it opens yet another flow, comes too fast, or the host is refusing datagrams
_ORPHAN = 0.05  # fragments also overtake each other
_SLICE, _FASTEST_STREAM = SECOND // 50, 200  # 10,000 packets a second; only QUIC may be faster
_REFUSAL_HOLDS = 2 * SECOND  # Linux sends one refusal a second
_NO_UDP_SERVICE = (0, 21, 22, 23, 25, 80)
# Memos of a host, and what their time, value and other hold
_LAST_PAYLOAD = heading("last payload")  # the flow, digest and checksum of its last datagram
_LOAD = heading("load")  # its last refusal, the current slice of time, and the datagrams in that


@inner
def note_refusal(notebook: Any, packet: Any) -> None:
    """Take an ICMP "port unreachable"."""
    memo(notebook, source_of(packet), _LOAD).time = packet.time


@inner
def note_orphan(notebook: Any, packet: Any) -> None:
    """Take a fragment whose datagram's start has not been seen."""
    file_under_victim(notebook, write_clue(notebook, UDP_FLOOD, packet, _ORPHAN))


@inner
def _is_junk(notebook: Any, data: Bytes, packet: Any) -> bool:
    """Return whether the datagram is empty, or the same as the host's last."""
    start, end = packet.payload_offset, end_of(packet)
    if packet.flags & HEADLESS or (end - start < 8 and end - start < packet.payload_length):
        return False
    digest = np.uint64(packet.payload_length)
    for at in range(start, min(end, start + 64) - 7, 8):
        digest = blend(digest, be64(data, at))
    for at in range(max(start, end - 8), end):
        digest = blend(digest, np.uint64(data[at]))
    last = memo(notebook, target_of(packet), _LAST_PAYLOAD)
    # Within one flow the checksum stands for the bytes that were not read.
    same = last.value == np.int64(digest) and (last.other == packet.seq or last.time != packet.flow)
    last.value, last.other, last.time = np.int64(digest), packet.seq, packet.flow
    return bool(same or packet.payload_length == 0)


@inner
def weigh(notebook: Any, data: Bytes, packet: Any) -> float:
    if _is_junk(notebook, data, packet) or packet.dest_port in _NO_UDP_SERVICE:
        return 1.0
    load = memo(notebook, target_of(packet), _LOAD)
    load.other = load.other + 1 if load.value == packet.time // _SLICE else 1
    load.value = packet.time // _SLICE
    too_fast = load.other > _FASTEST_STREAM and not notebook.roles[packet.src_port] & WEB
    refused = packet.time - load.time < _REFUSAL_HOLDS
    return _UNWANTED if too_fast or refused or packet.flags & FIRST else 0.0


class UdpFlood(Flood):
    kind, code, technique = "udp_flood", UDP_FLOOD, "T1498.001"

    def is_something_else(self, case: Case) -> bool:
        return is_port_scan(case)

    def packets(self, case: Case) -> tuple[str, str]:
        return f"unanswered UDP packets{to_port(case)}", "udp"
