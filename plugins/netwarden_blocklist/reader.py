"""Turn a blocklist's text into entries, or into an error that names the line."""

import re
from pathlib import Path

import numpy as np

from netwarden import NetwardenError
from netwarden.records import Records
from netwarden.text import printable
from netwarden_blocklist import scanning
from netwarden_blocklist.layouts import Layout, to_plain
from netwarden_blocklist.segments import runs_backwards

MOST_ENTRIES, MOST_LINES = 10_000_000, 20_000_000
_SHOWN = 60  # characters of a line in a message

_FAULTS = {
    scanning.NO_ADDRESS: "expected an IP address, a network or a range",
    scanning.BAD_PREFIX: "the prefix length or netmask is wrong",
    scanning.BAD_RANGE: "a range must end in a whole address of the same family",
    scanning.BACKWARDS: "the range ends before it starts",
    scanning.TRAILING: "the address runs on into other text",
    scanning.SEVERAL: "two networks; give each a line",
    scanning.TOO_MANY: f"there are more entries than the limit of {MOST_ENTRIES:,}",
}
_HOSTS_FILE = re.compile(r"\s*(0\.0\.0\.0|127\.0\.0\.1)[ \t]+(localhost|[\w.-]+\.[a-z])")
_RANGE_COLUMNS = re.compile(r"(start|first|from|begin).*(end|last|to|stop)", re.IGNORECASE)


def read_entries(path: Path, text: str, layout: Layout) -> tuple[Records, list[str]]:
    """Return rows of `scanning.ENTRY`, and what had to be assumed."""

    def fault(line: int, cause: str) -> NetwardenError:
        found = re.match(rf"(?:.*+\n){{{line - 1}}}+\s*(.{{0,{_SHOWN}}})", text)
        shown = printable(found[1].rstrip() if found else "")
        return NetwardenError(f"{path}, line {line}: {cause}: {shown}")

    if _HOSTS_FILE.match(text, layout.offset):
        raise fault(layout.first_line, "this is a hosts file, which lists names and no addresses")
    most_lines = MOST_ENTRIES if layout.extract else MOST_LINES  # extracting is the slow part
    if text.count("\n") > most_lines:
        raise NetwardenError(f"{path} has more than the limit of {most_lines:,} lines")
    data = np.frombuffer((to_plain(text, layout) + scanning.PADDING).encode(), np.uint8)
    room = np.empty(min(int(np.count_nonzero(data == ord("\n"))), MOST_ENTRIES), scanning.ENTRY)
    count, line, cause = scanning.scan(data, layout.first_line, room, np.zeros(8, np.int64))
    if cause != scanning.FINE:
        raise fault(line, _FAULTS[cause])
    entries = room[:count]
    assumed = [
        f"This line is taken for a heading: {each.strip()[:_SHOWN]}" for each in layout.headings
    ]
    pairs = entries.take(paired := np.flatnonzero(entries["paired"]))
    if len(pairs) and not _are_ranges(pairs, layout.headings):
        if not layout.headings:
            raise fault(pairs["line"][0], "two addresses; write FIRST-LAST, or give each a line")
        entries["high_hi"][paired], entries["high_lo"][paired] = pairs["low_hi"], pairs["low_lo"]
        assumed.append("Only the first address of each line is taken to be listed.")
    elif len(backwards := pairs["line"][runs_backwards(pairs)]):
        raise fault(backwards[0], _FAULTS[scanning.BACKWARDS])
    return entries, assumed


def _are_ranges(pairs: Records, headings: list[str]) -> bool:
    """Tell whether two columns make a range: by their names, or as in DShield's list."""
    if headings and _RANGE_COLUMNS.search(headings[-1][:200]):
        return True
    whole_blocks = (pairs["low_lo"] & 0xFF == 0) & (pairs["high_lo"] & 0xFF == 0xFF)
    netmasks = pairs["high_lo"] & 0xFF00_0000 == 0xFF00_0000
    return bool((whole_blocks & ~netmasks).all())
