"""A firewall and intrusion-detection toolkit. Names load on first use, to keep start-up short."""

from typing import TYPE_CHECKING

from netwarden import lazy

if TYPE_CHECKING:
    from netwarden.batch import Batch, Flow, Flows, Packet, Packets
    from netwarden.capture.magic import is_capture
    from netwarden.context import Context
    from netwarden.errors import NetwardenError, UsageError
    from netwarden.events import Action, Alert, Event, Forecast, Severity, Stats
    from netwarden.hookspecs import hookimpl
    from netwarden.keyed import KeyedTable
    from netwarden.pipeline import Pipeline
    from netwarden.rules.loading import load_rules
    from netwarden.rules.model import Rules
    from netwarden.series import Measure, Samples
    from netwarden.settings import Settings
    from netwarden.site import Site
    from netwarden.summary import Summary

_HOMES = {
    "batch": ("Batch", "Flow", "Flows", "Packet", "Packets"),
    "capture.magic": ("is_capture",),
    "context": ("Context",),
    "errors": ("NetwardenError", "UsageError"),
    "events": ("Action", "Alert", "Event", "Forecast", "Severity", "Stats"),
    "hookspecs": ("hookimpl",),
    "keyed": ("KeyedTable",),
    "pipeline": ("Pipeline",),
    "rules.loading": ("load_rules",),
    "rules.model": ("Rules",),
    "series": ("Measure", "Samples"),
    "settings": ("Settings",),
    "site": ("Site",),
    "summary": ("Summary",),
}

__all__ = [
    "Action", "Alert", "Batch", "Context", "Event", "Flow", "Flows", "Forecast", "KeyedTable",
    "Measure", "NetwardenError", "Packet", "Packets", "Pipeline", "Rules", "Samples", "Settings",
    "Severity", "Site", "Stats", "Summary", "UsageError", "hookimpl", "is_capture", "load_rules",
]  # fmt: skip
__getattr__ = lazy.exports(__name__, _HOMES)
