"""Learn a network's normal from the traffic itself, and again as more of it has been seen."""

import numpy as np

from netwarden.records import SECOND, Records
from netwarden.text import duration
from netwarden_learning.encoding import Column
from netwarden_learning.features import NAMES
from netwarden_learning.flagged import Flagged
from netwarden_learning.sample import Sample
from netwarden_negsel.model import NegselModel, fit
from netwarden_negsel.settings import FALSE_ALARMS, NegselSettings

_CAPACITY = 16_384  # flows that are learned from
_GROWTH = 4  # each stretch is so many times the one before, up to `relearn_seconds`
_COLUMNS = tuple(Column(name) for name in NAMES)


class WarmUp:
    """Keeps a sample of a stretch of traffic. Whatever is in `flagged` is not learned."""

    def __init__(self, settings: NegselSettings, *, has_model: bool) -> None:
        self._settings = settings
        self._seconds = settings.relearn_seconds if has_model else settings.warm_up_seconds
        self._sample = self._new_sample()
        self._began: int | None = None
        self._needed = settings.warm_up_flows
        self.flagged = Flagged()

    def take(self, sightings: Records) -> int:
        """Keep sightings up to the first at which learning is due, and return how many."""
        if self._began is None:
            self._began = int(sightings["time"][0])
        due = self._began + round(self._seconds * SECOND)
        count = max(int(sightings["time"].searchsorted(due)), self._needed - self._sample.offered)
        self._sample.add(sightings[:count])
        return min(count, len(sightings))

    def learn(self, now: int) -> NegselModel | None:
        """Return a new model, or None if too few flows are above suspicion."""
        self.flagged.advance(now)
        sightings, wanted = self._sample.sightings(), self._settings.warm_up_flows
        clean = sightings["features"][~self.flagged.covers(sightings)]
        if len(clean) < wanted:
            if self._sample.offered > len(sightings):  # attacks have crowded the normal flows out
                self._restart(now)
            else:
                self._needed = self._sample.offered + max(wanted - len(clean), wanted // 4)
            return None
        self._restart(now)
        self._seconds = min(self._seconds * _GROWTH, self._settings.relearn_seconds)
        budget = self._settings.false_alarms
        return fit(_COLUMNS, clean, FALSE_ALARMS if budget is None else budget)

    def progress(self, now: int) -> str:
        passed = np.clip((now - (self._began or now)) / SECOND, 0, self._seconds)
        flows = f"{min(self._sample.offered, self._needed):,} of {self._needed:,} flows"
        return f"{flows}, {duration(passed)} of {duration(self._seconds)}"

    def _restart(self, now: int) -> None:
        self._sample, self._began = self._new_sample(), now
        self._needed = self._settings.warm_up_flows

    def _new_sample(self) -> Sample:
        return Sample(max(_CAPACITY, 4 * self._settings.warm_up_flows))
