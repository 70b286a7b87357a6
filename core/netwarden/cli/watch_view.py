"""A live run for a person: a line for each event and, on a terminal, the present state below."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from netwarden.addresses import Address
from netwarden.cli.summary_view import COLOURS
from netwarden.events import Action, Alert, Event, FlowEvent
from netwarden.live.watch import Watch
from netwarden.records import SECOND
from netwarden.text import counted, data_size, duration, printable

_BARS = "▁▂▃▄▅▆▇█"
_HISTORY = 40  # seconds of traffic in the graph
_MOST_ACTIONS = 8


def describe(event: Event) -> Text | None:
    """Return the event's line, if it is of a kind that people read."""
    if isinstance(event, Alert):
        response = f" [{event.response}]" if event.response else ""
        label, style = event.severity.name.lower(), COLOURS[event.severity]
        subject, text = event.kind, event.message + response
    elif isinstance(event, Action):
        length = f" for {duration(event.seconds)}" if event.seconds else ""
        state = "" if event.enforced else " (only shown)"
        label, style = event.type, "bold magenta" if event.enforced else "magenta"
        why = f": {event.reason}" if event.type == "unblock" or not event.kind else ""
        subject, text = event.kind, f"{event.target}{length}{state}{why}"
    elif isinstance(event, FlowEvent):
        ends = (
            f"{event.record[f'{end}_ip']} {event.record.get(f'{end}_port', '')}"
            for end in ("src", "dest")
        )
        label, style, subject, text = "flow", "dim", event.record["proto"], " > ".join(ends)
    else:
        return None
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.time // SECOND))
    return Text.assemble(
        (moment, "dim"), (f"  {label:8}  ", style), printable(f"{subject:12}  {text}")
    )


def as_lines(events: Sequence[Event]) -> bytes:
    return "".join(f"{line.plain}\n" for line in map(describe, events) if line).encode()


class LiveView:
    def __init__(self, watch: Watch, live: Live) -> None:
        self._watch, self._live = watch, live
        self._began = self._drawn = time.monotonic()
        self._counts: dict[str, int] = {}
        self._samples = deque([(0.0, 0.0)], _HISTORY)  # packets and bytes a second
        self._actions: dict[Address, Action] = {}

    def show(self, events: Sequence[Event]) -> None:
        if lines := [line for line in map(describe, events) if line]:
            self._live.console.print(Text("\n").join(lines))
        self._actions |= {event.target: event for event in events if isinstance(event, Action)}
        if (passed := time.monotonic() - self._drawn) >= 1:
            counts, before = self._watch.counts, self._counts
            packets, size = (
                max(0, counts.get(name, 0) - before.get(name, 0)) for name in ("packets", "bytes")
            )
            self._samples.append((packets / passed, size / passed))
            self._counts, self._drawn = counts, self._drawn + passed
            self._live.update(self._panel(), refresh=True)

    def _panel(self) -> Panel:
        mode = "enforcing" if self._watch.enforce else "not enforcing"
        names = printable(", ".join(self._watch.interfaces))
        title = Text(f"{names} · {mode} · {duration(int(self._drawn - self._began))}")
        body = Group(self._traffic(), self._totals(), *self._standing())
        return Panel(body, title=title, title_align="left")

    def _traffic(self) -> Text:
        packets, size = self._samples[-1]
        peak = max(rate for rate, _ in self._samples) or 1
        graph = "".join(_BARS[round(rate / peak * (len(_BARS) - 1))] for rate, _ in self._samples)
        return Text.assemble(
            (graph.rjust(_HISTORY), "cyan"), f"  {packets:,.0f} packets/s  {data_size(size)}/s"
        )

    def _totals(self) -> Text:
        counts = self._counts
        seen = ", ".join(
            counted(counts.get(f"{noun}s", 0), noun)
            for noun in ("packet", "flow", "alert", "action")
        )
        dropped = counts.get("dropped", 0)
        return Text.assemble(f"{seen}, ", (f"{dropped:,} dropped", "bold red" if dropped else ""))

    def _standing(self) -> list[Table]:
        now = time.time()
        left = {
            target: each.time / SECOND + each.seconds - now
            for target, each in self._actions.items()
        }
        self._actions = {target: each for target, each in self._actions.items() if left[target] > 0}
        table = Table.grid(padding=(0, 2))
        for target, action in list(self._actions.items())[-_MOST_ACTIONS:]:
            cells = (
                action.type,
                str(target),
                f"{duration(int(left[target]))} left",
                action.kind or action.reason,
            )
            table.add_row(
                *(Text(printable(cell), "" if action.enforced else "dim") for cell in cells)
            )
        if len(self._actions) > _MOST_ACTIONS:
            table.add_row("", f"and {len(self._actions) - _MOST_ACTIONS:,} more")
        return [table] if self._actions else []


@contextlib.contextmanager
def live_view(watch: Watch, *, wanted: bool) -> Iterator[LiveView | None]:
    """Yield the view if standard output is a terminal."""
    if not (wanted and sys.stdout.isatty()):
        yield None
        return
    console = Console(markup=False, emoji=False, highlight=False)
    with Live(
        console=console, auto_refresh=False, transient=True, redirect_stderr=sys.stderr.isatty()
    ) as live:
        yield LiveView(watch, live)
