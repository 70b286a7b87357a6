"""Turn the statements of rules into clauses."""

from collections.abc import Iterator
from typing import Any

from netwarden.records import ACCEPT, DEPENDS, DROP, REJECT, TCP
from netwarden_netfilter import model, ranges
from netwarden_netfilter.conditions import (
    ALWAYS,
    CONNECTION_COUNT,
    RATE_LIMIT,
    Condition,
    Match,
    all_of,
    equals,
    unknown,
)
from netwarden_netfilter.model import Action, BadWordError, Chain, Change, Rule, Ruleset, hint
from netwarden_netfilter.nft.catalog import Catalog, Draft, Table
from netwarden_netfilter.nft.keys import ADDRESS, FAMILY, PORT, Key, Reader, constant
from netwarden_netfilter.nft.matching import UNLISTED, Matcher
from netwarden_netfilter.nft.spelling import spell
from netwarden_netfilter.nft.syntax import located
from netwarden_netfilter.nft.vocabulary import FAMILIES
from netwarden_netfilter.packet import LAST_MARK
from netwarden_netfilter.ranges import Ranges

Parts = list[tuple[Condition, Action]]

_VERDICTS = {"accept": ACCEPT, "drop": DROP, "return": model.RETURN, "continue": model.CONTINUE}
_BYSTANDERS = frozenset((
    "counter", "log", "comment", "handle", "last", "dup", "reset", "secmark", "ct helper",
    "ct timeout", "ct expectation", "tunnel",
))  # fmt: skip
_DOUBTS = {"limit": RATE_LIMIT, "quota": "a quota", "ct count": CONNECTION_COUNT}
_SET_UPDATES = ("set", "map", "meter", "flow")
_REJECT_NEEDS = {
    "tcp reset": equals("proto", TCP), "icmp": equals("family", 4), "icmpv6": equals("family", 6),
}  # fmt: skip
_MARKS = ("mark", "ct_mark")
_CHANGEABLE = (
    "src", "dest", "dest_type", "src_port", "dest_port", "ttl", "tcp_flags", "icmp_type",
    "icmp_code", "packet_type",
)  # fmt: skip


def lower(catalog: Catalog) -> Ruleset:
    ruleset, kept = catalog.ruleset, set[Chain]()
    for table in catalog.tables.values():
        if table.dormant or not FAMILIES[table.family]:
            why = "is dormant" if table.dormant else "works below IP"
            ruleset.note(f"Table {table} {why}, and is left out.")
            continue
        lowering = _Lowering(catalog, table)
        kept.update(table.chains.values())
        for name, chain in table.chains.items():
            lowering.add_rules(chain, table.drafts[name])
    ruleset.chains[:0] = [chain for chain in catalog.created if chain in kept]
    return ruleset


def _filled_sets(drafts: list[Draft]) -> Iterator[str]:
    for draft in drafts:
        for statement in draft.statements:
            match statement:
                case {"set": {"set": str(name)}} | {"map": {"map": str(name)}}:
                    yield name.removeprefix("@")
                case {"jump": {"rules": inner}} | {"goto": {"rules": inner}}:
                    yield from _filled_sets(inner)


class _Lowering:
    def __init__(self, catalog: Catalog, table: Table) -> None:
        self._catalog, self._table = catalog, table
        filled = {name for drafts in table.drafts.values() for name in _filled_sets(drafts)}
        self._matcher = Matcher(catalog, table, filled)

    def add_rules(self, chain: Chain, drafts: list[Draft]) -> None:
        for draft in drafts:
            self._catalog.at = draft.place
            try:
                parts = self._rule(draft.statements)
            except BadWordError as error:
                raise located(error, draft.place) from None
            self._catalog.ruleset.add_rule(Rule(draft.place, draft.text, chain), parts)

    def _rule(self, statements: list[Any]) -> Parts:
        parts: Parts = []
        condition, changes = ALWAYS, tuple[Change, ...]()
        for statement in statements:
            ((kind, body),) = statement.items()
            test, outcomes = self._statement(kind, body)
            if changes and (test != ALWAYS or len(outcomes) > 1):
                # The changes so far are made even if the rest of the rule does not match.
                parts.append((condition, Action(changes=changes)))
                condition, changes = _after(condition, changes), ()
            condition = condition if test == ALWAYS else all_of(condition, test)
            if kind in ("mangle", "notrack") and len(outcomes) == 1 and outcomes[0][0] == ALWAYS:
                changes += outcomes[0][1].changes
                continue
            parts += (
                (all_of(condition, when), action._replace(changes=changes + action.changes))
                for when, action in outcomes
            )
            if kind == "mangle":  # through a map: the rule goes on if that had the key
                found = tuple(match for when, _ in outcomes for match in when)
                made = tuple(change for _, action in outcomes for change in action.changes)
                condition, changes = _after(all_of(condition, found), made), ()
            elif outcomes:
                return parts
        return [*parts, (condition, Action(changes=changes))]

    def _statement(self, kind: str, body: Any) -> tuple[Condition, Parts]:
        """Return what a statement demands, and what it does under which further conditions."""
        if kind == "match":
            return self._matcher.match(body.get("op", "in"), body["left"], body["right"]), []
        if kind in _BYSTANDERS:
            return ALWAYS, []
        if kind in _DOUBTS:
            return unknown(_DOUBTS[kind]), []
        if kind in _SET_UPDATES:
            return self._set_update(body), []
        if kind == "xt" and isinstance(body, dict) and body.get("type") == "match":
            name = body.get("name")
            return ALWAYS if name == "comment" else unknown(f"iptables' {name} module"), []
        if kind == "mangle":
            # Reading what a packet lacks ends the rule. Writing to a missing connection does not.
            written = ALWAYS if "ct" in body["key"] else self._matcher.needs(body["key"])
            needs = all_of(written, self._matcher.needs(body["value"]))
            return needs, self._mangle(body["key"], body["value"])
        if kind == "vmap":
            choices = self._matcher.choices(body["key"], body["data"])
            parts = [(when, self._verdict(value)) for when, value in choices]
            return (ALWAYS, parts) if parts else ((), [])
        return self._ending(kind, body)

    def _ending(self, kind: str, body: Any) -> tuple[Condition, Parts]:
        if kind in ("dnat", "redirect"):
            parts = self._destination_nat(kind, body or {})
            return (ALWAYS, parts) if parts else ((), [])
        if kind in ("snat", "masquerade"):
            sure = not any(_is_map((body or {}).get(part)) for part in ("addr", "port"))
            return ALWAYS if sure else unknown("a map"), [(_family_of(body or {}), model.SNAT)]
        if kind == "reject":
            needs = _REJECT_NEEDS.get((body or {}).get("type", ""), ALWAYS)
            return needs, [(ALWAYS, Action(REJECT))]
        if kind == "notrack":
            return ALWAYS, [(ALWAYS, Action(changes=(model.NOTRACK,)))]
        if kind == "xt":
            return ALWAYS, [(ALWAYS, _foreign_target(body))]
        return ALWAYS, [(ALWAYS, self._verdict({kind: body}))]

    def _set_update(self, body: Any) -> Condition:
        if not isinstance(body, dict) or "flowtable" in body:
            return ALWAYS
        inner = body.get("stmt") or []
        kinds = {kind for each in (inner if isinstance(inner, list) else [inner]) for kind in each}
        key = body.get("elem", body.get("key"))
        key = key["elem"]["val"] if isinstance(key, dict) and "elem" in key else key
        return all_of(
            self._matcher.needs(key), *(unknown(_DOUBTS[k]) for k in kinds & _DOUBTS.keys())
        )

    def _verdict(self, verdict: Any) -> Action:
        if verdict is UNLISTED:
            return Action(DEPENDS, reason="elements of a map that the file does not list")
        if not isinstance(verdict, dict):
            raise BadWordError(verdict, "is not a verdict")
        kind, body = next(iter(verdict.items()))
        if kind in _VERDICTS:
            return Action(_VERDICTS[kind])
        if kind not in ("jump", "goto"):
            return Action(DEPENDS, reason=kind if " " in kind else f"what {kind} does")
        if (target := self._target(body)) is None:
            return Action(DEPENDS, reason="a chain that the file does not hold")
        return Action(model.JUMP if kind == "jump" else model.GOTO, target=target)

    def _target(self, body: Any) -> Chain | None:
        table, place = self._table, self._catalog.at
        if "rules" in body:
            inline = Chain(
                str(table), f"(inline, line {place.line})", place, FAMILIES[table.family]
            )
            self._catalog.ruleset.chains.append(inline)
            self.add_rules(inline, body["rules"])
            return inline
        name = body.get("target")
        if isinstance(name, str) and name in table.chains:
            if table.chains[name].hook:
                raise BadWordError(name, "is a base chain, to which no rule can jump")
            return table.chains[name]
        if self._catalog.incomplete:
            return None
        raise BadWordError(name, f"is not a chain of table {table}{hint(name, table.chains)}")

    def _choices(self, value: Any) -> list[tuple[Condition, Any]]:
        if _is_map(value):
            return self._matcher.choices(value["map"]["key"], value["map"]["data"])
        return [(ALWAYS, value)]

    def _mangle(self, left: Any, right: Any) -> Parts:
        key = self._matcher.keys(left)[0]
        if not key.known:
            self._catalog.ruleset.unsteady.add(key.text)
        if key.field in _MARKS:
            return [
                (when, Action(changes=(self._marking(key, value),)))
                for when, value in self._choices(right)
            ] or [((), Action())]
        fields = ("dest", "dest_type") if key.field == "dest" else (key.field,)
        if left == {"meta": {"key": "pkttype"}}:
            fields = ("packet_type",)
        action = Action(
            changes=tuple(Change(field, None) for field in fields if field in _CHANGEABLE)
        )
        return [(unknown("a map") if _is_map(right) else ALWAYS, action)]

    def _marking(self, key: Key, value: Any) -> Change:
        """Bring a value into the form `(source & mask) ^ constant`."""
        if (number := constant(key, value)) is not None:
            return Change(key.field, number)
        match value:
            case {"&": [inner, *rest]} | {"|": [inner, *rest]} | {"^": [inner, *rest]}:
                sign = next(iter(value))
                change, number = self._marking(key, inner), constant(key, {sign: rest})
                if number is None or change.value is None:
                    return Change(key.field, None)
                kept = {"&": number, "|": ~number, "^": LAST_MARK}[sign]
                flipped = 0 if sign == "&" else number
                return change._replace(value=change.value & kept ^ flipped, mask=change.mask & kept)
        source = self._matcher.keys(value)[0].field
        return Change(key.field, 0, source=source) if source in _MARKS else Change(key.field, None)

    def _destination_nat(self, kind: str, body: dict[str, Any]) -> Parts:
        addresses, ports = self._choices(body.get("addr")), self._choices(body.get("port"))
        self._catalog.ruleset.refuse_excess(len(addresses) * len(ports), self._catalog.at)
        parts = []
        for when, address in addresses:
            for also, port in ports:
                target = address
                if isinstance(address, dict) and "concat" in address:
                    target, *_, port = address["concat"]
                family = 6 if ":" in spell(target) else 4
                to_address = _target_values(ADDRESS[family], target)
                if target is not None and "prefix" in spell(body.get("type_flags", "")):
                    to_address = model.UNKNOWN_VALUE
                to_port = _target_values(PORT, port)
                known = to_address not in (None, model.UNKNOWN_VALUE)
                needs = equals("family", family) if known else _family_of(body)
                action = (
                    model.dnat(to_address, to_port) if kind == "dnat" else model.redirect(to_port)
                )
                parts.append((all_of(when, also, needs), action))
        return parts


def _is_map(value: Any) -> bool:
    return isinstance(value, dict) and "map" in value


def _family_of(nat: dict[str, Any]) -> Condition:
    return equals("family", FAMILY[nat["family"]]) if nat.get("family") in FAMILY else ALWAYS


def _target_values(read: Reader, value: Any) -> Ranges | None:
    if value is None:
        return None
    number = constant(Key(read), value)
    return model.UNKNOWN_VALUE if number is None else ranges.only(number)


def _foreign_target(body: Any) -> Action:
    """iptables-nft leaves targets in a rule of which nft shows only the name."""
    from netwarden_netfilter.iptables.targets import PLAIN

    name = str(body.get("name")) if isinstance(body, dict) else "extension"
    unseen = {
        "DNAT": model.dnat(model.UNKNOWN_VALUE, model.UNKNOWN_VALUE),
        "REDIRECT": model.redirect(model.UNKNOWN_VALUE),
        **dict.fromkeys(
            ("MARK", "CONNMARK"), Action(changes=tuple(Change(m, None) for m in _MARKS))
        ),
    }
    return (PLAIN | unseen).get(name, Action(DEPENDS, reason=f"iptables' {name}"))


def _after(condition: Condition, changes: tuple[Change, ...]) -> Condition:
    """Return a condition that has held, as far as it can be tested again after changes."""
    changed = {change.field for change in changes}

    def rest(match: Match) -> Match:
        fields = {name: values for name, values in match.fields.items() if name not in changed}
        marks = tuple(test for test in match.marks if test.field not in changed)
        if len(fields) + len(marks) == len(match.fields) + len(match.marks):
            return match
        return all_of((Match(fields, marks, match.unknowns),), unknown("a changed field"))[0]

    return tuple(map(rest, condition))
