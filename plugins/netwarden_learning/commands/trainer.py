"""What the two `train` commands do alike: guard the output, show progress, heed Ctrl-C."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import typer

from netwarden.cli.output import on_interrupt, progress
from netwarden.errors import NetwardenError
from netwarden.storage import refuse_overwriting
from netwarden.text import counted
from netwarden_learning.encoding import Columns
from netwarden_learning.labelled.inputs import Inputs
from netwarden_learning.models import why_not_for_packets

log = logging.getLogger(__name__)


class Trainer:
    """One run of a `train` command. A wrong output is refused before any work."""

    def __init__(self, inputs: Inputs, output: Path, config: Path | None = None) -> None:
        refuse_overwriting(output, [*inputs.paths, *filter(None, [config])])
        if output.is_dir() or not os.access(output.resolve().parent, os.W_OK):
            raise NetwardenError(f"cannot write {output}: name a file in a folder that is writable")
        self._inputs, self._output = inputs, output
        self._done, self._total, self._interrupted = 0, 0, False

    @contextlib.contextmanager
    def training(self, rows: int) -> Iterator[None]:
        with on_interrupt(self._interrupt), progress("Training", lambda: (self._done, self._total)):
            log.info("training on %s; Ctrl-C keeps the best model so far", counted(rows, "row"))
            yield

    def go_on(self, done: int, total: int) -> bool:
        self._done, self._total = done, total
        return not self._interrupted

    def conclude(self, plugin: str, columns: Columns, outcome: str) -> None:
        """Say what was written. The exit status is 1 if the model saw less than it was meant to."""
        if self._interrupted:
            log.warning(
                "interrupted at step %d of %d; kept the best model", self._done, self._total
            )
        log.info("wrote %s: %s, %s", self._output, counted(len(columns), "feature"), outcome)
        if reason := why_not_for_packets(columns):
            log.info("it is for `netwarden evaluate` and not for traffic, since %s", reason)
        else:
            log.info("use it with --set %s.model=%s", plugin, self._output)
        if self._interrupted or not self._inputs.complete:
            raise typer.Exit(1)

    def _interrupt(self) -> None:
        self._interrupted = True
