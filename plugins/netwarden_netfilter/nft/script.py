"""Carry out the commands of nftables text: what `nft -f` reads and `nft list ruleset` writes."""

import glob
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from netwarden.errors import NetwardenError
from netwarden.text import read_text
from netwarden_netfilter import names
from netwarden_netfilter.model import BadWordError, Chain, Place, Ruleset
from netwarden_netfilter.nft import catalog as objects
from netwarden_netfilter.nft import vocabulary as words
from netwarden_netfilter.nft.catalog import Catalog, Draft, NamedSet, Table
from netwarden_netfilter.nft.expressions import Expressions, Variables
from netwarden_netfilter.nft.lowering import lower
from netwarden_netfilter.nft.statements import RuleReader
from netwarden_netfilter.nft.syntax import (
    Cursor,
    Source,
    Token,
    count_words,
    located,
    not_among,
    parse,
)

MOST_CHARACTERS, MOST_WORDS = 32 << 20, 6_000_000  # with all that is included
MOST_INCLUDES = 1000
MOST_INCLUDE_DEPTH = 16  # as in nft
MOST_WILDCARD_LEVELS = 3  # of an included name; each multiplies the folders that are searched

_KINDS = ("table", "chain", "rule", "set", "map", "element", "ruleset", *words.OBJECTS)
_QUERIES = ("list", "get", "reset", "monitor", "describe", "export")
_LARGEST_PRIORITY = 1 << 31
# A pasted dump may come with a shell's prompt.
_PASTED = re.compile(
    r"^((\[?[\w.-]{1,64}@[^\n{}]{0,256}[$#%]|\$)( .*)?|(sudo )?nft .*list .*)$", re.MULTILINE
)

Handler = Callable[[Cursor], None]


def read_script(path: Path, text: str) -> Ruleset:
    script = _Script(path)
    try:
        script.read(path, text, script.command)
        return lower(script.catalog)
    except RecursionError:
        raise NetwardenError(f"{path} nests its expressions too deeply") from None


def _files(pattern: Token, folder: Path) -> list[Path]:
    if sum(map(glob.has_magic, pattern.split("/"))) > MOST_WILDCARD_LEVELS:
        cause = f"has wildcards on more than {MOST_WILDCARD_LEVELS} levels, the limit"
        raise BadWordError(pattern, cause)
    found = (folder / each for each in glob.iglob(pattern, root_dir=folder))  # noqa: PTH207
    return sorted((path for path in found if path.is_file()), key=str)


class _Script:
    """A file, with those that it includes."""

    def __init__(self, path: Path) -> None:
        self.catalog = Catalog(path)
        self._variables = Variables()
        self._expressions = Expressions(self._variables)
        self._rules = RuleReader(self._expressions)
        self._characters = self._words = self._drafts = self._includes = self._depth = 0

    def read(
        self, path: Path, text: str, handle: Handler, chain: list[Draft] | None = None
    ) -> None:
        self._characters += len(text)
        if self._characters > MOST_CHARACTERS:
            limit = f"{MOST_CHARACTERS >> 20} MiB of nftables text"
            raise NetwardenError(f"{path} passes {limit}, the limit")
        self._words += count_words(text, MOST_WORDS + 1)
        if self._words > MOST_WORDS:
            raise NetwardenError(f"{path} passes {MOST_WORDS:,} words and signs, the limit")
        try:
            self._each(parse(Source(path, _PASTED.sub("", text))), handle, chain)
        except BadWordError as error:
            raise located(error, Place(path, 1)) from None

    def _each(
        self, statements: list[list[Token]], handle: Handler, chain: list[Draft] | None = None
    ) -> None:
        """Handle the statements of a scope. Includes and variables may stand in any."""
        for items in statements:
            cursor = Cursor(items)
            match cursor.accept("include", "define", "redefine", "undefine"):
                case "include":
                    self._include(cursor.name("a file's name"), handle, chain)
                case "define" | "redefine":
                    self._define(cursor)
                case "undefine":
                    self._variables.values.pop(cursor.name(), None)
                case _:
                    handle(cursor)
            cursor.finish()

    def _define(self, cursor: Cursor) -> None:
        variables, name = self._variables, cursor.name()
        cursor.keyword(("=",), "'='")
        before = variables.spent
        negative = cursor.accept("-")
        value = self._expressions.listed(cursor)
        if negative and not isinstance(value, str):
            raise BadWordError(negative, "has to be followed by a number")
        variables.values[name] = f"-{value}" if negative else value, variables.spent - before

    def _include(self, name: Token, handle: Handler, chain: list[Draft] | None) -> None:
        # nft looks for a relative name in /etc, where the main file usually is.
        folders = name.source.path.parent, self.catalog.ruleset.path.parent
        files = _files(name, folders[0]) or _files(name, folders[1])
        self._includes += len(files) or 1
        if self._depth >= MOST_INCLUDE_DEPTH or self._includes > MOST_INCLUDES:
            limits = f"{MOST_INCLUDE_DEPTH} levels or {MOST_INCLUDES:,} files"
            raise BadWordError(name, f"takes includes past {limits}, the limit; is there a loop?")
        if not files:
            self._miss(name, chain)
        self._depth += 1
        for path in files:
            self.read(path, read_text(path, MOST_CHARACTERS), handle, chain)
        self._depth -= 1

    def _miss(self, name: Token, chain: list[Draft] | None) -> None:
        self.catalog.incomplete = self._variables.incomplete = True
        if chain is None:
            self.catalog.ruleset.note(
                f"The included {name} is not here. Its names are unknown, and it adds no rules."
            )
        else:
            unread = [{f"the rules in {name}, which is not here": None}]
            chain.append(Draft(name.place, f'include "{name}"', unread))

    def command(self, cursor: Cursor) -> None:
        if cursor.accept(*_QUERIES):
            return cursor.skip_rest()
        verb = cursor.accept(*words.VERBS) or "add"
        start = cursor.take("what to change")
        kind = str(start)
        if kind not in _KINDS:
            cursor.at -= 1
            family_first = kind in words.FAMILIES
            if not family_first and ("ip", kind) not in self.catalog.tables:
                raise not_among(start, (*words.VERBS, *_KINDS, "define", "include"), "a command")
            kind = "rule"
        if kind in words.OBJECTS:
            return cursor.skip_rest()
        family = cursor.accept(*words.FAMILIES)
        if kind == "ruleset":
            return self.catalog.flush_ruleset(family or None)
        table = self.catalog.table(family or "ip", cursor.name("a table's name"))
        return self._change(verb, kind, table, cursor, start.place)

    def _change(self, verb: str, kind: str, table: Table, cursor: Cursor, place: Place) -> None:
        name = cursor.items[0] if kind == "table" else cursor.name(f"a {kind}'s name")
        removing = verb in words.REMOVING
        if kind == "rule":
            self._rule_command(verb, table, name, cursor, place)
        elif kind == "element":
            found, value = objects.named_set(table, name), self._elements(cursor)
            if removing:
                self.catalog.remove_elements(found, value)
            else:
                found.elements += value
        elif removing:
            self.catalog.remove(verb, kind, table, name)
            cursor.skip_rest()
        elif kind == "table":
            statements = cursor.block().statements if cursor else []
            self._each(statements, partial(self._in_table, table))
        else:
            self._declare(kind, table, name, cursor)

    def _rule(self, cursor: Cursor) -> Draft:
        draft = self._rules.rule(cursor)
        self._drafts += 1
        self.catalog.ruleset.refuse_excess(self._drafts, draft.place)
        return draft

    def _rule_command(
        self, verb: str, table: Table, chain: str, cursor: Cursor, place: Place
    ) -> None:
        at = {}
        if how := cursor.accept("index", "handle", "position"):
            number = names.number(cursor.name("a number"), 1 << 64, "a number")
            at["index" if how == "index" else "handle"] = number
        removing = verb in ("delete", "destroy")
        draft = Draft(place, f"{verb} rule", []) if removing else self._rule(cursor)
        self.catalog.add_rule(table, chain, draft, verb, at)

    def _in_table(self, table: Table, cursor: Cursor) -> None:
        while cursor:
            kind = cursor.keyword(
                ("chain", "set", "map", "flags", "comment", *words.OBJECTS), "a part of a table"
            )
            if kind in ("chain", "set", "map"):
                self._declare(kind, table, cursor.name(), cursor)
            else:
                table.dormant |= kind == "flags" and "dormant" in cursor.items
                cursor.skip_rest()

    def _declare(self, kind: str, table: Table, name: Token, cursor: Cursor) -> None:
        statements = cursor.block().statements if cursor else []
        if kind == "chain":
            chain = self.catalog.chain(table, name, name.place)
            drafts = table.drafts[name]
            self._each(statements, partial(self._in_chain, chain, drafts), drafts)
        else:
            found = objects.named_set(table, name)
            self._each(statements, partial(self._in_set, found))

    def _in_chain(self, chain: Chain, drafts: list[Draft], cursor: Cursor) -> None:
        if cursor.accept("comment", "flags"):
            return cursor.skip_rest()
        if cursor.peek() not in ("type", "policy", "devices", "device"):
            return drafts.append(self._rule(cursor))
        if cursor.accept("type"):
            kind = cursor.name("a chain's type")
            cursor.keyword(("hook",), "'hook'")
            hook = cursor.name("a hook")
            self._devices(chain, cursor)
            cursor.keyword(("priority",), "'priority'")
            objects.attach(chain, kind, hook, self._priority(cursor))
        self._devices(chain, cursor)
        if cursor.accept("policy"):
            objects.set_policy(chain, self._expressions.primary(cursor))
        return None

    def _devices(self, chain: Chain, cursor: Cursor) -> None:
        if cursor.accept("device", "devices"):
            cursor.accept("=")
            objects.bind(chain, self._expressions.primary(cursor))

    def _priority(self, cursor: Cursor) -> int:
        total, sign = 0, cursor.accept("-") or "+"
        while sign:
            word = self._expressions.primary(cursor)
            terms = re.findall(r"([-+]?) *([^-+ ]+)", word) if isinstance(word, str) else []
            for inner_sign, term in terms or [("", word)]:
                token = word if term == word else term
                value = names.number(token, _LARGEST_PRIORITY, "a priority", objects.PRIORITIES)
                total += -value if (sign == "-") != (inner_sign == "-") else value
            sign = cursor.accept("+", "-")
        return total

    def _in_set(self, found: NamedSet, cursor: Cursor) -> None:
        option = cursor.keyword(("elements", *words.SET_OPTIONS), "a part of a set")
        if option == "elements":
            cursor.keyword(("=",), "'='")
            found.elements += self._elements(cursor)
        else:
            found.expires |= "timeout" in cursor.items
            found.metered |= option in ("limit", "quota", "ct")
            cursor.skip_rest()

    def _elements(self, cursor: Cursor) -> list[object]:
        value = self._expressions.primary(cursor)
        return list(value["set"]) if isinstance(value, dict) and "set" in value else [value]
