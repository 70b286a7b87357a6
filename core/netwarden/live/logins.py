"""Who is logged in to this machine from elsewhere, or was lately.

No one source is enough. `SSH_CONNECTION` is lost under sudo and systemd, wtmp knows only sessions
with a terminal, not every system has logind, and sshd's sockets are hidden from all but root.
A connection to the SSH port proves nothing: a password guesser has one too.
"""

import contextlib
import logging
import os
import re
import struct
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from netwarden import storage
from netwarden.addresses import Address
from netwarden.errors import NetwardenError
from netwarden.live import procfs
from netwarden.live.namespace import state_file

log = logging.getLogger(__name__)

MOST_PEERS = 4096  # the latest are kept
SSH_PORT = 22

_KIND, _VERSION = "list of logins", 1
_SAVE_SECONDS = 3600
_SESSIONS = Path("/run/systemd/sessions")
_UTMP, _WTMP = Path("/run/utmp"), Path("/var/log/wtmp")
_SSHD_SETTINGS = Path("/etc/ssh")
# struct utmp: type, host, seconds and address
_RECORD = struct.Struct("=h74x256s8xI4x16s20x")
_USER_PROCESS = 7
_MOST_RECORDS = 10_000  # read from the end of wtmp
# Before it has let a user in, sshd's titles end in "[accepted]", "[priv]" or "[net]".
_LOGGED_IN = re.compile(r"sshd(-session)?: [^\s\[/]+(@\S+)?")
_REMOTE_HOST = re.compile(r"^REMOTE_HOST=(.+)$", re.MULTILINE)
_PORT = re.compile(
    r"^\s*(?:port[\s=]+|listenaddress[\s=]+(?:\[.*\]|[^:\s]+):)(\d{1,5})\b", re.I | re.M
)


class Logins:
    def __init__(self) -> None:
        self._file = state_file("logins")
        self.last_seen = self._load()  # seconds since 1970
        self._saved: set[Address] = set()
        self._save_due = 0.0
        self.ssh_ports = {SSH_PORT} | configured_ssh_ports()
        self._sshd = procfs.Processes("sshd", "sshd-session")
        self._peers_by_pid: dict[str, list[Address]] = {}
        self._wtmp_version: tuple[int, int] | None = None

    def peers(self, seconds: float) -> list[Address]:
        """Look again, and return the peers of the logins that were there in the last `seconds`."""
        now = time.time()
        for peer, began in self._new_in_wtmp():
            self.last_seen[peer] = max(began, self.last_seen.get(peer, 0))
        own = procfs.plain_address(os.environ.get("SSH_CONNECTION", "").partition(" ")[0])
        current = [own, *self._of_sshd(), *_of_logind(), *(peer for peer, _ in read_records(_UTMP))]
        self.last_seen |= {peer: now for peer in current if peer}
        recent = [item for item in self.last_seen.items() if item[1] >= now - seconds]
        self.last_seen = dict(sorted(recent, key=lambda item: item[1])[-MOST_PEERS:])
        return sorted(self.last_seen, key=lambda peer: peer.packed)

    def save(self) -> None:
        """Store the logins if there is news, so that they are still recent after a restart."""
        seen = dict(self.last_seen)
        if seen.keys() - self._saved or (seen and time.monotonic() > self._save_due):
            self._saved, self._save_due = set(seen), time.monotonic() + _SAVE_SECONDS
            try:
                times = {str(peer): last for peer, last in seen.items()}
                storage.save_state(self._file, _KIND, _VERSION, times, {})
            except NetwardenError as error:
                log.warning("recent logins will be forgotten at a restart: %s", error)

    def _load(self) -> dict[Address, float]:
        try:
            stored = storage.load(self._file, _KIND, _VERSION).meta if self._file.exists() else {}
            times = msgspec.convert(stored, dict[str, float]).items()
            return {peer: last for text, last in times if (peer := procfs.plain_address(text))}
        except (NetwardenError, OSError, msgspec.ValidationError) as error:
            log.warning("logins from before this start are not known: %s", error)
            return {}

    def _new_in_wtmp(self) -> Iterator[tuple[Address, float]]:
        with contextlib.suppress(OSError):
            status = _WTMP.stat()
            if (version := (status.st_ino, status.st_size)) != self._wtmp_version:
                self._wtmp_version = version
                yield from read_records(_WTMP)

    def _of_sshd(self) -> list[Address]:
        titles = self._sshd.titles()
        pids = [
            pid
            for pid, title in titles.items()
            if _LOGGED_IN.fullmatch(title) or "[listener]" in title
        ]
        known = {pid: self._peers_by_pid[pid] for pid in pids if pid in self._peers_by_pid}
        if len(known) < len(pids):
            sockets = {each.inode: each for each in procfs.tcp_sockets()}
            listening = {each.port for each in sockets.values() if each.state == procfs.LISTENING}
            for pid in set(pids) - set(known):
                own = [sockets[inode] for inode in procfs.socket_inodes(pid) & sockets.keys()]
                accepted = [each for each in own if each.port in listening]  # not what it forwards
                if "[listener]" in titles[pid]:
                    self.ssh_ports |= {each.port for each in accepted}
                    accepted = []
                known[pid] = [each.peer for each in accepted if each.state == procfs.ESTABLISHED]
        self._peers_by_pid = known
        return [peer for peers in known.values() for peer in peers]


def _of_logind() -> Iterator[Address | None]:
    for session in _SESSIONS.glob("*"):
        if session.is_file():  # the others are pipes
            hosts = _REMOTE_HOST.findall(procfs.read_if_there(session))
            yield from map(procfs.plain_address, hosts)


def read_records(path: Path) -> Iterator[tuple[Address, float]]:
    """Yield the peer and the time of each remote login in a utmp or wtmp file."""
    try:
        with path.open("rb") as file:
            count = os.fstat(file.fileno()).st_size // _RECORD.size
            file.seek(max(0, count - _MOST_RECORDS) * _RECORD.size)
            data = file.read(_MOST_RECORDS * _RECORD.size)
    except OSError:
        return
    for kind, host, seconds, raw in _RECORD.iter_unpack(
        data[: len(data) - len(data) % _RECORD.size]
    ):
        if kind == _USER_PROCESS:
            named = procfs.plain_address(host.partition(b"\0")[0].decode(errors="replace"))
            peer = named or procfs.plain_address(raw if any(raw[4:]) else raw[:4])
            if peer and not peer.is_unspecified:
                yield peer, seconds


def configured_ssh_ports(folder: Path = _SSHD_SETTINGS) -> set[int]:
    files = [folder / "sshd_config", *folder.glob("sshd_config.d/*.conf")]
    ports = {int(port) for file in files for port in _PORT.findall(procfs.read_if_there(file))}
    return {port for port in ports if port <= 0xFFFF}
