"""The hooks. A plugin implements any of them with `@hookimpl`, and names the arguments it wants.

A plugin is a module, an object, or a class that is instantiated without arguments for each run.
Implementations are called one by one: those marked `tryfirst`, the unmarked, then those marked
`trylast`, and by plugin name within each group. One that raises does not disturb the others.
The argument `settings` is always the plugin's own section.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import pluggy

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from pathlib import Path

    import numpy as np
    from numpy.typing import NDArray

    from netwarden.batch import Batch
    from netwarden.context import Context
    from netwarden.events import Action, Alert, Event, Forecast
    from netwarden.records import Records
    from netwarden.rules.model import Rules
    from netwarden.series import Measure, Samples
    from netwarden.settings import Settings
    from netwarden.summary import Summary

hookspec = pluggy.HookspecMarker("netwarden")
hookimpl = pluggy.HookimplMarker("netwarden")


@hookspec
def settings() -> type[Settings]:  # type: ignore[empty-body]
    """Return the class of this plugin's settings: the section that bears the plugin's name."""


@hookspec
def start(settings: Settings, context: Context) -> None:
    """Fires before a run's first packet. Set up the run's state here.

    A `NetwardenError` refuses the run, for a cause such as a model that cannot be read.
    """


@hookspec
def read_rules(path: Path, text: str, settings: Settings) -> Rules | None:
    """Fires for each rule file. Return its rules, or None if it is not in this plugin's format.

    The first result counts. Raise a `NetwardenError` with file and line for a malformed rule.
    It may fire without `start`, and so may `classify`.
    """


@hookspec
def classify(
    rules: Rules, headers: Records, start: NDArray[np.int32] | None, settings: Settings
) -> NDArray[np.int32] | None:
    """Return for each header the first of `rules.boxes` that holds it, or -1.

    `headers` has the columns of `rules.model.HEADER`, and may have more. Where `start` is given,
    boxes before it are passed over, so that a lookup goes on after a match that did not decide.
    The same `rules` object comes again and again: keep what you build. The first result counts.
    """


@hookspec
def detect(batch: Batch, alerts: Sequence[Alert], settings: Settings) -> Iterable[Alert] | None:
    """Fires for each batch, after its flows have their verdicts. Yield alerts.

    `alerts` are those that earlier plugins raised for this batch. Let one bear only on records
    later than its own time, and your results will not depend on where batches end.
    """


@hookspec
def measure(batch: Batch, settings: Settings) -> Iterable[Measure] | None:
    """Fires for each batch. Yield amounts to be summed into series of this plugin's own."""


@hookspec
def forecast(samples: Samples, settings: Settings) -> Iterable[Forecast | Alert] | None:
    """Fires when a series has new, finished samples. Yield forecasts, and alerts on surprises."""


@hookspec
def enforce(action: Action, settings: Settings) -> bool | None:
    """Fires for each action that the core has granted, if the run enforces.

    Return True once it is in force.
    """


@hookspec
def emit(event: Event, settings: Settings) -> None:
    """Fires for each event, in time order, after repeats have been merged."""


@hookspec
def finish(summary: Summary, settings: Settings) -> None:
    """Fires after a run's last event, also when the run was stopped. Save and release things."""


@hookspec
def export(
    summary: Summary, what: Literal["report", "evidence"], path: Path, settings: Settings
) -> bool | None:
    """Fires for `replay --report` and `--evidence`, once all is done. Return True if you wrote it.

    The runs may have been on other machines: pass what you collect through `summary.attachments`.
    """
