"""A network's normal: a repertoire, the features that it reads, and how normal rows score."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from netwarden import storage
from netwarden_learning import models
from netwarden_learning.encoding import Columns, width_of
from netwarden_learning.features import FEATURES
from netwarden_negsel.repertoire import Options, Repertoire, learn, split_for_calibration

KIND, VERSION = "negsel model", 1
FEWEST_ROWS = 20
FLOW_OPTIONS = Options(n_subspaces=32, max_detectors=12)  # cheap enough for every flow
_USUAL = (0.05, 0.5, 0.95)  # the quantiles that an alert calls usual, and the one between
_MOST_HELD_OUT = 32_768
_NAMED = 3  # odd features in an alert


@dataclass(frozen=True)
class NegselModel:
    columns: Columns
    repertoire: Repertoire
    normal_scores: NDArray[np.float64]  # of rows that were held out
    usual: NDArray[np.float64]  # (3, width), at the quantiles `_USUAL`
    false_alarms: float  # the budget: the share of normal rows that may score above the threshold

    @cached_property
    def threshold(self) -> float:
        return float(_quantiles(self.normal_scores, [1 - self.false_alarms])[0])

    def scores(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        return self.repertoire.depths(rows)

    def explain(self, row: NDArray[Any]) -> tuple[str, dict[str, Any]]:
        """Name the features whose usual value would lower the score most."""
        low, middle, high = self.usual
        mended = np.where(np.eye(len(row), dtype=bool), middle, row)
        unusual = (row < low) | (row > high)
        odd = np.lexsort((self.scores(mended), ~unusual))[
            : min(int(unusual.sum()), _NAMED) or _NAMED
        ]
        phrases, features = [], {}
        for number in odd:
            name = self.columns[number].name
            meaning, spell = FEATURES[name]
            value, least, most = (float(each[number]) for each in (row, low, high))
            usual = " to ".join(dict.fromkeys([spell(least), spell(most)]))
            phrases.append(f"{meaning} {spell(value)} (usually {usual})")
            features[name] = {"value": round(value, 6), "usual": [round(least, 6), round(most, 6)]}
        lead = "unlike normal traffic" if unusual.any() else "with a new mix of usual values"
        return f"{lead}: {', '.join(phrases)}", {"odd_features": features}

    def save(self, path: Path) -> None:
        meta = {"columns": msgspec.to_builtins(self.columns), "false_alarms": self.false_alarms}
        own = {"normal_scores": self.normal_scores, "usual": self.usual}
        storage.save(path, KIND, VERSION, meta, self.repertoire.to_arrays() | own)


def fit(
    columns: Columns,
    rows: NDArray[Any],
    false_alarms: float,
    options: Options = FLOW_OPTIONS,
    seed: int = 0,
    go_on: Callable[[int, int], bool] = lambda done, total: True,
) -> NegselModel:
    """Learn from normal rows, in the order of their time."""
    known, held = split_for_calibration(len(rows))
    repertoire = learn(rows[known], options, np.random.default_rng(seed), go_on)
    unseen = rows[held[:: len(held) // _MOST_HELD_OUT + 1]]
    usual = _quantiles(rows[:: len(rows) // _MOST_HELD_OUT + 1], _USUAL)
    return NegselModel(columns, repertoire, repertoire.depths(unseen), usual, false_alarms)


def load(path: Path) -> NegselModel:
    return models.load(path, KIND, VERSION, _from_stored)


def _from_stored(columns: Columns, stored: storage.Stored) -> NegselModel:
    width, budget = width_of(columns), float(stored.meta["false_alarms"])
    scores = stored.arrays["normal_scores"].astype(float).ravel()
    usual = stored.arrays["usual"].astype(float).reshape(len(_USUAL), width)
    if not len(scores) or not 0 <= budget <= 1:
        raise ValueError("it has no threshold")
    return NegselModel(columns, Repertoire.from_arrays(stored.arrays, width), scores, usual, budget)


def _quantiles(values: NDArray[Any], shares: Any) -> NDArray[np.float64]:
    """Return values that occur, rounding up, so that a budget is not overspent."""
    places = np.ceil(np.multiply(shares, len(values) - 1)).astype(int)
    return np.array(np.sort(values, axis=0)[places], float)
