"""The command `flows`."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from netwarden.cli import options
from netwarden.cli.options import DataFormat
from netwarden.cli.output import open_output
from netwarden.cli.reading import (
    choose_format,
    exit_if_incomplete,
    reading,
    refuse_binary_on_terminal,
)
from netwarden.text import printable

if TYPE_CHECKING:
    from netwarden.flows.export import Columns

_LINE = "%-23s %8s %-9s %-21s %-21s %7s %10s %-11s %s"
_HEADS = ("start (UTC)", "seconds", "proto", "client", "server", "packets", "bytes", "state")


def flows(
    captures: options.Captures,
    chosen: Annotated[
        DataFormat | None, typer.Option("--format", help="By default a table, or as --output ends.")
    ] = None,
    output: options.Output = None,
    intervals: Annotated[
        bool,
        typer.Option(
            "--intervals", help="Also list long flows as they go on, with their counts so far."
        ),
    ] = False,
    rules: options.RuleFiles = None,
    only: options.Only = None,
    since: options.Since = None,
    until: options.Until = None,
    home: options.Home = None,
    host: options.Host = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
) -> None:
    """List the flows of captures, each as it ends."""
    from netwarden import eve, tables
    from netwarden.flows.export import to_columns, to_eve_flows

    pipeline = options.make_pipeline(config, assignments, rules=rules, home=home, host=host)
    chosen = choose_format(chosen, output)
    found = tables.in_slices(
        pipeline.flows(*captures, intervals=intervals, only=only or (), since=since, until=until)
    )
    inputs = [*captures, *(rules or ()), *filter(None, [config])]
    with open_output(output, inputs) as file, reading(pipeline, shown=not file.isatty()):
        refuse_binary_on_terminal(chosen, file)
        if chosen is DataFormat.EVE:
            for table in found:
                file.write(eve.encode_objects(to_eve_flows(table, pipeline.judge)))
        elif chosen is DataFormat.TABLE:
            _write_table((to_columns(each, pipeline.judge, hashed=False) for each in found), file)
        else:
            write = tables.write_csv if chosen is DataFormat.CSV else tables.write_parquet
            write((to_columns(each, pipeline.judge) for each in found), file)
    exit_if_incomplete(pipeline.summary)


def _write_table(chunks: Iterable[Columns], file: BinaryIO) -> None:
    """Write fixed columns as they come, since there may be millions of rows."""
    from netwarden.flows.export import timestamps

    for index, columns in enumerate(chunks):
        judged = "verdict" in columns
        verdicts = columns["verdict"] + " " + columns["rule"] if judged else ()
        rows = zip(
            [start[:23].replace("T", " ") for start in timestamps(columns["start"])],
            map("%.3f".__mod__, columns["duration"].tolist()),
            columns["proto"],
            map(_endpoint, columns["src_ip"], columns["src_port"].tolist()),
            map(_endpoint, columns["dest_ip"], columns["dest_port"].tolist()),
            (columns["pkts_toserver"] + columns["pkts_toclient"]).tolist(),
            (columns["bytes_toserver"] + columns["bytes_toclient"]).tolist(),
            columns["state"],
            map(functools.cache(printable), verdicts) if judged else itertools.repeat(""),
            strict=False,
        )
        heads = [] if index else [(*_HEADS, "verdict" if judged else "")]
        lines = [(_LINE % row).rstrip() for row in itertools.chain(heads, rows)]
        file.write("\n".join([*lines, ""]).encode())


def _endpoint(address: str, port: int) -> str:
    if not port:
        return address
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
