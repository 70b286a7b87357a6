"""Read the address, network or range at the start of each line. Compiled: lists have millions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netwarden.jit import inner, kernel
from netwarden.records import IPV4_PREFIX, Bytes, Records

ENTRY = np.dtype(
    [
        ("low_hi", "u8"), ("low_lo", "u8"), ("high_hi", "u8"), ("high_lo", "u8"),
        ("line", "i4"), ("version", "u1"),
        ("paired", "?"),  # `high` is another address in the next column, whatever that may mean
    ],
    align=True,
)  # fmt: skip

# What a line can be. The readers of its parts return a negated fault in place of a position.
FINE, NO_ADDRESS, BAD_PREFIX, BAD_RANGE, BACKWARDS, TRAILING, SEVERAL, TOO_MANY = range(8)

PADDING = "\n" * 4  # the scan looks a few bytes ahead, and stops at a newline

_NEWLINE, _DOT, _COLON, _SLASH, _DASH, _OPEN, _CLOSE = b"\n.:/-[]"
_BLANK, _QUOTE, _SEPARATOR, _COMMENT, _LINE_END = 1, 2, 4, 8, 16
_KIND = np.zeros(256, np.uint8)
_KIND[list(b" \t\f\v")], _KIND[list(b"\"'")], _KIND[list(b",|")] = _BLANK, _QUOTE, _SEPARATOR
_KIND[list(b"#;")], _KIND[_NEWLINE] = _COMMENT, _LINE_END
_DIGIT = np.full(256, 99, np.int64)
_DIGIT[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_ALL = np.uint64((1 << 64) - 1)
_u64: Any = np.uint64

Found = tuple[int, int, Any, Any]  # the position after an address, its IP version, and its halves


@inner
def _skip(text: Bytes, at: int, kinds: int) -> int:
    while _KIND[text[at]] & kinds:
        at += 1
    return at


@inner
def _number(text: Bytes, at: int, base: int, most_digits: int) -> tuple[int, int]:
    """Return the position after a number and its value, which is -1 if there is none."""
    end, value = at, 0
    while _DIGIT[text[end]] < base and end - at <= most_digits:
        value = value * base + _DIGIT[text[end]]
        end += 1
    return end, value if 0 < end - at <= most_digits else -1


@inner
def _ipv4(text: Bytes, at: int) -> tuple[int, int]:
    """Like `_number`, for an address. Lists pad with zeros, so 010 is ten and not octal."""
    address = 0
    for octet in range(4):
        # Without a branch on the number of digits, which no processor could predict.
        first, second, third = _DIGIT[text[at]], _DIGIT[text[at + 1]], _DIGIT[text[at + 2]]
        two = second < 10
        three = two & (third < 10)
        value = first + two * (9 * first + second)
        value += three * (9 * value + third)
        at += 1 + two + three
        if first > 9 or value > 255 or (text[at] != _DOT if octet < 3 else _DIGIT[text[at]] < 10):
            return at, -1
        address = address << 8 | value
        at += octet < 3
    return at, address


@inner
def _ipv6(text: Bytes, at: int, groups: NDArray[np.int64]) -> Found:
    count, gap = 0, -1
    while count < 8:
        if text[at] == _COLON and text[at + 1] == _COLON and gap < 0:
            gap, at = count, at + 2
            if _DIGIT[text[at]] >= 16:
                break
        elif count > 0:
            if text[at] != _COLON:
                break
            at += 1
        end, value = _number(text, at, 16, 4)
        dotted = text[end] == _DOT and count <= 6
        if dotted:
            end, value = _ipv4(text, at)
            groups[count] = value >> 16
            count += 1
        if value < 0:
            return -NO_ADDRESS, 0, _u64(0), _u64(0)
        groups[count], at = value & 0xFFFF, end
        count += 1
        if dotted:
            break
    hi, lo = _join_groups(groups, count, gap)
    return at if (count == 8) == (gap < 0) else -NO_ADDRESS, 6, hi, lo


@inner
def _join_groups(groups: NDArray[np.int64], count: int, gap: int) -> tuple[Any, Any]:
    hi = lo = _u64(0)
    for group in range(count):
        place = group if group < gap or gap < 0 else group + 8 - count
        value = _u64(groups[group]) << _u64(48 - 16 * (place & 3))
        if place < 4:
            hi |= value
        else:
            lo |= value
    return hi, lo


@inner
def _address(text: Bytes, at: int, groups: NDArray[np.int64]) -> Found:
    end, value = _ipv4(text, at)
    if value >= 0:
        return end, 4, _u64(0), IPV4_PREFIX | _u64(value)
    bracket = text[at] == _OPEN
    end, version, hi, lo = _ipv6(text, at + bracket, groups)
    if bracket and end > 0:
        end = end + 1 if text[end] == _CLOSE else -NO_ADDRESS
    return end, version, hi, lo


@inner
def _read_prefix(text: Bytes, at: int, entry: Any) -> int:
    """Widen the entry to the network of a prefix length, or of a netmask."""
    end, mask = _ipv4(text, at)
    if mask >= 0 and entry.version == 4:
        hosts = mask ^ 0xFFFF_FFFF
        hosts_hi, hosts_lo = _u64(0), _u64(hosts)
        if hosts & (hosts + 1):
            return -BAD_PREFIX
    else:
        end, length = _number(text, at, 10, 3)
        free = (32 if entry.version == 4 else 128) - length
        if length < 0 or free < 0:
            return -BAD_PREFIX
        hosts_hi = _ALL >> _u64(128 - free) if free > 64 else _u64(0)
        hosts_lo = _ALL >> _u64(max(64 - free, 0)) if free > 0 else _u64(0)
    entry.low_hi, entry.low_lo = entry.low_hi & ~hosts_hi, entry.low_lo & ~hosts_lo
    entry.high_hi, entry.high_lo = entry.low_hi | hosts_hi, entry.low_lo | hosts_lo
    return end


@inner
def _read_second(text: Bytes, at: int, entry: Any, groups: NDArray[np.int64]) -> int:
    """Read what follows a lone address: a range's end after a dash, or another column."""
    dashed = text[at] == _DASH
    at = _skip(text, at + dashed, _BLANK | _QUOTE | _SEPARATOR)
    if text[at] == _NEWLINE:
        return -BAD_RANGE if dashed else 0
    end, version, hi, lo = _address(text, at, groups)
    if end > 0 and version == entry.version:
        entry.high_hi, entry.high_lo, entry.paired = hi, lo, not dashed
        backwards = hi < entry.low_hi or (hi == entry.low_hi and lo < entry.low_lo)
        return 0 if not dashed else -BACKWARDS if backwards else end
    remark = _KIND[text[at - 1]] == _BLANK and end < 0 and _DIGIT[text[at]] > 9
    return -BAD_RANGE if dashed and not remark else 0


@inner
def _lists_network(text: Bytes, at: int, groups: NDArray[np.int64]) -> bool:
    end = _address(text, at, groups)[0]
    return bool(end > 0 and text[end] == _SLASH)


@inner
def _read_entry(text: Bytes, at: int, entry: Any, groups: NDArray[np.int64]) -> int:
    """Return the position after the entry."""
    at, version, hi, lo = _address(text, at, groups)
    if at < 0:
        return at
    entry.low_hi, entry.low_lo, entry.high_hi, entry.high_lo = hi, lo, hi, lo
    entry.version, entry.paired = version, False
    after = _skip(text, at, _BLANK)
    if text[after] == _SLASH and text[after + 1] != _SLASH:
        at = _read_prefix(text, _skip(text, after + 1, _BLANK), entry)
        if at > 0 and _lists_network(text, _skip(text, at, _BLANK | _QUOTE | _SEPARATOR), groups):
            at = -SEVERAL
    elif text[at] == _COLON and (version == 4 or text[at - 1] == _CLOSE):  # a port
        at, port = _number(text, at + 1, 10, 5)
        at = at if port >= 0 else -TRAILING
    else:
        at = _read_second(text, after, entry, groups) or at
    if entry.low_hi | entry.high_hi == 0 and entry.low_lo >> 32 == entry.high_lo >> 32 == 0xFFFF:
        entry.version = 4  # written as a mapped address
    return at if at < 0 or _KIND[text[at]] else -TRAILING


@kernel
def scan(
    text: Bytes, first_line: int, entries: Records, groups: NDArray[np.int64]
) -> tuple[int, int, int]:
    """Fill `entries` from text that ends in `PADDING`. `groups` is room for eight numbers.

    Return their count, and the line and fault at which the scan stopped.
    """
    at, line, count = 0, first_line, 0
    while at < len(text):
        at = _skip(text, at, _BLANK | _QUOTE | _SEPARATOR)
        if not _KIND[text[at]]:
            at = (
                _read_entry(text, at, entries[count], groups) if count < len(entries) else -TOO_MANY
            )
            if at < 0:
                return count, line, -at
            entries[count].line = line
            count += 1
        while text[at] != _NEWLINE:
            at += 1
        at += 1
        line += 1
    return count, line, FINE
