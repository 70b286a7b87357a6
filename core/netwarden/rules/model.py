"""Ordered rules over addresses, ports and protocol."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.batch import Flows
from netwarden.records import ACCEPT, IPV4_PREFIX, Records
from netwarden.site import Site

# The columns that a lookup reads. Flow and packet records have them too.
HEADER = np.dtype(
    [
        ("src_hi", "u8"), ("src_lo", "u8"), ("dest_hi", "u8"), ("dest_lo", "u8"),
        ("src_port", "u2"), ("dest_port", "u2"), ("proto", "u1"),
    ],
    align=True,
)  # fmt: skip

# The headers of one family from `low` to `high`, both included, in each of the five fields.
# An IPv6 box never holds a mapped IPv4 address. One rule may have several boxes, one after another.
BOX = np.dtype([("low", HEADER), ("high", HEADER), ("rule", "i4"), ("version", "u1")], align=True)

# The addresses from `low` to `high`, both included. IPv4 is mapped, as in every column.
RANGE = np.dtype(
    [("low_hi", "u8"), ("low_lo", "u8"), ("high_hi", "u8"), ("high_lo", "u8"), ("version", "u1")],
    align=True,
)

# lookup(rules, headers, start) is the `classify` hook.
Lookup = Callable[["Rules", Records, NDArray[np.int32] | None], NDArray[np.int32]]


def open_boxes(count: int, version: int) -> Records:
    """Return boxes that hold every header of one family, for a reader to narrow."""
    box = np.zeros(1, BOX)
    box["version"] = version
    for column in HEADER.names or ():
        box["high"][column] = np.iinfo(HEADER[column]).max
    if version == 4:
        for end in "src", "dest":
            box["high"][f"{end}_hi"] = 0
            box["low"][f"{end}_lo"], box["high"][f"{end}_lo"] = (
                IPV4_PREFIX,
                IPV4_PREFIX | 0xFFFF_FFFF,
            )
    return box.repeat(count)


class Judgement(NamedTuple):
    rule: NDArray[np.int32]  # the rule that decided each flow, or -1
    verdict: NDArray[np.uint8]
    passed: NDArray[np.int64] | None = None  # by rule, the flows that it matched and did not decide


class Rules:
    """The rules of one file, where the first match decides.

    A reader whose rules say more than boxes can, such as a firewall's, overrides `judge`.
    """

    unmatched = ACCEPT  # the verdict on a flow that no rule matches
    expects_hits = True  # so a rule that is never hit is worth naming, unlike a blocklist's entry

    def __init__(
        self, path: Path, boxes: Records, lines: NDArray[np.int32], verdicts: NDArray[np.uint8]
    ) -> None:
        self.path = path
        self._boxes = boxes
        self.lines = lines  # by rule
        self.verdicts = verdicts  # by rule
        self.assumptions: list[str] = []  # sentences on what the file leaves open, for the summary

    @property
    def boxes(self) -> Records:
        """Rows of `BOX`, in the order in which they are tried."""
        return self._boxes

    @property
    def uses_boxes(self) -> bool:
        """Whether flows are judged by one lookup in `boxes`, so that a tree of them is of use."""
        return type(self).judge is Rules.judge

    def __len__(self) -> int:
        return len(self.lines)

    def describe(self, rule: int) -> str:
        """Return the rule in words."""
        return f"line {self.lines[rule]}"

    def place(self, rule: int) -> tuple[Path, int]:
        """Return the rule's file and line."""
        return self.path, int(self.lines[rule])

    def blocked_ranges(self) -> Records:
        """Return the addresses that are banned outright, as sorted, disjoint rows of `RANGE`.

        Only a blocklist has any. Whoever enforces them still has to spare the site's own.
        """
        return np.zeros(0, RANGE)

    def judge(self, flows: Flows, lookup: Lookup, site: Site) -> Judgement:
        """Decide flows by their OPENED records, which last only as long as the call."""
        box = lookup(self, flows.array, None)
        rule, verdict = self._outcomes
        return Judgement(rule.take(box), verdict.take(box))

    @cached_property
    def _outcomes(self) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """Each box's rule and verdict, and last those of a miss, which is -1."""
        rule = self.boxes["rule"]
        return np.append(rule, np.int32(-1)), np.append(
            self.verdicts[rule], np.uint8(self.unmatched)
        )
