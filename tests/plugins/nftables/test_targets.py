import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netwarden import NetwardenError, UsageError
from netwarden_nftables.sets import merged
from netwarden_nftables.targets import Target, inside, read_targets

NETWORKS = st.builds(
    lambda base, number, bits: ipaddress.ip_network(base + number).supernet(bits),
    st.sampled_from([ipaddress.ip_address("192.0.2.0"), ipaddress.ip_address("c000:200::")]),
    st.integers(0, 63),
    st.integers(0, 6),
)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" 192.0.2.1 ", "192.0.2.1"),
        ("192.0.2.1/32", "192.0.2.1"),
        ("192.0.2.77/24", "192.0.2.0/24"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
        ("2001:DB8:0::0001", "2001:db8::1"),
    ],
)
def test_a_target_has_one_spelling(typed, meant):
    assert str(Target.typed(typed)) == meant


@pytest.mark.parametrize(
    "typed", ["192.0.2", "192.0.2.010", "fe80::1%eth0", "example.com", "", "1\0"]
)
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(UsageError):
        Target.typed(typed)


@given(st.text("0123456789abcdef.:/% \0\udc80", max_size=24))
def test_any_text_is_refused_or_read_back_the_same(typed):
    try:
        target = Target.typed(typed)
    except UsageError:
        return
    assert Target.typed(str(target)) == target


@given(st.sets(NETWORKS), st.sets(NETWORKS))
def test_containment_agrees_with_the_standard_library(inner, outer):
    expected = {
        Target.of(each): {
            Target.of(wide)
            for wide in outer
            if wide.version == each.version and each.subnet_of(wide)
        }
        for each in inner
    }
    found = inside(map(Target.of, inner), map(Target.of, outer))
    assert {each: set(around) for each, around in found.items()} == {
        k: v for k, v in expected.items() if v
    }
    assert all(Target.of(each).last == each[-1].packed for each in inner)


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 55))))
def test_merged_ranges_cover_the_same_numbers_once(spans):
    elements = merged([(low, low + more) for low, more in spans], 1)
    covered = [number for each in elements for number in range(each.key[0], each.last[0] + 1)]
    assert covered == sorted(
        {number for low, more in spans for number in range(low, low + more + 1)}
    )


def test_a_file_may_have_comments_and_a_wrong_line_is_named(tmp_path):
    path = tmp_path / "list.txt"
    path.write_bytes(b"\xef\xbb\xbf# mine\r\n192.0.2.1 ; SBL1\r\n\r\n2001:db8::/32\r\n")
    assert list(map(str, read_targets(path))) == ["192.0.2.1", "2001:db8::/32"]
    path.write_text("192.0.2.1\n192.0.2.300\n")
    with pytest.raises(NetwardenError, match="line 2"):
        list(read_targets(path))


def test_reading_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("netwarden_nftables.targets.MOST_TARGETS", 2)
    path = tmp_path / "list.txt"
    path.write_text("# two\n192.0.2.1 # one\n192.0.2.2\n")
    assert len(list(read_targets(path))) == 2
    path.write_text("192.0.2.1\n192.0.2.2\nnever read\n")
    with pytest.raises(NetwardenError, match="more than 2 targets"):
        list(read_targets(path))
