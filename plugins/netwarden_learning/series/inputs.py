"""Read a series from whatever the user names: a capture, an EVE log, or a table."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from netwarden import NetwardenError, UsageError, is_capture
from netwarden.series import PACKETS, SeriesSettings
from netwarden.settings import parse_section
from netwarden_learning import files
from netwarden_learning.series.table import Hints, read_table
from netwarden_learning.series.timeline import Timeline


def read_series(
    source: str, hints: Hints, settings: Mapping[str, Any]
) -> tuple[Timeline, list[str]]:
    """Return the series in a file, a folder of captures or `-`, and what could not be read."""
    given = settings.get("series", {})
    section = parse_section("series", given, SeriesSettings)
    step = hints.step_seconds or (section.step_seconds if "step_seconds" in given else None)
    with _as_file(source) as path:
        try:
            if path.is_dir() or is_capture(path):
                from netwarden_learning.series.capture import read_capture

                return read_capture(path, hints.series or PACKETS, step, settings)
            if files.head(path).decode("utf-8-sig", "replace").lstrip().startswith("{"):
                from netwarden_learning.series.eve import read_eve

                return read_eve(path, hints.series, step, section), []
            return read_table(path, hints), []
        except UsageError:
            raise
        except NetwardenError as error:
            name = "standard input" if source == "-" else source
            cause = str(error).replace(str(path), name, 1)
            named = cause.startswith((f"{name} ", f"{name}:", f"cannot read {name}"))
            raise NetwardenError(cause if named else f"{name}: {error}") from error


@contextlib.contextmanager
def _as_file(source: str) -> Iterator[Path]:
    """Yield a path that can be read more than once, which a pipe cannot."""
    path = Path(source)
    if source != "-" and not path.is_fifo():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            copy.open("wb") as file,
            path.open("rb") if source != "-" else contextlib.nullcontext(sys.stdin.buffer) as pipe,
        ):
            shutil.copyfileobj(pipe, file)
        yield copy
