"""A run on live interfaces, step by step. One thread drives it."""

import contextlib
import logging
import threading
import time
from collections.abc import Sequence

from netwarden.capture.frames import Frames
from netwarden.errors import NetwardenError, UsageError
from netwarden.live.capture import Capture
from netwarden.live.losses import Losses
from netwarden.live.outbox import Outbox
from netwarden.live.plan import Plan
from netwarden.live.survey import Survey
from netwarden.run import Run
from netwarden.site import Site

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 1.0
_COUNT_SECONDS = 0.9
_LAST_SECONDS = 3.0  # for the packets that still wait when the watch is stopped


class Session:
    def __init__(
        self, plan: Plan, interfaces: Sequence[str], outbox: Outbox, *, enforce: bool, flows: bool
    ) -> None:
        self.counts: dict[str, int] = {}  # replaced whole, so that any thread may read it
        self._plan, self._interfaces, self._outbox = plan, interfaces, outbox
        self._enforce, self._flows = enforce, flows
        self._losses = Losses()
        self._count_due = self._stats_due = 0.0
        self._site, self._site_lock, self._closing = Site(), threading.Lock(), threading.Event()
        self._given = plan.pipeline.settings.site.to_site()
        with contextlib.ExitStack() as undo:
            self._survey = undo.enter_context(contextlib.closing(Survey(interfaces)))
            capture = Capture(interfaces, plan.settings, lambda: self._survey.addressed)
            self._capture = undo.enter_context(contextlib.closing(capture))
            capture.check(plan.settings)
            self.run = self._open(plan)
            undo.callback(lambda: self.run.close())
            capture.take()  # loads the compiled code before the first packet waits for it
            self._process(Frames.tick(time.time_ns()))
            capture.start()
            surveyor = threading.Thread(
                target=self._keep_surveying, name="netwarden-survey", daemon=True
            )
            surveyor.start()
            undo.callback(surveyor.join)
            undo.callback(self._closing.set)
            self._resources = undo.pop_all()

    def close(self) -> None:
        self._resources.close()

    def step(self) -> None:
        """Wait for packets or a tick, and take them through the chain."""
        self._capture.wait()
        self._process(self._capture.take())
        now = time.monotonic()
        if now >= self._count_due:
            self._count()
            self._count_due = now + _COUNT_SECONDS
        if now >= self._stats_due:
            self._count()
            self._outbox.put([self.run.stats()])
            self._stats_due = now + self._plan.settings.stats_seconds

    def finish(self) -> None:
        self._capture.stop()
        deadline, unread = time.monotonic() + _LAST_SECONDS, 0
        while len((frames := self._capture.take()).packets) or not frames.now:
            if time.monotonic() < deadline:
                self._process(frames)
            else:
                unread += len(frames.packets)
        self._count(unread, final=True)
        self._outbox.put(self.run.finish())

    def adopt(self, plan: Plan) -> None:
        """Go on with other settings and rules. If that raises, the old ones are still in force."""
        self._capture.check(plan.settings)
        old = self._plan
        if plan.lasting() == old.lasting():
            with self._site_lock:
                self.run.policy.adopt(plan.pipeline.settings.response)
            self._describe_site(plan)
            self.run.context.rules = plan.rules
        else:
            self._outbox.put(self.run.finish())
            try:
                self.run = self._open(plan)
            except NetwardenError:
                self.run = self._open(old)
                raise
        if plan.settings.ring_megabytes != old.settings.ring_megabytes:
            log.warning("watch.ring_megabytes takes effect at the next start")
        self._capture.settings, self._outbox.capacity = plan.settings, plan.settings.queue_events
        self._stats_due = 0

    def _open(self, plan: Plan) -> Run:
        self._describe_site(plan)
        with self._site_lock:
            run = plan.pipeline.open(
                self._interfaces,
                live=True,
                flows=self._flows,
                site=self._site,
                rules=plan.rules,
                enforce=self._enforce,
            )
        if self._enforce and not run.chain.implements("enforce"):
            run.close()
            raise UsageError("nothing can enforce: the plugin nftables is disabled or broken")
        run.policy.take_reported()  # of earlier runs, which have told of them
        return run

    def _process(self, frames: Frames) -> None:
        for action in self.run.policy.take_reported():
            self.run.chain.tell("emit", event=action)
            self._outbox.put([action])
        self._outbox.put(self.run.process(frames))

    def _count(self, unread: int = 0, *, final: bool = False) -> None:
        found = self._capture.counts() | {"events_lost": self._outbox.lost}
        found["dropped"] += unread
        for name, count in found.items():
            self.run.context.counts[name] = count
        self.counts = dict(self.run.counts())
        self._losses.tell(
            found["dropped"], self._outbox.lost, self.run.chain.plugins.values(), final=final
        )
        self._survey.note_resolvers(self.run.policy.witness.resolvers)

    def _describe_site(self, plan: Plan | None = None) -> None:
        with self._site_lock:
            if plan:
                self._plan, self._given = plan, plan.pipeline.settings.site.to_site()
            self._survey.describe(self._site, self._given, self._plan.settings)

    def _keep_surveying(self) -> None:
        trouble = ""
        while not self._closing.wait(_SURVEY_SECONDS):
            try:
                self._describe_site()
                if self._enforce:
                    self._survey.logins.save()
            except Exception as error:  # pyroute2 has errors of its own; the last survey stands
                if str(error) != trouble:
                    trouble = str(error)
                    log.warning("cannot read the machine's addresses and routes: %s", trouble)
