"""What `watch` costs, how soon it blocks, and whether it lasts. Needs root.

python -m benchmarks.live DATA_FOLDER [--only cpu|delay|bulk|soak] [--minutes 15]

All traffic is made here and stays in lab namespaces, so the data folder is not read.
"""

import argparse
import contextlib
import ipaddress
import itertools
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchmarks import live_load
from benchmarks.markdown import print_table
from pcaps.lab import services
from pcaps.lab.network import Lab, wait_until
from pcaps.lab.office import CROWD, SERVER, Office
from pcaps.lab.watching import NETWARDEN, START_SECONDS, Watcher, cpu_seconds, state_in

RATES, LOAD_SECONDS, IDLE_SECONDS = (10_000, 100_000), 8, 10
BUSY_RATE, SOAK_RATE = 20_000, 3_000
BULK = 100_000
Row = tuple[object, ...]


class Bench(Office):
    """The office, whose server has a second link, eth1, on which `feeder` sends the load."""

    def __init__(self, lab: Lab, folder: Path) -> None:
        super().__init__(lab, folder, folder / "unused.pcap")
        self.feeder = lab.host("feeder")
        lab.link(self.server, self.feeder)
        live_load.own_addresses(self.feeder, "eth0")

    def load(self, per_second: int, seconds: float):
        return live_load.start(self.feeder, "eth0", per_second, seconds)

    def scan(self, source: str) -> None:
        self.internet.run("nmap", "-n", "-Pn", "-sS", "-S", source, "-e", "eth0", "-p1-100", SERVER)

    def guess(self, source: str) -> None:
        trusting = ("-F/dev/null", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null")
        login = (
            "ssh",
            *trusting,
            "-oNumberOfPasswordPrompts=1",
            "-b",
            source,
            f"{services.USER}@{SERVER}",
        )
        for guesser in [
            self.internet.start("sshpass", "-p", "no", *login, seconds=8) for _ in range(8)
        ]:
            guesser.wait()


@contextlib.contextmanager
def bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        yield Bench(lab, Path(folder))


def costs(site: Bench, name: str, pid: int) -> Iterator[Row]:
    site.load(RATES[0], 2).join()  # untimed: each program sets things up at its first packets
    time.sleep(1)
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    row: list[object] = [name, f"{(cpu_seconds(pid) - before) / IDLE_SECONDS:.2%}"]
    for rate in RATES:
        before = cpu_seconds(pid)
        site.load(rate, LOAD_SECONDS).join()
        time.sleep(0.5)
        row.append(f"{(cpu_seconds(pid) - before) / (rate * LOAD_SECONDS) * 1e6:.2f}")
    yield tuple(row)


def cpu() -> Iterator[Row]:
    with bench() as site:
        watcher = Watcher(site.server, site.folder, "eth1", "--enforce")
        [row] = costs(site, "netwarden, default chain, enforcing", watcher.process.pid)
        watcher.stop()
        yield *row, watcher.events("stats")[-1]["stats"]["dropped"]
        if shutil.which("suricata"):
            settings = (
                "unix-command.enabled=no",
                "outputs.1.eve-log.enabled=no",
                "af-packet.0.interface=eth1",
                "af-packet.0.tpacket-v3=yes",
                "af-packet.0.use-mmap=yes",
                "af-packet.0.ring-size=20000",
            )
            words = [
                "suricata",
                "--af-packet=eth1",
                "-l",
                site.folder,
                "-S",
                os.devnull,
                "-k",
                "none",
            ]
            process = site.server.start(
                *words, *(word for each in settings for word in ("--set", each))
            )
            log = site.folder / "suricata.log"
            wait_until(lambda: log.exists() and "ngine started" in log.read_text(), START_SECONDS)
            [row] = costs(site, "Suricata, no rules, no log", process.pid)
            process.terminate()
            process.wait()
            yield *row, re.findall(r"drops: (\d+)", log.read_text())[-1]


def delay() -> Iterator[Row]:
    """From the deciding packet's time to the moment when `nft monitor` reports the element."""
    with bench() as site:
        # Each blocked guesser leaves logins hanging, and sshd would turn later guessers away.
        services.ssh(site, more_settings="MaxStartups 200")
        watcher = Watcher(site.server, site.folder, "eth0", "eth1", "--enforce")
        monitor = site.server.start(
            "stdbuf", "-oL", "nft", "monitor", "new", "elements", stdout=subprocess.PIPE
        )
        added: dict[str, float] = {}

        def listen() -> None:
            for line in monitor.stdout:
                if found := re.search(r"(blocked|limited)4 \{ (\S+)", line):
                    added.setdefault(found[2], time.time())

        threading.Thread(target=listen, daemon=True).start()
        sources = iter(CROWD)
        for rate, (attack, count) in itertools.product(
            (0, BUSY_RATE), ((site.scan, 15), (site.guess, 4))
        ):
            sender, attackers = site.load(rate, 60), list(itertools.islice(sources, count))
            time.sleep(1.5 if rate else 0)
            for source in attackers:
                attack(source)
            time.sleep(1)
            sender.terminate()
            decided = {
                event["action"]["target"]: datetime.fromisoformat(event["timestamp"]).timestamp()
                for event in watcher.events("action")
            }
            delays = [(added[each] - decided[each]) * 1000 for each in attackers]
            kind = "scan, limit" if attack == site.scan else "SSH guessing, block"
            yield kind, f"{rate:,}", count, f"{statistics.median(delays):.0f}", f"{max(delays):.0f}"


def bulk() -> Iterator[Row]:
    """Time whole commands, start-up included. No packet has these addresses."""
    numbers = random.Random(1).sample(range(11 << 24, 99 << 24, 4), BULK)
    addresses = [str(ipaddress.IPv4Address(number)) for number in numbers]
    with bench() as site:
        listed = site.write("addresses.txt", "\n".join(addresses))

        def row(what: str, began: float, name: str) -> Row:
            seconds = time.monotonic() - began
            site.server.run(
                "nft", "get", "element", "inet", "netwarden", name, "{", addresses[-1], "}"
            )
            return what, f"{seconds:.1f}"

        def blocks(*words: object) -> None:
            site.server.run(*NETWARDEN, "blocks", *words, env=state_in(site.folder))

        Watcher(site.server, site.folder, "eth0").stop()  # untimed, in case it has to compile
        began = time.monotonic()
        watcher = Watcher(site.server, site.folder, "eth0", "--enforce", "--rules", listed)
        yield row("`watch --enforce --rules`, from its start", began, "listed4")
        began = time.monotonic()
        blocks("add", "--file", listed)
        yield row("`blocks add --file`, with a watch", began, "banned4_32")
        began = time.monotonic()
        blocks("list")
        yield row("`blocks list`", began, "banned4_32")
        began = time.monotonic()
        site.server.run("nft", "flush", "ruleset")
        watcher.wait_for_message("it is restored")
        yield row("both back after `flush ruleset`", began, "banned4_32")
        blocks("flush")
        watcher.stop()
        began = time.monotonic()
        blocks("add", "--file", listed)
        yield row("`blocks add --file`, alone", began, "banned4_32")


def soak(minutes: int) -> Iterator[Row]:
    """Each minute: the steady mix, a scan from a new address, a SYN flood and a UDP flood."""
    with bench() as site:
        seconds = minutes * 60 + START_SECONDS
        watcher = Watcher(
            site.server, site.folder, "eth0", "eth1", "--enforce", seconds=seconds + 120
        )
        sender, began = site.load(SOAK_RATE, seconds), time.monotonic()
        for minute, source in zip(range(1, minutes + 1), itertools.cycle(CROWD)):
            site.scan(source)
            for kind in ("-S", "-p", "++1"), ("--udp", "-p", "++1"):
                flood = (
                    "hping3",
                    "-q",
                    "-n",
                    "-i",
                    "u50",
                    "-c",
                    40_000,
                    "-s",
                    minute * 997,
                    *kind,
                    SERVER,
                )
                site.stranger.start(*flood, seconds=20).wait()
            time.sleep(max(0, began + minute * 60 - time.monotonic()))
            status = Path(f"/proc/{watcher.process.pid}/status").read_text()
            resident = int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024
            counts = watcher.events("stats")[-1]["stats"]
            yield (
                minute,
                f"{resident:.0f}",
                *(
                    f"{counts[name]:,}"
                    for name in ("packets", "flows", "dropped", "alerts", "actions")
                ),
            )
        sender.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--only", choices=("cpu", "delay", "bulk", "soak"))
    parser.add_argument("--minutes", type=int, default=15, help="of the soak")
    arguments = parser.parse_args()
    if os.geteuid():
        print("The live benchmark needs root, and is left out.")
        return
    per_packet = [f"µs a packet at {rate:,}/s" for rate in RATES]
    tables = {
        "cpu": (["Program", "Idle, of a core", *per_packet, "Dropped"], cpu()),
        "delay": (
            ["Attack, action", "Other packets/s", "Attacks", "Median ms", "Worst ms"],
            delay(),
        ),
        "bulk": ([f"{BULK:,} addresses", "Seconds"], bulk()),
        "soak": (
            ["Minute", "Resident MiB", "Packets", "Flows", "Dropped", "Alerts", "Actions"],
            soak(arguments.minutes),
        ),
    }
    for name, (heads, rows) in tables.items():
        if arguments.only in (None, name):
            print_table(heads, rows)


if __name__ == "__main__":
    main()
