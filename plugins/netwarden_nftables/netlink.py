"""Talk to nf_tables: transactions that succeed or raise, and dumps.

pyroute2 encodes the messages. Its sockets are not used, because they fail inside a running asyncio
loop and belong to one thread. Set elements are packed here, since a message object for each would
take twenty seconds for a large blocklist.
"""

import contextlib
import errno
import os
import socket
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from pyroute2.netlink import (
    NETLINK_NETFILTER,
    NLM_F_APPEND,
    NLM_F_CREATE,
    NLM_F_DUMP,
    NLM_F_REQUEST,
    NLMSG_DONE,
    NLMSG_ERROR,
)
from pyroute2.netlink.nfnetlink import NFNL_SUBSYS_NFTABLES, nfgen_msg, nftsocket

from netwarden.errors import NetwardenError
from netwarden.live.privileges import missing_capability

CREATE = NLM_F_CREATE | NLM_F_APPEND
NESTED = 0x8000

HEADER = struct.Struct("=IH10x")  # of a message: its length and its kind
_ATTRIBUTE = struct.Struct("=HH")
_GENERAL_BYTES = 4  # struct nfgenmsg, between the header and the attributes
_BATCH_BEGIN, _BATCH_END = 0x10, 0x11
_GENERATION_ID = 1
_SO_SNDBUFFORCE = 32
_TRANSACTION_BYTES = 32 << 20  # half a million elements
_ANSWER_BYTES = 1 << 17
_ANSWER_SECONDS = 10


class KernelError(NetwardenError):
    def __init__(self, code: int) -> None:
        super().__init__(f"nftables refused a request: {os.strerror(code)}")
        self.code = code


def attribute(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def attributes(data: bytes) -> dict[int, bytes]:
    return dict(parts(data))


def parts(data: bytes, header: struct.Struct = _ATTRIBUTE) -> Iterator[tuple[int, bytes]]:
    """Yield the kind and the body of each attribute, or of each message."""
    at, size, end = 0, header.size, len(data)
    while at + size <= end:
        length, kind = header.unpack_from(data, at)
        if not size <= length <= end - at:
            raise NetwardenError("nftables gave an answer that cannot be read")
        yield kind & ~NESTED, data[at + size : at + length]
        at += length + -length % 4


def message(kind: int, flags: int = 0, packed: bytes = b"", /, **fields: Any) -> bytes:
    """Encode a request about the family `inet`. `packed` are further attributes, ready made."""
    request = nftsocket.AsyncNFTSocket.policy[kind]()
    request["nfgen_family"] = nftsocket.NFPROTO_INET
    request["attrs"] = [(request.name2nla(name), value) for name, value in fields.items()]
    return _encode(request, NFNL_SUBSYS_NFTABLES << 8 | kind, flags, packed)


def _encode(request: Any, kind: int, flags: int = 0, packed: bytes = b"") -> bytes:
    request.encode()
    body = bytes(request.data[HEADER.size :]) + packed
    return struct.pack("=IHH8x", HEADER.size + len(body), kind, NLM_F_REQUEST | flags) + body


def _batch_mark(kind: int) -> bytes:
    mark = nfgen_msg()
    mark["res_id"] = NFNL_SUBSYS_NFTABLES
    return _encode(mark, kind)


class Netlink:
    """A connection to the nf_tables of the network namespace that it was opened in."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER)
        self._socket.settimeout(_ANSWER_SECONDS)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _TRANSACTION_BYTES)
        with contextlib.suppress(PermissionError):  # a container is held to the system's limit
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, _TRANSACTION_BYTES)
        self._most_bytes = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 2
        self._begin, self._end = _batch_mark(_BATCH_BEGIN), _batch_mark(_BATCH_END)
        self._generation = message(nftsocket.NFT_MSG_GETGEN)

    def close(self) -> None:
        self._socket.close()

    def generation(self) -> bytes:
        """Return a value that changes with every transaction, whoever made it."""
        return self.get(self._generation)[_GENERATION_ID]

    def commit(self, messages: Iterable[bytes]) -> None:
        """Apply the messages as one transaction, or as few as the socket's buffer allows."""
        batch = bytearray()
        for each in messages:
            if batch and len(batch) + len(each) > self._most_bytes:
                self._commit_batch(batch)
                batch.clear()
            batch += each
        if batch:
            self._commit_batch(batch)

    def get(self, request: bytes) -> dict[int, bytes]:
        """Return the attributes of the one answer to a request."""
        self._socket.send(request)
        return next(self._answers())

    def dump(self, kind: int, **fields: Any) -> list[dict[int, bytes]]:
        """Return the attributes of each object of a kind; none if their table or set is gone."""
        self._socket.send(message(kind, NLM_F_DUMP, **fields))
        try:
            return list(self._answers())
        except KernelError as error:
            if error.code == errno.ENOENT:
                return []
            raise

    def _commit_batch(self, batch: bytearray) -> None:
        # The kernel works through a batch inside `send`, and answers only what failed.
        self._socket.send(self._begin + batch + self._end)
        if refusals := self._drain():
            raise _refusal(refusals[0][HEADER.size :])

    def _drain(self) -> list[bytes]:
        waiting = []
        self._socket.setblocking(False)
        try:
            while True:
                try:
                    waiting.append(self._socket.recv(_ANSWER_BYTES))
                except BlockingIOError:
                    return waiting
                except OSError as error:  # more refusals than the socket holds; the first are kept
                    if error.errno != errno.ENOBUFS:
                        raise
        finally:
            self._socket.settimeout(_ANSWER_SECONDS)

    def _answers(self) -> Iterator[dict[int, bytes]]:
        while True:
            for kind, body in parts(self._socket.recv(_ANSWER_BYTES), HEADER):
                if kind == NLMSG_ERROR:
                    raise _refusal(body)
                if kind == NLMSG_DONE:
                    return
                yield attributes(body[_GENERAL_BYTES:])


def _refusal(body: bytes) -> NetwardenError:
    code = -int.from_bytes(body[:4], sys.byteorder, signed=True)
    if code == errno.EPERM:
        return missing_capability("CAP_NET_ADMIN", "using nftables")
    return KernelError(code)
