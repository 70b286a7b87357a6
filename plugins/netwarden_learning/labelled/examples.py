"""Rows of features with their labels, whatever they were read from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netwarden.errors import NetwardenError
from netwarden_learning.encoding import Columns, describe, encode, some_of, width_of
from netwarden_learning.labelled.labels import NORMAL

MOST_INPUTS = 4096  # a column of words is one for each word
MOST_VALUES = 1_000_000_000  # rows times inputs; the whole of KDD 99 has 600 million


class Examples(NamedTuple):
    table: pd.DataFrame  # one column a feature
    kinds: NDArray[np.object_]  # `NORMAL`, or the name of an attack
    captures: NDArray[np.intp]  # the number of the capture that a row is from; -1 for a table's

    @property
    def is_attack(self) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self.kinds != NORMAL
        return found

    def hint_at_labels(self) -> str:
        """Return the end of an error message, for input in which no label was taken for normal."""
        if not self.is_attack.all():
            return ""
        labels = some_of(sorted(set(self.kinds)), 8)
        return f"; if one of its labels ({labels}) means normal, name it with --normal"

    def encoded(self) -> tuple[Columns, NDArray[np.float64]]:
        """Return the columns and the rows to train on."""
        columns = describe(self.table)
        if (inputs := width_of(columns)) > MOST_INPUTS:
            widest = [each.name for each in sorted(columns, key=lambda each: -each.width)]
            raise NetwardenError(
                f"the columns and their words make {inputs:,} inputs, and the limit is "
                f"{MOST_INPUTS:,}; leave some out with --ignore, such as {some_of(widest)}"
            )
        if inputs * len(self.table) > MOST_VALUES:
            raise NetwardenError(
                f"{len(self.table):,} rows of {inputs:,} inputs are more than {MOST_VALUES:,} "
                "values; take a part of the rows"
            )
        return columns, encode(columns, self.table)

    def take(self, rows: NDArray[np.intp]) -> "Examples":
        return Examples(self.table.iloc[rows], self.kinds[rows], self.captures[rows])


class Wanted(NamedTuple):
    """How to read the inputs."""

    label: str | None = None  # the column; by default one with a usual name
    normal: Sequence[str] = ()  # the labels that mean normal; by default the usual words
    ignore: Sequence[str] = ()  # columns
    for_replay: bool = False  # only features that packets give
    features: Sequence[str] | None = None  # exactly these, as a model has recorded them
    unlabelled_is_normal: bool = False  # otherwise an input without labels is refused


def join(parts: Sequence[Examples]) -> Examples:
    """Put examples together, with the features that all of them have."""
    parts = [part for part in parts if len(part.kinds)]
    if not parts:
        raise NetwardenError("the input holds no labelled flows")
    table = pd.concat([part.table for part in parts], join="inner", ignore_index=True)
    if table.columns.empty:
        raise NetwardenError("the inputs have no features in common; try --for-replay")
    kinds = np.concatenate([part.kinds for part in parts])
    return Examples(table, kinds, np.concatenate([part.captures for part in parts]))
