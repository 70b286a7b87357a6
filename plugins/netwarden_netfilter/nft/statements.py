"""Read a rule of nftables text into the statements that `nft -j` gives for it."""

from collections.abc import Callable

from netwarden_netfilter.model import MOST_PARTS, BadWordError
from netwarden_netfilter.nft import vocabulary as words
from netwarden_netfilter.nft.catalog import Draft
from netwarden_netfilter.nft.expressions import KEY_WORDS, VERDICTS, Expressions, Json, starts_key
from netwarden_netfilter.nft.syntax import Cursor, not_among

_RELATIONS = {
    "==": "==", "eq": "==", "!=": "!=", "ne": "!=", "<": "<", "lt": "<", ">": ">", "gt": ">",
    "<=": "<=", "le": "<=", ">=": ">=", "ge": ">=", "!": "!", "not": "!",
}  # fmt: skip
_NAT_TYPES = ("addr", "prefix", "interval")


class RuleReader:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._readers: dict[str, Callable[[str, Cursor], Json]] = {
            **dict.fromkeys(words.ARGUMENTS, self._with_arguments),
            **dict.fromkeys(("snat", "dnat", "masquerade", "redirect", "tproxy"), self._nat),
            **dict.fromkeys(("add", "update", "delete", "set"), self._set_update),
            **dict.fromkeys(("meter", "flow"), self._meter),
            **dict.fromkeys(("dup", "fwd"), self._copy),
            **dict.fromkeys(("comment", "handle"), self._remark),
            "log": self._log,
            "reject": self._reject,
            "queue": self._queue,
            "xt": self._xt,
            "reset": self._reset,
            "notrack": lambda word, cursor: None,
        }

    def rule(self, cursor: Cursor) -> Draft:
        start = cursor.take("a rule")
        cursor.at -= 1
        last = cursor.items[-1].last
        text = start.source.text[start.start : last.start + len(last)]
        statements: list[Json] = []
        while cursor:
            if len(statements) == MOST_PARTS:
                raise BadWordError(start, f"starts a rule of over {MOST_PARTS} parts, the limit")
            statements.append(self._statement(cursor))
        return Draft(start.place, text, statements)

    def _statement(self, cursor: Cursor) -> Json:
        word = cursor.peek()
        if word in ("jump", "goto") and cursor.peek(1) == "{":
            cursor.take()
            rules = [self.rule(Cursor(items)) for items in cursor.block().statements]
            return {word: {"rules": rules}}
        if word in VERDICTS:
            return self._expressions.verdict(cursor)
        if word == "ct" and cursor.peek(1) == "count":
            cursor.at += 2
            cursor.accept("over")
            return {"ct count": self._expressions.primary(cursor)}
        if word in self._readers:
            cursor.take()
            body = self._readers[word](word, cursor)
            return {"set" if word in ("add", "update", "delete") else word: body}
        if starts_key(cursor) or word == "(":
            return self._about_key(cursor)
        token = cursor.take()
        if token[0] == "#":  # the comment has swallowed the verdict too
            return {"xt": {"type": "target", "name": token.lstrip("# !").split()[0]}}
        raise not_among(token, [*VERDICTS, *self._readers, *KEY_WORDS], "a match or a statement")

    def _about_key(self, cursor: Cursor) -> Json:
        read = self._expressions
        key = read.read(cursor, keys=True)
        if cursor.accept("vmap"):
            return {"vmap": {"key": key, "data": read.primary(cursor)}}
        setting = cursor.accept("set")
        relation = _RELATIONS.get(cursor.accept(*_RELATIONS), "in")
        value = read.listed(cursor, keys=bool(setting))
        if key == {"meta": {"key": "priority"}} and cursor.accept(":"):  # a class, such as 1:10
            read.primary(cursor)
        if setting:
            return {"mangle": {"key": key, "value": value}}
        return {"match": {"op": relation, "left": key, "right": value}}

    def _with_arguments(self, word: str, cursor: Cursor) -> Json:
        if cursor.accept("name") or cursor.peek().startswith('"'):
            return self._expressions.read(cursor, keys=True)
        if word == "limit" and cursor.peek() != "rate":
            cursor.keyword(("rate", "name"), "'rate'")
        known = words.ARGUMENTS[word]
        while (next_word := cursor.peek()) and (
            next_word[0] in "0123456789/$" or known.issuperset(next_word.split("/"))
        ):
            cursor.take()
        return {}

    def _log(self, word: str, cursor: Cursor) -> Json:
        while option := cursor.accept(*words.LOG_OPTIONS):
            if option == "flags":
                cursor.accept("tcp", "ip")
            self._expressions.listed(cursor)

    def _reject(self, word: str, cursor: Cursor) -> Json:
        if not cursor.accept("with"):
            return None
        kind = cursor.keyword(("icmp", "icmpv6", "icmpx", "tcp"), "a way to reject")
        cursor.accept("type")
        self._expressions.primary(cursor)
        return {"type": "tcp reset" if kind == "tcp" else kind}

    def _nat(self, word: str, cursor: Cursor) -> Json:
        body: dict[str, Json] = {}
        if cursor.peek() in ("ip", "ip6") and cursor.peek(1) in ("to", *_NAT_TYPES):
            body["family"] = cursor.accept("ip", "ip6")
        while flag := cursor.accept(*_NAT_TYPES, ".", "port"):
            body["type_flags"] = flag
        if cursor.accept("to") or word in ("snat", "dnat"):
            if cursor.peek() != ":":
                first = self._expressions.read(cursor, keys=True)
                body["port" if word in ("redirect", "masquerade") else "addr"] = first
            if cursor.accept(":"):
                body["port"] = self._expressions.read(cursor, keys=True)
        while cursor.accept(*words.NAT_FLAGS):
            cursor.accept(",")
        return body

    def _set_update(self, word: str, cursor: Cursor) -> Json:
        if word == "set":  # the old spelling: set add ip saddr @name
            cursor.keyword(("add", "update", "delete"), "add, update or delete")
            element = self._expressions.read(cursor, keys=True)
            while cursor.accept("timeout", "expires", "comment"):
                cursor.take()
            return {"set": self._set_name(cursor), "elem": element}
        name = self._set_name(cursor)
        element, statements = self._element(cursor)
        return {"set": name, "elem": element, "stmt": statements}

    def _set_name(self, cursor: Cursor) -> str:
        name = cursor.take("a set")
        if name[0] != "@":
            raise BadWordError(name, "is not a set, whose name starts with @")
        return name

    def _meter(self, word: str, cursor: Cursor) -> Json:
        if word == "flow" and cursor.accept("add", "offload"):
            return self._set_name(cursor)
        while cursor.peek() != "{":
            cursor.take("'{'")
        element, statements = self._element(cursor)
        return {"key": element, "stmt": statements}

    def _element(self, cursor: Cursor) -> tuple[Json, list[Json]]:
        """Read `{ key timeout 1m limit rate 1/second }`."""
        block = cursor.block()
        inner = Cursor(block.contents() or [block.closing])
        key, statements = self._expressions.read(inner, keys=True), []
        while inner:
            if inner.accept("timeout", "expires", ":"):
                self._expressions.read(inner, keys=True)
            else:
                statements.append(self._statement(inner))
        return key, statements

    def _copy(self, word: str, cursor: Cursor) -> Json:
        cursor.accept("ip", "ip6")
        while cursor.accept("to", "device"):
            self._expressions.read(cursor, keys=True)

    def _queue(self, word: str, cursor: Cursor) -> Json:
        while option := cursor.accept("num", "to", "flags", "bypass", "fanout", ","):
            if option in ("num", "to"):
                self._expressions.read(cursor, keys=True)

    def _xt(self, word: str, cursor: Cursor) -> Json:
        return {"type": cursor.name("match or target"), "name": cursor.name()}

    def _reset(self, word: str, cursor: Cursor) -> Json:
        return self._expressions.read(cursor, keys=True)

    def _remark(self, word: str, cursor: Cursor) -> Json:
        return self._expressions.primary(cursor)
