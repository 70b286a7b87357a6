"""The claim to be the only enforcer, and the line over which `blocks` reaches it.

Both are one abstract Unix socket. Like the table, it belongs to a network namespace and not to a
folder, and the kernel frees it however its process ends. Any user may take any such name, so the
name ends at random, and a socket counts only if its process is one that could enforce.
"""

import contextlib
import os
import random
import re
import secrets
import socket
import struct
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from netwarden.errors import NetwardenError
from netwarden.live.procfs import read_if_there
from netwarden_nftables.requests import Reply, Request

_WATCH, _COMMAND = "netwarden-nftables", "netwarden-blocks"
_NAMES = re.compile(rf" @((?:{_WATCH}|{_COMMAND})(?:-[0-9a-f]{{16}})?)$", re.MULTILINE)
_TURN_SECONDS = 30  # for another `blocks` command to finish
_CLIENT_SECONDS = 5
_ANSWER_SECONDS = 120
_MOST_BYTES = 256 << 20
_CAP_NET_ADMIN = 12


def claim_or_connect(role: str = _COMMAND) -> tuple[socket.socket, bool]:
    """Return the claim and True, or a connection to the watch that has it and False."""
    deadline = time.monotonic() + _TURN_SECONDS
    while True:
        if not (other := _find_claimant()):
            own, name = socket.socket(socket.AF_UNIX), f"{role}-{secrets.token_hex(8)}"
            own.bind(f"\0{name}")
            own.listen(socket.SOMAXCONN)
            # Of two that come at once, at least one sees the other now.
            if not (other := _find_claimant(but=name)):
                return own, True
            own.close()
        elif other.getpeername().startswith(f"\0{_WATCH}".encode()):
            return other, False
        with other:
            if time.monotonic() > deadline:
                raise NetwardenError(f"process {_peer(other)[0]} is still changing the blocks")
        time.sleep(random.uniform(0.02, 0.1))


def _find_claimant(but: str = "") -> socket.socket | None:
    for name in set(_NAMES.findall(read_if_there(Path("/proc/thread-self/net/unix")))) - {but}:
        line = socket.socket(socket.AF_UNIX)
        line.settimeout(_ANSWER_SECONDS)  # connecting does not wait even so
        if line.connect_ex(f"\0{name}") == 0 and _may_enforce(*_peer(line)):
            return line
        line.close()
    return None


def claim() -> socket.socket:
    """Become the enforcer."""
    line, is_ours = claim_or_connect(_WATCH)
    if not is_ours:
        with line:
            pid, _ = _peer(line)
        raise NetwardenError(
            f"another netwarden (process {pid}) enforces already; stop it, or leave out --enforce"
        )
    return line


def ask(line: socket.socket, request: Request) -> Reply:
    pid, _ = _peer(line)
    try:
        with contextlib.suppress(ConnectionError):  # a refusal comes before the question is read
            line.sendall(msgspec.json.encode(request))
            line.shutdown(socket.SHUT_WR)
        return msgspec.json.decode(_receive(line), type=Reply)
    except (OSError, msgspec.MsgspecError) as error:
        raise NetwardenError(
            f"the running watch (process {pid}) did not answer: {error}"
        ) from error


def answer(claimed: socket.socket, seconds: float, carry_out: Callable[[Request], Reply]) -> None:
    """Wait for one request, and answer it."""
    claimed.settimeout(seconds)
    # Nobody came, or the client hung up or talked nonsense.
    with contextlib.suppress(OSError, msgspec.MsgspecError), claimed.accept()[0] as line:
        line.settimeout(_CLIENT_SECONDS)
        try:
            if _peer(line)[1] not in (0, os.geteuid()):
                raise NetwardenError(
                    "only root and the user of the running watch may do this; use sudo"
                )
            reply = carry_out(msgspec.json.decode(_receive(line), type=Request))
        except NetwardenError as error:
            reply = Reply(errors=[str(error)])
        line.sendall(msgspec.json.encode(reply))


def _receive(line: socket.socket) -> bytes:
    data = bytearray()
    with contextlib.suppress(ConnectionResetError):
        while len(data) < _MOST_BYTES and (part := line.recv(1 << 20)):
            data += part
    return bytes(data)


def _peer(line: socket.socket) -> tuple[int, int]:
    """Return the process and the user at the other end."""
    pid, user, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return pid, user


def _may_enforce(pid: int, user: int) -> bool:
    if user in (0, os.geteuid()):
        return True
    # Anybody has the capability in a user namespace of his own, or while he runs a setuid program.
    theirs, ours = (read_if_there(Path("/proc", each, "uid_map")) for each in (str(pid), "self"))
    status = read_if_there(Path(f"/proc/{pid}/status"))
    found = re.search(rf"^Uid:(?:\t{user}){{4}}$.*^CapEff:\t(\w+)", status, re.M | re.S)
    return bool(found and theirs == ours and int(found[1], 16) >> _CAP_NET_ADMIN & 1)
