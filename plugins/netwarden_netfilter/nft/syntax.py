"""Parse nftables text into statements of words, blocks and groups.

nft's keywords depend on where they stand, and each release adds some. So the parser knows only
the shape of the language, and the readers beside it know the words.
"""

import bisect
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from netwarden_netfilter.model import BadWordError, Place, RuleError, hint

MOST_NESTING = 32  # of braces and parentheses

_FOREIGN = r"\#[ ]?(?:xt_\w|(?:![ ])?match-set[ ]|PHYSDEV[ ]|recent:[ ])"
_TOKEN = re.compile(
    rf"""(?: [ \t\xa0]+ | \\[ \t]*\n | (?!{_FOREIGN})\#[^\n]* )*+
    (?: (?P<word>
        (?=[0-9a-fA-F]{{0,4}}:) (?i:                                # a MAC or IPv6 address
            (?:[0-9a-f]{{2}}:){{5}}[0-9a-f]{{2}}(?![:\w])
          | (?=[0-9a-f:]{{0,34}}::|(?:[0-9a-f]{{1,4}}:){{7}}) (?:[0-9a-f]{{0,4}}:){{2,8}} [0-9a-f.]*
        )
      | [0-9](?:[\w.]*\w)?                                          # a number or IPv4 address
      | [A-Za-z_][\w./-]*(?:\\?\*)?                                 # a name
      | [!=<>]= | << | >> | [-+*/,.:=!<>&|^\[\]]
      | "[^"]*" | \$[A-Za-z_]\w*(?:[.-]\w+)* | @[A-Za-z_][\w./-]*
      | {_FOREIGN}[^\n]*   # what iptables-nft made, older releases list as a comment
    ) | (?P<end>[;\n]+) | (?P<opening>[{{(]) | (?P<closing>[}})]) | (?P<stray>.) | \Z )""",
    re.VERBOSE,
)
_PAIRS = ("{}", "()")


class Source:
    """A file's text."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        self._known = [(0, 1, 0)]  # offsets that were asked for, each with its line and its start

    def place(self, at: int) -> Place:
        since, line, start = self._known[bisect.bisect(self._known, (at + 1,)) - 1]
        line += self.text.count("\n", since, at)
        start = max(start, self.text.rfind("\n", since, at) + 1)
        if at > self._known[-1][0]:
            self._known.append((at, line, start))
        return Place(self.path, line, at - start + 1)


class Token(str):
    """A word or a sign that knows its place, also where a variable has taken it to another file."""

    __slots__ = ("source", "start")
    source: Source
    start: int

    @property
    def place(self) -> Place:
        return self.source.place(self.start)

    @property
    def last(self) -> "Token":
        return self

    @property
    def is_name(self) -> bool:
        return self[0].isalnum() or self[0] in '_"' or self.startswith("::")

    def unquoted(self) -> "Token":
        if self[0] != '"':
            return self
        inner = Token(self[1:-1])
        inner.source, inner.start = self.source, self.start
        return inner


class Nested(Token):
    """An opening brace or parenthesis, with the statements that it holds."""

    __slots__ = ("closing", "statements")
    statements: list[list[Token]]
    closing: Token

    @property
    def last(self) -> Token:
        return self.closing

    def contents(self) -> list[Token]:
        return [item for items in self.statements for item in items]


def count_words(text: str, most: int) -> int:
    """Count words, signs and line ends up to `most`, without the memory that parsing takes."""
    return _TOKEN.subn("", text, most)[1]


def parse(source: Source) -> list[list[Token]]:
    statements: list[list[Token]] = []
    items: list[Token] = []
    around: list[tuple[Nested, list[list[Token]], list[Token]]] = []
    for found in _TOKEN.finditer(source.text):
        kind = found.lastgroup
        if kind is None or kind == "end":
            if around and (kind is None or around[-1][0] == "("):
                raise RuleError(around[-1][0].place, f"this '{around[-1][0]}' is never closed")
            if items:
                statements.append(items)
                items = []
            continue
        token = (Nested if kind == "opening" else Token)(found[kind])
        token.source, token.start = source, found.start(kind)
        if kind == "word":
            items.append(token)
        elif isinstance(token, Nested):
            if len(around) == MOST_NESTING:
                raise BadWordError(token, f"is more than {MOST_NESTING} levels deep, the limit")
            items.append(token)
            around.append((token, statements, items))
            statements, items = [], []
        elif around and around[-1][0] + token in _PAIRS and (items or token == "}"):
            inner = [*statements, items] if items else statements
            nested, statements, items = around.pop()
            nested.statements, nested.closing = inner, token
        elif token == '"':
            raise RuleError(token.place, "this quotation is never closed")
        else:
            raise BadWordError(token, "is not expected here")
    return statements


def located(error: BadWordError, otherwise: Place) -> RuleError:
    return RuleError(error.word.place if isinstance(error.word, Token) else otherwise, str(error))


class Cursor:
    """Reads the items of one statement from left to right."""

    def __init__(self, items: list[Token]) -> None:
        self.items, self.at = items, 0

    def __bool__(self) -> bool:
        return self.at < len(self.items)

    def peek(self, ahead: int = 0) -> str:
        """Return a coming word, the bracket that opens a nested item, or "" past the end."""
        at = self.at + ahead
        return self.items[at] if at < len(self.items) else ""

    def take(self, what: str = "a value") -> Token:
        if self.at >= len(self.items):
            raise BadWordError(self.items[-1].last, f"has to be followed by {what}")
        self.at += 1
        return self.items[self.at - 1]

    def accept(self, *words: str) -> str:
        """Take the next word if it is one of these, and return it or ""."""
        if self.at >= len(self.items) or self.items[self.at] not in words:
            return ""
        self.at += 1
        return self.items[self.at - 1]

    def name(self, what: str = "a name") -> Token:
        item = self.take(what)
        if not item.is_name:
            raise BadWordError(item, f"is not {what}")
        return item.unquoted()

    def keyword(self, words: Collection[str], what: str) -> Token:
        item = self.take(what)
        if item not in words:
            raise not_among(item, words, what)
        return item

    def block(self) -> Nested:
        item = self.take("'{'")
        if not isinstance(item, Nested) or item != "{":
            raise BadWordError(item, "stands where '{' is expected")
        return item

    def skip_rest(self) -> None:
        self.at = len(self.items)

    def finish(self) -> None:
        if self:
            raise BadWordError(self.take(), "is not expected here")


def not_among(word: str, words: Iterable[str], what: str) -> BadWordError:
    return BadWordError(word, f"is not {what}{hint(word, words)}")
