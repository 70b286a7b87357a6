"""The command `blocks`."""

from __future__ import annotations

import logging
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from netwarden.cli import options
from netwarden.cli.options import EventFormat
from netwarden.errors import UsageError

if TYPE_CHECKING:
    from netwarden_nftables.requests import Reply

log = logging.getLogger(__name__)
app = typer.Typer(
    help="See and change who is blocked, with or without a running watch.", no_args_is_help=True
)

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_MOST_NAMED = 20

Targets = Annotated[
    list[str] | None, typer.Argument(metavar="ADDRESS...", help="Addresses or networks.")
]
TargetFile = Annotated[
    Path | None,
    typer.Option(
        "--file", metavar="FILE", help="Read more of them, one a line; - is standard input."
    ),
]


@app.command("list")
def list_blocks(
    chosen: Annotated[
        EventFormat, typer.Option("--format", help="A table, or EVE JSON.")
    ] = EventFormat.TABLE,
) -> None:
    """Show who is blocked or limited, why, for how long, and what the kernel has dropped."""
    from netwarden_nftables import listing
    from netwarden_nftables.client import submit
    from netwarden_nftables.requests import Request

    reply = submit(Request(command="list"))
    if not reply.errors:
        sys.stdout.buffer.write(
            listing.as_eve(reply) if chosen is EventFormat.EVE else listing.as_table(reply)
        )
    _conclude(reply)


@app.command()
def add(
    targets: Targets = None,
    file: TargetFile = None,
    length: Annotated[
        str,
        typer.Option(
            "--for", metavar="TIME", help="How long, such as 90s, 30m or 12h. A day at most."
        ),
    ] = "10m",
    reason: Annotated[
        str, typer.Option("--reason", metavar="TEXT", help="Shown by `blocks list`.")
    ] = "added by hand",
    home: options.Home = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Drop everything from these addresses, unless they are protected."""
    from netwarden.text import duration
    from netwarden_nftables.client import submit
    from netwarden_nftables.requests import Request

    seconds = _parse_length(length)
    request = Request(command="add", targets=_gather(targets, file), seconds=seconds, reason=reason)
    has_settings = config or assignments or home  # reading none saves importing the whole chain
    told = options.make_pipeline(config, assignments, home=home) if has_settings else None
    _conclude(submit(request, told), f"blocked for {duration(seconds)}")


@app.command()
def remove(targets: Targets = None, file: TargetFile = None) -> None:
    """Lift the blocks and limits on these addresses, and on those inside these networks."""
    from netwarden_nftables.client import submit
    from netwarden_nftables.requests import Request

    _conclude(submit(Request(command="remove", targets=_gather(targets, file))), "removed")


@app.command()
def flush() -> None:
    """Lift every block and limit."""
    from netwarden_nftables.client import submit
    from netwarden_nftables.requests import Request

    _conclude(submit(Request(command="flush")), "removed")


def _parse_length(text: str) -> int:
    from netwarden.response.settings import LONGEST_SECONDS

    match = re.fullmatch(r"([0-9]{1,9})\s*([smhd]?)", text.strip().lower())
    if not match:
        raise UsageError(f"--for takes a time such as 90s, 30m or 12h, not {text!r}")
    seconds = int(match[1]) * _UNITS[match[2]]
    if not 0 < seconds <= LONGEST_SECONDS:
        raise UsageError(
            "a block lasts from a second to a day; for longer, give `watch` a blocklist"
        )
    return seconds


def _gather(typed: list[str] | None, file: Path | None) -> list[str]:
    from netwarden_nftables.targets import Target, read_targets

    if not typed and file is None:
        raise UsageError("name an address or a network, or give --file")
    networks = [*map(Target.typed, typed or ()), *(read_targets(file) if file else ())]
    if not networks:
        log.warning("%s names no address", file)
    return list(map(str, networks))


def _conclude(reply: Reply, done: str = "") -> None:
    if done and len(reply.entries) > _MOST_NAMED:
        print(f"{len(reply.entries):,} addresses and networks {done}")
    elif done:
        for entry in reply.entries:
            print(f"{entry.target} {done}")
    for messages in reply.notes, reply.errors:
        for message in messages[:_MOST_NAMED]:
            log.warning("%s", message)
        if len(messages) > _MOST_NAMED:
            log.warning("and %d more like those", len(messages) - _MOST_NAMED)
    if reply.errors:
        raise typer.Exit(1)
