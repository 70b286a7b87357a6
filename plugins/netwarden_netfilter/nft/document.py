"""Carry out the commands of the JSON that `nft -j` reads and writes."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from netwarden.errors import NetwardenError
from netwarden_netfilter.model import MOST_PARTS, BadWordError, Place, RuleError, Ruleset
from netwarden_netfilter.nft import catalog as objects
from netwarden_netfilter.nft.catalog import Catalog, Draft, Table
from netwarden_netfilter.nft.lowering import lower
from netwarden_netfilter.nft.spelling import spell
from netwarden_netfilter.nft.syntax import Source
from netwarden_netfilter.nft.vocabulary import REMOVING, VERBS

MOST_VALUES = 10_000_000  # counted by commas and opening brackets

_KINDS = ("table", "chain", "rule", "set", "map", "element")
_LIST = re.compile(r'\s*(?:\{\s*"nftables"\s*:\s*)?\[\s*')
_GAP = re.compile(r"\s*,?\s*")
_WARNING = re.compile(r"^(#|//|warning: ).*", re.MULTILINE)  # nft or a person put them there
_AS_TEXT = {"a statement that nft -j gives only as text": None}
# What Python raises on JSON of another shape than libnftables-json(5) describes
_WRONG_SHAPE = (TypeError, AttributeError, ValueError, IndexError, OverflowError, StopIteration)


def read_document(path: Path, text: str) -> Ruleset:
    if sum(map(text.count, ",[{")) > MOST_VALUES:
        raise NetwardenError(f"{path} has over {MOST_VALUES:,} JSON values, the limit")
    catalog = Catalog(path)
    try:
        for place, command in _commands(path, _WARNING.sub("", text)):
            catalog.at = place
            _carry_out(catalog, command, place)
        return lower(catalog)
    except json.JSONDecodeError as error:
        raise RuleError(Place(path, error.lineno, error.colno), f"bad JSON: {error.msg}") from None
    except BadWordError as error:
        raise RuleError(catalog.at, str(error)) from None
    except RecursionError:
        raise NetwardenError(f"{path} nests its expressions too deeply") from None
    except KeyError as error:
        raise RuleError(catalog.at, f"this is not what nft -j writes: it lacks {error}") from None
    except _WRONG_SHAPE as error:
        cause = f"this is not what nft -j writes ({type(error).__name__}: {error})"
        raise RuleError(catalog.at, cause) from None


def _commands(path: Path, text: str) -> Iterator[tuple[Place, Any]]:
    """Yield the items of the document's list, each with its place."""
    document = json.loads(text)
    commands = document["nftables"] if isinstance(document, dict) else document
    if not (opening := _LIST.match(text)):
        yield from ((Place(path, 1), command) for command in commands)
        return
    decoder, source, at = json.JSONDecoder(), Source(path, text), opening.end()
    for command in commands:
        yield source.place(at), command
        gap = _GAP.match(text, decoder.raw_decode(text, at)[1])
        at = gap.end() if gap else at


def _carry_out(catalog: Catalog, command: dict[str, Any], place: Place) -> None:
    (kind, body), verb = next(iter(command.items())), "add"
    listed = kind not in VERBS  # in a listing, a handle is the rule's own
    if not listed:
        verb, (kind, body) = kind, next(iter(body.items()))
    if kind == "ruleset":
        catalog.flush_ruleset((body or {}).get("family"))
    if kind not in _KINDS:
        return
    table = catalog.table(body["family"], body["name" if kind == "table" else "table"])
    removing = verb in REMOVING
    if kind == "rule":
        if listed and body["chain"] not in table.chains:
            raise BadWordError(body["chain"], f"is not a chain of table {table}")
        if len(body.get("expr", ())) > MOST_PARTS:
            raise RuleError(place, f"this rule has over {MOST_PARTS} parts, the limit")
        at = {} if listed else {how: int(body[how]) for how in ("index", "handle") if how in body}
        text = " ".join(map(spell, body.get("expr", ())))
        statements = [_AS_TEXT if isinstance(each, str) else each for each in body.get("expr", ())]
        text += f" # handle {body['handle']}" if "handle" in body else ""
        draft = Draft(place, text, statements, body.get("handle") if listed else None)
        catalog.add_rule(table, body["chain"], draft, verb, at)
    elif kind == "element" and removing:
        catalog.remove_elements(objects.named_set(table, body["name"]), _elements(body))
    elif removing:
        catalog.remove(verb, kind, table, body["name"])
    else:
        _declare(catalog, kind, table, body, place)


def _declare(catalog: Catalog, kind: str, table: Table, body: dict[str, Any], place: Place) -> None:
    if kind == "table":
        table.dormant = "dormant" in body.get("flags", ())
    elif kind == "chain":
        chain = catalog.chain(table, body["name"], place)
        if "hook" in body:
            objects.attach(chain, body["type"], body["hook"], int(body["prio"]))
        if "policy" in body:
            objects.set_policy(chain, body["policy"])
        objects.bind(chain, body.get("dev", []))
    else:
        found = objects.named_set(table, body["name"])
        found.elements += _elements(body)
        found.expires |= "timeout" in body or "timeout" in body.get("flags", ())
        found.metered |= any("counter" not in each for each in body.get("stmt", ()))


def _elements(body: dict[str, Any]) -> list[Any]:
    elements = body.get("elem", [])
    elements = elements.get("set", elements) if isinstance(elements, dict) else elements
    return elements if isinstance(elements, list) else [elements]
