"""Walk each frame from its link header to its innermost packet."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import read_only
from netwarden.decode import layers
from netwarden.decode.link import (
    RAW,
    read_ethernet,
    read_link,
    read_llc,
    read_mpls,
    read_ppp,
    read_vlan,
    read_wifi,
)
from netwarden.decode.network import NO_FLOW, PIECE, read_arp, read_ipv4, read_ipv6
from netwarden.decode.transport import is_unreachable, read_transport
from netwarden.decode.tunnels import read_geneve, read_gre, read_gtp, read_vxlan
from netwarden.jit import inner, kernel
from netwarden.machine import byte, prefetch
from netwarden.memory import Pool
from netwarden.records import FRAGMENT, OTHER_NETWORK, PACKET, TUNNELLED, Bytes, Records

MOST_HEADERS = 48  # of one packet; tags and tunnels beyond them are not followed
_LATEST_HEADER = 0xFFFF  # bytes into the frame, as `header_start` holds no more
_AHEAD = 16  # packets


@inner
def _read_wrapper(layer: int, data: Bytes, at: int, end: int, packet: Any) -> layers.Step:
    if layer == layers.VLAN:
        return read_vlan(data, at, end, packet)
    if layer == layers.MPLS:
        return read_mpls(data, at, end)
    if layer == layers.PPPOE:
        return layers.PPP, at + 6
    if layer == layers.PPP:
        return read_ppp(data, at, end)
    if layer == layers.LLC:
        return read_llc(data, at, end)
    if layer == layers.WIFI:
        return read_wifi(data, at, end, packet)
    if layer == layers.GRE:
        return read_gre(data, at, end)
    if layer == layers.VXLAN:
        return read_vxlan(data, at, end)
    if layer == layers.GENEVE:
        return read_geneve(data, at, end)
    return read_gtp(data, at, end)


@inner
def _decode_one(data: Bytes, packet: Any, piece: Any) -> int:
    """Fill in the packet, and return why the walk ended."""
    at: int = packet.offset
    end: int = at + packet.captured
    packet.payload_offset, packet.payload_length, packet.slot = at, packet.length, NO_FLOW
    layer, at = read_link(data, at, end, packet)
    for _ in range(MOST_HEADERS):
        if layer == layers.ETHERNET:
            layer, at = read_ethernet(data, at, end, packet)
        if layer == layers.IP:
            layer = layers.IP6 if at < end and byte(data, at) >> 4 == 6 else layers.IP4
        if layer == layers.IP4:
            layer, at = read_ipv4(data, at, end, packet, piece)
        elif layer == layers.IP6:
            layer, at = read_ipv6(data, at, end, packet, piece)
        elif layer == layers.ADDRESS_RESOLUTION:
            layer, at = read_arp(data, at, end, packet)
        elif layer > layers.ETHERNET:
            layer, at = _read_wrapper(layer, data, at, end, packet)
        if layer == layers.TRANSPORT:
            layer, at = read_transport(data, at, end, packet)
        if layer <= layers.UNKNOWN_LINK:
            return layer
        if at - packet.offset > _LATEST_HEADER:
            break
    return layers.MALFORMED


@kernel
def _decode(
    data: Bytes, packets: Records, pieces: Records, errors: NDArray[np.int32]
) -> tuple[int, int, int, int]:
    piece_count = error_count = undecoded = 0
    unknown_link = -1
    for row in range(len(packets)):
        for line in 0, 48:  # the headers often straddle two cache lines
            prefetch(data, packets[min(row + _AHEAD, len(packets) - 1)].offset + line)
        prefetch(packets, row + 4 * _AHEAD)
        packet = packets[row]
        ending = _decode_one(data, packet, pieces[piece_count])
        if packet.network == 0 and ending == layers.FOREIGN:
            packet.network = OTHER_NETWORK
        elif packet.network == 0:
            undecoded += 1
            unknown_link = packet.link if ending == layers.UNKNOWN_LINK else unknown_link
        if packet.flags & FRAGMENT:
            pieces[piece_count].row = row
            piece_count += 1
        if is_unreachable(packet):
            errors[error_count] = row
            error_count += 1
    return piece_count, error_count, undecoded, unknown_link


class Decoder:
    """Decodes packets in place, and counts those that it cannot."""

    def __init__(self) -> None:
        self.undecoded = 0
        self.unknown_links: set[int] = set()
        self._pool = Pool()

    def decode(self, data: Bytes, packets: Records) -> tuple[Records, Records]:
        """Return the fragments, and the packets that ICMP "unreachable" errors quote.

        A quoted packet's `flow` is the row of its error.
        """
        data = read_only(data)
        pieces, errors = self._pool.take(len(packets), PIECE), np.empty(len(packets), np.int32)
        piece_count, error_count, undecoded, link = _decode(data, packets, pieces, errors)
        self.undecoded += undecoded
        if link >= 0:
            self.unknown_links.add(link)
        quotes = np.zeros(error_count, PACKET)
        if error_count:
            outer = packets.take(errors[:error_count])
            quotes["flow"], quotes["link"] = errors[:error_count], RAW
            quotes["flags"] = outer["flags"] & TUNNELLED
            quotes["offset"], quotes["length"] = outer["payload_offset"], outer["payload_length"]
            held = outer["offset"] + outer["captured"] - outer["payload_offset"]
            quotes["captured"] = np.minimum(held, outer["payload_length"])
            _decode(data, quotes, np.empty(error_count, PIECE), errors)
        return pieces[:piece_count], quotes
