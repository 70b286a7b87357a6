"""Give fragments the flow of their datagram, in whatever order they come.

Nothing is reassembled but the start of a TCP header that was split on purpose, as `nmap -f` does.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import read_only
from netwarden.decode.network import NO_FLOW
from netwarden.decode.transport import TCP_FIELDS, read_tcp_fields
from netwarden.jit import inner, kernel
from netwarden.keyed import KeyedTable
from netwarden.machine import clear
from netwarden.records import HEADLESS, TCP, TUNNELLED, Bytes, Records

CAPACITY = 32_768
SECONDS = 30  # as long as Linux waits for the rest of a datagram

_DATAGRAM = np.dtype(
    [
        *((name, "u8") for name in ("src_hi", "src_lo", "dest_hi", "dest_lo")),
        *((name, "i8") for name in ("early_packets", "early_bytes", "early_payload")),
        *((name, "u2") for name in ("src_port", "dest_port", "flags", "head_bits")),
        ("ack", "u4"),
        *((name, "u1") for name in ("network", "proto", "icmp_type", "known")),
        ("head", "u1", (TCP_FIELDS,)),  # `head_bits` has a bit for each byte that has come
    ],
    align=True,
)


class Fragments:
    """The datagrams of which some pieces have been seen."""

    def __init__(self) -> None:
        self.table = KeyedTable(5, CAPACITY, SECONDS)
        self._datagrams = np.zeros(CAPACITY, _DATAGRAM)

    def join(self, data: Bytes, packets: Records, pieces: Records) -> None:
        """Complete the packets of `pieces`, which have their times by now."""
        slots, fresh = self.table.slots(pieces["key"], packets["time"][pieces["row"]])
        _join(read_only(data), packets, pieces, slots, fresh, self._datagrams)


@inner
def _copy_ends(target: Any, source: Any) -> None:
    target.src_hi, target.src_lo = source.src_hi, source.src_lo
    target.dest_hi, target.dest_lo = source.dest_hi, source.dest_lo
    target.src_port, target.dest_port, target.ack = source.src_port, source.dest_port, source.ack
    target.network, target.proto, target.icmp_type = source.network, source.proto, source.icmp_type
    target.flags |= source.flags & TUNNELLED


@inner
def _gather_tcp_header(data: Bytes, packet: Any, piece: Any, datagram: Any) -> None:
    held = min(piece.length, packet.offset + packet.captured - piece.offset)
    for position in range(piece.position, min(piece.position + held, TCP_FIELDS)):
        datagram.head[position] = data[piece.offset + position - piece.position]
        datagram.head_bits |= 1 << position
    if datagram.head_bits == (1 << TCP_FIELDS) - 1:
        read_tcp_fields(datagram.head, 0, packet)
        packet.flags &= ~HEADLESS
        packet.slot = packet.payload_length = datagram.early_payload = 0


@kernel
def _join(
    data: Bytes,
    packets: Records,
    pieces: Records,
    slots: NDArray[np.int32],
    fresh: NDArray[np.bool_],
    datagrams: Records,
) -> None:
    for index in range(len(pieces)):
        piece, datagram = pieces[index], datagrams[slots[index]]
        packet = packets[piece.row]
        if fresh[index] or (datagram.known and piece.position == 0):  # identifiers come round again
            clear(datagram)
        piece.early_packets = piece.early_bytes = piece.early_payload = 0
        if packet.slot == NO_FLOW and packet.proto == TCP and not datagram.known:
            _gather_tcp_header(data, packet, piece, datagram)
        if packet.slot != NO_FLOW:
            _copy_ends(datagram, packet)
            datagram.known = True
            piece.early_packets, piece.early_bytes = datagram.early_packets, datagram.early_bytes
            piece.early_payload = datagram.early_payload
        elif datagram.known:
            _copy_ends(packet, datagram)
            packet.slot = 0
        else:
            datagram.early_packets += 1
            datagram.early_bytes += packet.length
            datagram.early_payload += packet.payload_length
