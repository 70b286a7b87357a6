"""Look at the first bytes of a payload without leaving what the capture holds of it."""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import be16, be32, byte
from netwarden.records import Bytes


def word(text: bytes) -> int:
    """Return up to seven bytes as the number that compiled code compares them with."""
    return int.from_bytes(text, "big")


BLANK_LINE = word(b"\r\n\r\n")
_PATH, _PROXIED_URL = word(b" /"), word(b" h")
_CAPITAL_A, _CAPITAL_Z = b"AZ"
_LONGEST_METHOD = 12


@inner
def end_of(packet: Any) -> int:
    """Return where the captured payload ends in the batch's data."""
    return min(packet.payload_offset + packet.payload_length, packet.offset + packet.captured)  # type: ignore[no-any-return]


@inner
def first_word(data: Bytes, packet: Any) -> int:
    """Return the payload's first four bytes, or 0."""
    return be32(data, packet.payload_offset) if packet.payload_offset + 4 <= end_of(packet) else 0


@inner
def is_request(data: Bytes, packet: Any) -> bool:
    """Return whether the payload starts as HTTP does. Attack tools make up their own methods."""
    at = start = packet.payload_offset + 0
    end = min(end_of(packet), start + _LONGEST_METHOD)
    while at < end and _CAPITAL_A <= byte(data, at) <= _CAPITAL_Z:
        at += 1
    return bool(start + 1 < at < end - 1 and be16(data, at) in (_PATH, _PROXIED_URL))


@inner
def digest_of(data: Bytes, start: int, end: int, digest: int) -> int:
    """Take some bytes into a digest."""
    for at in range(start, end):
        digest = (digest ^ byte(data, at)) * 0x100000001B3
    return digest


@inner
def is_unicast(packet: Any) -> bool:
    group_v4 = packet.dest_hi == 0 and packet.dest_lo & np.uint64(0xFFFF_FFFF) >= 0xE000_0000
    return not (packet.dest_mac >> 40 & 1 or group_v4 or packet.dest_hi >> np.uint64(56) == 0xFF)
