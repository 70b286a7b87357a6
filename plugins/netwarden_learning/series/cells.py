"""Read a column of a series' file as numbers or as times, and refuse to guess."""

import itertools
import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netwarden import NetwardenError
from netwarden.records import SECOND
from netwarden_learning.series.timeline import LATEST, Floats, Integers

MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"}
LARGEST = 1e100  # squares and sums of such values are still finite
SMALLEST = 1e-100  # and not yet zero; a smaller value counts as 0
DAY = 86_400
SPREADSHEET_DAYS, SPREADSHEET_1970 = (20_000, 80_000), 25_569  # days since 1899-12-30
EPOCH_UNITS = ((1e17, 1), (1e14, 1000), (1e11, 1_000_000), (1e8, SECOND))  # from: nanoseconds each

_SPACES = " '\u2019\u00a0\u202f"
_NUMBERS = {  # by decimal mark
    point: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)(?:[{point}]\d*)?"
        rf"|[{point}]\d+)(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}
_PLAIN = {
    point: str.maketrans(f"{point}\u2212", ".-", group + _SPACES) for point, group in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d")
_ISO = re.compile(r"\d{4}-\d\d[-\dT :.+Z]*")
_CLOCK = re.compile(r"\d\d?:\d\d")
_MOMENT = re.compile(
    r"(?:[A-Za-z]{3,9},? ){0,2}\d{1,4}(?:[-/]\d\d|[-/. ]\w{1,9}[-/. ]\d|:\d\d|,? \d{4}\b)|\d{8}T\d"
)


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    def refuse(self, row: int, cause: str) -> NetwardenError:
        return NetwardenError(f"line {self.lines[row]}: {self.cells[row][:40]!r} {cause}")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_moment(cell: str) -> bool:
    return bool(_MOMENT.match(cell)) and not is_number(cell)


def read_numbers(column: Column, decimal: str | None, *, comma_likely: bool = False) -> Floats:
    """Return the cells' values, with NaN for those that are missing."""
    cells = ["" if cell.lower() in MISSING else cell for cell in column.cells]
    wrong = {
        point: _first_misfit(cells, fits)
        for point, fits in _NUMBERS.items()
        if decimal in (None, point)
    }
    points = [point for point, row in wrong.items() if row < 0]
    if not points:
        row = max(wrong.values())
        other = is_number(cells[row])
        raise column.refuse(row, "has another decimal mark" if other else "is not a number")
    if len(points) > 1:
        for row, cell in enumerate(cells):
            if "," in cell or (comma_likely and "." in cell):
                raise column.refuse(row, "may hold thousands or decimals; say which with --decimal")
    values = np.array([float(cell.translate(_PLAIN[points[0]]) or "nan") for cell in cells])
    for row in np.flatnonzero(np.abs(values) > LARGEST).tolist():
        raise column.refuse(row, f"is beyond the limit of {LARGEST:g}")
    values[np.abs(values) < SMALLEST] = 0
    return values


def _first_misfit(cells: list[str], pattern: re.Pattern[str]) -> int:
    misfit = next(itertools.filterfalse(pattern.fullmatch, filter(None, cells)), None)
    return -1 if misfit is None else cells.index(misfit)


def read_times(column: Column, pattern: str | None, decimal: str | None) -> tuple[Integers, bool]:
    """Return nanoseconds, and whether they are real times. Those without a zone are in UTC."""
    first = column.cells[0]
    if pattern is None and re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", first):
        pattern = "%Y%m%d"
    if pattern is None and is_number(first):
        return _counted_times(column, decimal)
    if pattern is None and _CLOCK.match(first):
        times = _written_times(
            column._replace(cells=[f"1970-01-01 {c}" for c in column.cells]), None
        )
        for row in np.flatnonzero(np.diff(times) < 0).tolist():
            raise column.refuse(row + 1, "is earlier than the row before; the times need dates")
        return times, True
    return _written_times(column, pattern), True


def _counted_times(column: Column, decimal: str | None) -> tuple[Integers, bool]:
    numbers = read_numbers(column, decimal)
    unit = next((unit for least, unit in EPOCH_UNITS if abs(numbers[0]) >= least), 0)
    in_days = SPREADSHEET_DAYS[0] < numbers[0] < SPREADSHEET_DAYS[1] and (
        "date" in column.name.lower() or 0 < np.ptp(numbers) < len(numbers) / 2
    )
    if in_days:
        numbers, unit = np.rint((numbers - SPREADSHEET_1970) * DAY), SECOND
    times = numbers * (unit or SECOND)
    for row in np.flatnonzero(~(np.abs(times) < LATEST)).tolist():
        raise column.refuse(row, "is not a time")
    return np.rint(times / 1000).astype(np.int64) * 1000, bool(unit)  # a double holds no more


def _written_times(column: Column, pattern: str | None) -> Integers:
    import pandas as pd

    if pattern is None and all(map(_ISO.fullmatch, column.cells)):
        pattern = "ISO8601"
    day_first = pattern is None and _is_day_first(column)
    # Without a year, the parser would take today's.
    cells = [cell if pattern or is_moment(cell) else "" for cell in column.cells]
    try:
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(
                cells, format=pattern or "mixed", dayfirst=day_first, utc=True, errors="coerce"
            )
    except (ValueError, re.error) as error:
        raise NetwardenError(f"cannot read the times: {error}") from error
    micros = moments.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
    for row in np.flatnonzero(np.abs(micros.astype(np.float64)) >= LATEST / 1000).tolist():
        raise column.refuse(row, "is not a time; if it is, describe it with --time-format")
    return micros * 1000


def _is_day_first(column: Column) -> bool:
    dates = [(row, _DAY_AND_MONTH.match(cell)) for row, cell in enumerate(column.cells)]
    parts = [(row, int(date[1]), date[2], int(date[3])) for row, date in dates if date]
    day_first = any(first > 12 or mark == "." for _, first, mark, _ in parts)
    month_first = any(second > 12 for *_, second in parts)
    for row, first, _, second in parts:
        if day_first and second > 12:
            raise column.refuse(row, "has the month first, and other rows the day")
        if not day_first and not month_first and first != second:
            raise column.refuse(
                row,
                "may have the day or the month first; say which, as --time-format '%d/%m/%Y %H:%M'",
            )
    return day_first
