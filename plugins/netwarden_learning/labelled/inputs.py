"""Read what the user names on the command line: tables, captures, folders and manifests."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from netwarden import NetwardenError, UsageError, is_capture
from netwarden.cli.output import on_interrupt, progress
from netwarden_learning.labelled import manifests
from netwarden_learning.labelled.examples import Examples, Wanted, join
from netwarden_learning.labelled.labels import NORMAL
from netwarden_learning.labelled.manifests import Entry
from netwarden_learning.labelled.tables import read_table

if TYPE_CHECKING:
    from netwarden import Pipeline
    from netwarden_learning.labelled.captures import CaptureReader

log = logging.getLogger(__name__)

_UNLABELLED = ""


class Inputs:
    """Each is a table, a manifest or its folder, a capture or a folder of them, or KIND=CAPTURE."""

    def __init__(
        self, names: Sequence[str], wanted: Wanted, pipeline: Pipeline | None = None
    ) -> None:
        listed = manifests.Manifests()
        self._sources = [source for name in names for source in _sources(name, listed)]
        self._wanted = wanted
        self._captures: CaptureReader | None = None
        if any(isinstance(source, Entry) for source in self._sources):
            from netwarden_learning.labelled import captures  # loads compiled code

            self._captures = captures.CaptureReader(pipeline, wanted)
            # Beside captures, a table is of use only for the features that they have too.
            self._wanted = wanted._replace(for_replay=True)
        self._stopped = threading.Event()
        self._done = 0
        paths = [each.path if isinstance(each, Entry) else each for each in self._sources]
        self.paths = [*paths, *map(Path, names), *listed.paths]  # what no output may replace

    @property
    def complete(self) -> bool:
        """Whether every input was read to its end."""
        return not self._problems and not self._stopped.is_set()

    def read(self) -> Examples:
        """Read them all, or as many as were read when Ctrl-C came."""
        parts = []
        with on_interrupt(self._stop), progress("Reading", self._progress):
            for source in self._sources:
                parts.append(self._read(source))
                self._done += 1
                if self._stopped.is_set():
                    log.warning("interrupted; going on with what has been read")
                    break
        for problem in dict.fromkeys(self._problems):
            log.warning("%s", problem)
        return join(parts)

    @property
    def _problems(self) -> list[str]:
        return self._captures.problems if self._captures else []

    def _read(self, source: Entry | Path) -> Examples:
        if isinstance(source, Path):
            return read_table(source, self._wanted)
        assert self._captures
        if source.kind != _UNLABELLED:
            return self._captures.read(source, screened=False)
        if not self._wanted.unlabelled_is_normal:
            raise UsageError(
                f"{source.path} has no label; write normal={source.path} or KIND={source.path}, "
                f"or list it in a {manifests.NAME}"
            )
        return self._captures.read(source._replace(kind=NORMAL), screened=True)

    def _stop(self) -> None:
        self._stopped.set()
        if self._captures:
            self._captures.pipeline.stop()

    def _progress(self) -> tuple[float, float]:
        captures = self._captures.pipeline.captures if self._captures else None
        part = captures.done / captures.size % 1 if captures and captures.size else 0
        return self._done + part, len(self._sources)


def _sources(name: str, listed: manifests.Manifests) -> Iterator[Entry | Path]:
    path = Path(name)
    if not path.exists() and (labelled := re.fullmatch(r"([\w -]+)=(.+)", name)):
        yield Entry(Path(labelled[2]).expanduser(), manifests.to_kind(labelled[1]))
    elif manifests.is_manifest(manifest := path / manifests.NAME if path.is_dir() else path):
        yield from listed.read(manifest)
    elif name == "-" or path.is_dir() or _is_capture(path):
        yield from listed.entries_at(path) or [Entry(path, _UNLABELLED)]
    else:
        yield path


def _is_capture(path: Path) -> bool:
    if not path.exists():
        raise NetwardenError(f"cannot read {path}: there is no such file")
    # A look into a pipe would use up its first bytes.
    return path.is_file() and is_capture(path)
