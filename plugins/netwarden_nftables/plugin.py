"""The hooks. They do nothing, and import nothing, unless the run enforces."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import msgspec

from netwarden import Settings, hookimpl

if TYPE_CHECKING:
    from netwarden import Action, Alert, Batch, Context
    from netwarden_nftables.enforcer import Enforcer

Port = Annotated[int, msgspec.Meta(ge=1, le=0xFFFF)]


class NftablesSettings(Settings, frozen=True):
    # Kept by a limited address, over TCP and UDP, for a service that is needed too seldom to learn.
    keep_ports: tuple[Port, ...] = ()
    # How long a service counts as in use after its last client: monthly jobs keep theirs.
    service_days: Annotated[float, msgspec.Meta(gt=0, le=3650)] = 35


class Nftables:
    def __init__(self) -> None:
        self._enforcer: Enforcer | None = None

    @hookimpl
    def settings(self) -> type[Settings]:
        return NftablesSettings

    @hookimpl
    def start(self, settings: NftablesSettings, context: Context) -> None:
        if context.enforce:
            from netwarden_nftables.enforcer import Enforcer

            self._enforcer = Enforcer(context, settings.keep_ports, settings.service_days)

    @hookimpl
    def detect(self, batch: Batch) -> list[Alert]:
        return self._enforcer.observe(batch) if self._enforcer else []

    @hookimpl
    def enforce(self, action: Action) -> bool | None:
        return self._enforcer.enforce(action) if self._enforcer else None

    @hookimpl
    def finish(self) -> None:
        if self._enforcer:
            enforcer, self._enforcer = self._enforcer, None
            enforcer.close()
