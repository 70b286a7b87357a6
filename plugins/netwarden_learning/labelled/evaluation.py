"""How a model's verdicts compare with the labels."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netwarden_learning.encoding import encode, width_of
from netwarden_learning.labelled.labels import NORMAL
from netwarden_learning.models import Model
from netwarden_learning.scaling import in_parts

_VALUES_AT_ONCE = 1 << 23


def score_table(model: Model, table: pd.DataFrame) -> NDArray[np.float64]:
    """Score each row. Encoded all at once, a table of words would take a hundred times its size."""
    parts = in_parts(len(table), _VALUES_AT_ONCE // width_of(model.columns) + 1)
    return np.concatenate([model.scores(encode(model.columns, table.iloc[part])) for part in parts])


class Evaluation(NamedTuple):
    """The confusion matrix: for each label, the rows called normal and those called attacks."""

    by_kind: dict[str, tuple[int, int]]
    auc: float | None

    @classmethod
    def of(cls, kinds: NDArray[Any], scores: NDArray[np.float64], threshold: float) -> Self:
        counts = pd.Series(scores > threshold).groupby(kinds).agg(["size", "sum"])
        by_kind = {
            str(kind): (int(size - hit), int(hit)) for kind, size, hit in counts.itertuples()
        }
        order = sorted(by_kind, key=lambda kind: (kind != NORMAL, -sum(by_kind[kind])))
        return cls({kind: by_kind[kind] for kind in order}, _auc(kinds != NORMAL, scores))

    @property
    def normal(self) -> tuple[int, int]:
        return self.by_kind.get(NORMAL, (0, 0))

    @property
    def attacks(self) -> tuple[int, int]:
        rows = [counts for kind, counts in self.by_kind.items() if kind != NORMAL]
        return sum(missed for missed, _ in rows), sum(found for _, found in rows)

    def figures(self) -> dict[str, float | None]:
        """A figure is None where the input cannot tell, such as recall without attacks."""
        (passed, false_alarms), (missed, found) = self.normal, self.attacks
        return {
            "precision": _share(found, false_alarms),
            "recall": _share(found, missed),
            "false_alarms": _share(false_alarms, passed),
            "accuracy": _share(found + passed, missed + false_alarms),
            "auc": self.auc,
        }


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None


def _auc(is_attack: NDArray[np.bool_], scores: NDArray[np.float64]) -> float | None:
    """The chance that an attack scores above a normal row, from the sum of the attacks' ranks."""
    attacks, normal = int(is_attack.sum()), int((~is_attack).sum())
    if not attacks or not normal:
        return None
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[is_attack].sum() - attacks * (attacks + 1) / 2) / (attacks * normal))
