"""Parse lines such as `@10.0.0.0/8  192.0.2.1/32  0 : 65535  80 : 80  0x06/0xFF  0x0000/0x0000`."""

import re
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from netwarden import NetwardenError, Rules
from netwarden.records import ACCEPT, DROP, Records
from netwarden.rules.model import BOX
from netwarden.text import counted, printable

MOST_LINES = 2_000_000
_SHOWN = 80  # characters of a malformed line

_NETWORK = r"([^\s/]{1,45})(/[0-9]{1,3})?[ \t]+"
_PORTS = r"([0-9]{1,9}[ \t]*:[ \t]*[0-9]{1,9})[ \t]+"
_MASKED = r"(\w{1,9}/\w{1,9})"
_RULE = re.compile(
    rf"@{_NETWORK}{_NETWORK}{_PORTS}{_PORTS}{_MASKED}(?:[ \t]+{_MASKED})?\s*(?:[#;].*)?"
)
_EXPECTED = "expected '@SOURCE DESTINATION LOW : HIGH LOW : HIGH PROTOCOL/MASK'"
_MAPPED = bytes(10) + b"\xff\xff"
# The two halves of an address, with so many low bits set.
_HOST_BITS = np.array([divmod((1 << bits) - 1, 1 << 64) for bits in range(129)], np.uint64)

Value = TypeVar("Value")
Span = tuple[int, int]


class ClassBenchRules(Rules):
    """An access list: a flow that matches a rule is accepted, and any other is dropped."""

    unmatched = DROP

    def __init__(self, path: Path, boxes: Records, lines: list[int], texts: list[str]) -> None:
        super().__init__(
            path, boxes, np.array(lines, np.int32), np.full(len(lines), ACCEPT, np.uint8)
        )
        self._texts = texts
        self.assumptions.append(
            "ClassBench names no actions: a match is accepted, the rest dropped."
        )

    def describe(self, rule: int) -> str:
        return " ".join(self._texts[rule].split())


class _MalformedError(Exception):
    def __init__(self, rule: int, cause: str) -> None:
        self.rule, self.cause = rule, cause


def read_classbench(path: Path, text: str) -> Rules:
    """Read the file a column at a time, since most of a column's texts repeat."""
    if text.count("\n") > MOST_LINES:
        raise NetwardenError(f"{path} has more than the limit of {MOST_LINES:,} lines")
    stripped = [line.strip() for line in text.split("\n")]
    lines = [number for number, line in enumerate(stripped, 1) if line and line[0] not in "#;"]
    texts = [stripped[number - 1] for number in lines]
    try:
        *columns, flags = list(zip(*_convert(texts, _fields), strict=True)) or [()] * 8
        rules = ClassBenchRules(path, _to_boxes(*columns), lines, texts)
        flagged = sum(_convert(flags, lambda each: bool(each and _masked(each)[1])))
    except _MalformedError as error:
        shown = printable(" ".join(texts[error.rule][:_SHOWN].split()))
        raise NetwardenError(f"{path}, line {lines[error.rule]}: {error.cause}: {shown}") from None
    if flagged:
        rules.assumptions.append(f"The flags column of {counted(flagged, 'rule')} is not matched.")
    return rules


def _convert(column: Sequence[str], convert: Callable[[str], Value]) -> list[Value]:
    """Convert each distinct text once."""
    values = {}
    for text in dict.fromkeys(column):
        try:
            values[text] = convert(text)
        except ValueError as error:
            raise _MalformedError(column.index(text), str(error)) from None
    return [values[text] for text in column]


def _to_boxes(*columns: Sequence[str]) -> Records:
    src, src_length, dest, dest_length, src_ports, dest_ports, protocols = columns
    boxes = np.zeros(len(src), BOX)
    low, high = boxes["low"], boxes["high"]
    boxes["rule"] = np.arange(len(boxes))
    boxes["version"] = _fill_networks(boxes, "src", src, src_length)
    mixed = boxes["version"] != _fill_networks(boxes, "dest", dest, dest_length)
    _refuse(mixed, "one address is IPv4 and the other IPv6")
    for name, spans in (
        ("src_port", _convert(src_ports, _ports)),
        ("dest_port", _convert(dest_ports, _ports)),
        ("proto", _convert(protocols, _protocols)),
    ):
        low[name], high[name] = [span[0] for span in spans], [span[1] for span in spans]
    return boxes


def _fill_networks(
    boxes: Records, end: str, addresses: Sequence[str], lengths: Sequence[str]
) -> Records:
    """Set one end's first and last addresses, and return their IP versions."""
    halves = np.frombuffer(b"".join(_convert(addresses, _packed)), ">u8").reshape(-1, 2)
    four = np.array([":" not in address for address in addresses], bool)
    length = np.array(_convert(lengths, lambda each: int(each[1:] or -1)), np.int64)
    free = np.where(length < 0, 0, np.where(four, 32, 128) - length)
    _refuse(free < 0, "a prefix is longer than its address")
    boxes["low"][f"{end}_hi"], boxes["low"][f"{end}_lo"] = (halves & ~_HOST_BITS[free]).T
    boxes["high"][f"{end}_hi"], boxes["high"][f"{end}_lo"] = (halves | _HOST_BITS[free]).T
    return np.where(four, 4, 6)


def _refuse(wrong: Records, cause: str) -> None:
    if wrong.any():
        raise _MalformedError(int(wrong.argmax()), cause)


def _fields(text: str) -> tuple[str, ...]:
    if rule := _RULE.fullmatch(text):
        return rule.groups("")
    raise ValueError(_EXPECTED)


def _packed(address: str) -> bytes:
    try:
        if ":" in address:
            return socket.inet_pton(socket.AF_INET6, address)
        return _MAPPED + socket.inet_pton(socket.AF_INET, address)
    except (OSError, ValueError):
        raise ValueError(f"{printable(address)} is no address") from None


def _ports(text: str) -> Span:
    low, high = map(int, text.split(":"))
    if not low <= high <= 0xFFFF:
        raise ValueError("a port range must run upwards, within 0 : 65535")
    return low, high


def _masked(text: str) -> Span:
    try:
        value, mask = (int(part, 16 if "x" in part.lower() else 10) for part in text.split("/"))
    except ValueError:
        raise ValueError(f"{printable(text)} is no VALUE/MASK") from None
    return value, mask


def _protocols(text: str) -> Span:
    value, mask = _masked(text)
    free = 0xFF ^ mask
    if value > 0xFF or mask > 0xFF or free & (free + 1):
        raise ValueError("a protocol must be a byte, and its mask a prefix such as 0xFF or 0x00")
    return value & mask, value | free
