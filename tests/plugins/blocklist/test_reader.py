import contextlib
import ipaddress
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netwarden import NetwardenError, load_rules
from netwarden_blocklist import reader
from netwarden_blocklist.plugin import Blocklist, BlocklistSettings


def read(text):
    return Blocklist().read_rules(Path("list"), text, BlocklistSettings())


def entries(text):
    rules = read(text)
    return [rules.describe(rule) for rule in range(len(rules))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("203.0.113.5", "203.0.113.5"),
        ("  203.0.113.5\t# a scanner, seen by 198.51.100.1", "203.0.113.5"),
        ("; Spamhaus\n203.0.113.0/24 ; SBL1", "203.0.113.0/24"),
        ("203.0.113.77/24", "203.0.113.0/24"),
        ("203.0.113.0 / 25", "203.0.113.0/25"),
        ("203.0.113.0/255.255.255.192", "203.0.113.0/26"),
        ("0.0.0.0/0", "0.0.0.0/0"),
        ("203.0.113.5-203.0.113.9", "203.0.113.5-203.0.113.9"),
        ("203.0.113.5\xa0\u2013 203.0.113.9", "203.0.113.5-203.0.113.9"),
        ("203.0.113.5 - brute force", "203.0.113.5"),
        ("203.0.113.5\t7", "203.0.113.5"),
        ("203.0.113.5#4#2#Malicious Host", "203.0.113.5"),
        ("203.0.113.5:8080", "203.0.113.5"),
        ('"203.0.113.5","2026-01-02 03:04:05"', "203.0.113.5"),
        ("Start\tEnd\tNetblock\n203.000.113.000\t203.000.113.255\t24\t900", "203.0.113.0/24"),
        ("203.0.113.0\t203.0.113.255\t24", "203.0.113.0/24"),
        ("first,last,country\n203.0.113.5,203.0.113.9,XX", "203.0.113.5-203.0.113.9"),
        ("address,reporter\n203.0.113.5,203.0.113.9", "203.0.113.5"),
        ("203.000.113.010 - 203.000.113.011 , 000 , Some name", "203.0.113.10/31"),
        ("Bad, Inc: a range:203.0.113.0-203.0.113.255", "203.0.113.0/24"),
        ('"seen","ip","port"\n"2026-01-02 03:04:05","203.0.113.5","443"', "203.0.113.5"),
        ("seen;ip\n02.01.2026;203.0.113.5", "203.0.113.5"),
        ('{"cidr":"203.0.113.0/24","sblid":"SBL1"}\n{"type":"metadata"}', "203.0.113.0/24"),
        ("create bad hash:net\nadd bad 203.0.113.0/24 timeout 5", "203.0.113.0/24"),
        ("2001:DB8::1", "2001:db8::1"),
        ("[2001:db8::1]:443", "2001:db8::1"),
        ("2001:db8::/32 ; SBL2", "2001:db8::/32"),
        ("2001:db8::5-2001:db8::9", "2001:db8::5-2001:db8::9"),
        ("::ffff:203.0.113.5", "203.0.113.5"),
    ],
)
def test_lists_are_read_as_they_are_published(text, expected):
    assert entries(text) == [expected]


@pytest.mark.parametrize(
    "wrong",
    [
        "203.0.113.256", "203.0.113", "203.0.113.5.6", "203.0.113.5x", "203.0.113.0/33",
        "203.0.113.0/", "203.0.113.0/255.0.255.0", "203.0.113.9-203.0.113.5", "203.0.113.5-9",
        "203.0.113.5-", "203.0.113.5-2001:db8::1", "203.0.113.5 198.51.100.1", "2001:db8::/129",
        "203.0.113.0 255.255.255.0", "2001:db8::1::2", "2001:db8:1", "12345::", "evil.example.com",
        "203.0.113.0/25-203.0.113.255", "203.0.113.0/24, 198.51.100.0/24", "203.0.113.*",
    ],
)  # fmt: skip
@pytest.mark.parametrize("line", [2, 3])
def test_a_malformed_entry_is_an_error_with_its_line(wrong, line):
    lines = ["# a list", "198.51.100.7", "198.51.100.8"]
    lines.insert(line - 1, wrong)
    with pytest.raises(NetwardenError, match=f"list, line {line}: "):
        read("\n".join(lines))


def test_a_heading_is_not_passed_over_in_silence():
    rules = read("Known scanners\n\n203.0.113.5\n")
    assert rules.place(0) == (Path("list"), 3)
    assert "Known scanners" in rules.assumptions[0]


def test_a_file_of_comments_is_an_empty_list_and_says_so():
    rules = read("# nothing today\n")
    assert len(rules) == len(rules.blocked_ranges()) == len(rules.boxes) == 0
    assert "no entries" in rules.assumptions[0]


@pytest.mark.parametrize(
    "text",
    [
        "<html>Not found</html>",
        "some words\nand more",
        "",
        '"@10.0.0.0/8","192.0.2.1/32","0 : 65535"',
        "0.0.0.0 ads.example.com\n" * 2,
    ],
)
def test_other_text_is_refused(tmp_path, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(
        NetwardenError, match=r"holds no rules|hosts file|is empty|line 1: expected"
    ):
        load_rules(tmp_path / "file")


def test_a_list_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "MOST_ENTRIES", 2)
    with pytest.raises(NetwardenError, match=r"line 3: .*limit"):
        read("203.0.113.5\n" * 3)


@pytest.mark.parametrize(
    ("limit", "line"), [("MOST_ENTRIES", "scanner,203.0.113.5\n"), ("MOST_LINES", "#\n")]
)
def test_too_many_lines_are_refused_before_they_are_read(monkeypatch, limit, line):
    monkeypatch.setattr(reader, limit, 2)
    with pytest.raises(NetwardenError, match="limit of 2 lines"):
        read(line * 3)


def test_a_json_array_is_refused_with_the_way_out():
    with pytest.raises(NetwardenError, match=r"one JSON array.* jq"):
        read('[\n  {\n    "cidr": "203.0.113.0/24"\n  }\n]')


@given(st.ip_addresses(), st.integers(0, 128), st.booleans())
def test_any_network_is_read_as_ipaddress_reads_it(address, length, exploded):
    if not getattr(address, "ipv4_mapped", None):
        text = f"{address.exploded if exploded else address}/{length % (address.max_prefixlen + 1)}"
        assert ipaddress.ip_network(entries(text)[0]) == ipaddress.ip_network(text, strict=False)


def fuzz(rounds, seed=0):
    """Check that what is read as a lone IPv6 address is one for ipaddress too, and no other."""
    rng = random.Random(seed)
    pieces = ["::", ":", "1", "1:", "ffff:", "a:b:c:", "0", ".", "1.2.3.4", "12345", "g"]
    for _ in range(rounds):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        try:
            found = ipaddress.ip_address(entries(f"::1\n{text}")[1])
        except NetwardenError:
            found = None
        try:
            expected = ipaddress.IPv6Address(text)
            assert found == (expected.ipv4_mapped or expected), text
        except ValueError:
            assert found is None or found.version == 4 or "." in text, text
        noise = "".join(rng.choices([*pieces, *'/-[], \n"#{\xe9'], k=rng.randint(0, 12)))
        with contextlib.suppress(NetwardenError):
            read(rng.choice(["", "::1\n"]) + noise)


def test_fuzzed_lines_stay_in_bounds():
    code = "from tests.plugins.blocklist.test_reader import fuzz; fuzz(3000)"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True
    )
