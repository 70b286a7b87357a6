"""The core's own sections of the settings."""

from collections.abc import Iterable, Mapping
from typing import Any

from netwarden.addresses import Networks
from netwarden.errors import UsageError
from netwarden.flows.settings import FlowSettings
from netwarden.live.settings import WatchSettings
from netwarden.response.merging import AlertSettings
from netwarden.response.settings import ResponseSettings
from netwarden.response.silence import Silences
from netwarden.series import SeriesSettings
from netwarden.settings import Settings, parse_section, suggestion
from netwarden.site import PRIVATE, Site


class SiteSettings(Settings, frozen=True):
    """The section `site`."""

    home: tuple[str, ...] = ()  # our networks; if none are given, the private ranges
    host: tuple[str, ...] = ()  # the firewall's own addresses

    def to_site(self) -> Site:
        return Site(Networks(self.home) or PRIVATE, Networks(self.host))


class PluginSettings(Settings, frozen=True):
    """The section `plugins`."""

    disable: tuple[str, ...] = ()


class CoreSettings(Settings, frozen=True):
    site: SiteSettings = SiteSettings()
    plugins: PluginSettings = PluginSettings()
    flows: FlowSettings = FlowSettings()
    alerts: AlertSettings = AlertSettings()
    response: ResponseSettings = ResponseSettings()
    series: SeriesSettings = SeriesSettings()
    watch: WatchSettings = WatchSettings()


def parse_core(given: Mapping[str, Any]) -> CoreSettings:
    """Check the core's sections, down to the addresses in them."""
    usual = CoreSettings()
    sections = {
        name: parse_section(name, given[name], type(getattr(usual, name)))
        for name in CoreSettings.__struct_fields__
        if name in given
    }
    settings = CoreSettings(**sections)
    settings.site.to_site()
    Networks(settings.response.allow)
    Silences(settings.alerts.silence)
    return settings


def refuse_unknown_sections(given: Iterable[str], plugins: Iterable[str]) -> None:
    known = {*CoreSettings.__struct_fields__, *plugins}
    for name in given:
        if name not in known:
            raise UsageError(f"no section {name} in the settings{suggestion(name, known)}")
