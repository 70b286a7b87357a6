import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from netwarden import UsageError
from netwarden_netfilter.cli import app

SSH = "tcp 203.0.113.5:40000 > 192.0.2.1:22"


def run(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status
    return result.stdout


def test_explain_is_a_command_of_netwarden(netwarden, nft):
    rules = nft("iifname eth0 accept")
    for name, expected in ("eth0", ["accept", 3]), ("eth1", ["drop", None]):
        found = json.loads(
            netwarden("rules", "explain", rules, SSH, "--in", name, "--format", "json").stdout
        )
        assert [found["verdict"], found["line"]] == expected


def test_checking_a_firewall_imports_no_compiler(nft):
    command = [sys.executable, "-X", "importtime", "-m", "netwarden", "rules", "check", nft("drop")]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "numpy" in imported
    assert "numba" not in imported


def test_explain_shows_the_way_and_the_doubt(iptables):
    shown = run(
        "explain", iptables("-A INPUT -j one", "-A one -m limit --limit 1/s -j ACCEPT"), SSH
    )
    assert "5  -A INPUT -j one  => jump" in shown
    assert "Verdict: depends (accept or drop) on a rate limit\nSee line 6" in shown


def test_explain_reads_a_blocklist(rule_file):
    shown = run("explain", rule_file("# bad\n9.9.9.0/24\n"), "udp 9.9.9.9:1 > 10.0.0.1:1")
    assert "Verdict: drop, by line 2" in shown


@pytest.mark.parametrize(
    "packet",
    [
        "ssh",
        "tcp 1.1.1.1:1 > 2.2.2.2",
        "tcp 1.1.1.1:1 > [::1]:2",
        f"{SSH} type 8",
        "x 1.1.1.1 > 2.2.2.2",
    ],
)
def test_a_packet_that_cannot_be_read_is_wrong_usage(nft, packet):
    with pytest.raises(UsageError, match="write it as"):
        run("explain", nft(), packet)


def test_a_rule_cannot_steer_the_terminal(nft):
    rules = nft('tcp dport 22 accept comment "\x1b[2J"')
    assert "\\x1b[2J" in run("explain", rules, SSH)
    assert "\x1b" not in run("check", rules)


def test_findings_change_the_status_only_on_request(nft):
    rules = nft("reject", "accept")
    assert json.loads(run("check", rules, "--format", "json"))["findings"][0]["because_of"] == [3]
    run("check", rules, "--fail-on", "open")
    run("check", rules, "--fail-on", "shadowed", status=3)


def test_differences_change_the_status_only_on_request(nft):
    old, new = nft(name="old"), nft("tcp dport 22 accept", name="new")
    assert SSH in run("diff", old, new)
    run("diff", old, new, "--fail-on-change", status=3)
    assert "No packet's verdict changes" in run("diff", old, old, "--fail-on-change")


def test_examples_are_listed_and_printed(root):
    assert [row.split()[0] for row in run("example").splitlines()] == sorted(
        path.name for path in (root / "rulesets").iterdir()
    )
    assert run("example", "server") == (root / "rulesets/server.nft").read_text()
    with pytest.raises(UsageError, match=r"did you mean server\."):
        run("example", "sever")
