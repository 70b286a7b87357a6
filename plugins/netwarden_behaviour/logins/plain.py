"""Logins whose refusals can be read. A client that repeats one stale password is not guessing, so
an attempt is known by what the client sent."""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import byte
from netwarden.records import ANSWERED, TO_SERVER, Bytes
from netwarden_behaviour.logins.outcome import ACCEPTED, note_login
from netwarden_behaviour.payload import digest_of, end_of, first_word, word
from netwarden_behaviour.talk import (
    FTP,
    IMAP,
    LDAP,
    MSSQL,
    MYSQL,
    POP3,
    POSTGRES,
    REDIS,
    SMB,
    SMTP,
    TELNET,
    VNC,
)

_NOTHING, _REFUSAL, _WELCOME, _PROMPT, _AT_WORK = range(5)  # the last is said by the client
_READ = 128  # bytes of each message
_MOST_REPLIES = 60  # without a refusal; Telnet echoes each letter
_CHALLENGED = 0.4  # a stale password looks new each time in a challenge and response
_UNSEEN_ANSWER = 0.5
_PASS = word(b"PASS")

# The service, what the text means, the text, and the byte of the message by which it must end.
_PHRASES = [
    (FTP, _REFUSAL, b"530 ", 4),
    (FTP, _WELCOME, b"230", 3),
    (SMTP, _REFUSAL, b"535", 3),
    (SMTP, _WELCOME, b"235", 3),
    (POP3, _REFUSAL, b"-ERR", 4),
    *((POP3, _AT_WORK, command, 4) for command in (b"STAT", b"LIST", b"UIDL")),
    (IMAP, _REFUSAL, b" NO ", 16),
    *((IMAP, _AT_WORK, command, 24) for command in (b" SELECT", b" LIST ", b" select", b" list ")),
    (TELNET, _PROMPT, b"assword", _READ),
    *((TELNET, _REFUSAL, text, _READ) for text in (b"correct", b"nvalid", b"ailed", b"denied")),
    *((TELNET, _REFUSAL, text, _READ) for text in (b"ogin:", b"sername")),
    *((TELNET, _WELCOME, text, _READ) for text in (b"Last lo", b"$ ", b"# ", b"> ")),
    *((REDIS, _REFUSAL, text, 7) for text in (b"-WRONGP", b"-ERR in")),
    (REDIS, _WELCOME, b"+OK", 3),
    (SMB, _REFUSAL, b"\x6d\x00\x00\xc0", 16),  # STATUS_LOGON_FAILURE
    (VNC, _REFUSAL, b"\x00\x00\x00\x01", 4),
    (VNC, _WELCOME, b"\x00\x00\x00\x00", 4),
    (MYSQL, _REFUSAL, b"\xff\x15\x04", 7),  # error 1045
    (MYSQL, _WELCOME, b"\x07\x00\x00\x02\x00", 5),
    (POSTGRES, _REFUSAL, b"C28P01", 64),
    (MSSQL, _REFUSAL, b"\x18\x48\x00\x00", 16),  # error 18456
    (LDAP, _REFUSAL, b"\x0a\x01\x31", 24),  # invalidCredentials
]
_TABLE = np.array(
    [(service, meaning, word(text), len(text), by) for service, meaning, text, by in _PHRASES],
    [(name, "i8") for name in ("service", "meaning", "text", "length", "by")],
)


@inner
def _meaning(data: Bytes, packet: Any, service: Any) -> int:
    """Return what the phrase means that ends first in the packet."""
    meaning, start, end = _NOTHING, packet.payload_offset, end_of(packet)
    from_client = packet.flags & TO_SERVER != 0
    for index in range(len(_TABLE)):
        phrase = _TABLE[index]
        if phrase.service != service or (phrase.meaning == _AT_WORK) != from_client:
            continue
        window, mask = 0, (1 << 8 * phrase.length) - 1
        for at in range(start, min(end, start + phrase.by)):
            window = (window << 8 | byte(data, at)) & mask
            if window == phrase.text and at + 1 - start >= phrase.length:
                meaning, end = phrase.meaning, at
                break
    return meaning


@inner
def _take_credentials(notebook: Any, data: Bytes, packet: Any, talk: Any, service: Any) -> None:
    start = packet.payload_offset + 0
    talk.digest = digest_of(data, start, min(end_of(packet), start + _READ), talk.digest) | 1
    if not packet.flags & ANSWERED and first_word(data, packet) == _PASS:
        note_login(notebook, packet, talk, service, _UNSEEN_ANSWER, talk.digest)
        talk.digest = 0


@inner
def follow(notebook: Any, data: Bytes, packet: Any, talk: Any, service: Any) -> bool:
    """Take data from either end. Return whether the outcome is still open."""
    meaning = _meaning(data, packet, service)
    if packet.flags & TO_SERVER:
        _take_credentials(notebook, data, packet, talk, service)
    else:
        talk.replies += 1
    if service == TELNET:  # only what follows the prompt for a password is a verdict
        prompted, talk.stage = talk.stage, meaning == _PROMPT or (talk.stage and not meaning)
        meaning = (_REFUSAL if meaning == _PROMPT else meaning) if prompted else _NOTHING
    if meaning == _NOTHING or talk.digest == 0:
        return bool(talk.replies < _MOST_REPLIES)
    weight, attempt = 1.0, talk.digest
    if meaning != _REFUSAL:
        weight, attempt = ACCEPTED, packet.flow
    elif service >= SMB:
        weight, attempt = _CHALLENGED, talk.digest + packet.flow
    note_login(notebook, packet, talk, service, weight, attempt)
    talk.digest = talk.replies = 0
    return bool(meaning == _REFUSAL and service != VNC)
