"""Real tools against the default chain, on a server and through a NAT gateway."""

import contextlib
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from netwarden import Pipeline
from netwarden.eve import to_eve
from netwarden.testing import Traffic
from pcaps.lab import services
from pcaps.lab.clients import ssh_with_password
from pcaps.lab.network import recording, wait_until
from pcaps.lab.office import (
    CROWD,
    SERVER,
    SERVER_V6,
    STRANGER,
    STRANGER_V6,
    UPLINK,
    WEB,
    WEB_V6,
    filter_input,
)
from pcaps.lab.watching import (
    Watcher,
    connect,
    delivers,
    echo,
    echoes,
    is_served,
    state_in,
    udp_socket,
)

pytestmark = pytest.mark.root

USED, FORGOTTEN = 7000, 5432
CLIENT, VISITOR, ROUTER, RESOLVER = CROWD[:4]
PATIENCE = 5
SSH = ("ssh", "-F/dev/null", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null")
# As Docker publishes ports, and a home router forwards them.
NAT = f"""table ip nat {{
    chain prerouting {{
        type nat hook prerouting priority dstnat
        iifname eth1 dnat ip to tcp dport map {{ 2222: {SERVER} . 22, 17000: {SERVER} . {USED},
                                              15432: {SERVER} . {FORGOTTEN} }}
    }}
    chain postrouting {{ type nat hook postrouting priority srcnat; oifname eth1 masquerade; }}
}}"""


@pytest.fixture
def edge(office):
    """The office, whose gateway has a default route and translates IPv4."""
    office.gateway.route(ROUTER, WEB_V6)
    office.gateway.run("nft", "-f", "-", input=NAT)
    return office


@contextlib.contextmanager
def served_throughout(host, *destinations):
    results, done = [], threading.Event()

    def visit():
        while not done.wait(0.2):
            results.extend(is_served(host, *each, patience=PATIENCE) for each in destinations)

    thread = threading.Thread(target=visit)
    thread.start()
    try:
        wait_until(lambda: results)
        yield
    finally:
        done.set()
        thread.join()
    assert all(results)


def guess_passwords(office, watcher, attacker, address, port):
    once = ("-oConnectTimeout=2", "-oNumberOfPasswordPrompts=1")
    login = (*SSH, *once, "-p", port, f"{services.USER}@{address}", "id")

    def guess(password):
        if not any(action["type"] == "block" for action in watcher.actions(attacker)):
            with contextlib.suppress(subprocess.TimeoutExpired):  # cut off in mid-guess
                office.stranger.run("sshpass", "-p", password, *login, check=False, timeout=6)

    with ThreadPoolExecutor(6) as guessers:
        list(guessers.map(guess, services.wrong_passwords(40)))


def nmap(host, *words):
    return host.run(
        "nmap", "-n", "-Pn", "--max-retries", 0, "--max-rtt-timeout", "100ms", *words
    ).stdout


@pytest.mark.parametrize("where", ["server", "gateway"])
def test_a_password_guesser_is_blocked_and_a_client_is_served(edge, tmp_path, where):
    services.ssh(edge)
    echo(edge.server, USED)
    interfaces = ["eth0"] if where == "server" else ["eth0", "eth1"]
    watcher = Watcher(getattr(edge, where), tmp_path, *interfaces, "--enforce")
    attacks = [(STRANGER, UPLINK, 2222), (STRANGER_V6, SERVER_V6, 22)]
    with (
        served_throughout(edge.internet, (UPLINK, 17000), (SERVER_V6, USED)),
        ThreadPoolExecutor() as both,
    ):
        list(both.map(lambda attack: guess_passwords(edge, watcher, *attack), attacks))
        for attacker, address, port in attacks:
            action = watcher.wait_for_action(attacker, "block")
            assert (action["kind"], action["enforced"]) == ("brute_force", True)
            assert connect(edge.stranger, address, port) is None
    alerts = [event["alert"] for event in watcher.events("alert")]
    assert (
        len({alert["id"] for alert in alerts if alert["metadata"]["kind"] == ["brute_force"]}) == 2
    )
    assert {action["target"] for action in watcher.actions()} == {STRANGER, STRANGER_V6}


def test_a_guesser_who_logs_in_is_a_critical_alert_and_protected(edge, tmp_path):
    services.ssh(edge)
    watcher = Watcher(edge.server, tmp_path, "eth0", "--enforce", "--set=response.first_seconds=2")
    guess_passwords(edge, watcher, STRANGER, UPLINK, 2222)
    watcher.wait_for_action(STRANGER, "block")
    without_a_shell = (*SSH, "-N", "-p", 2222, f"{services.USER}@{UPLINK}")
    edge.stranger.start("sshpass", "-p", services.PASSWORD, *without_a_shell)

    def told():
        alerts = watcher.events("alert")
        return [each for each in alerts if each["alert"]["metadata"]["kind"] == ["offender_login"]]

    wait_until(told, 30)
    assert [(each["src_ip"], each["alert"]["severity"]) for each in told()] == [(STRANGER, 1)]
    assert STRANGER in edge.server.run("nft", "list set inet netwarden protected4").stdout


def test_the_peer_of_a_login_is_not_blocked(edge, tmp_path):
    services.ssh(edge)
    watcher = Watcher(edge.server, tmp_path, "eth0", "--enforce")
    without_a_shell = (*SSH, "-N", "-p", 2222, f"{services.USER}@{UPLINK}")
    login = edge.stranger.start("sshpass", "-p", services.PASSWORD, *without_a_shell)
    wait_until(
        lambda: (
            STRANGER
            in edge.server.run("nft", "list", "set", "inet", "netwarden", "protected4").stdout
        )
    )
    login.terminate()
    watcher.stop()

    watcher = Watcher(edge.server, tmp_path, "eth0", "--enforce")
    edge.gateway.run("nft", "flush ruleset")
    nmap(edge.stranger, "-sS", "-p1000-1100", SERVER)
    wait_until(lambda: watcher.events("alert"))
    assert watcher.events("alert")[0]["alert"]["response"] == "no action: it is the peer of a login"
    ssh_with_password(edge.stranger, SERVER, "id")


@pytest.mark.parametrize(
    "interfaces", [["eth1"], ["eth0"], ["eth0", "eth1"]], ids=["outer", "inner", "both"]
)
def test_a_scanner_cannot_reach_a_port_that_nobody_was_using(edge, tmp_path, interfaces):
    echo(edge.server, USED, FORGOTTEN)
    edge.gateway.run(
        "nft", f"add rule ip nat prerouting iifname eth1 tcp dport 15300-15599 dnat to {SERVER}"
    )
    watcher = Watcher(edge.gateway, tmp_path, *interfaces, "--enforce")
    ways = [(STRANGER, UPLINK, 10_000, "-sT"), (STRANGER_V6, SERVER_V6, 0, "-6")]
    with served_throughout(edge.internet, (UPLINK, 17000), (SERVER_V6, USED)):
        for scanner, address, shift, option in ways:
            nmap(edge.stranger, option, f"-p{shift + 5300}-{shift + 5599}", address)
            assert watcher.wait_for_action(scanner, "limit")["enforced"]
            assert not is_served(edge.stranger, address, shift + FORGOTTEN)
            assert is_served(edge.stranger, address, shift + USED)


def test_forged_attacks_cut_nobody_off(edge, tmp_path):
    echo(edge.gateway, USED)
    echo(edge.internet, 443)
    services.name_server(edge.internet, "--bind-interfaces", f"--listen-address={RESOLVER}")
    watcher = Watcher(edge.gateway, tmp_path, "eth1", "eth0", "--enforce")
    lookup = ("dig", f"@{RESOLVER}", "+short", "+tries=1", "example.com")
    assert WEB in edge.gateway.run(*lookup).stdout
    connected = connect(edge.internet, UPLINK, USED, CLIENT)
    with served_throughout(edge.internet, (UPLINK, USED, CLIENT)):
        for name in CLIENT, VISITOR, ROUTER, RESOLVER:
            forge = ("hping3", "-q", "-n", "-a", name, "-i", "u100")
            for attack in (
                ("-S", "-p", "++1000", "-c", 200),
                ("-S", "-p", USED, "-c", 3000),
                ("--udp", "-p", 9, "-c", 3000),
            ):
                edge.stranger.start(*forge, *attack, UPLINK, seconds=20)
        for name in CLIENT, VISITOR:
            assert watcher.wait_for_action(name, "limit")["enforced"]
        wait_until(
            lambda: {ROUTER, RESOLVER} <= {event.get("src_ip") for event in watcher.events("alert")}
        )
        time.sleep(2)

    assert {(action["type"], action["target"]) for action in watcher.actions()} == {
        ("limit", CLIENT),
        ("limit", VISITOR),
    }
    assert echoes(connected)
    assert WEB in edge.gateway.run(*lookup).stdout
    for name in CLIENT, VISITOR, ROUTER, RESOLVER:
        assert is_served(edge.internet, UPLINK, USED, name, PATIENCE)
        assert is_served(edge.desk, name, 443, patience=PATIENCE)
    inside, far = udp_socket(edge.desk, "192.168.1.20"), udp_socket(edge.internet, VISITOR, 123)
    inside.sendto(b"?", far.getsockname())
    far.sendto(b"!", far.recvfrom(1)[1])
    assert inside.recv(1) == b"!", "the answer of a limited address, through the NAT"


def test_a_handshake_forged_whole_proves_nothing(pair):
    filter_input(pair.server, "tcp dport 2323 drop")
    watcher = pair.watch("--enforce")
    mac = bytes.fromhex(
        pair.server.run("cat", "/sys/class/net/eth0/address").stdout.replace(":", "")
    )
    with pair.outside.call(socket.socket, socket.AF_PACKET, socket.SOCK_RAW) as raw:
        for number, destinations in (
            (80, (mac, mac, mac)),
            (81, (mac, bytes(6), mac)),
            (67, (bytes(6),) * 3),
        ):
            for port in range(40000, 40003):
                frames = (
                    Traffic()
                    .connection(f"203.0.113.{number}:{port}", "203.0.113.1:2323", close=False)
                    .frames
                )
                for (_, frame), destination in zip(frames, destinations, strict=True):
                    pair.outside.call(raw.sendto, destination + frame[6:], ("eth0", 0))
    wait_until(lambda: len(watcher.actions()) == 3)
    taken = [(action["type"], action["enforced"]) for action in watcher.actions()]
    assert taken == [("limit", True), ("limit", True), ("block", False)]


def test_both_sides_of_a_nat_show_each_flow_once(edge, tmp_path):
    echo(edge.internet, 443)
    echo(edge.server, USED)
    watcher = Watcher(edge.gateway, tmp_path, "eth0", "eth1", "--flows")
    for host, address, port in (
        (edge.desk, WEB, 443),
        (edge.desk, WEB_V6, 443),
        (edge.internet, UPLINK, 17000),
    ):
        assert is_served(host, address, port, patience=PATIENCE)
    far = udp_socket(edge.internet, WEB, 123)
    assert delivers(udp_socket(edge.desk, "192.168.1.20"), far)
    watcher.stop()
    flows = [each for each in watcher.events("flow") if each["proto"] in ("TCP", "UDP")]
    assert sorted((each["src_ip"], each["dest_ip"], each["dest_port"]) for each in flows) == [
        ("192.168.1.20", WEB, 123),
        ("192.168.1.20", WEB, 443),
        (WEB, UPLINK, 17000),
        ("fd00:1::20", WEB_V6, 443),
    ]
    assert all(each["flow"]["pkts_toclient"] >= 3 for each in flows if each["proto"] == "TCP")


def test_live_alerts_equal_those_of_a_replay(office, tmp_path):
    services.ssh(office)
    capture = tmp_path / "same.pcap"
    with recording(office.server, "eth0", capture):
        watcher = Watcher(office.server, tmp_path, "eth0")
        nmap(office.stranger, "-sS", "-p1-300", SERVER)
        nmap(office.stranger, "-6", "-sT", "-p1-100", SERVER_V6)
        guess_passwords(office, watcher, STRANGER, SERVER, 22)
        watcher.stop()

    def essence(event):
        alert = event["alert"]
        return (
            event["src_ip"],
            event["dest_ip"],
            alert["signature"],
            alert["severity"],
            alert["evidence"],
        )

    replayed = [
        to_eve(event) for event in Pipeline().replay(capture) if event.event_type == "alert"
    ]
    assert len(replayed) >= 3
    assert list(map(essence, watcher.events("alert"))) == list(map(essence, replayed))
    for pair in zip(watcher.events("alert"), replayed, strict=True):
        live, again = (datetime.fromisoformat(event["timestamp"]).timestamp() for event in pair)
        assert live == pytest.approx(again, abs=0.05), "each socket stamps a packet by itself"


def test_the_example_gateway_script_limits_a_scanner(edge, tmp_path):
    echo(edge.server, FORGOTTEN)
    script = Path(__file__).parents[2] / "examples" / "gateway.py"
    options = {"stdout": subprocess.PIPE, "env": state_in(tmp_path), "seconds": 120}
    process = edge.gateway.start(sys.executable, script, "eth1", "eth0", **options)

    def is_limited():
        nmap(edge.stranger, "-sS", "-p1000-1050", UPLINK)
        return STRANGER in edge.gateway.run("nft", "list", "ruleset").stdout

    wait_until(is_limited, 100)
    assert not is_served(edge.stranger, UPLINK, 15432)
    process.terminate()
    assert f"limit {STRANGER} for 600 s" in process.stdout.read()
    assert process.wait(30) == 0
