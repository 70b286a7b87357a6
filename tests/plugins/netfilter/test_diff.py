import pytest

from netwarden import Pipeline
from netwarden_netfilter.analysis import examples
from netwarden_netfilter.workbench import Workbench


def changes(report):
    return {(each.old.verdict, each.new.verdict): each.packets for each in report.changes}


def test_examples_show_each_port_that_opens_or_closes(nft, bench):
    old = nft("tcp dport { 22, 80, 443 } accept", name="old")
    found = changes(bench.diff(old, nft("tcp dport { 22, 8080 } accept", name="new")))
    ports = {pair: {each.rpartition(":")[2] for each in packets} for pair, packets in found.items()}
    assert ports == {("accept", "drop"): {"80", "443"}, ("drop", "accept"): {"8080"}}


def test_one_packet_in_billions_is_found(nft, bench):
    rule = "ip saddr {} ip daddr 10.0.0.1 udp sport 5 udp dport 6 iifname eth3 accept"
    old = nft(rule.format("10.9.9.1-10.9.9.7"), name="old")
    (change,) = bench.diff(old, nft(rule.format("10.9.9.1-10.9.9.6"), name="new")).changes
    assert (change.packets, change.options) == (["udp 10.9.9.7:5 > 10.0.0.1:6"], "--in eth3")


def test_swapped_rules_differ_where_they_overlap(nft, bench):
    rules = "ip saddr 10.0.0.1 reject", "tcp dport 22 accept"
    report = bench.diff(nft(*rules, name="old"), nft(*reversed(rules), name="new"))
    assert changes(report) == {("reject", "accept"): ["tcp 10.0.0.1:40000 > 192.0.2.1:22"]}


def test_a_change_behind_destination_nat_is_found(nft, bench):
    nat = "chain pre { type nat hook prerouting priority -100; tcp dport 2222 redirect to :22; }"
    old = nft("ct status dnat tcp dport 22 accept", more=nat, name="old")
    found = changes(bench.diff(old, nft(more=nat, name="new")))
    assert found["accept", "drop"][0].endswith(":2222")


def test_the_same_policy_in_both_languages_has_no_difference(nft, iptables, bench):
    old = iptables(
        "-A INPUT -j one", "-A one -p tcp -m multiport --dports 22,80 -j ACCEPT", name="old"
    )
    report = bench.diff(old, nft("tcp dport vmap { 22 : accept, 80 : accept }", name="new"))
    assert (report.changes, report.complete) == ([], True)


def test_blocklists_are_compared_too(rule_file, bench):
    report = bench.diff(rule_file("9.9.9.0/24\n", "old"), rule_file("9.9.9.0/25\n", "new"))
    assert list(changes(report)) == [("drop", "accept")]
    assert all("9.9.9.128" in each for each in changes(report)["drop", "accept"])


@pytest.mark.parametrize("every_flow", [False, True])
def test_the_flows_of_a_capture_that_would_break_are_listed(nft, break_in, every_flow):
    bench = Workbench(None, None, None, ["192.168.1.10"], None)
    old, new = (
        nft(policy="accept", name="old"),
        nft("tcp dport 22 drop", policy="accept", name="new"),
    )
    (change,) = bench.diff_flows(old, new, [str(break_in)], every_flow).changes
    flows = Pipeline().flow_frame(break_in)
    expected = ((flows.dest_ip == "192.168.1.10") & (flows.dest_port == 22)).sum()
    assert (change.new.line, change.flows) == (3, expected)
    assert len(change.packets) == (expected if every_flow else 20)


def test_a_port_that_closes_is_found_although_both_verdicts_depend(nft, bench):
    limited = "limit rate over 9/second drop"
    old = nft(limited, "tcp dport 80 accept", "reject", name="old")
    (change,) = bench.diff(old, nft(limited, "reject", name="new")).changes
    assert (change.old.possible, change.new.possible) == (["accept", "drop"], ["drop", "reject"])
    assert change.packets[0].endswith(":80")


def test_flows_that_depend_on_both_sides_are_counted(nft, bench, break_in):
    rules = nft("limit rate 9/second accept")
    report = bench.diff_flows(rules, rules, [str(break_in)], False)
    assert "both verdicts are `depends`" in report.assumptions[-1]


def test_many_sources_that_are_treated_alike_are_tried_once(nft, bench, monkeypatch):
    monkeypatch.setattr(examples, "STEPS", 3000)
    banned = [f"ip saddr 9.9.{n // 100}.{n % 100} udp sport 7 reject" for n in range(1000)]
    report = bench.diff(nft(*banned, name="old"), nft("udp dport 5 accept", *banned, name="new"))
    assert report.complete
    assert set(changes(report)) == {("drop", "accept"), ("reject", "accept")}


def test_removing_a_dead_rule_needs_no_search(nft, bench, monkeypatch):
    monkeypatch.setattr(examples, "STEPS", 0)
    old = nft("tcp dport 1-99 accept", "tcp dport 22 drop", name="old")
    report = bench.diff(old, nft("tcp dport 1-99 accept", name="new"))
    assert (report.changes, report.complete) == ([], True)


def test_twin_rules_are_not_both_taken_for_dead(nft, bench):
    old = nft("tcp dport 22 accept", "tcp dport 22 accept", name="old")
    assert list(changes(bench.diff(old, nft(name="new")))) == [("accept", "drop")]
