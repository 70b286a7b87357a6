"""The command `watch`."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from netwarden.cli import options
from netwarden.cli.options import DataFormat, EventFormat
from netwarden.cli.output import on_interrupt
from netwarden.cli.reading import choose_format, exit_if_incomplete
from netwarden.errors import NetwardenError

if TYPE_CHECKING:
    from netwarden.cli.event_log import EventLog
    from netwarden.live.watch import Watch
    from netwarden.pipeline import Pipeline

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5  # the longest that a SIGHUP waits


def watch(
    interfaces: Annotated[
        list[str], typer.Argument(metavar="INTERFACE...", help="On a gateway, name both sides.")
    ],
    enforce: Annotated[
        bool, typer.Option("--enforce", help="Block and limit in nftables, and not only say so.")
    ] = False,
    rules: options.RuleFiles = None,
    chosen: Annotated[
        EventFormat | None, typer.Option("--format", help="Lines for people, or EVE JSON.")
    ] = None,
    output: options.Output = None,
    capture_filter: Annotated[
        str | None,
        typer.Option(
            "--filter", metavar="EXPRESSION", help="Look only at what this tcpdump filter matches."
        ),
    ] = None,
    with_flows: Annotated[
        bool, typer.Option("--flows", help="Also write each flow as it ends.")
    ] = False,
    home: options.Home = None,
    host: options.Host = None,
    silence: options.Silence = None,
    disable: options.Disable = None,
    plugin_files: options.PluginFiles = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """Find attacks on live interfaces, and with --enforce keep the attackers out.

    Output is appended. SIGHUP reads settings and rules again and reopens the output.
    """
    from netwarden.cli.event_log import EventLog
    from netwarden.cli.watch_view import as_lines, live_view
    from netwarden.eve import encode
    from netwarden.storage import refuse_overwriting

    def make_pipeline() -> Pipeline:
        return options.make_pipeline(
            config, assignments, silence=silence, enforce=enforce, rules=rules, home=home,
            host=host, disable=disable, plugins=plugin_files,
        )  # fmt: skip

    refuse_overwriting(output, filter(None, [config, *(rules or ()), *(plugin_files or ())]))
    is_eve = choose_format(DataFormat(chosen) if chosen else None, output) is DataFormat.EVE
    with _hangups() as hung_up:
        pipeline = make_pipeline()
        watching = pipeline.watch(*interfaces, filter=capture_filter, flows=with_flows)
        event_log = EventLog(output, encode if is_eve else as_lines)
        with contextlib.closing(event_log), on_interrupt(watching.stop), watching:
            _announce(watching, pipeline)
            with live_view(watching, wanted=not (is_eve and event_log.path is None)) as view:
                while not watching.finished:
                    events = watching.poll(_POLL_SECONDS)
                    if view:
                        view.show(events)
                    if event_log.path or not view:
                        event_log.write(events)
                    if hung_up():
                        _reload(watching, event_log, make_pipeline)
    counts = pipeline.summary.counts
    totals = (f"{counts[name]:,} {name}" for name in ("packets", "dropped", "alerts", "actions"))
    log.info("stopped after %s", ", ".join(totals))
    exit_if_incomplete(pipeline.summary)


@contextlib.contextmanager
def _hangups() -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether a SIGHUP has come since it was last called."""
    arrived: list[int] = []
    number = getattr(signal, "SIGHUP", signal.SIGTERM)

    def hung_up() -> bool:
        return bool([arrived.pop() for _ in list(arrived)])

    before = signal.signal(number, lambda number, frame: arrived.append(number))
    try:
        yield hung_up
    finally:
        signal.signal(number, before)


def _announce(watching: Watch, pipeline: Pipeline) -> None:
    mode = "enforcing" if watching.enforce else "actions are only shown (--enforce takes them)"
    log.info("watching %s; %s", ", ".join(watching.interfaces), mode)
    if watching.enforce and not pipeline.summary.site.watched:
        log.warning("a capture filter hides which services are in use, so limits are only shown")
    if address := os.environ.get("NOTIFY_SOCKET"):  # systemd's, for Type=notify
        with (
            contextlib.suppress(OSError),
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        ):
            manager.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)


def _reload(watching: Watch, event_log: EventLog, make_pipeline: Callable[[], Pipeline]) -> None:
    event_log.reopen()
    try:
        watching.reload(make_pipeline())
    except NetwardenError as error:
        log.error("not reloaded, and the old settings and rules stay in force: %s", error)
    else:
        log.info("settings and rules are reloaded")
