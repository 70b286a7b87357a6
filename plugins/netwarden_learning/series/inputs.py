"""Read a series from whatever the user names: a capture, an EVE log, or a table."""

import codecs
import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from xopen import xopen

from netwarden import NetwardenError, UsageError
from netwarden.series import PACKETS, SeriesSettings
from netwarden.settings import parse_section
from netwarden_learning.series.table import Hints, read_table
from netwarden_learning.series.timeline import Timeline

HEAD = 512  # bytes; a capture's header has a NUL within them


def read_series(
    source: str, hints: Hints, settings: Mapping[str, Any]
) -> tuple[Timeline, list[str]]:
    """Return the series in a file, a folder of captures or `-`, and what could not be read."""
    section = parse_section("series", settings.get("series", {}), SeriesSettings)
    step = hints.step_seconds or (section.step_seconds if _sets_step(settings) else None)
    with _as_file(source) as path:
        try:
            head = b"\0" if path.is_dir() else _head(path)
            if b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                from netwarden_learning.series.capture import read_capture

                return read_capture(path, hints.series or PACKETS, step, settings)
            if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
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


def _sets_step(settings: Mapping[str, Any]) -> bool:
    return "step_seconds" in settings.get("series", {})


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


def _head(path: Path) -> bytes:
    try:
        with xopen(path, "rb", threads=0) as file:
            return bytes(file.read(HEAD))
    except Exception as error:  # each decompressor has errors of its own
        raise NetwardenError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
