"""Turn the options of one rule into its condition and action."""

import difflib
import itertools
import re

from netwarden.records import DEPENDS
from netwarden_netfilter import names
from netwarden_netfilter.conditions import Condition, all_of
from netwarden_netfilter.iptables.matches import BASIC, MODULES, read_module, read_option
from netwarden_netfilter.iptables.options import Option, split_options
from netwarden_netfilter.iptables.targets import STANDARD, read_target
from netwarden_netfilter.model import GOTO, JUMP, MOST_PARTS, Action, BadWordError, Chain, hint

_MATCH, _GOTO = ("-m", "--match"), ("-g", "--goto")
_TARGET = ("-j", "--jump", *_GOTO)
_PROTOCOL = ("-p", "--protocol")
_GENERAL = frozenset((*BASIC, *_MATCH, *_TARGET))
_IMPLIED = {
    names.PROTOCOLS[name]: name
    for name in ("tcp", "udp", "icmp", "icmp6", "sctp", "dccp", "udplite", "esp", "ah", "mh")
}
_TYPO_LIKENESS = 0.8
_MOST_COMPARED = 100  # unknown targets, each with as many chains, to find a typo

# As iptables-save writes a rule: addresses first, and the target last. Rules repeat these parts.
_SAVED = re.compile(r"(-s \S+ )?(-d \S+ )?((?!.*-[sd] )-[^#]*)")


class RuleReader:
    """Reads the rules of one table."""

    def __init__(self, family: int, chains: dict[str, Chain]) -> None:
        self.unknown_targets: dict[str, None] = {}
        self._family, self._chains = family, chains
        self._rests: dict[tuple[str, str], tuple[Condition, Action]] = {}
        self._addresses: dict[str, Condition] = {}
        self._modules: dict[tuple[str, tuple[Option, ...]], Condition] = {}

    def read(self, text: str, hook: str) -> tuple[Condition, Action]:
        saved = _SAVED.fullmatch(text) if "!" not in text else None
        *addresses, rest = saved.groups() if saved else (text,)
        if (rest, hook) not in self._rests:
            self._rests[rest, hook] = self._read_options(split_options(rest), hook)
        condition, action = self._rests[rest, hook]
        if parts := [self._address(each) for each in addresses if each]:
            condition = all_of(condition, *parts)
        return condition, action

    def _address(self, text: str) -> Condition:
        if text not in self._addresses:
            name, value = text.split()
            self._addresses[text] = BASIC[name](Option(name, (value,)), self._family)
        return self._addresses[text]

    def _read_options(self, options: list[Option], hook: str) -> tuple[Condition, Action]:
        if len(options) > MOST_PARTS:
            cause = f"takes the rule past {MOST_PARTS} options, the limit"
            raise BadWordError(options[MOST_PARTS].name, cause)
        parts: list[Condition] = []
        modules: list[tuple[str, list[Option]]] = []
        target: Option | None = None
        of_target: list[Option] = []
        strays: list[Option] | None = None  # of the latest module or target that takes any option
        implied = _implied_module(options)
        for option in options:
            if option.name not in _GENERAL:
                owner, option = _owner(option, modules, implied, strays)
                if owner is not None:
                    owner.append(option)
                    continue
            if option.name in BASIC:
                parts.append(read_option(BASIC[option.name], option, self._family))
            elif option.name in _MATCH:
                modules.append((option.value, []))
                strays = strays if option.value in MODULES else modules[-1][1]
            elif target:
                raise BadWordError(option.value, "is a second target")
            else:
                target = option
                if option.value not in STANDARD and option.value not in self._chains:
                    strays = of_target
        modules += [implied] if implied[1] else []
        parts += (self._module(name, tuple(given)) for name, given in modules)
        return all_of(*parts), self._action(target, of_target, hook) if target else Action()

    def _module(self, name: str, options: tuple[Option, ...]) -> Condition:
        if (name, options) not in self._modules:
            self._modules[name, options] = read_module(name, options, self._family)
        return self._modules[name, options]

    def _action(self, target: Option, options: list[Option], hook: str) -> Action:
        name = target.value
        if name in self._chains:
            if self._chains[name].hook:
                raise BadWordError(name, "is a built-in chain, to which no rule can jump")
            return Action(GOTO if target.name in _GOTO else JUMP, target=self._chains[name])
        if action := read_target(name, options, self._family, hook):
            return action
        # A target module's name is in capitals, and this file cannot tell which are installed.
        unknown = "is neither a target nor a chain of this table"
        known = [*itertools.islice(reversed(self._chains), _MOST_COMPARED), *STANDARD, "REJECT"]
        unseen = name not in self.unknown_targets
        if not options and unseen and len(self.unknown_targets) < _MOST_COMPARED:
            for near in difflib.get_close_matches(name, known, 1, _TYPO_LIKENESS):
                raise BadWordError(name, f"{unknown}; did you mean {near}?")
        if not name.isupper() or target.name in _GOTO:
            raise BadWordError(name, unknown)
        self.unknown_targets[name] = None
        return Action(DEPENDS, reason=f"the unknown target {name}")


def _implied_module(options: list[Option]) -> tuple[str, list[Option]]:
    """`-p tcp` brings the options of `-m tcp` with it."""
    for option in options:
        if option.name in _PROTOCOL or option.name.startswith("--proto"):
            proto = 0 if option.value.lower() == "all" else names.protocol(option.value)
            return _IMPLIED.get(proto, ""), []
    return "", []


def _owner(
    option: Option,
    modules: list[tuple[str, list[Option]]],
    implied: tuple[str, list[Option]],
    strays: list[Option] | None,
) -> tuple[list[Option] | None, Option]:
    """Return the list that an option joins, or None for a general one, and its full spelling."""
    owners = {
        name: given for module, given in (implied, *modules) for name in MODULES.get(module, ())
    }
    if option.name in owners:
        return owners[option.name], option
    completions = sorted(name for name in (*owners, *_GENERAL) if name.startswith(option.name))
    # Any unambiguous start of a long option will do, unless it may be a whole one of a module.
    abbreviated = completions and all(name.startswith(completions[0]) for name in completions)
    if abbreviated and (strays is None or (completions[0] in owners and option.values)):
        return owners.get(completions[0]), option._replace(name=completions[0])
    if strays is not None and option.name.startswith("--") and option.name not in MODULES["tcp"]:
        return strays, option
    if implied[0] and implied[0] not in MODULES:
        return implied[1], option
    if option.name in MODULES["tcp"]:
        raise BadWordError(option.name, "needs a protocol that has it, such as -p tcp")
    cause = f"is not an option of this rule's modules{hint(option.name, owners)}"
    raise BadWordError(option.name, cause)
