"""Read delimited text, Zeek logs and the KDD files into a data frame whose index is the line."""

import csv
import io
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from netwarden.errors import NetwardenError
from netwarden.text import read_text

MOST_BYTES = 1 << 30
MOST_LINES = 20_000_000
MOST_COLUMNS = 2000
MOST_CELLS = 250_000_000  # the whole of KDD 99 has 206 million
MOST_ODD_CELLS = 10_000_000  # that lines lack or have too many; they take memory all the same

KDD_COLUMNS = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land",
    "wrong_fragment", "urgent", "hot", "num_failed_logins", "logged_in", "num_compromised",
    "root_shell", "su_attempted", "num_root", "num_file_creations", "num_shells",
    "num_access_files", "num_outbound_cmds", "is_host_login", "is_guest_login", "count",
    "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate", "srv_rerror_rate",
    "same_srv_rate", "diff_srv_rate", "srv_diff_host_rate", "dst_host_count", "dst_host_srv_count",
    "dst_host_same_srv_rate", "dst_host_diff_srv_rate", "dst_host_same_src_port_rate",
    "dst_host_srv_diff_host_rate", "dst_host_serror_rate", "dst_host_srv_serror_rate",
    "dst_host_rerror_rate", "dst_host_srv_rerror_rate", "label", "difficulty",
)  # fmt: skip
_KDD_FEATURES = KDD_COLUMNS.index("label")
_GAPS = ["-", "?", "(empty)", "#DIV/0!", "#VALUE!"]  # beside those that pandas knows
_SEPARATORS = "\t,;|"
_HEAD_LINES, _HEAD_BYTES = 50, 1 << 20
_NUMERIC = re.compile("[-+\N{MINUS SIGN}(']?[$€£]?[.]?[0-9]([^x]|$)")
# A comma before three digits may group thousands, so it takes another value to prove a decimal one.
_DECIMAL_COMMA = r"-?(0,\d+|\d+,(\d\d?|\d{4,}))([eE].*)?"


def read_delimited(path: Path) -> pd.DataFrame:
    """Return the table, with its names in lower case and joined by underscores."""
    text = read_text(path, MOST_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop fields
            table = _parse(text).dropna(how="all")
    except (ValueError, csv.Error, pd.errors.ParserWarning) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise NetwardenError(f"cannot read {path} as a table: {cause}") from error
    if table.empty:
        raise NetwardenError(f"{path} has no rows")
    return table


def plain_name(name: str) -> str:
    """Turn " Flow Bytes/s" into "flow_bytes_s"."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def typed(column: pd.Series, path: Path) -> pd.Series:
    """Return a column as numbers or as words, and refuse one that is a mix of the two."""
    if column.dtype.kind in "biuf":
        return column
    counts = [(str(word).strip(), count) for word, count in column.value_counts().items()]
    present = sum(count for word, count in counts if word)
    if present and 2 * sum(count for word, count in counts if _NUMERIC.match(word)) <= present:
        return column
    words = column.dropna().astype(str).str.strip()
    words = words[words != ""]
    if words.str.fullmatch(_DECIMAL_COMMA).any() and not words.str.contains("[.]").any():
        words = words.str.replace(",", ".")
    numbers = pd.to_numeric(words, errors="coerce")
    if numbers.isna().any():
        line = numbers.index[numbers.isna()][0]
        raise NetwardenError(
            f"{path}, line {line}: {column[line]!r:.40} in the column {column.name} is not a plain "
            f"number; correct it, or leave the column out with --ignore"
        )
    return numbers.astype(float).reindex(column.index)


def _parse(text: str) -> pd.DataFrame:
    if text.count("\n") > MOST_LINES:
        raise ValueError(f"it has more than {MOST_LINES:,} lines")
    if text.startswith("{"):  # Zeek's JSON
        return _parse_json(text)
    if text.startswith("#separator"):
        # IoT-23 puts spaces before its label columns. Blank lines keep the numbering.
        text = re.sub(r"(?m)^#fields\t|^#.*", "", text.replace("   ", "\t"))
    lines = text[:_HEAD_BYTES].split("\n")[:_HEAD_LINES]
    separator, first, cells = _find_header(lines)
    _check_size(text, len(cells))
    if text.count(separator) > text.count("\n") * len(cells) + MOST_ODD_CELLS:
        raise ValueError(f"some lines have far more than its {len(cells):,} columns")
    if _is_kdd_row(cells):
        names, skipped = list(KDD_COLUMNS[: len(cells)]), first
    elif _holds_values(cells):
        raise ValueError(f"line {first + 1} holds values; put a line of column names before it")
    else:
        names, skipped = _unique(cells), first + 1
        text = text.replace(f"\n{lines[first]}\n", "\n\n")  # files joined with their headers
    table = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=names,
        skiprows=skipped,
        index_col=False,
        na_values=_GAPS,
        skipinitialspace=separator != "\t",
        skip_blank_lines=False,
        low_memory=False,
    )
    table.index += skipped + 1
    return table


def _parse_json(text: str) -> pd.DataFrame:
    decoder, rows = msgspec.json.Decoder(dict[str, Any]), {}
    number, end = 1, 0
    for line in re.finditer(r"\S.*", text):
        number, end = number + text.count("\n", end, line.start()), line.end()
        try:
            row = decoder.decode(line[0])
        except (msgspec.MsgspecError, RecursionError) as error:
            raise ValueError(f"line {number}: {error}") from error
        rows[number] = {k: str(v) if isinstance(v, list | dict) else v for k, v in row.items()}
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    _check_size(text, len(names))
    table = pd.DataFrame(list(rows.values()), list(rows), names)
    return table.set_axis(_unique(names), axis=1)


def _check_size(text: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"it has more than {MOST_COLUMNS:,} columns")
    lines = text.count("\n")
    if lines * columns > MOST_CELLS:
        raise ValueError(f"it has more than {MOST_CELLS:,} cells; take a part of its rows")
    if lines * columns > len(text) + MOST_ODD_CELLS:
        raise ValueError(f"most of its {lines:,} lines lack most of its {columns:,} columns")


def _find_header(lines: list[str]) -> tuple[str, int, list[str]]:
    """Return the separator, and the number and cells of the first line that fills the table."""
    shapes = Counter(
        (len(cells), separator)
        for separator in _SEPARATORS
        for cells in _split(lines, separator)
        if len(cells) > 1
    )
    width, separator = max(shapes, key=lambda shape: (shapes[shape], shape), default=(0, ""))
    if not separator:
        raise ValueError("it has no columns that commas, semicolons, tabs or bars separate")
    for number, cells in enumerate(_split(lines, separator)):
        filled = sum(bool(cell.strip()) for cell in cells)
        if filled >= max(2, width / 2) and not cells[0].startswith("# "):
            return separator, number, cells
    raise ValueError("it has no line of column names")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if separator in line
        else [line]
        for line in lines
    ]


def _is_kdd_row(cells: list[str]) -> bool:
    fits = _KDD_FEATURES <= len(cells) <= len(KDD_COLUMNS)
    return fits and cells[1].strip().lower() in ("tcp", "udp", "icmp")


def _holds_values(cells: list[str]) -> bool:
    """Numbers are no names, unless they count the columns, as pandas writes them for an array."""
    numbers = [cell.strip() for cell in cells if re.fullmatch(r"\s*-?[\d.,]+\s*", cell)]
    return 3 * len(numbers) >= len(cells) and numbers != [str(n) for n in range(len(numbers))]


def _unique(cells: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for cell in cells:
        name = plain_name(cell) or "unnamed"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names
