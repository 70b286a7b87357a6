import ipaddress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netwarden import NetwardenError, load_rules
from netwarden.addresses import to_address
from netwarden_classbench.reader import read_classbench

RULE = "@10.1.2.3/16\t192.0.2.1/32\t0 : 65535\t80 : 88\t0x06/0xFF\t0x0000/0x0000\t"


def read(tmp_path, text):
    (tmp_path / "acl").write_bytes(text.encode())
    return load_rules(tmp_path / "acl")


def corner(header):
    src_hi, src_lo, dest_hi, dest_lo, *rest = header.tolist()
    return str(to_address(src_hi, src_lo)), str(to_address(dest_hi, dest_lo)), *rest


def test_a_rule_becomes_a_box_and_remembers_its_line(tmp_path):
    rules = read(tmp_path, f"\ufeff# title\r\n\r\n{RULE} ; remark\r\n")
    assert corner(rules.boxes["low"][0]) == ("10.1.0.0", "192.0.2.1", 0, 80, 6)
    assert corner(rules.boxes["high"][0]) == ("10.1.255.255", "192.0.2.1", 65535, 88, 6)
    assert rules.place(0) == (tmp_path / "acl", 3)


@pytest.mark.parametrize("length", [0, 1, 48, 64, 65, 128])
def test_ipv6_prefixes_span_what_ipaddress_says(tmp_path, length):
    network = ipaddress.ip_network(f"2001:db8:1:2:3:4:5:6/{length}", strict=False)
    box = read(tmp_path, f"@2001:db8:1:2:3:4:5:6/{length} ::1/128 1:2 3:4 0x00/0x00").boxes[0]
    assert corner(box["low"]) == (str(network[0]), "::1", 1, 3, 0)
    assert corner(box["high"]) == (str(network[-1]), "::1", 2, 4, 255)


def test_an_ignored_flags_column_is_said(tmp_path):
    assert "flags" not in str(read(tmp_path, RULE).assumptions)
    assert "flags" in str(read(tmp_path, RULE.replace("/0x0000", "/0x1000")).assumptions)


@pytest.mark.parametrize("line", [1, 2])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("@", ""), ("/16", "/33"), ("/16", "/"), ("10.1.2.3", "10.1.2.300"), ("80 : 88", "88 : 80"),
        ("65535", "65536"), ("0xFF", "0x0F"), ("0x06", "0x106"), ("0x06", "tcp"),
        ("192.0.2.1/32", "::1/128"), ("\t80 : 88", ""), ("0x0000\t", "0x0000 more"),
    ],
)  # fmt: skip
def test_a_malformed_rule_is_an_error_with_its_line(tmp_path, right, wrong, line):
    lines = [RULE, RULE]
    lines[line - 1] = RULE.replace(right, wrong)
    with pytest.raises(NetwardenError, match=f"acl, line {line}: "):
        read(tmp_path, "\n".join(lines))


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("netwarden_classbench.reader.MOST_LINES", 2)
    assert len(read(tmp_path, f"{RULE}\n" * 2)) == 2
    with pytest.raises(NetwardenError, match="limit of 2 lines"):
        read(tmp_path, f"{RULE}\n" * 3)


@given(st.integers(0, len(RULE)), st.integers(0, 4), st.text(max_size=4))
def test_any_damage_gives_sound_boxes_or_a_clear_error(at, lost, inserted):
    try:
        boxes = read_classbench(Path("acl"), RULE[:at] + inserted + RULE[at + lost :]).boxes
    except NetwardenError as error:
        message = str(error)
    else:
        for low, high in zip(boxes["low"].tolist(), boxes["high"].tolist(), strict=True):
            assert all(first <= last for first, last in zip(low, high, strict=True))
        return
    assert message.startswith("acl, line ")
    assert message.isprintable()
