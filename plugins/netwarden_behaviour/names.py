"""The names that the capture gives to addresses: from DNS answers, TLS and HTTP.

Compiled code keeps the first sighting of each address in each period, which is parsed when an
alert needs it. Nothing that a look-up may use is overwritten before the period after next, so the
name does not depend on how far the packets have run ahead of the alert.
"""

import re
from typing import Any

import numpy as np

from netwarden.addresses import Address, to_halves
from netwarden.jit import inner
from netwarden.machine import be16, be32, be64, byte
from netwarden.records import IPV4_PREFIX, SECOND, Bytes, Records
from netwarden_behaviour.payload import end_of

PERIOD = 600 * SECOND
_ANSWERS, _GREETINGS = 8191, 1021  # places in each period; primes
_LONGEST_NAME, _LONGEST_GREETING = 100, 1460  # bytes
_LONGEST_HELLO = 4096
_A, _AAAA = 1, 28
_MOST_RECORDS = 16
_SERVER_NAME = 0  # the TLS extension
_HOST_HEADER = re.compile(rb"\nhost: *([^:\r\n]+)[:\r\n]", re.IGNORECASE)
_HOST_NAME = re.compile(r"[\w.-]*[a-z][\w.-]*", re.ASCII)


def _sighting(size: int) -> np.dtype[Any]:
    fields = [("hi", "u8"), ("lo", "u8"), ("time", "i8"), ("length", "i4"), ("text", "u1", (size,))]
    return np.dtype(fields, align=True)


SEEN = np.dtype(
    [
        ("period", "i8"),  # the number of the current one
        ("answers", _sighting(_LONGEST_NAME), (2, _ANSWERS)),
        ("greetings", _sighting(_LONGEST_GREETING), (2, _GREETINGS)),
    ],
    align=True,
)


@inner
def begins_period(seen: Any, now: int) -> bool:
    """Move on in time. If a period begins, earlier alerts must be named before more is kept."""
    if now < (seen.period + 1) * PERIOD:
        return False
    seen.period = now // PERIOD
    return True


@inner
def keep_greeting(seen: Any, data: Bytes, packet: Any) -> None:
    """Keep the first data that a client sends to a web server."""
    kept = seen.greetings[
        seen.period & 1, (packet.dest_hi ^ packet.dest_lo) % np.uint64(_GREETINGS)
    ]
    if kept.time < seen.period * PERIOD or kept.length == 0:
        kept.hi, kept.lo, kept.time = packet.dest_hi, packet.dest_lo, packet.time
        kept.length = min(end_of(packet) - packet.payload_offset, _LONGEST_GREETING)
        for index in range(kept.length):
            kept.text[index] = data[packet.payload_offset + index]


@inner
def _after_name(data: Bytes, at: int, end: int) -> int:
    while at < end and 0 < byte(data, at) < 0xC0:
        at += 1 + byte(data, at)
    return at + (2 if at < end and byte(data, at) else 1)


@inner
def keep_answers(seen: Any, data: Bytes, packet: Any, message: Any) -> None:
    """Keep the question of a DNS response for each address that it answers with."""
    end = min(end_of(packet), message.offset + message.length)
    at = _after_name(data, message.offset + 12, end) + 4
    for _ in range(min(message.answers, _MOST_RECORDS) * (message.name_length <= _LONGEST_NAME)):
        fields = _after_name(data, at, end)
        if fields + 10 > end or fields + 10 + be16(data, fields + 8) > end:
            return
        kind, size, value = be16(data, fields), be16(data, fields + 8), fields + 10
        at = value + size
        if kind == _A and size == 4:
            hi, lo = np.uint64(0), IPV4_PREFIX | np.uint64(be32(data, value))
        elif kind == _AAAA and size == 16:
            hi, lo = be64(data, value), be64(data, value + 8)
        else:
            continue
        kept = seen.answers[seen.period & 1, (hi ^ lo) % np.uint64(_ANSWERS)]
        if kept.time < seen.period * PERIOD or kept.length == 0:
            kept.hi, kept.lo, kept.time, kept.length = hi, lo, packet.time, message.name_length
            for index in range(kept.length):
                kept.text[index] = message.name[index]


def name_of(seen: Records, address: Address, time: int) -> str | None:
    """Return a name that the address was given in the ten to twenty minutes before a time."""
    hi, lo = to_halves(address)
    for shelf, read in ("answers", bytes), ("greetings", _server_name):
        places = seen[shelf][0]
        for period in time // PERIOD, time // PERIOD - 1:
            kept = places[period & 1, (hi ^ lo) % places.shape[1]]
            if kept["lo"] == lo and kept["hi"] == hi and period * PERIOD <= kept["time"] < time:
                name = read(kept["text"][: kept["length"]].tobytes()).decode("latin-1").lower()
                if _HOST_NAME.fullmatch(name):
                    return name
    return None


def _server_name(greeting: bytes) -> bytes:
    """Return the server's name in a TLS ClientHello or an HTTP request, even one cut short."""
    if not greeting.startswith(b"\x16\x03"):
        host = _HOST_HEADER.search(greeting)
        return host[1] if host else b""
    import dpkt

    # Past the record and handshake headers. What a later segment holds is read as zeros.
    size = min(int.from_bytes(greeting[6:9]), _LONGEST_HELLO)
    try:
        extensions = dpkt.ssl.TLSClientHello(greeting[9:].ljust(size + 4, b"\0")).extensions
        return bytes(next(value for kind, value in extensions if kind == _SERVER_NAME)[5:])
    except Exception:  # dpkt raises errors of many types on hostile packets
        return b""
