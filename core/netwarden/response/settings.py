"""The section `response` of the settings, and the limits that no setting changes."""

from netwarden.settings import Count, Seconds, Settings

FIRST_SECONDS = 600
LONGEST_SECONDS = 86_400
MEMORY_SECONDS = 7 * LONGEST_SECONDS  # a block makes the next one longer for this long


class ResponseSettings(Settings, frozen=True):
    allow: tuple[str, ...] = ()  # addresses and networks that are never acted against
    # Long enough to spoil an attack, and short enough to sit out.
    first_seconds: Seconds = FIRST_SECONDS
    growth: Count = 4  # each further block lasts this many times longer, up to a day
    web_ports: tuple[int, ...] = (80, 443, 8080, 8443)  # a source here may be a CDN's
    limits_a_minute: Count = 100  # more new offenders than this are forged, whatever they do
