"""Tables, chains, sets and rules, as a file's commands leave them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from netwarden.records import ACCEPT, DROP
from netwarden_netfilter import model, packet, ranges
from netwarden_netfilter.model import BadWordError, Chain, Place, Ruleset, hint
from netwarden_netfilter.nft.spelling import spell
from netwarden_netfilter.nft.vocabulary import FAMILIES

PRIORITIES = {
    "raw": model.RAW, "mangle": model.MANGLE, "dstnat": model.DSTNAT, "filter": model.FILTER,
    "security": model.SECURITY, "srcnat": model.SRCNAT, "out": 100,
}  # fmt: skip
_TYPES = ("filter", "route", "nat")
_POLICIES = {"accept": ACCEPT, "drop": DROP}


class Draft(NamedTuple):
    """A rule whose sets and chains may be still to come."""

    place: Place
    text: str
    statements: list[Any]
    handle: int | None = None


@dataclass(eq=False)
class NamedSet:
    elements: list[Any] = field(default_factory=list)
    expires: bool = False  # it has timeouts, so some program fills it
    metered: bool = False  # its elements have limits or quotas


@dataclass(eq=False)
class Table:
    family: str
    name: str
    dormant: bool = False
    chains: dict[str, Chain] = field(default_factory=dict)
    drafts: dict[str, list[Draft]] = field(default_factory=dict)  # by chain
    sets: dict[str, NamedSet] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.family} {self.name}"


class Catalog:
    """A command may name a table or a chain that only the running system has. It is then made."""

    def __init__(self, path: Path) -> None:
        self.ruleset = Ruleset(path)
        self.tables: dict[tuple[str, str], Table] = {}
        self.created: list[Chain] = []
        self.incomplete = False  # an included file is missing
        self.at = Place(path, 1)  # what is being worked on

    def table(self, family: str, name: str) -> Table:
        if family not in FAMILIES:
            raise BadWordError(family, f"is not a family{hint(family, FAMILIES)}")
        return self.tables.setdefault((str(family), str(name)), Table(str(family), str(name)))

    def chain(self, table: Table, name: str, place: Place) -> Chain:
        name = str(name)
        if name not in table.chains:
            self.ruleset.refuse_excess(len(self.created) + 1, place, "chains")
            table.chains[name] = Chain(str(table), name, place, FAMILIES[table.family])
            table.drafts[name] = []
            self.created.append(table.chains[name])
        return table.chains[name]

    def drafts(self, table: Table, chain: str, place: Place) -> list[Draft]:
        if chain not in table.chains:
            self.ruleset.note(f"Chain {chain} of table {table} is not declared, so it has no hook.")
        return table.drafts[self.chain(table, chain, place).name]

    def add_rule(
        self, table: Table, chain: str, draft: Draft, verb: str, at: dict[str, int]
    ) -> None:
        """Carry out add, insert, replace or delete. `at` may give an `index` or a `handle`."""
        drafts = self.drafts(table, chain, draft.place)
        index = at.get("index")
        self.ruleset.spend(len(drafts) if "handle" in at else len(drafts) // 1000)
        if "handle" in at:
            index = next((n for n, each in enumerate(drafts) if each.handle == at["handle"]), None)
        if at and (index is None or index >= len(drafts)):
            drafts.insert(0, draft._replace(statements=[{"a handle of the running system": None}]))
        elif index is None:
            drafts.insert(0 if verb == "insert" else len(drafts), draft)
        else:
            start = index + (verb in ("add", "create"))
            stop = start + (verb in ("replace", "delete", "destroy"))
            drafts[start:stop] = [] if verb in ("delete", "destroy") else [draft]

    def flush_ruleset(self, family: str | None) -> None:
        self.ruleset.spend(len(self.tables))
        self.tables = {
            key: each for key, each in self.tables.items() if family not in (None, key[0])
        }

    def remove(self, verb: str, kind: str, table: Table, name: str) -> None:
        """Carry out flush, delete or destroy."""
        flush = verb == "flush"
        if kind == "table" and not flush:
            del self.tables[table.family, table.name]
        elif kind in ("table", "chain"):
            self.ruleset.spend(len(table.chains) if kind == "table" else 1)
            for chain in list(table.chains) if kind == "table" else {name} & table.chains.keys():
                table.drafts[chain] = []
                if not flush:
                    del table.chains[chain]
        elif kind in ("set", "map") and name in table.sets:
            table.sets[name].elements = []
            if not flush:
                del table.sets[name]

    def remove_elements(self, found: NamedSet, elements: list[Any]) -> None:
        def key(element: Any) -> str:
            return spell(element[0] if isinstance(element, list) else element)

        self.ruleset.spend(len(found.elements))
        unwanted = set(map(key, elements))
        found.elements = [each for each in found.elements if key(each) not in unwanted]


def named_set(table: Table, name: str) -> NamedSet:
    return table.sets.setdefault(str(name), NamedSet())


def attach(chain: Chain, kind: str, hook: str, priority: int) -> None:
    """Make a chain a base chain."""
    for word, known, what in (kind, _TYPES, "a chain's type"), (hook, model.HOOKS, "a hook"):
        if word not in known:
            raise BadWordError(word, f"is not {what}{hint(word, known)}")
    chain.hook, chain.nat, chain.priority = str(hook), kind == "nat", priority


def set_policy(chain: Chain, policy: object) -> None:
    if str(policy) not in _POLICIES:
        raise BadWordError(policy, "is not a policy: that is accept or drop")
    chain.policy = _POLICIES[str(policy)]


def bind(chain: Chain, devices: Any) -> None:
    listed = devices.get("set", ()) if isinstance(devices, dict) else devices
    listed = [listed] if isinstance(listed, str) else listed
    if all(isinstance(name, str) for name in listed):
        spans = (packet.interfaces_named(name, "*")[0] for name in listed)
        chain.devices = ranges.merge([*chain.devices, *spans])
