"""Logins over plain HTTP: credentials in a header, or a password in a form or a query."""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import be32, byte
from netwarden.records import ANSWERED, Bytes
from netwarden_behaviour.logins.outcome import ACCEPTED, is_hurried, note_login
from netwarden_behaviour.payload import BLANK_LINE, digest_of, end_of, first_word, word
from netwarden_behaviour.talk import HTTP

_REFUSED = 0.5  # Digest and NTLM refuse a good client once, to challenge it
_UNKNOWN_ANSWER = 0.4  # a form's page does not say in any fixed way whether the login worked
_READ = 1500  # bytes of a packet
_LONGEST_NAME, _LONGEST_VALUE = 10, 400  # bytes; the name from "pass" on
_LOWER_CASE = word(b"    ")
_PASS, _PWD, _AUTH, _ORIZ = (
    word(text) | _LOWER_CASE for text in (b"pass", b"pwd=", b"\naut", b"hori")
)
_STATUS_AT = len(b"HTTP/1.1")
_HTTP, _UNAUTHORISED = word(b"HTTP"), word(b" 401")
_EQUALS, _COLON, _NEW_LINE, _SEPARATOR, _COMMA, _SPACE, _FIRST_ERROR = b"=:\n&, 4"
_FIRST_LETTER, _W, _LAST_LETTER = b"awz"
_SERVICE = np.int64(HTTP)


@inner
def _is_letter(code: int) -> bool:
    return _FIRST_LETTER <= code | _SPACE <= _LAST_LETTER


@inner
def _is_password(data: Bytes, at: int, start: int) -> bool:
    """Tell "pass", "passwd" and "password" from "bypass" and "passive"."""
    following = byte(data, at + 4)
    alone = not _is_letter(following) and (at == start or not _is_letter(byte(data, at - 1)))
    return alone or following | _SPACE == _W


@inner
def _password(data: Bytes, start: int, end: int) -> int:
    """Return a digest of the first field that is named like a password, or 0."""
    for name in range(start, end - 4):
        text = be32(data, name) | _LOWER_CASE
        if text != _PWD and not (text == _PASS and _is_password(data, name, start)):
            continue
        for value in range(name + 3, min(name + _LONGEST_NAME, end)):
            if byte(data, value) == _EQUALS or byte(data, value) == _COLON:
                stop = value + 2
                while stop < end and byte(data, stop) not in (_SEPARATOR, _COMMA, _SPACE):
                    stop += 1
                return digest_of(data, value, min(stop, end), value - name) | 1
    return 0


@inner
def _line_end(data: Bytes, at: int, end: int) -> int:
    while at < end and byte(data, at) != _NEW_LINE:
        at += 1
    return at


@inner
def note_request(notebook: Any, data: Bytes, packet: Any, talk: Any, is_request: bool) -> None:
    """Take the start of a request, or the packet after it, which may be its body."""
    at, password = packet.payload_offset + 0, 0
    end = min(end_of(packet), at + _READ)
    if is_request:
        line = _line_end(data, at, end)
        password, at, talk.digest = _password(data, at, line), line, 0
        while at + 8 <= end and be32(data, at - 1) != BLANK_LINE:
            line = _line_end(data, at + 1, end)
            if be32(data, at) | _LOWER_CASE == _AUTH and be32(data, at + 4) | _LOWER_CASE == _ORIZ:
                talk.digest = digest_of(data, at, min(line, at + _LONGEST_VALUE), talk.digest) | 1
            at = line
    password = password or _password(data, at, end)
    if not packet.flags & ANSWERED:
        password, talk.digest = password or talk.digest, 0
    if password and is_hurried(notebook, packet, password):
        note_login(notebook, packet, talk, _SERVICE, _UNKNOWN_ANSWER, password)


@inner
def note_response(notebook: Any, data: Bytes, packet: Any, talk: Any) -> None:
    """Take the server's data after a request with credentials in its header."""
    status = packet.payload_offset + _STATUS_AT
    if first_word(data, packet) == _HTTP and status + 4 <= end_of(packet):
        if be32(data, status) == _UNAUTHORISED:
            note_login(notebook, packet, talk, _SERVICE, _REFUSED, talk.digest)
        elif byte(data, status + 1) < _FIRST_ERROR:
            note_login(notebook, packet, talk, _SERVICE, ACCEPTED, talk.digest)
    talk.digest = 0
