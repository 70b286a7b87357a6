import contextlib
import json
import random
import re

import pytest

from benchmarks import netfilter_generated as generated
from netwarden import NetwardenError, load_rules
from netwarden.site import Site
from netwarden_netfilter.firewall import Firewall
from netwarden_netfilter.plugin import read_ruleset
from netwarden_netfilter.settings import NetfilterSettings


def test_a_loop_of_chains_is_an_error(iptables):
    with pytest.raises(NetwardenError, match=r"line 6.* loop of chains: one > two > one"):
        load_rules(iptables("-A one -j two", "-A two -g one"))


def test_jumps_may_not_go_too_deep(nft):
    chains = "\n".join(f"chain c{n} {{ jump c{n + 1}; }}" for n in reversed(range(100)))
    with pytest.raises(NetwardenError, match="64 chains deep"):
        load_rules(nft(more=f"chain c100 {{ }}\n{chains}"))


@pytest.mark.parametrize(
    "before", ["", "limit rate 1/second", "limit rate 1/second mark set mark ^ BIT"]
)
def test_chains_that_double_their_ways_are_walked_and_checked(nft, judge, bench, before):
    def chain(n):
        jump = f"{before.replace('BIT', str(1 << n % 32))} jump c{n + 1}"
        return f"chain c{n} {{ {jump}; {jump}; }}"

    chains = "\n".join(map(chain, range(50)))  # 2**50 ways
    rules = nft("jump c0", "accept", more=f"{chains}\nchain c50 {{ tcp dport 22 drop; }}")
    assert judge(rules)[0] == ("depends" if before else "drop")
    assert bench.check(rules).rules == 103


def test_variables_may_not_multiply_without_end(rule_file):
    doubling = "".join(f"define v{n + 1} = {{ $v{n}, $v{n} }}\n" for n in range(60))
    with pytest.raises(NetwardenError, match="the limit"):
        load_rules(rule_file(f"define v0 = 1\n{doubling}"))


def test_a_file_may_not_include_itself(rule_file):
    with pytest.raises(NetwardenError, match="is there a loop"):
        load_rules(rule_file('include "rules"\ninclude "rules"'))


@pytest.mark.parametrize("value", ["(" * 5000 + "1" + ")" * 5000, "1" + " | 1" * 5000])
def test_deep_expressions_are_refused(nft, value):
    with pytest.raises(NetwardenError, match=r"the limit|too deeply"):
        load_rules(nft(f"tcp dport {value} accept"))


def numbered(line, count=12):
    return "".join(line.replace("#", str(n)) + "\n" for n in range(1, count + 1))


FILTER = "*filter\n:INPUT DROP\n{}COMMIT\n".format
CHAIN = "table ip t {{\nset s {{ elements = {{ {1} }}; }}\nchain c {{\n{0}\n}}\n}}\n".format
PORTS = numbered("#0,", 40)


def document(statements):
    rule = {"family": "ip", "table": "t", "chain": "c", "expr": statements}
    return json.dumps({"nftables": [{"add": {"rule": rule}}]})


@pytest.mark.parametrize(
    ("limit", "low", "text"),
    [
        ("model.MOST_CLAUSES", 10, FILTER(numbered("-A INPUT -j DROP"))),
        ("model.MOST_CLAUSES", 10, FILTER(numbered(":c# -"))),
        ("model.MOST_CLAUSES", 10, CHAIN(numbered("drop"), 1)),
        ("model.MOST_CLAUSES", 10, numbered("add chain ip t c#")),
        ("model.MOST_STEPS", 99, FILTER(numbered(":c# -") + numbered("-F"))),
        ("model.MOST_STEPS", 40, FILTER(numbered("-I INPUT -p #") + numbered("-D INPUT -p #"))),
        ("model.MOST_STEPS", 99, CHAIN(numbered("tcp dport @s tcp dport != #0"), PORTS)),
        ("model.MOST_STEPS", 99, CHAIN("", PORTS) + numbered("delete element t s { #0 }")),
        ("model.MOST_STEPS", 50, numbered("add rule ip t c handle # drop")),
        ("iptables.reader.MOST_LINES", 10, FILTER("\n" * 10)),
        ("iptables.reader.MOST_TABLES", 10, FILTER("") * 11),
        ("iptables.reader.LONGEST_RULE", 20, FILTER("-A INPUT -p tcp -j DROP\n")),
        ("iptables.rule.MOST_PARTS", 2, FILTER("-A INPUT -p tcp --syn -j DROP\n")),
        ("nft.statements.MOST_PARTS", 2, CHAIN("counter log drop", 1)),
        ("nft.script.MOST_CHARACTERS", 99, CHAIN("", PORTS)),
        ("nft.script.MOST_WORDS", 99, CHAIN("", PORTS)),
        ("nft.script.MOST_INCLUDES", 10, numbered('include "absent#"')),
        ("nft.script.MOST_WILDCARD_LEVELS", 1, 'include "*/*.nft"'),
        ("nft.expressions.MOST_EXPANDED", 10, f"define a = {'x' * 640}\ndefine b = $a"),
        ("nft.document.MOST_PARTS", 2, document([{"counter": None}] * 3)),
        ("nft.document.MOST_VALUES", 10, document([{"counter": None}] * 3)),
    ],
    ids=lambda value: str(value)[:32],
)
def test_a_file_loads_within_a_limit_and_is_refused_past_it(
    rule_file, monkeypatch, limit, low, text
):
    path = rule_file(text)
    assert read_ruleset(path, text) is not None
    monkeypatch.setattr(f"netwarden_netfilter.{limit}", low)
    with pytest.raises(NetwardenError, match="the limit"):
        read_ruleset(path, text)


def test_two_maps_may_not_multiply_into_too_many_rules(nft):
    addresses = ", ".join(f"{n} : {n}" for n in range(1, 501))
    rule = f"dnat ip to ip saddr map {{ {addresses} }} : tcp dport map {{ {addresses} }}"
    with pytest.raises(NetwardenError, match="over 200,000 rules"):
        load_rules(nft(rule))


def test_a_list_too_large_to_check_is_refused(rule_file, bench, monkeypatch):
    monkeypatch.setattr("netwarden_netfilter.model.MOST_CLAUSES", 24)
    assert bench.check(rule_file(numbered("9.9.9.#", 12))).rules == 12
    with pytest.raises(NetwardenError, match="too large to check"):
        bench.check(rule_file(numbered("9.9.9.#", 13)))


def test_cutting_large_sets_counts_against_the_budget_of_a_check(nft, bench, monkeypatch):
    def rules(size):
        ports = ", ".join(str(2 * n + 1) for n in range(size))
        return nft(f"tcp dport {{ {ports} }} drop", "meta l4proto tcp drop", policy="accept")

    monkeypatch.setattr("netwarden_netfilter.analysis.regions.MOST_STEPS_IN_ALL", 100)
    assert not any("unchecked" in each for each in bench.check(rules(10)).assumptions)
    assert any("unchecked" in each for each in bench.check(rules(1000)).assumptions)


def test_only_a_number_can_be_negative(rule_file):
    with pytest.raises(NetwardenError, match="column 12: '-' has to be followed by a number"):
        load_rules(rule_file("define a = - { 1, 2 }"))


def damaged(text, chance):
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(pieces))
        junk = chance.choice(
            (chance.choice(pieces or [""]), "9" * 50, "é²", *"{}()[]\"'!-:/.,@$*\n")
        )
        pieces[at : at + chance.randint(0, 2)] = [junk] * chance.randint(0, 1)
    return "".join(pieces)


@pytest.mark.parametrize("language", ["iptables", "nftables"])
def test_a_damaged_file_loads_or_gives_a_clear_error(tmp_path, language):
    chance, loaded = random.Random(1), 0
    for seed in range(60):
        text = generated.nftables(seed) if language == "nftables" else generated.iptables(seed, 4)
        with contextlib.suppress(NetwardenError):
            if ruleset := read_ruleset(tmp_path / "rules", damaged(text, chance)):
                Firewall(ruleset, NetfilterSettings()).topology(Site())
                loaded += 1
    assert 0 < loaded < 60
