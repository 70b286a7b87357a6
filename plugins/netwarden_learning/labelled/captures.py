"""Examples from a capture."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from netwarden import Alert, Batch, Context, NetwardenError, Pipeline, hookimpl
from netwarden.records import Records
from netwarden.text import counted
from netwarden_learning.activity import Observer
from netwarden_learning.encoding import some_of
from netwarden_learning.features import NAMES, not_from_packets
from netwarden_learning.flagged import Flagged
from netwarden_learning.labelled.examples import Examples, Wanted
from netwarden_learning.labelled.manifests import Entry
from netwarden_learning.labelled.tables import without
from netwarden_learning.sample import Sample

log = logging.getLogger(__name__)

MOST_FLOWS = 1 << 20  # of one capture, evenly spread over it


class _Collector:
    def __init__(self) -> None:
        self.sample, self.flagged = Sample(MOST_FLOWS), Flagged()

    @hookimpl
    def start(self, context: Context) -> None:
        self._observer = Observer.of(context)

    @hookimpl(trylast=True)
    def detect(self, batch: Batch, alerts: Sequence[Alert]) -> None:
        self.sample.add(self._observer.observe(batch))
        self.flagged.add([alert for alert in alerts if not alert.learned])
        self.flagged.advance(batch.end + 1)


class CaptureReader:
    """Reads captures through a pipeline. Where one is only taken for normal, the written
    detectors run too, and what they flag is left out.
    """

    def __init__(self, pipeline: Pipeline | None, wanted: Wanted) -> None:
        self.pipeline, self._wanted, self._count = pipeline or Pipeline(), wanted, 0
        self.problems: list[str] = []

    def read(self, entry: Entry, *, screened: bool) -> Examples:
        if missing := not_from_packets(self._wanted.features or ()):
            raise NetwardenError(f"a capture cannot give the model's features {some_of(missing)}")
        collector = self._collect(entry, screened)
        sightings = collector.sample.sightings()
        keep = entry.is_labelled(sightings) & ~collector.flagged.covers(sightings)
        if screened and not keep.all():
            log.info(
                "%s: left out %s that a detector flagged",
                entry.path,
                counted(int((~keep).sum()), "flow"),
            )
        table = pd.DataFrame(sightings["features"][keep], columns=list(NAMES))
        self._count += 1
        kinds, numbers = np.full(len(table), entry.kind, object), np.full(len(table), self._count)
        return Examples(without(table, self._wanted, entry.path), kinds, numbers)

    def _collect(self, entry: Entry, screened: bool) -> _Collector:
        collector = _Collector()
        if screened:
            self.pipeline.extra["examples"] = collector
            for _ in self.pipeline.replay(entry.path):
                pass
        else:
            for sightings in self._observed(entry):
                collector.sample.add(sightings)
        self.problems += self.pipeline.summary.problems
        return collector

    def _observed(self, entry: Entry) -> Iterator[Records]:
        observer = Observer(Context(flow_slots=self.pipeline.settings.flows.capacity))
        return map(observer.observe, self.pipeline.batches(entry.path))
