"""A host asks for ever new names under one domain, and the names are encoded data."""

from typing import Any

import numpy as np

from netwarden import Alert
from netwarden.jit import inner
from netwarden.machine import byte
from netwarden.records import Bytes
from netwarden.text import data_size
from netwarden_behaviour.detector import Case
from netwarden_behaviour.domains import DOT, UNREGISTERED, NameDetector
from netwarden_behaviour.notebook import DNS_TUNNEL, file_under, source_of, turn_round, write_clue
from netwarden_behaviour.tally import Counting

_CNAME, _NULL, _MX, _TXT, _KEY, _SRV, _FIRST_PRIVATE_TYPE = 5, 10, 15, 16, 25, 33, 65_280
_ENCODED_RUN = 16  # characters without a dot or hyphen; host names are shorter
_LONGEST_WORDS = 23  # letters without a digit that may be a company's name
_LONG_RUN, _LONG_DATA = 40, 100  # more than the hashes and identifiers in the names of CDNs
_LONG_ANSWER = 200  # bytes beyond the name: a download needs no long names
_SHORTEST_DATA = 6
_DOWNLOAD, _DOUBTFUL = 0.5, 0.2
_OCTET, _OCTETS = 3, 4  # digits in one, and how many make an address
_HYPHEN, _UNDERSCORE, _ZERO, _NINE = b"-_09"
_NO_DOMAIN = 1  # a sign


@inner
def _measure(message: Any, end: int) -> tuple[int, bool]:
    """Return the longest run that is no word, and whether the name has a known, harmless form: a
    service record, or an address written backwards for a blocklist."""
    longest = run = digits = numbers = 0
    service = False
    for at in range(end):
        letter = message.name[at]
        service |= run == 0 and letter == _UNDERSCORE
        numbers += letter == DOT and (run == 1 or 0 < digits == run <= _OCTET)
        if letter in (DOT, _HYPHEN):
            run = digits = 0
        else:
            run, digits = run + 1, digits + (_ZERO <= letter <= _NINE)
        longest = max(longest, run) if digits or run > _LONGEST_WORDS else longest
    return longest, (service or numbers >= _OCTETS) and longest < _LONG_RUN


@inner
def _weigh(data: Bytes, message: Any, size: int) -> float:
    run, harmless = _measure(message, size)
    kind = message.qtype
    if harmless:
        return 0.0
    if kind == _NULL or kind >= _FIRST_PRIVATE_TYPE or run >= _LONG_RUN:
        return 1.0
    carries_data = kind in (_CNAME, _MX, _TXT, _KEY, _SRV)
    if run >= _ENCODED_RUN and (carries_data or size >= _LONG_DATA):
        return 1.0
    if carries_data and message.length >= message.name_length + _LONG_ANSWER:
        return _DOWNLOAD
    # A resolver asks without "recursion desired", and for all its clients' CDN names together.
    from_resolver = not byte(data, message.offset + 2) & 1
    return _DOUBTFUL if (carries_data or run >= _ENCODED_RUN) and not from_resolver else 0.0


@inner
def note_name(notebook: Any, data: Bytes, packet: Any, message: Any, row: int, parts: Any) -> None:
    suffix, start, end, domain = parts
    # Talking straight to its server, a tunnel needs no domain, and ends in data.
    no_domain = suffix == UNREGISTERED and message.name_length - end > _ENCODED_RUN
    size = message.name_length + 0 if no_domain else start
    weight = _weigh(data, message, size) if size >= _SHORTEST_DATA else 0.0
    if weight > 0:
        clue = write_clue(notebook, DNS_TUNNEL, packet, weight)
        clue.row, clue.column, clue.sign, clue.amount = row, start, no_domain, size
        if message.response:
            turn_round(clue, packet)
            clue.amount = message.length - message.name_length
        where = np.uint64(0 if no_domain else domain)
        file_under(notebook, clue, source_of(clue), where, message.name_hash)


class DnsTunnel(NameDetector):
    kind, code, technique = "dns_tunnel", DNS_TUNNEL, "T1071.004"

    def counting(self) -> Counting:
        settings = self.settings.dns_tunnel
        return Counting(settings.names, settings.seconds)

    def word(self, case: Case, name: str, domain: str) -> Alert:
        domain = "no registered domain" if case.sign == _NO_DOMAIN else domain
        return self.alert(
            case,
            f"{case.suspect} asked for at least {case.count:,} different names under {domain} in"
            f" {case.span}, which carry about {data_size(case.amount)} of data",
            subject=domain,
            evidence={
                "names": case.count,
                "bytes": case.amount,
                "domain": domain,
                "example": name,
            },
        )
