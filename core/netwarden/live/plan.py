"""What a live run is made from."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, Self

import msgspec

from netwarden.chain import Chain
from netwarden.config import CoreSettings
from netwarden.live.settings import WatchSettings
from netwarden.rules.model import Rules
from netwarden.run import Run

_ADOPTED_IN_PLACE = ("watch", "response", "site")  # a change elsewhere starts a new run


class Runnable(Protocol):
    """What a watch needs of a `netwarden.Pipeline`."""

    given: dict[str, Any]
    settings: CoreSettings
    enforce: bool
    stopping: threading.Event
    run: Run | None

    def chain(self) -> Chain: ...
    def load_rules(self, chain: Chain) -> tuple[Rules, ...]: ...
    def open(self, inputs: Iterable[str], **facts: Any) -> Run: ...


class Plan(NamedTuple):
    """A pipeline whose settings and rules have been read and found good."""

    pipeline: Runnable
    rules: tuple[Rules, ...]
    settings: WatchSettings

    @classmethod
    def of(cls, pipeline: Runnable, capture_filter: str | None) -> Self:
        settings = pipeline.settings.watch
        if capture_filter is not None:
            settings = msgspec.structs.replace(settings, filter=capture_filter)
        return cls(pipeline, tuple(pipeline.load_rules(pipeline.chain())), settings)

    def lasting(self) -> dict[str, Any]:
        return {
            name: part
            for name, part in self.pipeline.given.items()
            if name not in _ADOPTED_IN_PLACE
        }
