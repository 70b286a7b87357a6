"""A client keeps many connections to a web server busy with requests that it never finishes, or
with answers that it never reads."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from netwarden import Alert, Batch
from netwarden.jit import inner
from netwarden.machine import be16, be32
from netwarden.records import SECOND, Bytes
from netwarden_behaviour.detector import Case, Detector
from netwarden_behaviour.notebook import SLOW_HTTP, file_under_service, write_clue
from netwarden_behaviour.payload import BLANK_LINE, end_of, word
from netwarden_behaviour.tally import Counting

# The part of its request that a client is in; the last is a sign only.
_OPAQUE, _HEADERS, _BODY, _NOT_READING = np.arange(4)
_SIGNS = ("trickling data", "unfinished headers", "trickling bodies", "unread answers")
_TRICKLED_HEADERS = 4.0  # no real client pauses within its headers
_TRICKLED_OPAQUE = 0.4  # it may be the heartbeat of a WebSocket
_FINISHED = -0.01
_STALL = 2 * SECOND
_APART = SECOND // 20  # pieces closer than this were written together
_DROP = 256  # bytes
_SHORT_REQUEST = 1000  # bytes; a longer one may have been cut by the segment size
_UPLOAD = 8192  # bytes of a request that make it a real one
_LITTLE_READ = 32_768  # bytes; a video player that pauses has read more
_LINE_END, _BARE_BLANK_LINE = word(b"\r\n"), word(b"\n\n")


@inner
def _write(notebook: Any, packet: Any, talk: Any, weight: float, sign: Any) -> None:
    clue = write_clue(notebook, SLOW_HTTP, packet, weight)
    clue.began, clue.sign = talk.began, sign
    file_under_service(notebook, clue, np.uint64(packet.flow))


@inner
def _ends_headers(data: Bytes, packet: Any) -> bool:
    """Return whether the headers end in this packet, or may for all that we can see."""
    start, end = packet.payload_offset, end_of(packet)
    if end - start < packet.payload_length or packet.payload_length > _SHORT_REQUEST:
        return True
    if end - start >= 2 and be16(data, end - 2) == _BARE_BLANK_LINE:
        return True
    for at in range(end - 4, start - 1, -1):
        if be32(data, at) == BLANK_LINE:
            return True
    return bool(end - start == 2 and be16(data, start) == _LINE_END)


@inner
def note_data(notebook: Any, data: Bytes, packet: Any, talk: Any, is_request: bool) -> None:
    """Take data from a web server's client."""
    if is_request or talk.messages == 0 or packet.ack != talk.ack:
        talk.mark, talk.volume, talk.strikes, talk.stage = packet.time, 0, 0, _OPAQUE
        if is_request:
            talk.stage = _BODY if _ends_headers(data, packet) else _HEADERS
        if talk.stage == _HEADERS:
            _write(notebook, packet, talk, 1.0, _HEADERS)
        return
    talk.volume = min(talk.volume + packet.payload_length, _UPLOAD)
    if packet.time - talk.mark < _STALL:
        if talk.stage == _HEADERS and _ends_headers(data, packet):
            talk.stage = _BODY
            _write(notebook, packet, talk, _FINISHED, _HEADERS)
    elif (
        packet.payload_length <= _DROP
        and packet.time - talk.spoke >= _APART
        and talk.volume < _UPLOAD
    ):
        talk.strikes = min(talk.strikes + 1, 3)
        weight = _TRICKLED_HEADERS if talk.stage == _HEADERS else 1.0
        if talk.strikes == (2 if talk.stage == _OPAQUE else 1):
            weight = _TRICKLED_OPAQUE if talk.stage == _OPAQUE else weight
            _write(notebook, packet, talk, weight, np.int64(talk.stage))


@inner
def note_closed_window(notebook: Any, packet: Any, talk: Any) -> None:
    """Take a packet in which a web server's client says that it has no room."""
    little = (packet.ack - talk.first_ack) & 0xFFFF_FFFF < _LITTLE_READ
    if talk.messages and little and packet.time - talk.spoke >= _STALL:
        _write(notebook, packet, talk, 1.0, _NOT_READING)


class SlowHttp(Detector):
    kind, code, technique = "slow_http", SLOW_HTTP, "T1499.002"

    def counting(self) -> Counting:
        settings = self.settings.slow_http
        return Counting(settings.connections, settings.seconds, _STALL / SECOND)

    def describe(self, case: Case, batch: Batch) -> Iterator[Alert]:
        signs = [name for sign, name in enumerate(_SIGNS) if case.signs >> sign & 1]
        yield self.alert(
            case,
            f"{case.suspect} tied up at least {case.count:,} connections to the web server on"
            f" {case.target} port {case.port} with {' and '.join(signs)} in {case.span}",
            evidence={"connections": case.count, "signs": signs},
            filter=f"host {case.suspect} and host {case.target} and tcp port {case.port}",
            web=True,
        )
