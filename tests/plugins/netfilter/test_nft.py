import json
import re
import socket
from pathlib import Path

import pytest

from netwarden import NetwardenError, load_rules

# Each of these lines passes the parser of nft 1.0.6.
VALID = Path(__file__).with_name("valid_statements.txt").read_text().splitlines()


def test_valid_statements_load_and_never_hide_a_later_verdict(nft, judge):
    for statement in VALID:
        rules = nft(f"udp sport 9 {statement}", "accept", more="set seen { type ipv4_addr; }")
        assert judge(rules) == ("accept", 4), statement


@pytest.mark.parametrize(
    ("match", "verdict"),
    [
        ("tcp dport { ssh, 80-90 }", "accept"),
        ("tcp dport != { 22, 80 }", "drop"),
        ("udp dport != 53", "drop"),
        ("ip6 saddr != ::1", "drop"),
        ("th dport < 23", "accept"),
        ("ip saddr & 255.255.255.0 == 203.0.113.0", "accept"),
        ("ip saddr . tcp dport { 203.0.113.0/24 . 22, 10.0.0.1 . 80 }", "accept"),
        ("ip saddr . tcp dport { 203.0.113.0/24 . 80, 10.0.0.1 . 22 }", "drop"),
        ("ip saddr . tcp dport != { 203.0.113.0/24 . 80, 10.0.0.1 . 22 }", "accept"),
        ("tcp flags syn,ack", "accept"),
        ("tcp flags syn,ack / syn,ack", "drop"),
        ("ct state established,related", "drop"),
        ("ct state != new,related", "accept"),  # the kernel compares with the sum
        ("fib daddr type local", "accept"),
        ('log prefix "a; b # c" counter \\\n  tcp dport 22', "accept"),
        ("limit rate 1/second", "depends"),
        ("meta skuid 0", "depends"),
        ("add @seen { ip saddr }", "accept"),
        ("add @seen { ip saddr limit rate over 1/second }", "depends"),
        ('xt match "recent"', "depends"),
    ],
)
def test_a_match_holds_as_the_manual_of_nft_says(nft, judge, match, verdict):
    assert judge(nft(f"{match} accept", more="set seen { type ipv4_addr; }"))[0] == verdict


def test_a_set_that_rules_fill_may_hold_anyone(nft, judge):
    banned = "set banned { type ipv4_addr; flags dynamic; }"
    assert judge(nft("ip saddr @banned drop", "accept", more=banned)) == ("accept", 4)
    filling = "ip saddr @banned drop", "tcp dport 23 add @banned { ip saddr }", "accept"
    assert judge(nft(*filling, more=banned)) == ("depends", 3)


def test_a_verdict_map_has_a_catch_all(nft, judge):
    rules = nft("tcp dport vmap { 80 : accept, * : jump other }", more="chain other { reject; }")
    assert judge(rules) == ("reject", 5)
    assert judge(rules, "tcp 10.0.0.2:1 > 10.0.0.1:80") == ("accept", 3)


def test_commands_are_carried_out_in_order(rule_file, judge):
    script = """
        add table ip gone
        add chain ip gone input { type filter hook input priority 0; policy drop; }
        flush ruleset
        define first = -10
        add table filter
        add chain filter input { type filter hook input priority $first; policy drop; }
        add set filter friends { type ipv4_addr; }
        add rule filter input reject
        insert rule ip filter input ip saddr @friends accept
        add element filter friends { 203.0.113.5, 203.0.113.6 }
        delete element filter friends { 203.0.113.6 }
    """
    assert judge(rule_file(script)) == ("accept", 9)
    assert judge(rule_file(script), "udp 203.0.113.6:1 > 192.0.2.1:1") == ("reject", 8)


def test_a_dormant_table_is_left_out(nft, judge):
    assert judge(nft(more="flags dormant")) == ("accept", None)


def test_an_included_rule_names_its_own_file(nft, rule_file, bench):
    included = rule_file("# SSH\ntcp dport 22 accept", "rules.d/ssh.nft")
    found = bench.explain(
        nft('include "rules.d/*.nft"'), "tcp 1.1.1.1:1 > 2.2.2.2:22", "new", None, None, None
    )
    assert (found.verdict, found.line, found.file) == ("accept", 2, str(included))


def test_what_a_missing_file_would_define_is_unknown(nft, judge):
    rules = nft("tcp dport 22 ip saddr { 10.0.0.1, $admins } accept")
    rules.write_text('include "absent.nft"\n' + rules.read_text())
    assert judge(rules) == ("depends", 4)
    assert judge(rules, "tcp 10.0.0.1:1 > 192.0.2.1:22") == ("accept", 4)
    assert judge(rules, "tcp 10.0.0.1:1 > 192.0.2.1:23") == ("drop", None)
    assert judge(nft('include "absent.nft"')) == ("depends", 3)


def test_a_match_that_old_nft_lists_as_a_comment_is_not_lost(nft, judge):
    assert judge(nft("meta l4proto tcp # xt_multiport counter packets 0 bytes 0 accept")) == (
        "depends",
        3,
    )


def test_no_name_is_looked_up(nft, judge, monkeypatch):
    for function in "getaddrinfo", "gethostbyname", "getservbyname", "getprotobyname":
        monkeypatch.delattr(socket, function)
    assert judge(nft("ip saddr home.example.org tcp dport ssh accept")) == ("depends", 3)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("tcp dprot 22 accept", "line 3, column 5: .* did you mean dport"),
        ("tcp dport 22 acept", "line 3, column 14: .* did you mean accept"),
        ("limit rate 1/second acept", "column 21"),
        ("tcp dport { 22 80 } accept", "column 16"),
        ("tcp dport 70000 accept", "column 11: .* too large"),
        ("tcp dport accept", "column 11: .* not a port"),
        ("ip saddr 10.0.0.300 accept", "column 10: .* not an IPv4 address"),
        ("ip saddr $nobody accept", "column 10: .* not defined"),
        ("ip saddr @nothing accept", "column 10: .* not a set"),
        ("jump nowhere", "column 6: .* not a chain"),
        ("ct state estabished accept", "did you mean established"),
        ("tcp dport 22 ? accept", "line 3, column 14"),
        ('log prefix "open', "column 12: this quotation is never closed"),
        ("tcp dport { 22", "line 1, column 14: .* never closed"),
        ("accept }", "line 6, column 1"),
    ],
)
def test_a_mistake_is_named_with_line_and_column(nft, rule, message):
    with pytest.raises(NetwardenError, match=message):
        load_rules(nft(rule))


def test_a_mistake_in_a_variable_is_named_where_it_was_written(rule_file):
    rule_file("# ports\ndefine web = { 80, htps }", "ports.nft")
    main = rule_file('include "ports.nft"\nadd rule ip t c tcp dport $web accept')
    with pytest.raises(NetwardenError, match=r"ports\.nft, line 2, column 20: 'htps'"):
        load_rules(main)


def document(*statements):
    where = {"family": "ip", "table": "t"}
    hook = {"type": "filter", "hook": "input", "prio": 0, "policy": "drop"}
    items = [
        {"table": {"family": "ip", "name": "t"}},
        {"chain": {**where, "name": "c", **hook}},
        {"set": {**where, "name": "s", "elem": [{"prefix": {"addr": "203.0.113.0", "len": 24}}]}},
        {"rule": {**where, "chain": "c", "handle": 4, "expr": statements}},
    ]
    return '{"nftables": [\n' + ",\n".join(map(json.dumps, items)) + "]}"


def test_json_gives_the_line_of_its_rule(rule_file, judge):
    source = {"payload": {"protocol": "ip", "field": "saddr"}}
    match = {"match": {"op": "==", "left": source, "right": "@s"}}
    assert judge(rule_file(document(match, {"accept": None}))) == ("accept", 5)
    assert judge(rule_file(document(match, {"novelty": {}}))) == ("depends", 5)


def test_a_fraction_in_json_is_no_port(rule_file):
    port = {"payload": {"protocol": "tcp", "field": "dport"}}
    with pytest.raises(NetwardenError, match=r"line 5, .* '22\.5' is not a port"):
        load_rules(rule_file(document({"match": {"op": "==", "left": port, "right": 22.5}})))


def test_an_endless_priority_is_named_with_its_place(rule_file):
    text = re.sub(r'"prio": -?\d+', '"prio": 1e999', document())
    with pytest.raises(NetwardenError, match=r"line \d, column \d: this is not what nft -j"):
        load_rules(rule_file(text))


def test_bad_json_is_named_with_its_place(rule_file):
    with pytest.raises(NetwardenError, match=r"line 5, column \d+: bad JSON"):
        load_rules(rule_file(document()[:-2]))
    with pytest.raises(NetwardenError, match="line 5, column 1: this is not what nft -j writes"):
        load_rules(rule_file(document({"match": {}})))
