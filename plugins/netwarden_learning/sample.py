"""A bounded sample of sightings, spread evenly over all that came."""

import numpy as np

from netwarden.records import Records
from netwarden_learning.activity import SIGHTING

_RAW = np.dtype((np.void, SIGHTING.itemsize))  # copied whole, not field by field


class Sample:
    """Keeps every sighting, then every second one, every fourth, and so on, to stay in `capacity`.

    What it holds depends on the order of the sightings alone, not on how they came in batches.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._stride = capacity, 1
        self._parts: list[Records] = []
        self.offered = 0

    def add(self, sightings: Records) -> None:
        while self.offered + len(sightings) > self._capacity * self._stride:
            self._parts = [self.sightings().view(_RAW)[::2].copy()]
            self._stride *= 2
        taken = sightings.view(_RAW)[-self.offered % self._stride :: self._stride]
        if len(taken):
            self._parts.append(taken.copy())
        self.offered += len(sightings)

    def sightings(self) -> Records:
        self._parts = [np.concatenate([np.empty(0, _RAW), *self._parts])]
        return self._parts[0].view(SIGHTING)
