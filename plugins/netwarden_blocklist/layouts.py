"""Recognise a blocklist, and bring its addresses to the start of their lines."""

import csv
import itertools
import json
import re
from collections.abc import Callable
from typing import NamedTuple

LINES_TRIED = 10  # so that a title, column names or a damaged first entry do not hide a list
OPENING = 1 << 22  # characters in which they are looked for
LONGEST_LINE = 4000  # characters of a line that are looked at to recognise it

_ADDRESS = r"(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|\[?(?:[0-9a-fA-F]{0,4}::|(?:[0-9a-fA-F]{1,4}:){3}))"
_STARTS_WITH_ADDRESS = re.compile(rf"[\s\"',|]*{_ADDRESS}")
_LINE = re.compile(r"^[ \t\f\v\"',|]*[^\s\"',|#;].*", re.MULTILINE)  # not blank, and no comment
_NAMED_RANGE = re.compile(r":\s*([0-9.]+\s*-\s*[0-9.]+)\s*$")  # PeerGuardian's P2P format
_IPSET_ADD = re.compile(r"\s*add\s+\S+\s+(.*)")
# What a title lacks, and a mistyped entry or a domain name has.
_LIKE_AN_ENTRY = re.compile(
    r"^\W*\d+\W*$|^\W*\d+[.,:]\d|^\W*[\w-]+\.\w\S*\s*$|::|\d\.\w+\.\w+\.|^\W*[0-9a-fA-F]{4}:"
)
# Braces, options, or a range of ports: the addresses in such a line are no column of a list.
_FIREWALL_SYNTAX = re.compile(r"[{}]|(^|\s)--?[a-zA-Z]|@[0-9a-fA-F.:]+/\d|\d : \d")
_JSON_KEYS = ("cidr", "ip", "network", "ip_address")


class Layout(NamedTuple):
    first_line: int  # of the entries, counted from 1
    offset: int  # of that line in the text
    headings: list[str]  # the lines above it that are no comments
    # Returns a line's entry, or the line itself if it has none. None where lines start with theirs.
    extract: Callable[[str], str] | None


def recognise(text: str) -> Layout | None:
    """Return the text's layout, or None if it is no blocklist. Mere comments are an empty one."""
    found = list(itertools.islice(_LINE.finditer(text, 0, OPENING), LINES_TRIED))
    lines = [each[0][:LONGEST_LINE] for each in found]
    for index, line in enumerate(lines):
        extract = next((each for each in _extractors(line) if _finds_entry(each, line)), None)
        if extract or _STARTS_WITH_ADDRESS.match(line):
            first = next((at for at in range(index) if _LIKE_AN_ENTRY.search(lines[at])), index)
            offset = found[first].start()
            return Layout(text.count("\n", 0, offset) + 1, offset, lines[:first], extract)
    if lines and _LIKE_AN_ENTRY.match(lines[0]) is None:
        return None
    return Layout(1, 0, [], None)


def _finds_entry(extract: Callable[[str], str], line: str) -> bool:
    return bool(_STARTS_WITH_ADDRESS.match(extract(line)))


def _extractors(line: str) -> list[Callable[[str], str]]:
    if _STARTS_WITH_ADDRESS.match(line):
        return []
    columns = [
        _column(delimiter, index)
        for delimiter in ",;\t|"
        for index in range(1, min(line.count(delimiter), 32) + 1)
    ]
    table = not _FIREWALL_SYNTAX.search(line)
    return [_json_entry, _named_range, _ipset_entry, *(columns if table else ())]


def _column(delimiter: str, index: int) -> Callable[[str], str]:
    def extract(line: str) -> str:
        cells = line.split(delimiter)
        try:
            if '"' in line:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return line
        return ",".join(cells[index:]) if len(cells) > index and cells[index].strip() else line

    return extract


def _named_range(line: str) -> str:
    found = _NAMED_RANGE.match(line, max(line.rfind(":"), 0))
    return found[1] if found else line


def _ipset_entry(line: str) -> str:
    found = _IPSET_ADD.match(line)
    return found[1] if found else "" if line.startswith("create ") else line


def _json_entry(line: str) -> str:
    """Read a line of Spamhaus's DROP lists, whose last line describes the file."""
    try:
        record = json.loads(line)
        if record.get("type") == "metadata":
            return ""
        entry: str = next(record[key] for key in _JSON_KEYS if key in record)
        return entry if entry.isprintable() and _LINE.match(entry) else line
    except (ValueError, AttributeError, RecursionError, StopIteration):
        return line


def to_plain(text: str, layout: Layout) -> str:
    """Return the text from its first entry on, line for line, with each entry in front."""
    body, extract = text[layout.offset :], layout.extract
    return _LINE.sub(lambda line: extract(line[0]), body) if extract else body
