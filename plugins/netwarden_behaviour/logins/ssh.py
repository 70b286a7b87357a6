"""SSH logins, by the sizes of the server's encrypted replies (RFC 4252, RFC 4253).

After the key exchange the server accepts the service "ssh-userauth" in a message of 17 bytes. Its
word of success is a single byte, so under any cipher that packet is 16 bytes shorter, and shorter
than any refusal. A wrong password is mostly refused after a deliberate delay.
"""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import byte
from netwarden.records import ANSWERED, FIN, RST, SECOND, TO_SERVER, Bytes
from netwarden_behaviour.logins.outcome import ACCEPTED, is_hurried, note_login
from netwarden_behaviour.payload import end_of, first_word
from netwarden_behaviour.talk import SSH

_EXCHANGING_KEYS, _ASKING_SERVICE, _AUTHENTICATING = range(3)
_NEW_KEYS, _NEW_KEYS_PACKET = 21, 16  # its message number, and its usual size
_SMALLEST_ACCEPT, _LARGEST_ACCEPT = 32, 100  # bytes, by cipher and MAC
_SHORTER = 12
_PENALTY = SECOND * 8 // 10  # beyond a round trip
_SIZES_OF_A_SESSION = 5  # a banner, a prompt, a refusal and a farewell make four
_MOST_VOLUME = 6000  # bytes from the server before a login, with a banner and RSA keys
_MOST_MESSAGES = 100
_LARGEST_UNSEEN_REPLY = 200
_UNDELAYED = 0.5  # it may have been a key that is no longer valid
_FURTHER_GUESS = 0.5  # people too try again at the prompt
_HURRIED = 2.0
_SERVICE = np.int64(SSH)


@inner
def _is_new_keys(data: Bytes, packet: Any) -> bool:
    if end_of(packet) < packet.payload_offset + 6:
        return bool(packet.payload_length == _NEW_KEYS_PACKET)
    return 0 < first_word(data, packet) < 256 and byte(data, packet.payload_offset + 5) == _NEW_KEYS


@inner
def _note_failure(notebook: Any, packet: Any, talk: Any, weight: float) -> None:
    factor = _HURRIED if is_hurried(notebook, packet, packet.flow) else 1.0
    note_login(notebook, packet, talk, _SERVICE, weight * factor, packet.flow)


@inner
def _take_reply(notebook: Any, packet: Any, talk: Any, size: Any) -> bool:
    delay = packet.time - talk.spoke
    if talk.stage == _ASKING_SERVICE and _SMALLEST_ACCEPT <= size <= _LARGEST_ACCEPT:
        talk.stage, talk.size, talk.mark, talk.messages = _AUTHENTICATING, size, delay, 0
        return True
    if talk.stage != _AUTHENTICATING or talk.messages == 0:
        return True
    if size <= talk.size - _SHORTER:
        note_login(notebook, packet, talk, _SERVICE, ACCEPTED, packet.flow)
        return False
    talk.volume += size
    talk.replies += 1
    talk.digest |= 1 << (size >> 2 & 63)
    sizes, bits = 0, talk.digest
    while bits:
        sizes, bits = sizes + 1, bits & (bits - 1)
    if sizes >= _SIZES_OF_A_SESSION or talk.volume > _MOST_VOLUME:
        return False  # a session after all, whose word of success we missed
    if delay - talk.mark >= _PENALTY and talk.judged != talk.messages:
        talk.judged = talk.messages
        _note_failure(notebook, packet, talk, 1.0 + _FURTHER_GUESS * talk.strikes)
        talk.strikes += 1
    return True


@inner
def follow(notebook: Any, data: Bytes, packet: Any, talk: Any) -> bool:
    """Take a packet of either end. Return whether the outcome is still open."""
    from_client = packet.flags & TO_SERVER != 0
    size = 0 if from_client else packet.payload_length + 0
    if not packet.flags & ANSWERED and from_client and not packet.tcp_flags & (RST | FIN):
        # The capture lacks the server's side, but the client acknowledges each reply.
        size, talk.ack = (packet.ack - talk.ack) & 0xFFFF_FFFF, packet.ack
        if talk.stage == _AUTHENTICATING and size > _LARGEST_UNSEEN_REPLY:
            return False
    if size and not _take_reply(notebook, packet, talk, np.int64(size)):
        return False
    if from_client and talk.stage == _EXCHANGING_KEYS and _is_new_keys(data, packet):
        talk.stage = _ASKING_SERVICE
    if packet.tcp_flags & (FIN | RST):
        if talk.replies and not talk.strikes:
            _note_failure(notebook, packet, talk, _UNDELAYED)
        return False
    return bool(talk.messages < _MOST_MESSAGES)
