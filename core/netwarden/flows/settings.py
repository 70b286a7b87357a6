"""The section `flows` of the settings."""

from typing import Annotated

import msgspec

from netwarden.settings import Count, Seconds, Settings


class FlowSettings(Settings, frozen=True):
    capacity: Count = 262_144  # at 290 bytes each
    # Between the records of a long flow. Each open flow is visited this often.
    interval: Annotated[float, msgspec.Meta(ge=1, le=1e9)] = 30
    unanswered_timeout: Seconds = 10  # longer than clients wait between their first retries
    timeout: Seconds = 60  # longer than the keep-alives that hold a NAT open for UDP
    tcp_timeout: Seconds = 600  # as in Suricata
    closed_timeout: Seconds = 2  # for packets that were under way at the close
