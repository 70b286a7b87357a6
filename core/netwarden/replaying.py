"""Bring captures to a run, with other threads working ahead of its plugins."""

import threading
from collections.abc import Iterable, Iterator

from netwarden.capture.merge import Captures
from netwarden.capture.narrowing import Moment, Narrowing
from netwarden.flows.tracker import Tracked
from netwarden.run import Run
from netwarden.threads import ahead


def track(
    run: Run,
    source: Captures,
    stopping: threading.Event,
    only: Iterable[str] = (),
    since: Moment | None = None,
    until: Moment | None = None,
) -> Iterator[Tracked]:
    """Yield the source's batches. `stopping` ends them as if the input had ended."""
    narrowing, abandoned = Narrowing(only, since, until), False

    def stopped() -> bool:
        return stopping.is_set() or abandoned

    def tracked() -> Iterator[Tracked]:
        frames = narrowing.apply(source) if narrowing else source
        # Reading a pipe may block, so that takes a thread which can be left behind.
        for each in frames if source.are_files else ahead(frames, stopped):
            if stopped():
                break
            for found in run.tracker.track(each):
                # These are worked out here, where the packets are still in the core's cache.
                _ = found.batch.dns, found.batch.lengths
                yield found
        yield from run.tracker.finish()

    try:
        yield from ahead(tracked())
    finally:
        abandoned = True
        run.problems += source.problems
        if narrowing and not run.tracker.counts()["packets"]:
            run.context.notes["narrowed"] = "no packet is of those hosts and times (UTC)"
        if stopping.is_set():
            run.problems.append("stopped before the end of the input")
        stopping.clear()
