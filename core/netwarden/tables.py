"""Flows and alerts as tables: CSV, Parquet and data frames."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec
import numpy as np

from netwarden.batch import Flows
from netwarden.errors import NetwardenError
from netwarden.eve import proto_name
from netwarden.events import Alert
from netwarden.flows.export import Columns, timestamps
from netwarden.records import FLOW
from netwarden.text import spreadsheet_cell

if TYPE_CHECKING:
    import pandas as pd

# Columns whose text comes from packets, files or plugins. The others are written by the core.
_FREE_TEXT = {
    "rule", "kind", "message", "names", "filter", "technique", "plugin", "src_mac", "input",
}  # fmt: skip
_SLICE = 8192  # flows


def in_slices(tables: Iterable[Flows]) -> Iterator[Flows]:
    """Cut tables to a size whose rows stay in the cache as text. Yield one, even if it is empty."""
    empty = True
    for flows in tables:
        empty = False
        yield from (flows[first : first + _SLICE] for first in range(0, len(flows), _SLICE))
    if empty:
        yield Flows(np.zeros(0, FLOW))


def alert_columns(alerts: Sequence[Alert]) -> Columns:
    """Return one row for each alert. What is not known is empty, or 0 for a port."""

    def texts(value_of: Callable[[Alert], object]) -> Any:
        return np.array([str(value_of(alert) or "") for alert in alerts], object)

    return {
        "id": np.array([alert.id for alert in alerts], np.int64),
        "start": np.array([alert.since or alert.time for alert in alerts], "datetime64[ns]"),
        "end": np.array([alert.time for alert in alerts], "datetime64[ns]"),
        "severity": np.array([alert.severity for alert in alerts], np.uint8),
        "kind": texts(lambda alert: alert.kind),
        "src_ip": texts(lambda alert: alert.offender),
        "src_mac": texts(lambda alert: alert.offender_mac),
        "dest_ip": texts(lambda alert: alert.victim),
        "dest_port": np.array([alert.port or 0 for alert in alerts], np.int64),
        "proto": texts(lambda alert: alert.proto and proto_name(alert.proto)),
        "message": texts(lambda alert: alert.message),
        "succeeded": np.array([alert.succeeded for alert in alerts], bool),
        "verdict": texts(lambda alert: alert.verdict),
        "response": texts(lambda alert: alert.response),
        "technique": texts(lambda alert: alert.technique),
        "names": texts(lambda alert: ", ".join(alert.names.values())),
        "filter": texts(lambda alert: alert.filter),
        "evidence": texts(lambda alert: msgspec.json.encode(alert.evidence).decode()),
        "plugin": texts(lambda alert: alert.plugin),
    }


def write_csv(chunks: Iterable[Columns], file: BinaryIO) -> None:
    for index, columns in enumerate(chunks):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([] if index else [list(columns)])
        writer.writerows(zip(*(_cells(*each) for each in columns.items()), strict=True))
        file.write(text.getvalue().encode(errors="backslashreplace"))


def _cells(name: str, column: Any) -> list[Any]:
    if column.dtype.kind == "M":
        return timestamps(column, "Z")
    cells: list[Any] = column.tolist()
    return list(map(spreadsheet_cell, cells)) if name in _FREE_TEXT else cells


def write_parquet(chunks: Iterable[Columns], file: BinaryIO) -> None:
    try:
        import pyarrow as pa
        import pyarrow.parquet
    except ImportError:
        raise NetwardenError("Parquet needs pyarrow: install netwarden's extra `parquet`") from None
    kinds = {"O": pa.string(), "M": pa.timestamp("ns", "UTC")}
    writer = None
    for columns in chunks:
        table = pa.table({k: pa.array(v, kinds.get(v.dtype.kind)) for k, v in columns.items()})
        writer = writer or pyarrow.parquet.ParquetWriter(file, table.schema, compression="zstd")
        writer.write_table(table)
    if writer:
        writer.close()


def to_frame(chunks: Iterable[Columns]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.concat(map(pd.DataFrame, chunks), ignore_index=True)
    return frame.assign(**{name: frame[name].dt.tz_localize("UTC") for name in ("start", "end")})
