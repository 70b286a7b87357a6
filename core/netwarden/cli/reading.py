"""What the commands that read captures do alike."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import typer

from netwarden.cli.options import DataFormat
from netwarden.cli.output import on_interrupt, progress
from netwarden.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from netwarden.pipeline import Pipeline
    from netwarden.summary import Summary

log = logging.getLogger(__name__)

_BY_SUFFIX = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], DataFormat.EVE),
    ".csv": DataFormat.CSV,
    ".parquet": DataFormat.PARQUET,
}
# Text under one of these names would pass for what it is not.
_NOT_WRITTEN = {
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".tsv"], "a spreadsheet opens a .csv"),
    **dict.fromkeys([".html", ".htm", ".pdf"], "`replay --report` writes a page"),
    **dict.fromkeys([".pcap", ".pcapng"], "`replay --evidence` writes packets"),
    **dict.fromkeys([".gz", ".zst", ".xz", ".zip"], "pipe the output through a compressor"),
}


def choose_format(chosen: DataFormat | None, output: Path | None) -> DataFormat:
    """Return the format that was asked for, by the option or else by the output's extension."""
    suffix = output.suffix.lower() if output else ""
    if not chosen and suffix in _NOT_WRITTEN:
        raise UsageError(f"--output writes no {suffix} file; {_NOT_WRITTEN[suffix]}")
    return chosen or _BY_SUFFIX.get(suffix, DataFormat.TABLE)


def refuse_binary_on_terminal(chosen: DataFormat, file: BinaryIO) -> None:
    if chosen is DataFormat.PARQUET and file.isatty():
        raise UsageError("Parquet is not for a terminal; add --output FILE.parquet")


@contextlib.contextmanager
def reading(pipeline: Pipeline, *, shown: bool = True) -> Iterator[None]:
    """Show the pipeline's progress through its captures, and let Ctrl-C end them early."""

    def measure() -> tuple[float, float | None]:
        return (pipeline.captures.done, pipeline.captures.size) if pipeline.captures else (0, None)

    with on_interrupt(pipeline.stop), progress("Reading", measure, shown):
        yield


def exit_if_incomplete(summary: Summary, status: int = 0) -> None:
    """Say what is missing from the result, and end with status 1 or with the one given."""
    failed = tuple(f"plugin {plugin.name} " for plugin in summary.plugins if plugin.failures)
    for problem in summary.problems:
        if not problem.startswith(failed):  # those were named as they failed
            log.warning("%s", problem)
    if status or not summary.complete:
        raise typer.Exit(status or 1)
