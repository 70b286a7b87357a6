"""Read a series from text: one number a line, or a table with times as spreadsheets save it."""

import csv
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netwarden import NetwardenError
from netwarden.records import SECOND
from netwarden.settings import suggestion
from netwarden.text import printable, read_text
from netwarden_learning.series.cells import (
    MISSING,
    Column,
    is_moment,
    is_number,
    read_numbers,
    read_times,
)
from netwarden_learning.series.timeline import LATEST, MOST_POINTS, Timeline, arrange

MOST_BYTES = 64 << 20
MOST_LINES = MOST_POINTS + 1000  # with room for titles
LONGEST_LINE = 100_000
MOST_COLUMNS = 1000
MOST_CELLS = 10 * MOST_POINTS
SAMPLE = 50  # lines or cells by which the form of the rest is judged
DEFAULT_NAME = "value"

_TIME_NAME = re.compile(r"(?<![a-z])(time|timestamp|date|datetime|epoch|ts|t|seconds)(?![a-z])")

Row = tuple[int, tuple[str, ...]]  # its line and its cells; the garbage collector skips tuples


class Hints(NamedTuple):
    """What the user has said about the input."""

    series: str | None = None
    step_seconds: float | None = None
    decimal: str | None = None
    time_format: str | None = None


def read_table(path: Path, hints: Hints) -> Timeline:
    lines = _lines(read_text(path, MOST_BYTES))
    delimiter = _delimiter(lines)
    columns = _columns(_rows(lines, delimiter))
    times = _take_times(columns, hints)
    column = _choose(columns, hints.series)
    values = read_numbers(column, hints.decimal, comma_likely=delimiter == ";")
    name, step = column.name or DEFAULT_NAME, round((hints.step_seconds or 0) * SECOND)
    if times is None:
        places = np.flatnonzero(~np.isnan(values))
        apart = step or SECOND
        if len(values) * apart > LATEST:
            raise NetwardenError("counted from 1970, it goes past 2096; choose a shorter --step")
        return Timeline(name, places * apart, places, values[places], apart, dated=bool(step))
    moments, dated = read_times(times, hints.time_format, hints.decimal)
    return arrange(name, moments, values, step or None, dated=dated)


def _lines(text: str) -> list[str]:
    if text.count("\n") > MOST_LINES:
        raise NetwardenError(f"it has more than {MOST_POINTS:,} lines")
    lines = text.split("\n")
    if len(longest := max(lines, key=len)) > LONGEST_LINE:
        raise NetwardenError(f"line {lines.index(longest) + 1} is over {LONGEST_LINE:,} characters")
    return lines


def _delimiter(written: list[str]) -> str:
    """Return what parts the cells; for a single column, a character that no text has."""
    lines = [line.strip(" ") for line in written if line.strip()]
    latest = [re.sub(r'"[^"]*"', "", line) for line in lines[-SAMPLE:]]
    for delimiter in "\t;|,":
        if 2 * sum(delimiter in line for line in latest) > len(latest):
            return "\0" if delimiter == "," and _commas_are_in_numbers(lines) else delimiter
    return "\0"


def _commas_are_in_numbers(lines: list[str]) -> bool:
    """Tell a column such as `3,5` from a table, which has a header or a rising first column."""
    header = list(itertools.takewhile(lambda line: not is_number(line), lines[:SAMPLE]))
    body = [line for line in lines[len(header) :][:SAMPLE] if line.lower() not in MISSING]
    if (header and "," in header[-1]) or not all(map(is_number, body)):
        return False
    firsts = [line.partition(",")[0] for line in body]
    return (
        not all(map(str.isdigit, firsts))
        or len(set(firsts)) < len(firsts)
        or any((len(a), a) > (len(b), b) for a, b in itertools.pairwise(firsts))
    )


def _rows(lines: list[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=False)
    rows: list[Row] = []
    widest = 0
    try:
        for written in reader:
            cells = tuple([cell.strip().removeprefix("'") for cell in written])
            if any(cells) and not (cells[0].startswith("#") and cells[0].lower() not in MISSING):
                rows.append((reader.line_num, cells))
                widest = max(widest, len(cells))
            if widest > MOST_COLUMNS or len(rows) * widest > MOST_CELLS:
                raise NetwardenError(
                    f"line {reader.line_num}: a table may have {MOST_COLUMNS:,} columns "
                    f"and {MOST_CELLS:,} cells"
                )
    except csv.Error as error:
        raise NetwardenError(f"line {reader.line_num}: {error}") from error
    return rows


def _columns(rows: list[Row]) -> list[Column]:
    """Return the columns that hold anything. The header is the last row before the data."""
    first = next((at for at, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise NetwardenError("there is no number in it")
    header = rows[first - 1][1] if first else ()
    body = [row for row in rows[first:] if row[1] != header]
    width = max(len(header), len(body[0][1]))
    for line, cells in body:
        if any(cells[width:]):
            raise NetwardenError(f"line {line} has {len(cells)} cells, and those above {width}")
    lines = [line for line, _ in body]
    table = itertools.zip_longest(header, *(cells for _, cells in body), fillvalue="")
    return [Column(name, cells, lines) for name, *cells in table if any(cells)]


def _is_data(cells: tuple[str, ...]) -> bool:
    return any(map(is_number, cells)) or is_moment(cells[0]) or cells[0].lower() in MISSING - {""}


def _take_times(columns: list[Column], hints: Hints) -> Column | None:
    """Remove the column of times, joining a date with the time of day beside it, and return it."""
    others = [each for each in columns if not hints.series or each.name != hints.series]
    found = [each for each in others if is_moment(each.cells[0])][:2]
    if len(found) == 2 and ":" not in found[0].cells[0] and ":" in found[1].cells[0][:3]:
        joined = [
            f"{date} {time}" for date, time in zip(found[0].cells, found[1].cells, strict=True)
        ]
        columns.remove(found[0])
        columns.remove(found[1])
        return found[0]._replace(cells=joined)
    if not found and len(columns) > 1:
        found = [each for each in others if _TIME_NAME.search(each.name.lower())]
        if not found and (hints.time_format or not any(each.name for each in columns)):
            found = others
    if found:
        columns.remove(found[0])
    return found[0] if found else None


def _choose(columns: list[Column], name: str | None) -> Column:
    if name is not None:
        for column in columns:
            if column.name == name or (len(columns) == 1 and not column.name):
                return column._replace(name=name)
        known = [printable(column.name) for column in columns]
        raise NetwardenError(f"there is no column {name!r}{suggestion(name, known)}")
    numeric = [
        column for column in columns if any(map(is_number, column.cells[:SAMPLE]))
    ] or columns
    for choice in (
        numeric,
        [column for column in numeric if column.name.lower() == DEFAULT_NAME],
        [column for column in numeric if not _counts_rows(column)],
    ):
        if len(choice) == 1:
            return choice[0]
    if not numeric:
        raise NetwardenError("it has times, but no column of values")
    names = ", ".join(printable(column.name) for column in numeric[:10] if column.name)
    fix = (
        f"choose one with --series: {names}" if names else "add a header, then choose with --series"
    )
    raise NetwardenError(f"{len(numeric)} columns could be the series; {fix}")


def _counts_rows(column: Column) -> bool:
    start = 1 if column.cells[0] == "1" else 0
    return all(cell == str(row) for row, cell in enumerate(column.cells, start))
