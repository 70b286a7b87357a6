"""From named columns of numbers and words, with gaps, to the matrix that a model reads."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from netwarden.errors import NetwardenError

MOST_CATEGORIES = 100  # of a column; rarer words, and new ones, share one more


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    """A feature as it was in training: either its words, or what replaces a gap or an infinity."""

    name: str
    categories: tuple[str, ...] = ()
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0

    @property
    def width(self) -> int:
        return len(self.categories) + 1


Columns = tuple[Column, ...]


def width_of(columns: Columns) -> int:
    return sum(column.width for column in columns)


def describe(table: Mapping[Any, Any] | Any) -> Columns:
    """Learn the columns of a data frame, or of a mapping from names to arrays."""
    return tuple(_describe(str(name), values) for name, values in table.items())


def encode(columns: Columns, table: Mapping[Any, Any] | Any) -> NDArray[np.float64]:
    """Give each number a column of the matrix, and each word a column of zeros and ones."""
    given = {str(name): values for name, values in table.items()}
    if missing := [column.name for column in columns if column.name not in given]:
        raise NetwardenError(f"the input lacks features of the model: {some_of(missing)}")
    count = len(given[columns[0].name])
    matrix = np.zeros((width_of(columns), count))
    first = 0
    for column in columns:
        if column.categories:
            codes, words = _words(given[column.name])
            place = {word: number for number, word in enumerate(column.categories)}
            places = np.array([place.get(word, len(place)) for word in words])[codes]
            matrix[first + places, np.arange(count)] = 1
        else:
            matrix[first] = _numbers(column, given[column.name])
        first += column.width
    return matrix.T


def some_of(names: list[str], most: int = 5) -> str:
    shown = (name if len(name) <= 60 else f"{name[:60]}..." for name in names[:most])
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(shown) + more


def _describe(name: str, values: Any) -> Column:
    if values.dtype.kind not in "biuf":
        codes, words = _words(values)
        counts: Counter[str] = Counter()
        for word, count in zip(words, np.bincount(codes).tolist(), strict=False):
            counts[word] += count
        common = sorted(filter(counts.get, counts), key=lambda word: (-counts[word], word))
        return Column(name, tuple(common[:MOST_CATEGORIES]))
    numbers = np.asarray(values, float)
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return Column(name)
    return Column(name, (), float(np.median(numbers)), float(numbers.min()), float(numbers.max()))


def _words(values: Any) -> tuple[NDArray[np.intp], list[str]]:
    """Return each row's place in a list of words, which ends with "" for the gaps."""
    import pandas as pd

    codes, words = pd.factorize(values)
    return np.where(codes < 0, len(words), codes), [*(str(w).strip().lower() for w in words), ""]


def _numbers(column: Column, values: Any) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise NetwardenError(f"the feature {column.name} must hold numbers: {error}") from error
    if np.isfinite(numbers).all():
        return numbers
    result: NDArray[np.float64] = np.nan_to_num(
        numbers, nan=column.median, posinf=column.high, neginf=column.low
    )
    return result
