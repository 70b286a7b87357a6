"""Recognise the service of a TCP connection, and pass its packets to those who follow that."""

from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import clear
from netwarden.records import ACK, FIN, RST, SYN, TO_SERVER, Bytes
from netwarden_behaviour import beaconing, names, slow_http
from netwarden_behaviour.logins import plain, sealed, ssh, web
from netwarden_behaviour.payload import first_word, is_request, word
from netwarden_behaviour.ports import WEB
from netwarden_behaviour.talk import (
    FTP,
    HTTP,
    IGNORED,
    IMAP,
    LDAP,
    MSSQL,
    MYSQL,
    OPAQUE_WEB,
    POP3,
    POSTGRES,
    RDP,
    REDIS,
    SEALED_MAIL,
    SMB,
    SMTP,
    SSH,
    TELNET,
    UNKNOWN,
    VNC,
)

_BY_PORT = np.array(
    [
        *((21, FTP), (22, SSH), (23, TELNET), (2323, TELNET), (25, SMTP), (587, SMTP), (110, POP3)),
        *((143, IMAP), (139, SMB), (445, SMB), (389, LDAP), (465, SEALED_MAIL), (993, SEALED_MAIL)),
        *((995, SEALED_MAIL), (1433, MSSQL), (3306, MYSQL), (3389, RDP), (5432, POSTGRES)),
        (6379, REDIS),
    ]
)
_BY_GREETING = np.array(
    [
        *((word(b"SSH-"), SSH), (word(b"RFB "), VNC), (word(b"HTTP"), HTTP), (word(b"+OK "), POP3)),
        *((word(b"* OK"), IMAP), (word(b"220 "), FTP), (word(b"220-"), FTP)),
    ]
)
_TLS_HANDSHAKE = 0x1603
_MAIL_RELAY = 25  # servers that deliver mail are kept waiting too, and do not log in


@inner
def _recognise(notebook: Any, data: Bytes, packet: Any) -> int:
    start = first_word(data, packet)
    port = packet.dest_port if packet.flags & TO_SERVER else packet.src_port
    service = OPAQUE_WEB if notebook.roles[port] & WEB or start >> 16 == _TLS_HANDSHAKE else IGNORED
    for index in range(len(_BY_PORT)):
        service = _BY_PORT[index, 1] if _BY_PORT[index, 0] == port else service
    for index in range(len(_BY_GREETING)):
        if _BY_GREETING[index, 0] == start and service != SMTP:  # which greets as FTP does
            service = _BY_GREETING[index, 1]
    return HTTP if service < SSH and is_request(data, packet) else service


@inner
def _follow_web(notebook: Any, data: Bytes, packet: Any, talk: Any, service: Any) -> None:
    request = service == HTTP and is_request(data, packet)
    if service == HTTP and (request or talk.judged == talk.messages):
        web.note_request(notebook, data, packet, talk, request)
        talk.judged = talk.messages + request
    slow_http.note_data(notebook, data, packet, talk, request)
    sealed_request = service != HTTP and packet.payload_length >= beaconing.SMALLEST_REQUEST
    if (request or sealed_request) and packet.time - talk.spoke >= beaconing.QUIET:
        beaconing.note_call(notebook, packet)


@inner
def _follow_login(notebook: Any, data: Bytes, packet: Any, talk: Any, service: Any) -> Any:
    """Return the service that the connection has from here on."""
    if service == SSH:
        still_open = ssh.follow(notebook, data, packet, talk)
    elif service <= SEALED_MAIL:
        still_open = sealed.follow(notebook, packet, talk, service)
    elif packet.payload_length == 0:
        still_open = True
    elif SMTP <= service <= IMAP and first_word(data, packet) >> 16 == _TLS_HANDSHAKE:
        return IGNORED if packet.dest_port == _MAIL_RELAY else SEALED_MAIL
    else:
        still_open = plain.follow(notebook, data, packet, talk, service)
    return service if still_open else IGNORED


@inner
def concerns(packet: Any, service: Any) -> bool:
    """Return whether `follow` needs this packet. Most are downloads and their acknowledgements."""
    from_client = packet.flags & TO_SERVER != 0
    has_data = packet.payload_length > 0
    web_client = (service >= HTTP) & from_client & (has_data | (packet.window == 0))
    return bool(
        web_client | (service >= SSH) | has_data & ((service == UNKNOWN) | (service == HTTP))
    )


@inner
def follow(notebook: Any, seen: Any, data: Bytes, packet: Any, opening: Any, talk: Any) -> None:
    from_client = packet.flags & TO_SERVER != 0
    if opening.service == UNKNOWN:
        opening.service = _recognise(notebook, data, packet)
        clear(talk)
        talk.began, talk.first_ack, talk.ack = opening.time, packet.ack, packet.ack
        if from_client and HTTP <= opening.service <= OPAQUE_WEB:
            names.keep_greeting(seen, data, packet)
    service = np.int64(opening.service)
    if service >= SSH:
        opening.service = _follow_login(notebook, data, packet, talk, service)
    elif service == IGNORED:
        return
    elif not from_client:
        if talk.digest:
            web.note_response(notebook, data, packet, talk)
    elif packet.payload_length:
        _follow_web(notebook, data, packet, talk, service)
    elif packet.tcp_flags & (ACK | FIN | RST | SYN) == ACK:
        slow_http.note_closed_window(notebook, packet, talk)
    if from_client and packet.payload_length:
        talk.spoke, talk.ack = packet.time, packet.ack
        talk.messages = min(talk.messages + 1, 0xFFFE)
