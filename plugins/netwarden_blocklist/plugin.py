"""Offer blocklists to the `read_rules` hook, and raise `blocklisted` alerts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from netwarden import Context, NetwardenError, Settings, hookimpl
from netwarden.settings import Count

if TYPE_CHECKING:
    from netwarden import Alert, Batch, Rules
    from netwarden_blocklist.contacts import Contacts

# Word processors and web pages put these in place of a space, a dash, a quote or nothing.
_LOOKALIKES = {" ": "\xa0\u202f", "-": "\u2013\u2014", '"': "\u201c\u201d", "": "\u200b\ufeff"}


class BlocklistSettings(Settings, frozen=True):
    # Let a list name private, link-local, multicast and home addresses. Only for your own list:
    # public ones hold those ranges whole.
    include_local: bool = False
    # For each way of contact. A flood from forged sources would otherwise raise an alert a packet.
    alerts_a_minute: Count = 1000


class Blocklist:
    def __init__(self) -> None:
        self._settings, self._context = BlocklistSettings(), Context()
        self._rules: tuple[Rules, ...] = ()
        self._contacts: Contacts | None = None

    @hookimpl
    def settings(self) -> type[Settings]:
        return BlocklistSettings

    @hookimpl(trylast=True)  # it is the least particular format
    def read_rules(self, path: Path, text: str, settings: BlocklistSettings) -> Rules | None:
        from netwarden_blocklist.layouts import recognise

        for plain, others in () if text.isascii() else _LOOKALIKES.items():
            for other in others:
                text = text.replace(other, plain)
        if (layout := recognise(text)) is None:
            if re.match(r'\s*\[\s*[{"]', text):
                raise NetwardenError(f"{path} is one JSON array; make lines of it with jq -c '.[]'")
            return None
        from netwarden_blocklist.reader import read_entries
        from netwarden_blocklist.rules import AddressList

        entries, assumed = read_entries(path, text, layout)
        rules = AddressList(path, entries, include_local=settings.include_local)
        rules.assumptions += assumed
        return rules

    @hookimpl
    def start(self, settings: BlocklistSettings, context: Context) -> None:
        self._settings, self._context = settings, context

    @hookimpl
    def detect(self, batch: Batch) -> Iterable[Alert]:
        if self._rules is not self._context.rules:  # at first, and when a live run reloads them
            self._rules = self._context.rules
            self._contacts = self._watch() if self._rules else None
        if self._contacts:
            yield from self._contacts.inspect(batch)
            if evicted := self._contacts.table.evicted:
                self._context.counts["blocklist.evicted"] = evicted

    def _watch(self) -> Contacts | None:
        from netwarden_blocklist.contacts import Contacts
        from netwarden_blocklist.rules import AddressList

        lists = [rules for rules in self._rules if isinstance(rules, AddressList)]
        return Contacts(lists, self._context, self._settings.alerts_a_minute) if lists else None
