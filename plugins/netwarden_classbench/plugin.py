"""Offer ClassBench's format to the `read_rules` hook."""

import itertools
import re
from pathlib import Path

from netwarden import Rules, hookimpl

_RULE_START = re.compile(r"\s*@[0-9a-fA-F]*[.:]")
_LINE = re.compile(r"^[ \t]*[^\s#;].*", re.MULTILINE)  # that is neither blank nor a comment
_OPENING = 1 << 20  # characters in which the first rule has to start
_LINES_TRIED = 5  # more than one, so that a damaged first rule is reported as such


class ClassBench:
    @hookimpl
    def read_rules(self, path: Path, text: str) -> Rules | None:
        lines = itertools.islice(_LINE.finditer(text, 0, _OPENING), _LINES_TRIED)
        if not any(_RULE_START.match(line[0]) for line in lines):
            return None
        from netwarden_classbench.reader import read_classbench

        return read_classbench(path, text)
