"""Watch interfaces in a thread, and hand the events to whoever asks."""

from __future__ import annotations

import queue
import sys
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Self

from netwarden.errors import NetwardenError, UsageError
from netwarden.events import Event
from netwarden.live.outbox import Outbox
from netwarden.live.plan import Plan, Runnable

if TYPE_CHECKING:
    from netwarden.live.session import Session


class Watch:
    """Yields events, to `for` and to `async for`, until it is stopped or the loop is left.

    It begins with the loop, or earlier with `with` or `start`, in the network namespace of the
    thread that begins it. Capture and enforcement never wait for the reader. `filter` is a tcpdump
    expression, `flows` adds an event for each flow, and `enforce` overrides the pipeline's.
    """

    def __init__(
        self,
        pipeline: Runnable,
        interfaces: Iterable[str],
        *,
        enforce: bool | None = None,
        filter: str | None = None,
        flows: bool = False,
    ) -> None:
        self.interfaces = tuple(dict.fromkeys(interfaces))
        if not self.interfaces:
            raise UsageError("name an interface to watch")
        if sys.platform != "linux":
            raise NetwardenError(
                "watching needs Linux; elsewhere, pipe `tcpdump -w -` into `replay -`"
            )
        self.enforce = pipeline.enforce if enforce is None else enforce
        self._pipeline = self._latest = pipeline
        self._filter, self._flows = filter, flows
        self._outbox = Outbox(pipeline.settings.watch.queue_events)
        self._reloads: queue.SimpleQueue[tuple[Runnable, Future[None]]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="netwarden-watch", daemon=True)
        self._ready = threading.Event()
        self._starting = threading.Lock()
        self._stopping = False
        self._session: Session | None = None
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        with self:
            while not self.finished:
                yield from self.poll()
        self._raise_failure()

    async def __aiter__(self) -> AsyncIterator[Event]:
        import asyncio

        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        try:
            self._begin()
            with self._outbox.calling(lambda: loop.call_soon_threadsafe(changed.set)):
                while not self.finished:
                    changed.clear()
                    if not (events := self.poll(0)) and not self.finished:
                        await changed.wait()
                    for event in events:
                        yield event
        finally:
            self.stop()
            await asyncio.to_thread(self.close)
        self._raise_failure()

    @property
    def finished(self) -> bool:
        """Whether the watch has ended, and its last event has been taken."""
        return self._outbox.is_finished and self._failure is None

    @property
    def counts(self) -> dict[str, int]:
        """What a `Stats` event would say, at most a second old."""
        return self._session.counts if self._session else {}

    def start(self) -> None:
        """Return once packets are being captured, or raise why they cannot be."""
        self._begin()
        self._ready.wait()
        if self._session is None:
            self._raise_failure()

    def poll(self, seconds: float | None = None) -> list[Event]:
        """Return the events that wait, after waiting at most this long for one."""
        self._begin()
        events = self._outbox.take(seconds)
        if not events and self._outbox.closed:
            self._raise_failure()
        return events

    def stop(self) -> None:
        """End the watch. Any thread or signal handler may call this. The last events still come."""
        self._stopping = True

    def close(self) -> None:
        """End the watch, and wait until it has let go of everything."""
        self.stop()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def reload(self, pipeline: Runnable | None = None) -> None:
        """Go on with another pipeline's settings and rules, or read the rule files again.

        On a `NetwardenError` the old ones stay in force.
        """
        self.start()
        done: Future[None] = Future()
        self._reloads.put((pipeline or self._latest, done))
        while self._thread.is_alive() and not done.done():
            wait([done], timeout=1)
        if done.done():
            done.result()

    def _begin(self) -> None:
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _work(self) -> None:
        try:
            from netwarden.live.session import Session

            plan = Plan.of(self._pipeline, self._filter)
            session = Session(
                plan, self.interfaces, self._outbox, enforce=self.enforce, flows=self._flows
            )
            self._session = session
            self._ready.set()
            try:
                while not (self._stopping or self._pipeline.stopping.is_set()):
                    session.step()
                    self._take_reloads(session)
                session.finish()
            finally:
                session.close()
        except BaseException as error:
            self._failure = error
        finally:
            self._pipeline.stopping.clear()
            self._outbox.close()
            self._ready.set()

    def _take_reloads(self, session: Session) -> None:
        while not self._reloads.empty():
            pipeline, done = self._reloads.get()
            try:
                session.adopt(Plan.of(pipeline, self._filter))
            except NetwardenError as error:
                done.set_exception(error)
            else:
                self._latest = pipeline
                done.set_result(None)
            self._pipeline.run = self._latest.run = session.run
