"""Run one plugin alone."""

import os
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

from netwarden.batch import Batch
from netwarden.capture.frames import BATCH_PACKETS, Frames
from netwarden.capture.merge import Captures
from netwarden.events import Event, Stats
from netwarden.flows.settings import FlowSettings
from netwarden.flows.tracker import Tracker
from netwarden.pipeline import Pipeline
from netwarden.run import Run
from netwarden.testing.traffic import Traffic

Source = Traffic | str | os.PathLike[str]


def frames_of(traffic: Source, batch_size: int) -> Iterable[Frames]:
    if isinstance(traffic, Traffic):
        return traffic.in_batches(batch_size)
    return Captures([traffic], batch_size)


def open_alone(plugin: object, settings: Mapping[str, Any] | None = None, **options: Any) -> Run:
    """Start a run in which only this plugin sees traffic. Rule readers and classifiers stay."""
    pipeline = Pipeline(settings, **options)
    installed = metadata.entry_points(group="netwarden").names
    if not (isinstance(plugin, str) and plugin in installed):
        pipeline.register(plugin)
        plugin = list(pipeline.extra)[-1]
    chain = pipeline.chain()
    for other in chain.plugins.values():
        if other.name != plugin and not (
            pipeline.rules and {"read_rules", "classify"} & {*other.hooks}
        ):
            other.state, other.failures = "disabled", 0
    return pipeline.open(chain=chain)


def finish_alone(run: Run) -> list[Event]:
    events = [event for event in run.finish() if not isinstance(event, Stats)]
    for plugin in run.chain.plugins.values():
        if plugin.failures:
            raise AssertionError(f"plugin {plugin.name} failed: {plugin.error}")
    return events


def drive(
    plugin: object,
    traffic: Source,
    settings: Mapping[str, Any] | None = None,
    *,
    batch_size: int = BATCH_PACKETS,
    **options: Any,
) -> list[Event]:
    """Return the alerts, actions and forecasts of one plugin. If it fails, this raises.

    `plugin` is an installed plugin's name, or what `Pipeline.register` takes. `traffic` may be a
    capture. `settings` and `options` are those of `Pipeline`.
    """
    run = open_alone(plugin, settings, **options)
    events = [event for frames in frames_of(traffic, batch_size) for event in run.process(frames)]
    return events + finish_alone(run)


def batches(traffic: Source, batch_size: int = BATCH_PACKETS, **flow_settings: Any) -> list[Batch]:
    """Return the batches that `detect` would be given."""
    tracker = Tracker(FlowSettings(**flow_settings))
    found = [
        each.batch for frames in frames_of(traffic, batch_size) for each in tracker.track(frames)
    ]
    return found + [each.batch for each in tracker.finish()]
