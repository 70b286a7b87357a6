"""Keep a `Site` true to the machine: its addresses, networks, gateways, resolvers and logins."""

import contextlib
import dataclasses
import errno
import socket
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from netwarden.addresses import Address, Network, Networks
from netwarden.live import procfs
from netwarden.live.logins import Logins
from netwarden.live.resolvers import configured_resolvers
from netwarden.live.routing import read_routing
from netwarden.live.settings import WatchSettings
from netwarden.site import PRIVATE, Site

_GATEWAY, LOGIN = "a gateway", "the peer of a login"  # keys of `Site.protected`
_DAY = 86_400
_CHANGES = 0x551  # RTMGRP_LINK, and the groups for addresses and routes of both families
_FILES_SECONDS = 10
_MOST_ASKED = 16  # more servers than this are the name servers that a recursive resolver visits
_REST = 20  # times as long as reading the routes took, so that a large, busy table costs little


class Survey:
    """What is known of the calling thread's network namespace."""

    def __init__(self, interfaces: Iterable[str] = ()) -> None:
        self._asked: tuple[Address, ...] = ()
        self._interfaces = tuple(interfaces)
        self.logins = Logins()
        self._ports_in_use = _ports_in_use()
        self._changes = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
        self._changes.bind((0, _CHANGES))
        self._routing = read_routing()
        self._uplinks = self._routing.uplinks()  # an uplink that loses its route is one still
        self._configured = configured_resolvers()
        self._routes_due = self._files_due = 0.0
        self._routes_stale = False
        self._described: object = None
        self.addressed = self._routing.addressed()

    def close(self) -> None:
        self._changes.close()

    def note_resolvers(self, asked: Collection[Address]) -> None:
        """Take in the servers that our side has been seen to ask, whatever its stub may be."""
        self._asked = tuple(asked) if len(asked) <= _MOST_ASKED else ()

    def describe(self, site: Site, given: Site, settings: WatchSettings) -> None:
        """Look again, and bring `site` up to date. `given` is what the user said of it."""
        self._look()
        routing, peers = self._routing, self.logins.peers(settings.login_days * _DAY)
        resolvers = [*self._configured, *self._asked]
        if (facts := (given, routing, resolvers, peers)) != self._described:
            own = [address for _, address in routing.addresses]
            usual = [*PRIVATE, *own, *routing.inward(self._uplinks)]
            site.host = _renewed(site.host, [*given.host, *own, "127.0.0.0/8"])
            site.home_is_given = given.home is not PRIVATE
            site.home = _renewed(site.home, given.home if site.home_is_given else usual)
            found = {
                _GATEWAY: routing.gateways(),
                "a resolver": resolvers,
                LOGIN: peers,
            }
            site.protected = site.protected | {
                what: _renewed(site.protected.get(what), each) for what, each in found.items()
            }
            self._described = facts
        site.watched = () if settings.filter else routing.with_those_above(self._interfaces)
        site.kept_ports = frozenset(self.logins.ssh_ports | self._ports_in_use)

    def _look(self) -> None:
        now = time.monotonic()
        self._routes_stale |= self._routes_changed()
        if self._routes_stale and now >= self._routes_due:
            self._routing, self._routes_stale = read_routing(), False
            self._uplinks |= self._routing.uplinks()
            self.addressed = self._routing.addressed()
            self._routes_due = now + _REST * (time.monotonic() - now)
        if now >= self._files_due:
            self._configured, self._files_due = configured_resolvers(), now + _FILES_SECONDS

    def _routes_changed(self) -> bool:
        changed = False
        while True:
            try:
                self._changes.recv(1)
            except BlockingIOError:
                return changed
            except OSError as error:
                if error.errno != errno.ENOBUFS:  # more changes than the socket holds
                    raise
            changed = True


def survey_once(site: Site, settings: WatchSettings) -> None:
    """Add to a site what the machine says now, unless a survey has done so."""

    def look() -> None:
        with contextlib.closing(Survey()) as survey:
            survey.describe(site, dataclasses.replace(site), settings)

    if _GATEWAY not in site.protected:
        with ThreadPoolExecutor(1) as thread:  # the caller's may be running an asyncio loop
            thread.submit(look).result()


def _renewed(old: Networks | None, found: Iterable[str | Address | Network]) -> Networks:
    """Return the old object if nothing has changed, so that its users can tell at a glance."""
    new = Networks(found)
    return old if old is not None and old.networks == new.networks else new


def _ports_in_use() -> set[int]:
    """Return the TCP ports to which other machines are connected."""
    sockets = list(procfs.tcp_sockets())
    listening = {each.port for each in sockets if each.state == procfs.LISTENING}
    connected = (each for each in sockets if each.state == procfs.ESTABLISHED)
    return listening & {each.port for each in connected if not each.peer.is_loopback}
