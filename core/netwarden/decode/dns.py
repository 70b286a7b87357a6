"""The header and the question of DNS messages."""

from typing import Any

import numpy as np

from netwarden.jit import inner, kernel
from netwarden.machine import be16, byte, clear, fold_multiply, prefetch
from netwarden.records import DNS, HEADLESS, LONGEST_NAME, RESENT, TCP, UDP, Bytes, Records

PORT, MDNS_PORT, LLMNR_PORT = 53, 5353, 5355
_HEADER = 12
_MOST_IN_SEGMENT = 16
_MOST_POINTERS = 4  # in a question, where real messages have none
_DOT, _QUESTION_MARK, _CAPITAL_A, _CAPITAL_Z = 46, 63, 65, 90
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 16  # packets


def read_messages(data: Bytes, packets: Records) -> Records:
    """Return the `records.DNS` rows of these packets. Over TCP, a message must start a segment or
    follow one that does."""
    rows = np.empty(len(packets), np.int32)
    count, most = _select(packets, rows)
    messages = np.empty(most, DNS)
    return messages[: _read(data, packets, rows[:count], messages)]


@inner
def _is_dns_port(port: int) -> bool:
    return (port == PORT) | (port == MDNS_PORT) | (port == LLMNR_PORT)


@kernel
def _select(packets: Records, rows: Records) -> tuple[int, int]:
    count = most = 0
    for row in range(len(packets)):
        prefetch(packets, row + 2 * _AHEAD)
        packet = packets[row]
        if (
            (_is_dns_port(packet.dest_port) | _is_dns_port(packet.src_port))
            and packet.payload_length >= _HEADER
            and packet.proto in (UDP, TCP)
            and not packet.flags & (HEADLESS | RESENT)
        ):
            rows[count] = row
            count += 1
            most += (
                min(packet.payload_length // _HEADER, _MOST_IN_SEGMENT)
                if packet.proto == TCP
                else 1
            )
    return count, most


@inner
def _append_label(data: Bytes, at: int, size: int, message: Any) -> None:
    name, length, capitals = message.name, message.name_length + 0, 0
    mixed = message.name_hash + np.uint64(size)
    if length:
        name[length] = _DOT
        length += 1
    for index in range(size):
        letter = byte(data, at + index)
        capital = (letter >= _CAPITAL_A) & (letter <= _CAPITAL_Z)
        letter = _QUESTION_MARK if (letter == _DOT) | (letter == 0) else letter + 32 * capital
        capitals += capital
        name[length + index] = letter
        mixed = (mixed ^ np.uint64(letter)) * _MULTIPLIER
    message.name_hash = fold_multiply(mixed, _MULTIPLIER)
    message.name_length, message.capitals = length + size, message.capitals + capitals
    message.labels += 1
    message.longest_label = max(message.longest_label, size)


@inner
def _read_question(data: Bytes, start: int, end: int, message: Any) -> bool:
    at, after, pointers = start + _HEADER, 0, 0
    while at < end:
        size = byte(data, at)
        if size == 0:
            after = after or at + 1
            message.qtype = be16(data, after) if after + 2 <= end else 0
            return True
        if size >= 0xC0 and at + 2 <= end and pointers < _MOST_POINTERS:
            after = after or at + 2
            at, pointers = start + (be16(data, at) & 0x3FFF), pointers + 1
        elif size < 64 and at + 1 + size <= end and message.name_length + 1 + size <= LONGEST_NAME:
            _append_label(data, at + 1, size, message)
            at += 1 + size
        else:
            break
    return False


@inner
def _read_message(data: Bytes, start: int, end: int, packet: Any, message: Any) -> bool:
    """Fill in the row, and return whether the bytes are DNS at all."""
    if start + _HEADER > end:
        return False
    clear(message)
    bits, questions = be16(data, start + 2), be16(data, start + 4)
    message.time, message.flow = packet.time, packet.flow
    message.flags, message.offset = packet.flags, start
    message.src_hi, message.src_lo = packet.src_hi, packet.src_lo
    message.dest_hi, message.dest_lo = packet.dest_hi, packet.dest_lo
    message.id, message.answers = be16(data, start), be16(data, start + 6)
    message.response, message.rcode = bits >> 15 != 0, bits & 15
    message.server_port = packet.src_port if message.response else packet.dest_port
    if bits >> 11 & 15 > 5 or questions > 255:  # no such operation
        return False
    return _read_question(data, start, end, message) if questions else bool(message.response)


@kernel
def _read(data: Bytes, packets: Records, rows: Records, messages: Records) -> int:
    count = 0
    for index in range(len(rows)):
        prefetch(data, packets[rows[min(index + _AHEAD, len(rows) - 1)]].payload_offset)
        packet = packets[rows[index]]
        at, length = packet.payload_offset + 0, packet.payload_length + 0
        end = min(at + length, packet.offset + packet.captured)
        for _ in range(_MOST_IN_SEGMENT):
            if packet.proto == TCP and at + 2 <= end:
                at, length = at + 2, be16(data, at)
            if count == len(messages) or not _read_message(
                data, at, min(at + length, end), packet, messages[count]
            ):
                break
            messages[count].packet, messages[count].length = rows[index], length
            count += 1
            at += length
    return count
