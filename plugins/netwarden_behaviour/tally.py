"""Sum clues by key, and report the keys that reach their detector's threshold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.keyed import KeyedTable
from netwarden.machine import clear, copy, prefetch
from netwarden.records import SECOND, Records
from netwarden_behaviour.notebook import CLUE, FLOODING, KINDS, LINES, scramble

NEVER = (1 << 63) - 1
CITED = 16  # the latest flows of a case
SAMPLED = 32  # clues, drawn evenly from a whole case
_AHEAD = 8  # clues
_ITEMS_A_KEY = 4
_MOST_WAITING = 1024
_COLUMNS = ("clues", "keys", "items", "times", "opens")
_LONGEST_PAUSE = 240 * SECOND  # between two reports of a case
_SHORTEST_LULL = 60 * SECOND  # that closes a reported case
_ROUNDING = 1e-4  # of the weights, which are 32-bit

# What is known of one key, from its first clue until its window runs out or its attack ends.
CASE = np.dtype(
    [
        ("latest", CLUE),  # that spoke against the suspect
        ("serial", "i8"),
        ("time", "i8"),  # of the report
        ("since", "i8"),
        ("window_start", "i8"),
        ("due", "i8"),  # the earliest time for its next report
        ("score", "f8"),
        ("score_before", "f8"),  # at `window_start`
        ("count", "i8"),  # clues or items against the suspect
        ("cleared", "i8"),  # and for it, since the first against
        ("amount", "i8"),
        ("spread_hi", "u8"),  # the bits in which the targets' addresses differ
        ("spread_lo", "u8"),
        ("cites", "i8", (CITED,)),
        ("cited", "i8"),
        ("slot", "i4"),
        ("reports", "i4"),  # before this one
        ("signs", "u4"),  # a bit for each
        ("ports_differ", "?"),
        ("news", "?"),
        ("waiting", "?"),
    ],
    align=True,
)
SAMPLE = np.dtype([("src_hi", "u8"), ("src_lo", "u8"), ("port", "i8")])
_ITEM = np.dtype([("serial", "u4"), ("weight", "f4")])
_RULE = np.dtype(
    [
        ("threshold", "f8"),
        *((name, "i8") for name in ("window", "patience", "pause", "tells_success")),
    ]
)
_STATE = np.dtype(
    [
        *((name, "i8") for name in ("serial", "soonest", "waiting", "found", "evicted")),
        ("rules", _RULE, (KINDS,)),
        ("queue", [("slot", "i8"), ("due", "i8")], (_MOST_WAITING,)),
    ],
    align=True,
)


class Counting(NamedTuple):
    """How a detector's clues are summed."""

    threshold: float
    seconds: float  # within which the score must reach the threshold
    patience: float = 0  # seconds to wait for what may clear the suspect, before the first report
    pause: float = 2  # seconds at least between two reports; more as the case grows older
    tells_success: bool = False  # a clue in favour is news in a reported case


class _Books(NamedTuple):
    state: Records
    cases: Records
    items: Records
    samples: Records
    reports: Records
    report_samples: Records


class Tally:
    """The open cases of the detectors that share a page of the notebook.

    Floods count every clue, and keep samples. The others count distinct items: each once, at its
    greatest weight, and not at all once a clue has spoken for it.
    """

    def __init__(
        self, notebook: Records, page: int, rules: Mapping[int, Counting], capacity: int
    ) -> None:
        self._columns = [notebook[name][0, page] for name in _COLUMNS]
        lifetime = max(*(rule.seconds for rule in rules.values()), _SHORTEST_LULL / SECOND)
        items, depth = (0, SAMPLED) if page == FLOODING else (_ITEMS_A_KEY * capacity, 0)
        self._keys = KeyedTable(1, capacity, lifetime)
        self._items = KeyedTable(1, items, lifetime) if items else None
        self._books = _Books(
            _new_state(rules),
            np.zeros(capacity, CASE),
            np.zeros(items, _ITEM),
            np.zeros((capacity, depth), SAMPLE),
            np.empty(LINES + _MOST_WAITING, CASE),
            np.empty((LINES + _MOST_WAITING, depth), SAMPLE),
        )
        self.soonest = NEVER  # when a report falls due without a further clue
        self.evicted = 0  # cases that had to go within their window

    def add(self, count: int, until: int) -> list[tuple[Any, Records]]:
        """Take the page's clues, and let time pass. Return each report's case and samples."""
        clues, keys, items, times, opens = [column[:count] for column in self._columns]
        cases = self._keys.slots(keys, times, opens.view(bool))
        counted = self._items.slots(items, times, cases[0] >= 0) if self._items else cases
        found, self.soonest, self.evicted = _add(self._books, clues, *cases, *counted, until)
        reports, samples = self._books.reports, self._books.report_samples
        return [(reports[index], samples[index]) for index in range(found)]


def _new_state(rules: Mapping[int, Counting]) -> Records:
    state = np.zeros(1, _STATE)
    state["soonest"] = NEVER
    for kind, rule in rules.items():
        times = (round(each * SECOND) for each in (rule.seconds, rule.patience, rule.pause))
        state["rules"][0, kind] = rule.threshold * (1 - _ROUNDING), *times, rule.tells_success
    return state


@inner
def _report(books: _Books, slot: int, time: int) -> None:
    state, case = books.state[0], books.cases[slot]
    case.time, case.slot, case.news = time, slot, False
    copy(books.reports[state.found], case)
    for index in range(books.samples.shape[1]):
        copy(books.report_samples[state.found, index], books.samples[slot, index])
    state.found += 1
    case.reports += 1
    pause = min(time - case.since, _LONGEST_PAUSE)
    case.due = time + max(pause, state.rules[case.latest.kind].pause)


@inner
def _has_news(state: Any, case: Any) -> bool:
    return bool(case.news and case.score >= state.rules[case.latest.kind].threshold)


@inner
def _report_due(books: _Books) -> None:
    """Take the cases that are due soonest out of the queue."""
    state = books.state[0]
    now, kept, state.soonest = state.soonest, 0, NEVER
    for index in range(state.waiting):
        entry = state.queue[index]
        case = books.cases[entry.slot]
        if entry.due > now:
            state.soonest = min(state.soonest, entry.due)
            copy(state.queue[kept], entry)
            kept += 1
        elif case.waiting:
            case.waiting = False
            if _has_news(state, case):
                _report(books, entry.slot, now)
    state.waiting = kept


@inner
def _has_run_out(rule: Any, case: Any, now: int) -> bool:
    """Return whether the case's window is over. That of an attack which goes on starts again."""
    window = max(rule.window, _SHORTEST_LULL) if case.reports else rule.window
    if now - case.window_start <= window:
        return False
    slackened = case.score - case.score_before < rule.threshold / 2
    if case.reports == 0 or slackened or now - case.latest.time > window:
        return True
    case.window_start, case.score_before = now, case.score
    return False


@inner
def _count_against(rule: Any, case: Any, clue: Any, held: float) -> None:
    if case.since == 0:
        case.since, case.due = clue.began, clue.time + rule.patience
    else:
        case.since = min(case.since, clue.began)
        case.spread_hi |= case.latest.dest_hi ^ clue.dest_hi
        case.spread_lo |= case.latest.dest_lo ^ clue.dest_lo
        case.ports_differ |= case.latest.port != clue.port
    if held == 0 and clue.flow:
        case.cites[case.cited % CITED] = clue.flow
        case.cited += 1
    copy(case.latest, clue)
    case.score += clue.weight - held
    case.count += held == 0
    case.amount += clue.amount
    case.signs |= 1 << clue.sign
    case.news = True


@inner
def _count_for(rule: Any, case: Any, clue: Any, held: float) -> None:
    # A good record delays an alert, but buys no more than one threshold's worth of attack.
    case.score = max(case.score + clue.weight - held, -rule.threshold)
    case.count -= held > 0
    case.cleared += case.since != 0


@inner
def _draw(samples: Records, slot: int, clue: Any, count: int) -> None:
    """Keep each of a case's clues with the same chance."""
    place = count - 1
    if count > SAMPLED:
        chance: Any = np.int64(scramble(np.uint64(count)) >> np.uint64(40))
        place = chance * count >> 24
    if place < samples.shape[1]:
        sample = samples[slot, place]
        sample.src_hi, sample.src_lo, sample.port = clue.src_hi, clue.src_lo, clue.port


@inner
def _weight_held(item: Any, new: bool, case: Any, clue: Any) -> float:
    """Return what the clue's item weighed before it: 0 if unknown, and below 0 if cleared."""
    held: float = 0.0 if new or item.serial != case.serial & 0xFFFF_FFFF else item.weight
    item.serial = case.serial
    item.weight = clue.weight if held >= 0 and (clue.weight < 0 or clue.weight > held) else held
    return held


@inner
def _wait(state: Any, case: Any, slot: int) -> None:
    if not case.waiting and state.waiting < _MOST_WAITING:
        entry = state.queue[state.waiting]
        entry.slot, entry.due, case.waiting = slot, case.due, True
        state.waiting += 1
        state.soonest = min(state.soonest, case.due)


@kernel
def _add(
    books: _Books,
    clues: Records,
    slots: NDArray[np.int32],
    fresh: NDArray[np.bool_],
    items: NDArray[np.int32],
    new_items: NDArray[np.bool_],
    until: int,
) -> tuple[int, int, int]:
    state = books.state[0]
    state.found = 0
    for row in range(len(clues) + 1):
        now = clues[row].time if row < len(clues) else until
        while state.waiting and state.soonest <= now:
            _report_due(books)
        if row == len(clues) or slots[row] < 0:
            continue
        soon = min(row + _AHEAD, len(clues) - 1)
        prefetch(books.cases, slots[soon])
        prefetch(books.items, items[soon])
        clue, slot = clues[row], slots[row] + 0
        case, rule = books.cases[slot], state.rules[clue.kind]
        if fresh[row] or _has_run_out(rule, case, now):
            unexpired = now - case.window_start <= state.rules[case.latest.kind].window
            state.evicted += fresh[row] and unexpired and case.score > 0
            clear(case)
            state.serial += 1
            case.serial, case.window_start = state.serial, now
        held = 0.0
        if len(books.items):
            held = _weight_held(books.items[items[row]], new_items[row], case, clue)
        success = False
        if held >= 0 and clue.weight < 0:
            _count_for(rule, case, clue, held)
            success = rule.tells_success != 0 and case.reports > 0 and case.cleared == 1
        elif 0 <= held < clue.weight:
            _count_against(rule, case, clue, held)
            _draw(books.samples, slot, clue, case.count)
        if success or (_has_news(state, case) and now >= case.due):
            _report(books, slot, now)
        elif _has_news(state, case):
            _wait(state, case, slot)
    return state.found, state.soonest, state.evicted
