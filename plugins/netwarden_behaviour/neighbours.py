"""Read ARP and IPv6 neighbour discovery alike, as questions and claims about addresses."""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import be16, be32, be64
from netwarden.records import ARP, IPV4_PREFIX, Bytes
from netwarden_behaviour import arp_spoof, host_sweep
from netwarden_behaviour.payload import end_of

SOLICITATION, ADVERTISEMENT = 135, 136
_ARP_REQUEST, _ARP_REPLY = 1, 2


@inner
def follow(notebook: Any, data: Bytes, packet: Any) -> None:
    at = packet.payload_offset
    if packet.network == ARP:
        operation, mac = be16(data, at + 6), be16(data, at + 8) << 32 | be32(data, at + 10)
        if packet.src_lo == IPV4_PREFIX or not _ARP_REQUEST <= operation <= _ARP_REPLY:
            return  # a host that has no address yet claims none
        asks = operation == _ARP_REQUEST
        hi, lo = np.uint64(0), packet.dest_lo if asks else packet.src_lo
    else:
        if at + 16 > end_of(packet) or packet.src_hi | packet.src_lo == 0:
            return
        asks, mac = packet.icmp_type == SOLICITATION, packet.src_mac
        hi, lo = be64(data, at), be64(data, at + 8)
    # Without an Ethernet header, take a question for a broadcast and an answer for direct.
    to_all = packet.dest_mac >> 40 & 1 == 1 if packet.dest_mac else asks
    about_itself = hi == packet.src_hi and lo == packet.src_lo
    if asks and not about_itself:
        arp_spoof.note_question(notebook, packet, mac, hi, lo, to_all)
    else:
        arp_spoof.note_answer(notebook, packet, mac, hi, lo, to_all)
    if asks == to_all and not (asks and about_itself):
        host_sweep.note_neighbour(notebook, packet, hi, lo, not asks)
