"""Carry out a run's actions, and look after the table in a thread that no slow plugin holds up."""

import contextlib
import logging
import threading
import time
from collections.abc import Sequence

from netwarden import Action, Alert, Batch, Context, NetwardenError
from netwarden.addresses import Address, to_halves
from netwarden.live.settings import WatchSettings
from netwarden.live.survey import LOGIN, survey_once
from netwarden.records import TCP, UDP, Records
from netwarden.text import counted
from netwarden_nftables import control, ledger
from netwarden_nftables.connections import Connections
from netwarden_nftables.events import break_in, history, to_action
from netwarden_nftables.firewall import Firewall
from netwarden_nftables.ledger import Entry
from netwarden_nftables.requests import Reply, Request, carry_out
from netwarden_nftables.services import Services
from netwarden_nftables.table import LEASE_SECONDS, Surroundings
from netwarden_nftables.targets import Target, inside

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.25  # the longest that a lost table goes unnoticed
_TIDY_SECONDS = 60
_RETRY_SECONDS = 5
_REST = 10  # times as long as a save took, before the next
_LATE_SECONDS = 10  # after a block, connections that slipped in ahead of it may still turn up
_MOST_REPORTED = 1000  # a longer list of the user's own would crowd the alerts out of the log
_DAY = 86_400


class Enforcer:
    def __init__(self, context: Context, keep_ports: Sequence[int], service_days: float) -> None:
        survey_once(context.site, WatchSettings())  # a program may feed frames, and watch nothing
        self._context = context
        self._kept = frozenset((proto, port) for proto in (TCP, UDP) for port in keep_ports)
        self._connections = Connections(context.flow_slots)
        self._fresh_blocks: dict[Address, tuple[int, float]] = {}  # `since`, and when it was made
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._save_due = self._lease_due = self._tidy_due = 0.0
        self._trouble = ""
        self._break_ins: list[str] = []
        self._site_seen: object = None
        self._rules_seen = context.rules
        with contextlib.ExitStack() as undo:
            self._claim = undo.enter_context(control.claim())
            self._firewall = Firewall()
            undo.callback(self._firewall.table.close)
            self._services = Services(self._firewall.ledger.services, service_days * _DAY)
            self._firewall.take_over()
            self._follow_site()
            self._firewall.keep_out(self._blocklists())
            self._firewall.build()
            self._resources = undo.pop_all()
        context.reported.extend(history(self._firewall.ledger.entries.values()))
        self._keeper = threading.Thread(target=self._keep, name="netwarden-nftables", daemon=True)
        self._keeper.start()

    def close(self) -> None:
        """Leave the blocks to expire in the kernel. Blocklists end with the run."""
        self._closing.set()
        self._keeper.join()
        with self._resources:
            self._tidy()
            self._save_or_complain()
            if self._firewall.ledger.in_force():
                self._firewall.keep_out(())
            else:
                self._firewall.table.delete()

    def observe(self, batch: Batch) -> list[Alert]:
        self._connections.note(batch.flows)
        with self._lock:
            self._services.learn(batch, self._context.site, self._is_acted_against, time.time())
            if self._fresh_blocks:
                self._cut_latecomers(batch)
            peers, self._break_ins = self._break_ins, []
        return [break_in(peer, batch.end) for peer in peers]

    def enforce(self, action: Action) -> bool:
        with self._lock:
            try:
                return self._lift(action) if action.type == "unblock" else self._impose(action)
            except NetwardenError as error:
                self._complain(f"cannot {action.type} {action.target}: {error}")
                return False

    def _impose(self, action: Action) -> bool:
        firewall, since = self._firewall, action.since or action.time
        standing = self._in_force(action.target)
        if standing and (standing.by_user or (standing.type == "block" and action.type == "limit")):
            return True
        if action.type == "limit" and not self._context.site.watched:
            return False  # we cannot know which services are in use
        self._services.strike(action.target, since)
        self._follow_site()
        entry = Entry(
            target=str(action.target),
            type="block" if action.type == "block" else "limit",
            reason=action.reason,
            kind=action.kind,
            started=time.time(),
            seconds=action.seconds,
        )
        if action.type == "block":
            entry.cuts = tuple(self._connections.opened_since(action.target, since))
            self._fresh_blocks[action.target] = since, time.monotonic()
        elif earlier := firewall.ledger.entries.get(entry.target):
            entry.earlier_seconds = earlier.block_seconds
        if talks := set(self._connections.udp_with(action.target)) - set(entry.cuts):
            firewall.apply(lambda: firewall.table.let_talk(action.target, talks))
        firewall.add([entry])
        return True

    def _lift(self, action: Action) -> bool:
        if entry := self._in_force(action.target):
            self._firewall.lift([entry])
        return True

    def _in_force(self, address: Address) -> Entry | None:
        entry = self._firewall.ledger.entries.get(str(address))
        return entry if entry and entry.left(time.time()) else None

    def _is_acted_against(self, address: Address) -> bool:
        return self._in_force(address) is not None

    def _cut_latecomers(self, batch: Batch) -> None:
        firewall, now = self._firewall, time.monotonic()
        connecting = set(batch.connected_flows.src_lo.tolist())
        for address, (since, made) in list(self._fresh_blocks.items()):
            entry = self._in_force(address)
            if entry and to_halves(address)[1] in connecting:
                late = set(self._connections.opened_since(address, since)) - set(entry.cuts)
                entry.cuts, firewall.unsaved = (*entry.cuts, *late), True
                with contextlib.suppress(NetwardenError):  # a table that is built anew has them
                    firewall.table.cut(address, late, entry.left(time.time()))
            if now > made + _LATE_SECONDS:
                del self._fresh_blocks[address]

    def _keep(self) -> None:
        while not self._closing.is_set():
            try:
                control.answer(self._claim, _ROUND_SECONDS, self._answer)
                with self._lock:
                    self._look_after_table()
            except (NetwardenError, OSError) as error:
                self._complain(str(error))
                self._closing.wait(_ROUND_SECONDS)
            if self._firewall.unsaved and time.monotonic() >= self._save_due:
                self._save_or_complain()

    def _look_after_table(self) -> None:
        firewall, now = self._firewall, time.monotonic()
        firewall.restore_if_lost()
        if now >= self._tidy_due:
            self._tidy()
            self._tidy_due = now + _TIDY_SECONDS
        self._follow_site()
        if self._context.rules is not self._rules_seen:
            self._rules_seen = self._context.rules
            firewall.keep_out(self._blocklists())
        if firewall.blocklists and now >= self._lease_due:
            firewall.apply(firewall.table.renew_lease)
            self._lease_due = now + LEASE_SECONDS / 4
        self._context.counts["table_restored"] = firewall.restorations

    def _tidy(self) -> None:
        self._firewall.ledger.prune()
        self._firewall.ledger.services = self._services.in_use(time.time())
        self._site_seen = None

    def _blocklists(self) -> list[Records]:
        return [ranges for rules in self._rules_seen if len(ranges := rules.blocked_ranges())]

    def _follow_site(self) -> None:
        """Tell the kernel who is protected and which services are in use, if that has changed."""
        site, book = self._context.site, self._firewall.ledger
        seen = (spared := site.spared()), site.watched, site.kept_ports
        if seen == self._site_seen and not self._services.changed:
            return
        book.services, book.watched = self._services.in_use(time.time()), site.watched
        book.given_home = list(map(str, site.home)) if site.home_is_given else []
        book.kept = sorted(self._kept | {(TCP, port) for port in site.kept_ports})
        described = {what: list(map(str, networks)) for what, networks in spared.items()}
        earlier, book.spared = book.spared, described
        self._firewall.surround(Surroundings.of(book))
        self._site_seen = seen
        if described != earlier:
            newcomers = set(described.get(LOGIN, ())) - set(earlier.get(LOGIN, ()))
            entries = filter(None, (book.entries.get(each.partition("/")[0]) for each in newcomers))
            self._break_ins += [each.target for each in entries if each.suggests_guessing]
            self._release_protected()

    def _release_protected(self) -> None:
        """The kernel lets them pass already. This keeps the ledger and the log true."""
        kinds = self._context.site.spared().items()
        spared = {Target.of(each): what for what, networks in kinds for each in networks}
        entries = {entry.network: entry for entry in self._firewall.ledger.in_force()}
        if freed := inside(entries, spared):
            self._firewall.lift([entries[network] for network in freed])
            for what in {spared[around[-1]] for around in freed.values()}:
                alike = [entries[each] for each in freed if spared[freed[each][-1]] == what]
                self._report(alike, f"it is {what} now")

    def _answer(self, request: Request) -> Reply:
        with self._lock:
            self._firewall.restore_if_lost()
            reply = carry_out(request, self._firewall, self._context.site.spared())
        if request.command != "list":
            self._report(reply.entries, request.reason or f"blocks {request.command}")
            if not self._save_or_complain():
                reply.errors.append(f"this is done, but a restart may undo it: {self._trouble}")
        return reply

    def _report(self, entries: Sequence[Entry], reason: str) -> None:
        if len(entries) > _MOST_REPORTED:
            log.info("%s: %s", counted(len(entries), "target"), reason)
            entries = [entry for entry in entries if not entry.by_user]
        for entry in entries:
            if "/" in entry.target:  # an action names one address
                log.info(
                    "%s is %s: %s", entry.target, "free" if entry.lifted else "blocked", reason
                )
            else:
                action = to_action(entry)
                action.time, action.reason = time.time_ns(), reason
                self._context.reported.append(action)

    def _save_or_complain(self) -> bool:
        began = time.monotonic()
        with self._lock:
            encoded, self._firewall.unsaved = self._firewall.ledger.encode(), False
        try:
            ledger.save(self._firewall.path, encoded)
        except NetwardenError as error:
            self._complain(f"blocks are enforced but not stored: {error}")
            self._firewall.unsaved, self._save_due = True, began + _RETRY_SECONDS
            return False
        self._save_due = began + _REST * (time.monotonic() - began)
        return True

    def _complain(self, trouble: str) -> None:
        self._context.counts["enforcer_errors"] += 1
        if trouble != self._trouble:
            self._trouble = trouble
            log.error("%s", trouble)
