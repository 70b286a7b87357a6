"""What the detectors write in while packets go by: clues for the tallies, and short memos.

The notebook is a single record, because numba compiles a call with one pointer much faster than a
call with many arrays.
"""

import secrets
import zlib
from typing import Any

import numpy as np

from netwarden.jit import inner
from netwarden.machine import clear, fold_multiply, prefetch
from netwarden.records import SECOND, Records
from netwarden_behaviour.ports import port_roles

# The kinds of clue. numba would compile a function again for each plain integer passed to it.
KINDS = 12
(
    PORT_SCAN, HOST_SWEEP,
    SYN_FLOOD, UDP_FLOOD, ICMP_FLOOD, AMPLIFICATION,
    SLOW_HTTP, BRUTE_FORCE, BEACONING, DNS_TUNNEL, DGA, ARP_SPOOF,
) = np.arange(KINDS)  # fmt: skip

# Each row of kinds above has a page, and a tally with tables of its own. So the many keys that a
# sweep or a flood brings cannot push out those of a slow guesser.
PAGES = 3
PROBING, FLOODING, CONDUCT = range(PAGES)
PAGE_OF = np.array([PROBING] * 2 + [FLOODING] * 4 + [CONDUCT] * 6)
LINES = 12_000  # clues on a page
_SPARE_LINES = 64  # more than one packet can fill
_MEMOS = 1 << 16
_SOURCES = 1 << 20
_NEWCOMERS_A_SECOND = 100
_RETURNED = 1 << 15
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_OFFSET = np.uint64(0xD6E8FEB86659FD93)

# `src` is the suspect and `dest` its target.
CLUE = np.dtype(
    [
        ("time", "i8"),
        ("key", "u8"),  # whose account it goes to
        ("item", "u8"),  # where a tally counts distinct things: which one, within that key
        *((name, "u8") for name in ("src_hi", "src_lo", "dest_hi", "dest_lo")),
        ("flow", "i8"),
        ("began", "i8"),  # the act that it is a clue to
        ("ended", "i8"),  # earlier than `time` for a probe that we waited on
        ("mac", "i8"),
        ("weight", "f4"),  # 1 is a clear sign of attack; below 0 it speaks for the suspect
        ("amount", "i4"),  # is summed: bytes, or what the detector says
        ("row", "i4"),  # of its DNS message
        ("column", "u1"),  # where the domain starts in that message's name
        ("port", "u2"),
        ("proto", "u1"),
        ("kind", "u1"),
        ("sign", "u1"),  # what was seen, in the detector's own codes
    ],
    align=True,
)

MEMO = np.dtype([("topic", "u8"), ("time", "i8"), ("value", "i8"), ("other", "i8")])

RHYTHMS = 1 << 16
RHYTHM = np.dtype(  # of a client's calls to a server, for `beaconing`
    [
        ("pair", "u8"),
        ("heard", "i8"),
        ("checked_in", "i8"),
        ("period", "f4"),  # seconds
        ("fits", "u1"),  # how many odd gaps the period will outlast
        ("counted", "?"),
        ("web", "?"),
    ],
    align=True,
)

NOTEBOOK = np.dtype(
    [
        ("secret", "u8"),  # goes into the keys, so nobody can aim at another's
        ("full", "i8"),
        ("second", "i8"),  # in which `newcomers` were counted
        ("newcomers", "i8"),
        ("written", "i8", (PAGES,)),
        ("roles", "u1", (1 << 16,)),  # of each port
        ("sources", "u2", (_SOURCES,)),
        ("rhythms", RHYTHM, (RHYTHMS,)),
        ("memos", MEMO, (_MEMOS,)),
        ("clues", CLUE, (PAGES, LINES)),
        # The clues' columns as a keyed table takes them, filled in by `close`
        ("keys", "u8", (PAGES, LINES, 1)),
        ("items", "u8", (PAGES, LINES, 1)),
        ("times", "i8", (PAGES, LINES)),
        ("opens", "u1", (PAGES, LINES)),  # it may open a case
    ],
    align=True,
)


def new_notebook() -> Records:
    notebooks = np.zeros(1, NOTEBOOK)
    notebooks["secret"], notebooks["roles"] = secrets.randbits(64), port_roles()
    return notebooks


@inner
def scramble(digest: Any) -> Any:
    """Make every bit of a digest depend on all that went into it."""
    return fold_multiply(digest ^ _OFFSET, _SCRAMBLE)


@inner
def blend(digest: Any, value: Any) -> Any:
    """Take one more unsigned number into a digest."""
    return scramble(digest) + value


@inner
def source_of(packet: Any) -> Any:
    return blend(packet.src_hi, packet.src_lo)


@inner
def target_of(packet: Any) -> Any:
    return blend(packet.dest_hi, packet.dest_lo)


@inner
def write_clue(notebook: Any, kind: Any, packet: Any, weight: float) -> Any:
    """Return a new clue against the packet's sender, for the caller to file."""
    page = PAGE_OF[kind]
    line = notebook.written[page]
    notebook.written[page] = line + 1
    notebook.full |= line >= LINES - _SPARE_LINES
    clue = notebook.clues[page, line]
    clue.time = clue.began = clue.ended = packet.time
    clue.src_hi, clue.src_lo, clue.mac = packet.src_hi, packet.src_lo, packet.src_mac
    clue.dest_hi, clue.dest_lo, clue.port = packet.dest_hi, packet.dest_lo, packet.dest_port
    clue.flow, clue.proto, clue.amount = packet.flow, packet.proto, packet.length
    clue.kind, clue.weight, clue.sign = kind, weight, 0
    return clue


@inner
def turn_round(clue: Any, packet: Any) -> None:
    """Make it a clue about the packet's receiver, to whom the packet is an answer."""
    clue.src_hi, clue.src_lo, clue.mac = packet.dest_hi, packet.dest_lo, packet.dest_mac
    clue.dest_hi, clue.dest_lo, clue.port = packet.src_hi, packet.src_lo, packet.src_port


@inner
def file_under(notebook: Any, clue: Any, who: Any, where: Any, item: Any) -> None:
    """Key a clue by two 64-bit numbers. A third tells its item from the key's others."""
    clue.key = blend(blend(notebook.secret, who), where)
    clue.item = item


@inner
def file_under_victim(notebook: Any, clue: Any) -> None:
    clue.key = blend(blend(notebook.secret, clue.dest_hi), clue.dest_lo)


@inner
def file_under_service(notebook: Any, clue: Any, item: Any) -> None:
    """Key a clue by its client, server and port."""
    file_under(notebook, clue, blend(source_of(clue), np.uint64(clue.port)), target_of(clue), item)


@inner
def turn_pages(notebook: Any) -> None:
    notebook.full = 0
    for page in range(PAGES):
        notebook.written[page] = 0


@inner
def close(notebook: Any) -> None:
    """Make the pages ready for the tallies."""
    for page in range(PAGES):
        for line in range(notebook.written[page]):
            clue = notebook.clues[page, line]
            notebook.keys[page, line, 0] = key = blend(clue.key, np.uint64(clue.kind))
            notebook.items[page, line, 0] = key ^ clue.item
            notebook.times[page, line] = clue.time
            # What a host did before speaks for it, where there are few such clues.
            notebook.opens[page, line] = clue.weight > 0 or page == CONDUCT


def heading(name: str) -> np.uint64:
    """Return the number that tells one kind of memo from the others."""
    return np.uint64(zlib.crc32(name.encode()))


@inner
def memo(notebook: Any, subject: Any, under: Any) -> Any:
    """Return the memo on a subject, blank if it is new. A memo lasts until another takes its place,
    so it may only hold what a detector can do without."""
    topic = scramble(blend(subject, under))
    found = notebook.memos[topic & np.uint64(_MEMOS - 1)]
    if found.topic != topic:
        clear(found)
        found.topic = topic
    return found


@inner
def _place_of(source: Any) -> tuple[Any, Any]:
    """Return where a source is marked as seen, and its mark."""
    digest = np.int64(scramble(source) >> np.uint64(1))
    return digest & (_SOURCES - 1), digest >> 48


@inner
def expect(notebook: Any, source: Any) -> None:
    """Start to load what `admits` will need."""
    prefetch(notebook.sources, _place_of(source)[0])


@inner
def admits(notebook: Any, source: Any, time: int) -> bool:
    """Return whether to keep count of a source. When new ones pour in, as forged ones do, a source
    has to come twice, so that a flood cannot push real offenders out of the tables."""
    place, mark = _place_of(source)
    held = notebook.sources[place]
    if held & ~_RETURNED == mark:
        notebook.sources[place] = mark | _RETURNED
        return True
    notebook.sources[place] = held & ~_RETURNED if held & _RETURNED else mark
    if time // SECOND != notebook.second:
        notebook.second, notebook.newcomers = time // SECOND, 0
    notebook.newcomers += 1
    return bool(notebook.newcomers <= _NEWCOMERS_A_SECOND)
