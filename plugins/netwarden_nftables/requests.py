"""What the `blocks` command asks, and how it is done, by a running watch or without one."""

import time
from typing import Annotated, Literal

import msgspec

from netwarden.addresses import Networks
from netwarden.errors import NetwardenError
from netwarden.response.settings import FIRST_SECONDS, LONGEST_SECONDS
from netwarden_nftables.firewall import Firewall
from netwarden_nftables.ledger import Entry
from netwarden_nftables.targets import MOST_TARGETS, Target, inside

MOST_REASON = 200  # characters
_WIDEST = {4: 8, 6: 16}  # prefix lengths; anything wider is a slip of the finger


class Request(msgspec.Struct, kw_only=True):
    command: Literal["list", "add", "remove", "flush"]
    targets: list[str] = []
    seconds: Annotated[int, msgspec.Meta(gt=0, le=LONGEST_SECONDS)] = FIRST_SECONDS
    reason: str = ""


class Reply(msgspec.Struct, kw_only=True):
    entries: list[Entry] = []  # listed, added or removed
    missing: list[str] = []  # listed targets that the kernel does not hold
    notes: list[str] = []
    errors: list[str] = []


def carry_out(request: Request, firewall: Firewall, spared: dict[str, Networks]) -> Reply:
    if request.command == "list":
        rows = firewall.listing()
        missing = [entry.target for entry, is_held in rows if not is_held]
        return Reply(entries=[entry for entry, _ in rows], missing=missing)
    if request.command == "add":
        return _add(request, firewall, spared)
    in_force = firewall.ledger.in_force()
    reply = Reply(entries=in_force) if request.command == "flush" else _select(request, in_force)
    firewall.lift(reply.entries)
    return reply


def _add(request: Request, firewall: Firewall, spared: dict[str, Networks]) -> Reply:
    if (
        len({entry.target for entry in firewall.ledger.in_force()}.union(request.targets))
        > MOST_TARGETS
    ):
        raise NetwardenError(f"at most {MOST_TARGETS:,} blocks are kept; use a blocklist")
    protected = [(Target.of(each), what) for what, networks in spared.items() for each in networks]
    networks = list(dict.fromkeys(map(Target.typed, request.targets)))
    touching = _touching([each for each, _ in protected], networks)
    reply, now, reason = Reply(), time.time(), request.reason[:MOST_REASON]
    for network in networks:
        near = protected if network in touching else []
        if network.prefix < (widest := _WIDEST[network.version]):
            reply.errors.append(f"{network} is not blocked: it is wider than /{widest}")
        elif whole := [what for each, what in near if each.holds(network)]:
            reply.errors.append(f"{network} is not blocked: it is {whole[0]}")
        else:
            held = [(each, what) for each, what in near if network.holds(each)]
            reply.notes += [f"{each} stays reachable: it is {what}" for each, what in held]
            reply.entries.append(
                Entry(
                    target=str(network),
                    type="block",
                    reason=reason,
                    started=now,
                    seconds=request.seconds,
                    by_user=True,
                )
            )
    firewall.add(reply.entries)
    return reply


def _select(request: Request, in_force: list[Entry]) -> Reply:
    """Find the entries of the targets, and those inside the targets that are networks."""
    reply, asked = Reply(), list(dict.fromkeys(map(Target.typed, request.targets)))
    entries = {entry.network: entry for entry in in_force}
    going = inside(entries, asked)
    reply.entries = [entries.pop(network) for network in going]
    found, covered = {each for around in going.values() for each in around}, inside(asked, entries)
    for network in asked:
        if network in covered:
            reply.errors.append(f"{network} is still blocked, as part of {covered[network][0]}")
        elif network not in found:
            reply.errors.append(f"{network} is not blocked")
    return reply


def _touching(protected: list[Target], networks: list[Target]) -> set[Target]:
    firsts = {byte for each in protected for byte in range(each.packed[0], each.last[0] + 1)}
    networks = [each for each in networks if each.packed[0] in firsts]  # saves sorting the rest
    holding = (each for around in inside(protected, networks).values() for each in around)
    return {*inside(networks, protected), *holding}
