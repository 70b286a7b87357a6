"""Read the expressions of nftables text into the form that `nft -j` gives them."""

from typing import Any

from netwarden_netfilter.model import BadWordError, hint
from netwarden_netfilter.nft import vocabulary as words
from netwarden_netfilter.nft.syntax import Cursor, Nested, Token, not_among

Json = Any

MOST_EXPANDED = 5_000_000  # values that a file's variables may stand for, all uses together
_VALUE_CHARACTERS = 64  # a longer word counts as several values

# From the loosest binding to the tightest
_OPERATORS = {"|": 0, "or": 0, "^": 1, "xor": 1, "&": 2, "and": 2}
_OPERATORS |= dict.fromkeys(("<<", ">>", "lshift", "rshift"), 3)
_SIGNS = {"or": "|", "xor": "^", "and": "&", "lshift": "<<", "rshift": ">>"}
_COMPUTED = ("numgen", "jhash", "symhash", "osf", "ipsec")
_RAW_BASES = ("@ll", "@nh", "@th", "@ih")
VERDICTS = ("accept", "drop", "continue", "return", "jump", "goto")
KEY_WORDS = frozenset(
    (*words.HEADERS, *words.EXTENSION_HEADERS, *words.BARE_META, *words.KEYS, *_COMPUTED)
) | {"fib", "exthdr"}


class Variables:
    """What `define` has named."""

    def __init__(self) -> None:
        self.values: dict[str, tuple[Json, int]] = {}  # each with its size
        self.incomplete = False  # an included file is missing, and may define more
        self.spent = 0

    def look_up(self, token: Token) -> Json:
        if token[1:] not in self.values:
            if self.incomplete:
                return {"undefined": token}
            raise BadWordError(token, f"is not defined{hint(token[1:], self.values)}")
        value, size = self.values[token[1:]]
        self.spent += size
        if self.spent > MOST_EXPANDED:
            raise BadWordError(token, f"takes variables past {MOST_EXPANDED:,} values, the limit")
        return value


def starts_key(cursor: Cursor) -> bool:
    word = cursor.peek()
    return word in KEY_WORDS or (word in _RAW_BASES and cursor.peek(1) == ",")


class Expressions:
    """With `keys`, a word such as `tcp` starts a field of the packet. Without, it is a value."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    def read(self, cursor: Cursor, *, keys: bool = False) -> Json:
        parts = [self._ranged(cursor, keys)]
        while cursor.accept("."):
            parts.append(self._ranged(cursor, keys))
        value = parts[0]
        if len(parts) > 1:
            value = {"concat": [each for part in parts for each in _members(part, "concat")]}
        if keys and cursor.accept("map"):
            return {"map": {"key": value, "data": self.primary(cursor)}}
        return value

    def listed(self, cursor: Cursor, *, keys: bool = False) -> Json:
        """Read an expression, or several with commas between them."""
        values = [self.read(cursor, keys=keys)]
        while cursor.accept(","):
            values.append(self.read(cursor))
        return values if len(values) > 1 else values[0]

    def _ranged(self, cursor: Cursor, keys: bool) -> Json:
        value = self._operation(cursor, keys, 0)
        match cursor.accept("-", "/"):
            case "-":
                return {"range": [value, self._operation(cursor, keys, 0)]}
            case "/":
                return {"prefix": {"addr": value, "len": self._operation(cursor, False, 0)}}
        return value

    def _operation(self, cursor: Cursor, keys: bool, loosest: int) -> Json:
        value = self._key(cursor) if keys and starts_key(cursor) else self.primary(cursor, keys)
        while (binding := _OPERATORS.get(sign := cursor.peek(), -1)) >= loosest:
            cursor.take()
            value = {_SIGNS.get(sign, sign): [value, self._operation(cursor, keys, binding + 1)]}
        return value

    def primary(self, cursor: Cursor, keys: bool = False) -> Json:
        item = cursor.take()
        self._variables.spent += 1 + len(item) // _VALUE_CHARACTERS
        if isinstance(item, Nested):
            if item == "{":
                return {"set": self.elements(item)}
            inner = Cursor(item.statements[0])
            value = self.read(inner, keys=keys)
            inner.finish()
            return value
        if item.is_name or item[0] in "@*":
            return item.unquoted()
        if item[0] == "$":
            return self._variables.look_up(item)
        if item != "[":
            raise BadWordError(item, "stands where a value is expected")
        address = self._ranged(cursor, False)
        cursor.keyword(("]",), "']'")
        return address

    def elements(self, block: Nested) -> list[Json]:
        """Read a set's elements. Those of a map are pairs."""
        cursor = Cursor(block.contents())
        found: list[Json] = []
        while cursor:
            value = self._plain(cursor) or self.read(cursor)
            if cursor.peek() in words.ELEMENT_OPTIONS:
                value = {"elem": {"val": value, **dict.fromkeys(self._options(cursor))}}
            if cursor.accept(":"):
                found.append([value, self._datum(cursor)])
            else:
                found += _members(value, "set")
            if cursor:
                cursor.keyword((",",), "the ',' between two elements")
        return found

    def _plain(self, cursor: Cursor) -> Json:
        """Read a lone number, address or prefix, of which a set may hold a million, or nothing."""
        match cursor.items[cursor.at : cursor.at + 4]:
            case [word, ",", *_] if word[0].isdigit():
                value: Json = word
                size = 1
            case [word, "/", length, ","] if word[0].isdigit() and length.isdigit():
                value, size = {"prefix": {"addr": word, "len": length}}, 3
            case _:
                return None
        cursor.at += size
        self._variables.spent += 1 + len(word) // _VALUE_CHARACTERS
        return value

    def _options(self, cursor: Cursor) -> list[str]:
        seen: list[str] = []
        while cursor.peek() not in ("", ",", ":"):
            seen.append(cursor.take())
        return [word for word in seen if word in words.ELEMENT_OPTIONS]

    def _datum(self, cursor: Cursor) -> Json:
        return self.verdict(cursor) if cursor.peek() in VERDICTS else self.read(cursor)

    def verdict(self, cursor: Cursor) -> Json:
        verb = cursor.keyword(VERDICTS, "a verdict")
        return {verb: {"target": self.primary(cursor)} if verb in ("jump", "goto") else None}

    def _key(self, cursor: Cursor) -> Json:
        word = cursor.take()
        if word in _RAW_BASES:
            place = [cursor.accept(",") and cursor.name("a number") for _ in ("offset", "len")]
            return {"payload": {"base": word[1:], "offset": place[0], "len": place[1]}}
        if word in words.BARE_META:
            return {"meta": {"key": word}}
        if word in _COMPUTED:
            return self._computed(word, cursor)
        if word == "fib":
            return _fib(cursor)
        if word == "exthdr":
            return {"exthdr": {"name": cursor.keyword(words.EXTENSION_HEADERS, "a header")}}
        if word in words.HEADERS:
            return self._header(word, cursor)
        if cursor.peek() in words.EXTENSION_HEADERS.get(word, ()) or word not in words.KEYS:
            field = cursor.keyword(words.EXTENSION_HEADERS[word], f"a field of {word}")
            if cursor.accept("["):
                cursor.at += 2
            return {"exthdr": {"name": word, "field": field}}
        return _keyed(word, cursor)

    def _header(self, protocol: str, cursor: Cursor) -> Json:
        if protocol in words.TUNNELS and cursor.peek() in words.HEADERS:
            return {protocol: self._key(cursor)}
        if cursor.accept("option", "chunk"):
            raw = cursor.peek().startswith("@")
            option = {"name": cursor.take("a name")}
            if raw:
                cursor.at += 4  # ,offset,length
            elif cursor.peek() in words.OPTION_FIELDS:
                option["field"] = cursor.name()
            return {f"{protocol} option": option}
        field = cursor.keyword(words.HEADERS[protocol], f"a field of {protocol}")
        if protocol == "arp":
            cursor.accept("ip", "ether")
        return {"payload": {"protocol": protocol, "field": field}}

    def _computed(self, word: str, cursor: Cursor) -> Json:
        if word == "jhash":
            self.read(cursor, keys=True)
        elif word == "osf":
            if cursor.accept("ttl"):
                cursor.take()
            cursor.keyword(("name", "version"), "a key of osf")
        elif word == "ipsec":
            if not cursor.accept("in", "out"):
                return {"meta": {"key": "ipsec"}}
            if cursor.accept("spnum"):
                cursor.take()
            cursor.accept("ip", "ip6")
            cursor.keyword(("reqid", "spi", "saddr", "daddr"), "a key of ipsec")
        cursor.accept(*(("inc", "random") if word == "numgen" else ()))
        while cursor.accept("mod", "seed", "offset"):
            self.primary(cursor)
        return {word: {}}


def _fib(cursor: Cursor) -> Json:
    flags = [cursor.keyword(words.FIB_FLAGS, "an input of fib")]
    while cursor.accept("."):
        flags.append(cursor.keyword(words.FIB_FLAGS, "an input of fib"))
    result = cursor.keyword(words.FIB_RESULTS, "a result of fib")
    return {"fib": {"result": result, "flags": flags}}


def _keyed(word: str, cursor: Cursor) -> Json:
    found: dict[str, str] = {}
    if word == "ct" and (direction := cursor.accept("original", "reply")):
        found["dir"] = direction
    if word in ("ct", "rt") and (family := cursor.accept("ip", "ip6")):
        found["family"] = family
    key = cursor.take(f"a key of {word}")
    if key not in words.KEYS[word]:
        raise not_among(key, words.KEYS[word], f"a key of {word}")
    if key == "cgroupv2" and cursor.accept("level"):
        found["level"] = cursor.name("a number")
    return {word: {"key": key, **found}}


def _members(value: Json, kind: str) -> list[Json]:
    """Return the parts of a set or concatenation that a variable has put inside another."""
    return value[kind] if isinstance(value, dict) and kind in value else [value]
