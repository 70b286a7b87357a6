"""Matches and lookups in sets and maps, as conditions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from netwarden_netfilter import names, ranges
from netwarden_netfilter.conditions import (
    NEVER,
    Condition,
    all_of,
    negate,
    unknown,
    unless,
)
from netwarden_netfilter.model import BadWordError, hint
from netwarden_netfilter.nft.catalog import Catalog, NamedSet, Table
from netwarden_netfilter.nft.keys import Key, constant, key_of, masked
from netwarden_netfilter.nft.spelling import spell
from netwarden_netfilter.nft.vocabulary import FAMILIES
from netwarden_netfilter.ranges import Range

Choices = list[tuple[Condition, Any]]

UNLISTED: Any = {"unlisted": None}  # what a map gives for an element that the file does not have
_METERS = frozenset(("limit", "quota", "ct", "ct count"))
_METERED = "an element's limit"


class Matcher:
    """Reads the matches of one table. `filled` are the sets that its rules add to."""

    def __init__(self, catalog: Catalog, table: Table, filled: set[str]) -> None:
        self._catalog, self._table, self._filled = catalog, table, filled
        # Rules repeat their matches and maps. They are looked up by `repr`, as JSON has no hash.
        self._keys: dict[str, list[Key]] = {}
        self._matches: dict[str, Condition] = {}
        self._maps: dict[str, Choices] = {}

    def keys(self, left: Any) -> list[Key]:
        if (text := repr(left)) not in self._keys:
            parts = left["concat"] if isinstance(left, dict) and "concat" in left else [left]
            self._keys[text] = [key_of(part, FAMILIES[self._table.family]) for part in parts]
        return list(self._keys[text])

    def needs(self, left: Any) -> Condition:
        return all_of(*(key.needs for key in self.keys(left)))

    def match(self, op: str, left: Any, right: Any) -> Condition:
        if (text := repr((op, left, right))) not in self._matches:
            self._matches[text] = self._match(op, left, right)
        return self._matches[text]

    def _match(self, op: str, left: Any, right: Any) -> Condition:
        keys = self.keys(left)
        if len(keys) == 1 and keys[0].flags:
            op, keys[0], right = _as_comparison(op, keys[0], right)
        if op in ("<", "<=", ">", ">="):
            test = _compare(op, keys[0], right)
        else:
            found, more = self._set(right)
            in_map = _is_reference(right)
            listed = [e[0] if in_map and isinstance(e, list) else e for e in found.elements]
            test = _among(keys, listed)
            if found.metered:
                test = all_of(test, unknown(_METERED))
            test = unless(op in ("!=", "!"), test + more)
        return all_of(*(key.needs for key in keys), test)

    def choices(self, left: Any, data: Any) -> Choices:
        """Return each value of a map, with the condition under which a lookup finds it."""
        if (text := repr((left, data))) not in self._maps:
            self._maps[text] = self._choices(left, data)
        return self._maps[text]

    def _choices(self, left: Any, data: Any) -> Choices:
        keys, (found, more) = self.keys(left), self._set(data)
        groups: dict[str, tuple[list[Any], Any]] = {}
        fallbacks = []
        for element in found.elements:
            if isinstance(element, dict) and "undefined" in element:
                more = unknown(spell(element))
            elif not isinstance(element, list) or len(element) != 2:
                raise BadWordError(_word_in(element), "is in a map, but maps to nothing")
            elif _bare(element[0]) == "*":
                fallbacks.append(element[1])
            else:
                groups.setdefault(spell(element[1]), ([], element[1]))[0].append(element[0])
        options = [(_among(keys, listed), value) for listed, value in groups.values()]
        if more or fallbacks:
            others = negate(
                _among(keys, [each for listed, _ in groups.values() for each in listed])
            )
            options += [(all_of(others, more), UNLISTED), *((others, each) for each in fallbacks)]
        needs = all_of(*(key.needs for key in keys), *[unknown(_METERED)] * found.metered)
        return [(all_of(needs, condition), value) for condition, value in options if condition]

    def _set(self, right: Any) -> tuple[NamedSet, Condition]:
        """Return the set on a match's right, and the doubt that it holds more than it lists."""
        if isinstance(right, dict) and "set" in right:
            elements = right["set"]
            return NamedSet(elements if isinstance(elements, list) else [elements]), NEVER
        if not _is_reference(right):
            return NamedSet([right]), NEVER
        name, sets = right[1:], self._table.sets
        if name not in sets and not self._catalog.incomplete:
            raise BadWordError(right, f"is not a set of table {self._table}{hint(name, sets)}")
        self._catalog.ruleset.spend(len(sets[name].elements) if name in sets else 0)
        if name not in sets or name in self._filled:
            return sets.get(name, NamedSet()), unknown(f"the content of {right}")
        if sets[name].expires or not sets[name].elements:
            self._catalog.ruleset.note(f"Set {name} holds only what the file lists.")
        return sets[name], NEVER


def _is_reference(right: Any) -> bool:
    return isinstance(right, str) and right.startswith("@")


def _is_plain(element: Any) -> bool:
    return not isinstance(element, dict) or "prefix" in element


def _bare(element: Any) -> Any:
    return element["elem"]["val"] if isinstance(element, dict) and "elem" in element else element


def _word_in(value: Any) -> Any:
    """Return the first word of an expression, which knows its place in the file."""
    while isinstance(value, dict | list) and value:
        value = next(iter(value.values() if isinstance(value, dict) else value))
    return value


def _as_comparison(op: str, key: Key, right: Any) -> tuple[str, Key, Any]:
    """Spell out the shorthands for flags: `syn,ack`, `! syn` and `syn / syn,ack`."""
    parts = right if isinstance(right, list) else [right]
    for at, part in enumerate(parts):
        if isinstance(part, dict) and "prefix" in part:
            mask = constant(key, [part["prefix"]["len"], *parts[at + 1 :]])
            return op, masked(key, mask), [*parts[:at], part["prefix"]["addr"]]
    any_bit = op in ("in", "!") and key.mask is None and not _is_reference(right)
    if any_bit and (bits := constant(key, right)) is not None:
        return "!=" if op == "in" else "==", masked(key, bits), 0
    return op, key, right


def _compare(op: str, key: Key, right: Any) -> Condition:
    if not key.known or (bound := constant(key, right)) is None:
        return key.doubt(f"{op} {spell(right)}")
    low = {">": bound + 1, ">=": bound}.get(op, 0)
    high = {"<": bound - 1, "<=": bound}.get(op, key.largest)
    return key.among(ranges.merge([(low, high)]))


def _among(keys: Sequence[Key], elements: Sequence[Any]) -> Condition:
    """Return the condition that the keys together are one of the elements."""
    if not elements:
        return NEVER
    if len(keys) == 1 and not keys[0].known:
        return keys[0].doubt(spell(list(elements)))
    rows: list[tuple[Range, ...]] = []
    doubtful: dict[tuple[Range | None, ...], str] = {}
    for element in elements:
        if len(keys) == 1 and _is_plain(element) and (span := _range(keys[0], element)):
            rows.append((span,))
            continue
        parts = _parts(_bare(element), len(keys))
        row = tuple(_range(key, part) for key, part in zip(keys, parts, strict=True))
        if None in row:
            doubtful.setdefault(row, spell(element))
        elif isinstance(element, dict) and not _METERS.isdisjoint(element.get("elem", ())):
            doubtful[row] = _METERED
        else:
            rows.append(row)  # type: ignore[arg-type]
    doubts = (
        all_of(unknown(why), *(k.among((v,)) for k, v in zip(keys, row, strict=True) if v))
        for row, why in doubtful.items()
    )
    return tuple(match for condition in (*_grouped(keys, rows), *doubts) for match in condition)


def _grouped(keys: Sequence[Key], rows: list[tuple[Range, ...]]) -> Iterable[Condition]:
    """Join the rows that differ only in the column with the most values."""
    if len(keys) == 1:
        return [keys[0].among(ranges.merge(row[0] for row in rows))] if rows else []
    widest = max(range(len(keys)), key=lambda column: len({row[column] for row in rows}))
    groups = defaultdict(list)
    for row in rows:
        groups[row[:widest] + row[widest + 1 :]].append(row[widest])
    others = [*keys[:widest], *keys[widest + 1 :]]
    return (
        all_of(
            keys[widest].among(ranges.merge(values)),
            *(key.among((value,)) for key, value in zip(others, fixed, strict=True)),
        )
        for fixed, values in groups.items()
    )


def _parts(element: Any, count: int) -> list[Any]:
    parts = element["concat"] if isinstance(element, dict) and "concat" in element else [element]
    if len(parts) == count:
        return list(parts)
    if element == "*" or "undefined" in spell(element):
        return [element if element == "*" else UNLISTED] * count
    raise BadWordError(_word_in(element), f"starts an element of {len(parts)} parts, not {count}")


def _range(key: Key, value: Any) -> Range | None:
    if not key.known:
        return None
    match value:
        case str() | int():
            return (0, key.largest) if value == "*" else key.read(value)
        case {"range": [first, last]}:
            low, high = constant(key, first), constant(key, last)
            return None if low is None or high is None else names.span(_word_in(first), low, high)
        case {"prefix": {"addr": start, "len": str() | int() as length}}:
            free = key.bits - names.number(length, key.bits, "a prefix length")
            return None if (low := constant(key, start)) is None else names.block(low, free)
    return None if (low := constant(key, value)) is None else (low, low)
