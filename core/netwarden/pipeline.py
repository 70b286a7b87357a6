"""The way in for programs: replay captures, watch interfaces, or feed frames.

Compiled code loads only when a run opens, so settings and rules can be read without its cost.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netwarden.batch import Batch, Flows
from netwarden.capture.frames import BATCH_PACKETS, ETHERNET_LINK
from netwarden.chain import Chain
from netwarden.config import parse_core, refuse_unknown_sections
from netwarden.context import Context
from netwarden.errors import NetwardenError, UsageError
from netwarden.events import Event
from netwarden.feeding import Feeder
from netwarden.records import ENDED, INTERVAL
from netwarden.rules.loading import load_rules
from netwarden.rules.model import Rules
from netwarden.settings import extend_list, overlay, read_settings
from netwarden.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

    from netwarden.capture.merge import Captures
    from netwarden.capture.narrowing import Moment
    from netwarden.flows.tracker import Tracked
    from netwarden.live.watch import Watch
    from netwarden.rules.judging import Judge
    from netwarden.run import Run

File = str | os.PathLike[str]


class Pipeline:
    """The chain of installed plugins, with its settings. It can be run again and again.

    `settings` is a TOML file or a mapping, whose keys may be dotted. `home`, `host` and `disable`
    add to the settings of those names. `plugins` are passed to `register`.
    """

    def __init__(
        self,
        settings: Mapping[str, Any] | File | None = None,
        *,
        rules: File | Rules | Iterable[File | Rules] = (),
        home: str | Iterable[str] = (),
        host: str | Iterable[str] = (),
        disable: str | Iterable[str] = (),
        plugins: Iterable[object] = (),
        enforce: bool = False,
        reporting: bool = False,
        batch_size: int = BATCH_PACKETS,
    ) -> None:
        if isinstance(settings, str | os.PathLike):
            settings = read_settings(Path(settings))
        self.given = overlay({}, settings or {})
        for name, more in {
            "site.home": home,
            "site.host": host,
            "plugins.disable": disable,
        }.items():
            self.given = extend_list(self.given, name, _several(more))
        self.settings = parse_core(self.given)
        self.rules = _several(rules)
        self.enforce = enforce
        if batch_size < 1:
            raise UsageError("a batch holds at least one packet")
        self.batch_size = batch_size
        self.reporting = reporting
        self.captures: Captures | None = None  # of the replay under way, for its progress
        self.run: Run | None = None  # the latest
        self.stopping = threading.Event()
        self.extra: dict[str, object] = {}
        self._feeder = Feeder(lambda: self.open(enforce=self.enforce), batch_size)
        for plugin in plugins:
            self.register(plugin)

    def register(self, plugin: object, name: str | None = None) -> None:
        """Add a module, an object, a class or a Python file to the chain of later runs."""
        if isinstance(plugin, str | os.PathLike):
            plugin = Path(plugin).absolute()
            if not plugin.is_file():
                raise UsageError(f"there is no plugin file {plugin}")
            name = name or plugin.stem
        name = name or getattr(plugin, "__name__", type(plugin).__name__).rpartition(".")[2].lower()
        if name in self.extra or name in self.settings.__struct_fields__:
            raise UsageError(f"the name {name} is taken; give the plugin another")
        self.extra[name] = plugin

    def chain(self) -> Chain:
        """Load the plugins afresh."""
        chain = Chain(self.given, self.settings.plugins.disable, self.extra)
        refuse_unknown_sections(self.given, chain.plugins)
        return chain

    def open(
        self,
        inputs: Iterable[str] = (),
        *,
        chain: Chain | None = None,
        flows: bool = False,
        **facts: Any,
    ) -> Run:
        """Start a run, to be given frames from any source. `facts` go into its `Context`."""
        from netwarden.run import Run

        chain = chain or self.chain()
        usual: dict[str, Any] = {
            "site": self.settings.site.to_site(),
            "enforce": self.enforce and facts.get("live", False),
            "reporting": self.reporting,
            "rules": () if "rules" in facts else self.load_rules(chain),
            "flow_slots": self.settings.flows.capacity,
        }
        context = Context(inputs=tuple(inputs), **usual | facts)
        self.run = Run(chain, self.settings, context, with_flows=flows)
        return self.run

    def load_rules(self, chain: Chain) -> tuple[Rules, ...]:
        """Read the rule files as they are now."""
        return tuple(
            each if isinstance(each, Rules) else load_rules(each, chain) for each in self.rules
        )

    @property
    def summary(self) -> Summary:
        """What the latest run has found."""
        return self.run.summary if self.run else Summary()

    @property
    def judge(self) -> Judge | None:
        """What gives the latest run's flows their verdicts, if it has rules."""
        return self.run.judge if self.run else None

    def export(self, what: str, path: File, summary: Summary | None = None) -> None:
        """Write the latest run's "evidence" or, if it was `reporting`, its "report"."""
        chain = self.chain()
        if not chain.first("export", summary=summary or self.summary, what=what, path=Path(path)):
            raise NetwardenError(f"no plugin wrote the {what}; is the plugin `report` on?")

    def stop(self) -> None:
        """End the run under way as if its input had ended. Any thread may call this."""
        self.stopping.set()

    def replay(
        self,
        *captures: File,
        flows: bool = False,
        only: str | Iterable[str] = (),
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Iterator[Event]:
        """Yield the events of captures, folders of them, or `-`, read as one stream.

        `flows` adds an event for each flow. The rest narrows the packets to hosts and a time.
        """
        source = self._source(captures)
        run = self.open(source.names, flows=flows)
        try:
            for tracked in self._track(run, source, only, since=since, until=until):
                yield from run.inspect(tracked)
            yield run.stats()
        finally:
            run.close()

    def batches(self, *captures: File, **narrowing: Any) -> Iterator[Batch]:
        """Yield what the detectors would be given, without running them."""
        source, chain = self._source(captures), self.chain()
        run = self.open(source.names, chain=chain.only("read_rules", "classify"))
        for tracked in self._track(run, source, **narrowing):
            run.stamp(tracked)
            yield tracked.batch

    def flows(self, *captures: File, intervals: bool = False, **narrowing: Any) -> Iterator[Flows]:
        """Yield tables of the flows as they end. `intervals` adds long ones' interim records."""
        for batch in self.batches(*captures, **narrowing):
            events = batch.flows.event
            if len(wanted := batch.flows[(events == ENDED) | (intervals & (events == INTERVAL))]):
                yield wanted

    def flow_frame(self, *captures: File, **options: Any) -> pd.DataFrame:
        """Return the captures' flows as a data frame, with the columns of `netwarden flows`."""
        from netwarden.flows.export import to_columns
        from netwarden.tables import in_slices, to_frame

        tables = in_slices(self.flows(*captures, **options))
        return to_frame(to_columns(flows, self.judge) for flows in tables)

    def alert_frame(self, *captures: File, **options: Any) -> pd.DataFrame:
        """Replay the captures, and return a data frame with one row for each attack."""
        from netwarden.tables import alert_columns, to_frame

        for _ in self.replay(*captures, **options):
            pass
        return to_frame([alert_columns(self.summary.alerts)])

    def _source(self, captures: Iterable[File]) -> Captures:
        from netwarden.capture.merge import Captures

        self.captures = Captures(captures, self.batch_size)
        return self.captures

    def _track(
        self, run: Run, source: Captures, only: str | Iterable[str] = (), **times: Moment | None
    ) -> Iterator[Tracked]:
        from netwarden.replaying import track

        return track(run, source, self.stopping, _several(only), **times)

    def watch(self, *interfaces: str, **options: Any) -> Watch:
        """Watch live interfaces. The result yields events, to `for` and to `async for`."""
        from netwarden.live.watch import Watch

        return Watch(self, interfaces, **options)

    def feed(
        self, frame: bytes, seconds: float | None = None, link: int = ETHERNET_LINK
    ) -> list[Event]:
        """Take a frame from any source, captured at `seconds` since 1970 or just now.

        Frames are gathered for a tenth of a second, or for five of their own time if they come
        faster than they were captured. So the events may be those of earlier frames. Call `flush`
        when the source is idle, and `finish` at its end.
        """
        return self._feeder.feed(frame, seconds, link)

    def flush(self, seconds: float | None = None) -> list[Event]:
        """Process the frames that were fed, and move the clock on to `seconds`, if given."""
        return self._feeder.flush(seconds)

    def finish(self) -> list[Event]:
        """End the run that was fed, and return its last events."""
        return self._feeder.finish()


def _several(given: Any) -> tuple[Any, ...]:
    one = isinstance(given, str | os.PathLike | Rules) or not isinstance(given, Iterable)
    return (given,) if one else tuple(given)
