import shutil
import subprocess
import time
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netwarden.live.logins import Logins, configured_ssh_ports, read_records

DUMP = """\
[7] [00100] [ts/0] [alice   ] [pts/0       ] [203.0.113.5         ] [203.0.113.5    ] [2026-01-02T03:04:05,000000+00:00]
[7] [00101] [ts/1] [bob     ] [pts/1       ] [laptop.example.com  ] [2001:db8::7    ] [2026-01-02T03:04:06,000000+00:00]
[7] [00102] [tty1] [root    ] [tty1        ] [                    ] [0.0.0.0        ] [2026-01-02T03:04:07,000000+00:00]
[6] [00103] [ssh ] [admin   ] [ssh:notty   ] [203.0.113.66        ] [203.0.113.66   ] [2026-01-02T03:04:08,000000+00:00]
"""  # noqa: E501


@pytest.mark.skipif(not shutil.which("utmpdump"), reason="needs utmpdump")
def test_wtmp_gives_remote_logins_and_no_failed_or_local_ones(tmp_path):
    binary = subprocess.run(
        ["utmpdump", "-r"], input=DUMP.encode(), capture_output=True, check=True
    ).stdout
    (tmp_path / "wtmp").write_bytes(binary + b"half a record")
    expected = [
        (ip_address("203.0.113.5"), 1_767_323_045),
        (ip_address("2001:db8::7"), 1_767_323_046),
    ]
    assert list(read_records(tmp_path / "wtmp")) == expected


@given(host=st.binary(max_size=256), address=st.binary(min_size=16, max_size=16))
def test_any_record_gives_a_real_address_or_none(tmp_path, host, address):
    record = b"\7\0".ljust(76, b"\0") + host.ljust(272, b"\0") + address + bytes(20)
    (tmp_path / "wtmp").write_bytes(record)
    assert not any(peer.is_unspecified for peer, _ in read_records(tmp_path / "wtmp"))


def test_our_own_login_is_current_and_old_ones_lapse(monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "::ffff:203.0.113.9 50000 192.0.2.1 22")
    recent, old = ip_address("203.0.113.1"), ip_address("203.0.113.2")
    earlier = Logins()
    earlier.last_seen = {recent: time.time() - 50, old: time.time() - 150}
    earlier.save()
    peers = Logins().peers(100)
    assert {recent, ip_address("203.0.113.9")} <= set(peers)
    assert old not in peers


def test_sshds_ports_come_from_all_its_files(tmp_path):
    (tmp_path / "sshd_config.d").mkdir()
    (tmp_path / "sshd_config").write_text("#Port 1\n  port=2222\r\nListenAddress ::1\nPort 99999\n")
    (tmp_path / "sshd_config.d/a.conf").write_text(
        "ListenAddress 192.0.2.1:2200\nListenAddress [::]:2201\n"
    )
    assert configured_ssh_ports(tmp_path) == {2222, 2200, 2201}
