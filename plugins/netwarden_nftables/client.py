"""Have a request carried out: by the running watch, or here if there is none."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from netwarden.addresses import Networks
from netwarden.errors import NetwardenError
from netwarden.live.settings import WatchSettings
from netwarden.live.survey import survey_once
from netwarden.site import ALLOWED, PRIVATE, Site
from netwarden_nftables import control, ledger
from netwarden_nftables.firewall import Firewall
from netwarden_nftables.ledger import Ledger
from netwarden_nftables.requests import Reply, Request, carry_out
from netwarden_nftables.table import Surroundings

if TYPE_CHECKING:
    from netwarden import Pipeline


def submit(request: Request, told: Pipeline | None = None) -> Reply:
    """Without a running watch, the settings of `told` count beside those of the last watch."""
    line, is_ours = control.claim_or_connect()
    with line:
        if not is_ours:
            return control.ask(line, request)
        firewall = Firewall()
        with contextlib.closing(firewall.table):
            if request.command == "list":
                return carry_out(request, firewall, {})
            return _change(request, firewall, told)


def _change(request: Request, firewall: Firewall, told: Pipeline | None) -> Reply:
    book = firewall.ledger
    firewall.take_over()
    site = _find_site(book, told)
    book.spared = {what: list(map(str, networks)) for what, networks in site.spared().items()}
    firewall.surround(Surroundings.of(book))
    reply = carry_out(request, firewall, site.spared())
    if book.in_force():
        firewall.build()
    else:
        firewall.table.delete()
    book.prune()
    try:
        ledger.save(firewall.path, book.encode())
    except NetwardenError as error:
        reply.errors.append(f"this is done, but a restart may undo it: {error}")
    return reply


def _find_site(book: Ledger, told: Pipeline | None) -> Site:
    settings = told.settings if told else None
    site = settings.site.to_site() if settings else Site()
    if site.home is PRIVATE and book.given_home:
        site.home = Networks(book.given_home)
    survey_once(site, settings.watch if settings else WatchSettings())
    site.protected[ALLOWED] = Networks(book.spared.get(ALLOWED, ())) | (
        settings.response.allow if settings else ()
    )
    return site
