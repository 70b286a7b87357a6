"""What a plugin may know about the run that it is part of."""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from netwarden.site import Site

if TYPE_CHECKING:
    from netwarden.events import Action
    from netwarden.rules.model import Rules


@dataclass
class Context:
    """The facts of one run, given to `start`."""

    site: Site = field(default_factory=Site)
    inputs: tuple[str, ...] = ()  # the captures, or the interfaces in the order of their indexes
    live: bool = False
    enforce: bool = False
    reporting: bool = False  # a report will be exported, so collect for it
    rules: tuple[Rules, ...] = ()
    flow_slots: int = 0  # the flow table's capacity, for arrays indexed by a flow's `slot`
    # Add to a count, such as what a table evicted, and it shows in the run's statistics.
    counts: Counter[str] = field(default_factory=Counter)
    # One line a topic for the end of the summary, such as "negsel": "still learning".
    notes: dict[str, str] = field(default_factory=dict)
    # An enforcer appends the actions that it remembers from earlier runs, and those that the user
    # takes meanwhile, so that the core knows of them. Any thread may append.
    reported: deque[Action] = field(default_factory=deque)
