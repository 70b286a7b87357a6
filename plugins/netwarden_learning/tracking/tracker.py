"""Follow one series with a forecasting method: its clock, its band, and how far to trust it."""

import math
from collections import deque
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from netwarden import Forecast
from netwarden_learning.tracking import Method, State
from netwarden_learning.tracking.bands import Band

# Shares of the method's forecast, of the last value, and of the median of the latest values
BLENDS = ((1.0, 0.0, 0.0), (0.5, 0.5, 0.0), (0.0, 1.0, 0.0), (0.5, 0.0, 0.5), (0.0, 0.0, 1.0))
LATEST = 25  # values in that median
MEMORY = 0.998  # of each blend's errors, from one sample to the next
_LARGEST, _MOST = 1e150, 1 << 53  # of stored numbers, so that arithmetic has room

AnyMethod = TypeVar("AnyMethod", bound=Method)


class Outlook(NamedTuple):
    """A value that is expected, and the band around it."""

    value: float
    low: float
    high: float


def _is_sound(stored: NDArray[Any]) -> bool:
    """Return whether a run may have left this array. Compiled code knows no other types."""
    if stored.dtype == np.float64:
        return bool(((np.abs(stored) < _LARGEST) | (stored == -math.inf)).all())
    if stored.dtype == np.int64:
        return bool(((stored >= 0) & (stored < _MOST)).all())
    return bool(stored.dtype == np.bool_ or stored.dtype.names)


class Tracker(Generic[AnyMethod]):
    """A method with a band. It falls back on a plainer guess while that has been doing better."""

    def __init__(self, series: str, method: AnyMethod, coverage: float) -> None:
        self.series = series
        self.method = method
        self.coverage = coverage
        self.seen = 0
        self.place = 0  # the number of the step that comes next
        self._band = Band(coverage)
        self._latest: deque[float] = deque(maxlen=LATEST)
        self._floor = 0.0  # no forecast is negative until a value has been
        self._losses = [0.0] * len(BLENDS)
        self._guesses: list[float] = []  # by each blend, for the next step

    def move_to(self, place: int) -> bool:
        """Make this the next step, and say whether that crossed a gap."""
        gap = self.seen > 0 and place != self.place
        if gap:
            self.method.skip(place - self.place)
            self._guesses = []
        self.place = place
        return gap

    def expect(self) -> Outlook | None:
        """Return the outlook for the next step, or None while the history is too short."""
        if not self._guesses:
            if (path := self.method.predict(1)) is None:
                return None
            self._guesses = self._blend(float(path[0]))
        return self.around(self._guesses[self._best], *self._band.offsets())

    def path(self, horizon: int) -> list[float]:
        """Return the values expected for the next steps, or none.

        A plainer guess may set the first, but only the method knows how the series goes on.
        """
        outlook, path = self.expect(), self.method.predict(horizon)
        if outlook is None or path is None:
            return []
        return [max(outlook.value + change, self._floor) for change in (path - path[0]).tolist()]

    def around(self, value: float, below: float, above: float) -> Outlook:
        return Outlook(value, max(value + below, self._floor), value + above)

    def observe(self, value: float) -> None:
        """Take in the next step's value. If none was expected, the last value counts as that."""
        if self._guesses:
            self._band.learn(value - self._guesses[self._best])
            self._losses = [
                MEMORY * loss + abs(value - guess)
                for loss, guess in zip(self._losses, self._guesses, strict=True)
            ]
        elif self._latest:
            self._band.learn(value - self._latest[-1])
        self.method.observe(value)
        self._latest.append(value)
        self._guesses = []
        self.seen += 1
        self.place += 1
        if value < 0:
            self._floor = -math.inf

    def event(self, time: int, outlook: Outlook, actual: float | None = None) -> Forecast:
        return Forecast(
            time=time, series=self.series, method=self.method.name, actual=actual,
            **outlook._asdict(),
        )  # fmt: skip

    @property
    def _best(self) -> int:
        return self._losses.index(min(self._losses))

    def _blend(self, proposed: float) -> list[float]:
        proposed = max(proposed, self._floor)
        last, median = self._latest[-1], sorted(self._latest)[len(self._latest) // 2]
        return [own * proposed + naive * last + calm * median for own, naive, calm in BLENDS]

    def state(self) -> State:
        return self.method.state() | {
            "tracker_counts": np.array([self.seen, self.place]),
            "tracker_values": np.array([self._floor, *self._losses]),
            "tracker_latest": np.array(self._latest),
            "tracker_band": self._band.state(),
        }

    def restore(self, state: State) -> None:
        """Raise a ValueError unless the arrays are such as `state` gives."""
        for name, array in state.items():
            if not _is_sound(array) or (name.endswith("counts") and array.dtype != np.int64):
                raise ValueError(f"{name} holds other numbers than it should")
        self.seen, self.place = state["tracker_counts"].tolist()
        self._floor, *self._losses = state["tracker_values"].reshape(1 + len(BLENDS)).tolist()
        self._latest.extend(state["tracker_latest"].tolist())
        self._band.restore(state["tracker_band"])
        self.method.restore(state)
        self.expect()  # so that arrays which do not fit together fail here, not in the chain
