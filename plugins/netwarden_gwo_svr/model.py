"""Fit a forecasting model to a series: embed it, let the wolves tune the SVR, and train that."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netwarden_gwo_svr.embedding import choose_embedding
from netwarden_gwo_svr.features import WINDOW, Floats, Integers, Layout, Past, Rows
from netwarden_gwo_svr.seasons import find_periods
from netwarden_gwo_svr.svr import Problem, Svr
from netwarden_gwo_svr.wolves import Found, Pack

LEAST_ROWS = 8
RECENT_LAGS = 12
MOST_DIMENSIONS = 8
EMBEDDING_SAMPLES, LONGEST_DELAY = 600, 30  # for the C-C method, whose time grows with the square
SEARCH_LOW, SEARCH_HIGH = (-2.0, -1.0), (1.3, 0.7)  # powers of ten, of the penalty and of gamma
SMALL_PACK = Pack(wolves=6, iterations=4)  # enough for two parameters with a broad optimum
HELD_OUT = 0.25  # the latest rows, by which the wolves judge a pair of parameters


class Effort(NamedTuple):
    rows: int
    centres: int
    rounds: int


SEARCHING, TRAINING = Effort(2400, 96, 4), Effort(4000, 256, 7)


class Optimiser(Protocol):
    def minimise(self, cost: Any, low: ArrayLike, high: ArrayLike, seed: int) -> Found: ...


@dataclass(frozen=True)
class Recipe:
    """How to fit. With `extended` off, the model is the paper's: an RBF kernel on the embedding."""

    step_seconds: float | None = None
    optimiser: Optimiser = SMALL_PACK
    extended: bool = True
    seed: int = 0


class Tuning(NamedTuple):
    """What a search finds. It outlasts several refits."""

    delay: int
    dimension: int
    penalty: float
    gamma: float


class Scaling(NamedTuple):
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, features: Floats) -> "Scaling":
        # Only half standardised: the features share a unit, so their sizes mean something.
        spread = np.sqrt(2 * features.shape[1] * np.maximum(features.std(axis=0), 0.1))
        spread[-1] *= np.sqrt(max(features[:, -1].std(), 1))  # but for the last, which is a level
        return cls(features.mean(axis=0), spread)

    def apply(self, features: Floats) -> Floats:
        return (features - self.centre) / self.spread


class Model(NamedTuple):
    layout: Layout
    scaling: Scaling
    svr: Svr
    reach: Floats  # the largest change that it has seen, and so the largest that it forecasts

    def forecast(self, past: Past, places: Integers) -> Floats:
        """Return the value expected at each place, from the values before it."""
        return self.from_rows(_measure(self.layout, past, places))

    def from_rows(self, rows: Rows) -> Floats:
        change = rows.usual * self.svr.predict(self.scaling.apply(rows.features))
        change = np.minimum(np.maximum(change, -self.reach), self.reach)
        return self.layout.restore(rows.last + change)

    def extend(self, past: Past, horizon: int) -> Floats:
        """Forecast the steps after the series, each from the forecasts before it."""
        length = len(past.values)
        if horizon == 1:  # the common case needs no copy
            return self.forecast(past, np.array([length]))
        past = Past(np.pad(past.values, (0, horizon)), np.pad(past.observed, (0, horizon)))
        for place in range(length, length + horizon):
            past.values[place] = self.forecast(past, np.array([place]))[0]
        return past.values[length:]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        parts = self.layout._asdict() | self.scaling._asdict() | self.svr._asdict()
        return parts | {"reach": self.reach}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> "Model":
        """Raise a ValueError for a layout that would lead compiled code out of bounds."""
        layout = Layout(*(arrays[name] for name in Layout._fields))
        forms = [(each.ndim, each.dtype.kind) for each in layout]
        if forms != [(1, "i"), (1, "i"), (0, "b"), (0, "b"), (0, "f")] or not (
            all(1 <= lag <= WINDOW for lag in layout.lags) and all(layout.periods > 0)
        ):
            raise ValueError("its lags or periods are out of range")
        return cls(
            layout,
            Scaling(*(arrays[name] for name in Scaling._fields)),
            Svr(*(arrays[name] for name in Svr._fields)),
            arrays["reach"],
        )


def fit(past: Past, recipe: Recipe, tuning: Tuning | None = None) -> tuple[Model, Tuning]:
    """Train on the latest samples. Without a `tuning`, search for one first."""
    places = np.flatnonzero(past.observed)[1:][-TRAINING.rows :]
    if len(places) < LEAST_ROWS:
        raise ValueError(f"a series needs more than {LEAST_ROWS} values to learn from")
    with _thread_pools().limit(limits=1):  # matrices this small are slower on several threads
        if tuning is None:
            tuning = _search(past, places[-SEARCHING.rows :], recipe)
        layout = _layout(past, places, recipe, tuning.delay, tuning.dimension)
        trainer = _Trainer(past, places, layout, TRAINING, linear=recipe.extended)
        return trainer.train(tuning.penalty, tuning.gamma), tuning


class _Trainer:
    def __init__(
        self, past: Past, places: Integers, layout: Layout, effort: Effort, *, linear: bool
    ) -> None:
        rows = _measure(layout, past, places)
        changes = layout.transform(past.values[places]) - rows.last
        self._layout, self._scaling, self._effort = layout, Scaling.of(rows.features), effort
        self._reach = np.array(np.abs(changes).max())
        features = self._scaling.apply(rows.features)
        self._problem = Problem(features, changes / rows.usual, effort.centres, linear=linear)

    def train(self, penalty: float, gamma: float) -> Model:
        svr = self._problem.solve(penalty, gamma, self._effort.rounds)
        return Model(self._layout, self._scaling, svr, self._reach)


def _search(past: Past, places: Integers, recipe: Recipe) -> Tuning:
    """Find the embedding, and the parameters that best forecast the last samples (equation 27)."""
    delay, dimension = choose_embedding(past.values[places[-EMBEDDING_SAMPLES:]], LONGEST_DELAY)
    dimension = min(dimension, MOST_DIMENSIONS)
    layout = _layout(past, places, recipe, delay, dimension)
    earlier, later = np.split(places, [round(len(places) * (1 - HELD_OUT))])
    trainer = _Trainer(past, earlier, layout, SEARCHING, linear=recipe.extended)
    held_out, actual = _measure(layout, past, later), past.values[later]

    def error(powers: Floats) -> float:
        forecasts = trainer.train(*10**powers).from_rows(held_out)
        relative = np.abs(layout.transform(forecasts) - layout.transform(actual)) / held_out.usual
        # By plain errors alone, one burst would choose for all the rest; by relative ones, lulls.
        return float(np.abs(forecasts - actual).mean() * relative.mean())

    found = recipe.optimiser.minimise(error, SEARCH_LOW, SEARCH_HIGH, recipe.seed)
    return Tuning(delay, dimension, *(10**found.position).tolist())


def _layout(past: Past, places: Integers, recipe: Recipe, delay: int, dimension: int) -> Layout:
    lags = {1 + delay * each for each in range(1, dimension)}  # equation 23; lag 1 is always there
    periods = []
    if recipe.extended:
        lags |= set(range(2, RECENT_LAGS + 1))
        periods = find_periods(past.values, recipe.step_seconds)
    layout = Layout(
        lags=np.array(sorted(lag for lag in lags if lag <= WINDOW)),
        periods=np.array(periods, np.int64),
        levels=np.array(recipe.extended),
        rooted=np.array(recipe.extended and past.values.min() >= 0),
        typical_change=np.array(1.0),
    )
    values = layout.transform(past.values)
    typical = np.abs(values[places] - values[places - 1]).mean()
    return layout._replace(typical_change=np.array(typical or 1.0))


def _measure(layout: Layout, past: Past, places: Integers) -> Rows:
    from netwarden_gwo_svr.measuring import measure  # loads compiled code

    return measure(layout, past, places)


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
