"""A trained network, with the features that it reads and the kinds that it tells apart."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from netwarden import storage
from netwarden_ipso_bp.network import Network
from netwarden_learning import models
from netwarden_learning.encoding import Columns, width_of
from netwarden_learning.features import FEATURES

KIND, VERSION = "ipso_bp model", 1
DEFAULT = Path(__file__).with_name("default.npz")
ATTACK = "attack"  # the one kind of a model that was not taught to tell kinds apart
_PROTOCOLS = ("tcp", "udp", "icmp")  # an alert has its protocol already
_NAMED = 3  # features in an alert


@dataclass(frozen=True)
class IpsoBpModel:
    columns: Columns
    kinds: tuple[str, ...]  # of attack: the network's classes after the first, which is normal
    network: Network
    typical: NDArray[np.float64]  # the median of the normal rows
    threshold: float = 0.5

    def scores(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """Return each row's chance of being an attack."""
        return 1 - self.network.probabilities(rows)[:, 0]

    def explain(self, row: NDArray[Any]) -> tuple[str, dict[str, Any]]:
        """Name the likeliest kind, and the features whose normal value lowers the score most."""
        mended = np.where(np.eye(len(row), dtype=bool), self.typical, row)
        chances = self.network.probabilities(np.vstack([row, mended]))
        kind = int(chances[0, 1:].argmax())
        dull = (row == self.typical) | [column.name in _PROTOCOLS for column in self.columns]
        telling = np.lexsort((-chances[1:, 0], dull))[:_NAMED]
        values = {self.columns[number].name: float(row[number]) for number in telling}
        phrases = (
            f"{FEATURES[name].meaning} {FEATURES[name].spell(value)}"
            for name, value in values.items()
        )
        likeness = (
            "" if self.kinds == (ATTACK,) else f" (nearest: {self.kinds[kind].replace('_', ' ')})"
        )
        evidence = {
            "resembles": self.kinds[kind],
            "confidence": round(1 - float(chances[0, 0]), 3),
            "features": {name: round(value, 6) for name, value in values.items()},
        }
        return f"like learned attacks{likeness}: {', '.join(phrases)}", evidence

    def save(self, path: Path) -> None:
        meta = {"columns": msgspec.to_builtins(self.columns), "kinds": self.kinds}
        storage.save(
            path, KIND, VERSION, meta, self.network.to_arrays() | {"typical": self.typical}
        )


def load(path: Path) -> IpsoBpModel:
    return models.load(path, KIND, VERSION, _from_stored)


def _from_stored(columns: Columns, stored: storage.Stored) -> IpsoBpModel:
    kinds = msgspec.convert(stored.meta["kinds"], tuple[str, ...])
    width = width_of(columns)
    network = Network.from_arrays(stored.arrays, width, 1 + len(kinds))
    return IpsoBpModel(
        columns, kinds, network, stored.arrays["typical"].astype(float).reshape(width)
    )
