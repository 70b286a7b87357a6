"""What a block, a limit and a blocklist let through, with the kernel as the judge."""

import re
import signal
import time

import pytest

from pcaps.lab.network import wait_until
from pcaps.lab.watching import (
    NETWARDEN,
    connect,
    delivers,
    echo,
    echoes,
    is_served,
    state_in,
    udp_socket,
)

pytestmark = pytest.mark.root

FAMILIES = pytest.mark.parametrize("prefix", ["203.0.113.", "2001:db8::"], ids=["ipv4", "ipv6"])
SERVER, ATTACKER, OTHER, CLIENT = (f"203.0.113.{number}" for number in (1, 66, 67, 80))
FOREIGN_TABLE = (
    "table inet theirs { chain input { type filter hook input priority 0; tcp dport 1 drop; }; }"
)


@FAMILIES
def test_a_block_cuts_new_connections_and_spares_older_ones(pair, prefix):
    server, attacker, client = (f"{prefix}{number}" for number in (1, 66, 80))
    pair.serve(7000)
    echo(pair.outside, 7000)
    before_the_watch = connect(pair.outside, server, 7000, attacker)
    watcher = pair.watch("--enforce")
    before_the_offence = connect(pair.outside, server, 7000, attacker)
    tunnel, far_end = (
        udp_socket(pair.server, server, 51820),
        udp_socket(pair.outside, attacker, 40000),
    )
    assert delivers(far_end, tunnel)
    assert delivers(tunnel, far_end)

    guesses = pair.guess(server, attacker)
    slipped_in = connect(pair.outside, server, 7000, attacker)
    action = watcher.wait_for_action(attacker, "block")
    pair.settle()

    assert (action["seconds"], action["enforced"]) == (600, True)
    assert not is_served(pair.outside, server, 7000, attacker)
    assert not echoes(guesses[0])
    assert not echoes(slipped_in)
    assert not delivers(udp_socket(pair.outside, attacker), tunnel)
    assert echoes(before_the_watch)
    assert echoes(before_the_offence)
    assert delivers(far_end, tunnel)
    assert is_served(pair.outside, server, 7000, client)
    assert is_served(pair.server, attacker, 7000), "we can still open connections to it"
    listed = pair.listed()[attacker]
    assert listed["packets"] >= 3
    assert (listed["reason"], listed["enforced"]) == ("3 attempts", True)


@FAMILIES
def test_a_limit_keeps_ssh_services_in_use_and_our_own_requests(pair, prefix):
    server, suspect, client = (f"{prefix}{number}" for number in (1, 66, 80))
    pair.serve(22, 7000, 7001, 5432)
    watcher = pair.watch("--enforce")
    assert is_served(pair.outside, server, 7000, client)
    connect(pair.outside, server, 5432, suspect).close()  # as a connect scan finds it
    pair.probe(server, suspect)
    assert watcher.wait_for_action(suspect, "limit")["enforced"]

    assert is_served(pair.outside, server, 22, suspect)
    assert is_served(pair.outside, server, 7000, suspect)
    assert not is_served(pair.outside, server, 5432, suspect)
    assert not is_served(pair.outside, server, 7001, suspect)
    assert is_served(pair.outside, server, 7001, client)
    wait_until(lambda: is_served(pair.outside, server, 7001, suspect))

    ours, theirs = udp_socket(pair.server, server), udp_socket(pair.outside, suspect, 123)
    assert not delivers(theirs, ours)
    assert delivers(ours, theirs)
    assert delivers(theirs, ours, size=4000), "the answer, in fragments"
    assert delivers(
        udp_socket(pair.outside, suspect),
        udp_socket(pair.server, server, 68 if "." in server else 546),
    )


def test_without_enforce_the_kernel_is_left_alone(pair):
    pair.serve()
    pair.server.run("nft", "-f", "-", input=FOREIGN_TABLE)
    before = pair.ruleset()
    watcher = pair.watch()
    pair.guess(SERVER, ATTACKER)
    assert not watcher.wait_for_action(ATTACKER, "block")["enforced"]
    assert pair.listed() == {}
    assert pair.ruleset() == before
    assert watcher.stop() == 0


def test_other_tables_stay_and_a_second_enforcer_is_refused(pair):
    pair.server.run("nft", "-f", "-", input=FOREIGN_TABLE)
    before = pair.ruleset()
    watcher = pair.watch("--enforce")
    elsewhere = state_in(pair.folder / "elsewhere")
    second = pair.server.run(*NETWARDEN, "watch", "eth0", "--enforce", env=elsewhere, check=False)
    assert second.returncode == 1
    assert f"process {watcher.process.pid}" in second.stderr
    assert pair.ruleset().startswith(before + "table inet netwarden")
    assert " ct " not in pair.ruleset()
    assert watcher.stop() == 0
    assert pair.ruleset() == before


@pytest.mark.parametrize("disguise", [(), ("unshare", "--map-root-user")], ids=["plain", "as root"])
def test_a_local_user_can_neither_stop_the_enforcer_nor_pose_as_it(pair, disguise):
    nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *disguise)
    if pair.server.run(*nobody, "true", check=False).returncode:
        pytest.skip("users cannot make user namespaces here")
    names = ("netwarden-nftables", f"netwarden-nftables-{0:016}", f"netwarden-blocks-{0:016}")
    for name in names:
        pair.server.start(*nobody, "socat", f"ABSTRACT-LISTEN:{name},fork", "EXEC:true")
    wait_until(lambda: pair.server.run("ss", "-xl").stdout.count("@netwarden") == len(names))
    pair.blocks("add", OTHER)
    watcher = pair.watch("--enforce")
    pair.blocks("add", ATTACKER)
    assert watcher.wait_for_action(ATTACKER, "block")["enforced"]
    assert set(pair.listed()) == {ATTACKER, OTHER}


def test_an_enforcer_with_only_the_capability_is_believed(pair):
    capable = ("--inh-caps=+net_admin", "--ambient-caps=+net_admin")
    service = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *capable)
    name = f"netwarden-nftables-{0:016}"
    first = pair.server.start(*service, "socat", f"ABSTRACT-LISTEN:{name},fork", "EXEC:true")
    wait_until(lambda: name in pair.server.run("ss", "-xl").stdout)
    assert f"(process {first.pid}) did not answer" in pair.blocks("list", check=False).stderr


def test_a_blocked_address_that_becomes_protected_is_released_with_the_reason(pair):
    pair.serve(7000)
    watcher = pair.watch("--enforce")
    pair.blocks("add", ATTACKER)
    pair.server.route(ATTACKER, to="198.51.100.0/24")
    assert watcher.wait_for_action(ATTACKER, "unblock")["reason"] == "it is a gateway now"
    assert is_served(pair.outside, SERVER, 7000, ATTACKER)


def test_blocks_outlast_a_flush_a_kill_and_a_reboot_and_expire_on_time(pair):
    pair.serve(7000)
    watcher = pair.watch("--enforce")
    earliest = time.monotonic()
    pair.guess(SERVER, ATTACKER)
    watcher.wait_for_action(ATTACKER, "block")
    latest = time.monotonic()

    for command in "flush ruleset", "flush table inet netwarden":
        pair.server.run("nft", command)
        wait_until(lambda: ATTACKER in (rules := pair.ruleset()) and "@blocked4" in rules)
        assert not is_served(pair.outside, SERVER, 7000, ATTACKER)
    watcher.stop(signal.SIGKILL)
    assert not is_served(pair.outside, SERVER, 7000, ATTACKER)

    pair.server.run("nft", "flush ruleset")
    assert not pair.listed()[ATTACKER]["enforced"]
    watcher = pair.watch("--enforce")
    assert not is_served(pair.outside, SERVER, 7000, ATTACKER)
    asked = time.monotonic()
    elements = pair.server.run("nft", "-j", "list", "set", "inet", "netwarden", "blocked4").stdout
    left = int(re.findall(r'"expires": (\d+)', elements)[0])
    assert asked + left - 2 < latest + 600, "no restoring has made it longer"
    assert time.monotonic() + left + 2 > earliest + 600

    watcher.stop(signal.SIGKILL)
    assert OTHER in pair.blocks("add", OTHER, "--for", "2s").stdout
    wait_until(lambda: is_served(pair.outside, SERVER, 7000, OTHER))
    assert list(pair.listed()) == [ATTACKER]


def test_a_repeat_offender_is_blocked_for_longer_also_after_a_restart(pair):
    pair.serve()
    for seconds in 1, 4:
        watcher = pair.watch("--enforce", "--set", "response.first_seconds=1")
        wait_until(lambda: ATTACKER not in pair.ruleset())
        pair.guess(SERVER, ATTACKER)
        wait_until(lambda: seconds in [each["seconds"] for each in watcher.actions()])  # noqa: B023
        watcher.stop()
    assert [action["seconds"] for action in watcher.actions()] == [1, 4]


def test_a_removed_block_stays_removed_until_there_is_a_new_offence(pair):
    pair.serve(7000)
    watcher = pair.watch("--enforce")
    guesses = pair.guess(SERVER, ATTACKER)
    watcher.wait_for_action(ATTACKER, "block")
    saved = pair.ruleset()
    pair.blocks("remove", ATTACKER)
    watcher.wait_for_action(ATTACKER, "unblock")
    assert echoes(guesses[0])
    assert is_served(pair.outside, SERVER, 2323, ATTACKER)  # raises the old alert again
    pair.server.run("nft", "-f", "-", input="flush ruleset\n" + saved)
    pair.settle()
    assert is_served(pair.outside, SERVER, 7000, ATTACKER)

    watcher.stop(signal.SIGKILL)
    pair.server.run("nft", "-f", "-", input="flush ruleset\n" + saved)
    watcher = pair.watch("--enforce")
    assert is_served(pair.outside, SERVER, 7000, ATTACKER)
    pair.guess(SERVER, ATTACKER)
    wait_until(lambda: len(watcher.actions()) == 3)
    assert [(each["type"], each["seconds"]) for each in watcher.actions()][1:] == [
        ("unblock", 0),
        ("block", 600),
    ]


@pytest.mark.parametrize("watching", [False, True], ids=["alone", "with a watch"])
def test_the_blocks_command_adds_removes_and_obeys_the_protected(pair, watching):
    pair.serve(7000)
    watcher = pair.watch("--enforce", "--set", f"response.allow={CLIENT}")
    if not watching:
        watcher.stop()
    established = connect(pair.outside, SERVER, 7000, ATTACKER)
    targets = (ATTACKER, "203.0.113.64/26", "2001:db8::/120", "203.0.113.254", CLIENT, "0.0.0.0/0")
    added = pair.blocks("add", *targets, "--reason", "\x1b[2J[red]", check=False)

    assert added.returncode == 1
    for refusal in (
        "254 is not blocked: it is a gateway",
        "80 is not blocked: it is on the allow",
        "wider than /8",
    ):
        assert refusal in added.stderr
    assert not echoes(established)
    assert not is_served(pair.outside, SERVER, 7000, OTHER)
    assert not is_served(pair.outside, "2001:db8::1", 7000, "2001:db8::66")
    assert is_served(pair.outside, SERVER, 7000, CLIENT)
    table = pair.blocks("list").stdout
    assert {line.split()[0] for line in table.splitlines()[1:]} == set(targets[:3])
    assert r"\x1b[2J[red]" in table

    assert "part of 203.0.113.64/26" in pair.blocks("remove", OTHER, check=False).stderr
    pair.blocks("remove", "203.0.113.64/26")
    assert is_served(pair.outside, SERVER, 7000, ATTACKER)
    assert not is_served(pair.outside, "2001:db8::1", 7000, "2001:db8::66")
    pair.blocks("flush")
    assert is_served(pair.outside, "2001:db8::1", 7000, "2001:db8::66")


def test_blocklists_keep_new_connections_out_while_the_watch_runs(pair):
    pair.serve(7000)
    blocklist = pair.folder / "bad.txt"
    blocklist.write_text("203.0.113.64/28\n203.0.113.66\n203.0.113.254\n2001:db8::66\n")
    established = connect(pair.outside, SERVER, 7000, ATTACKER)
    watcher = pair.watch("--enforce", "--rules", blocklist)
    assert not is_served(pair.outside, SERVER, 7000, ATTACKER)
    assert not is_served(pair.outside, "2001:db8::1", 7000, "2001:db8::66")
    assert is_served(pair.outside, SERVER, 7000, "203.0.113.254"), "the gateway"
    assert echoes(established)

    blocklist.write_text(CLIENT)
    watcher.process.send_signal(signal.SIGHUP)
    wait_until(lambda: is_served(pair.outside, SERVER, 7000, ATTACKER))
    assert not is_served(pair.outside, SERVER, 7000, CLIENT)
    assert "ipv4 timeout 10m" in pair.ruleset(), "should the watch be killed"
    pair.blocks("add", OTHER)
    watcher.stop()
    assert is_served(pair.outside, SERVER, 7000, CLIENT)


def test_a_capture_filter_hides_packets_and_so_no_limit_is_enforced(pair):
    pair.serve(7000)
    watcher = pair.watch("--enforce", "--filter", f"not host {OTHER}")
    pair.guess(SERVER, OTHER)
    pair.probe(SERVER, ATTACKER)
    assert not watcher.wait_for_action(ATTACKER, "limit")["enforced"]
    assert watcher.actions(OTHER) == []
    assert is_served(pair.outside, SERVER, 7000, ATTACKER)
