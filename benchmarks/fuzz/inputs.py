"""Targets for what users bring: captures, rules, settings, tables and logs."""

import gzip
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.fuzz.mutation import LONGEST_SEED, ROOT, Target
from netwarden import Pipeline, load_rules
from netwarden.capture.frames import Frames, join
from netwarden.capture.merge import Captures
from netwarden.decode.packets import Decoder


def starts_of(paths: Iterable[Path]) -> list[bytes]:
    files = [path for path in paths if path.is_file() and "manifest" not in path.name]
    found = [(gzip.open if path.suffix == ".gz" else open)(path, "rb") for path in files]
    return [start for file in found if (start := file.read(LONGEST_SEED))]


def captures(data: Path) -> Target:
    seeds = starts_of((data / "formats").rglob("*"))
    return Target([*seeds, *map(gzip.compress, seeds[:8])], lambda path: list(Captures([path], 64)))


def packets(data: Path) -> Target:
    """The decoder, DNS, fragments, flows and every detector, on a capture's first packets."""
    pipeline = Pipeline()
    run = pipeline.open()

    def take(path: Path) -> None:
        for frames in Captures([path], 512):
            for row in frames.packets[:8, None]:  # alone, so that a read past its end is caught
                alone = join([Frames(frames.data, row)])
                Decoder().decode(alone.data, alone.packets)
            run.process(frames)
        if failed := [plugin.error for plugin in run.chain.plugins.values() if plugin.failures]:
            raise RuntimeError(failed)

    folders = data / "formats", data / "traffic", ROOT / "pcaps"
    return Target(starts_of(path for folder in folders for path in folder.rglob("*cap*")), take)


def rules(paths: Iterable[Path]) -> Target:
    chain = Pipeline().chain()

    def take(path: Path) -> None:
        try:
            load_rules(path, chain)
        finally:
            for plugin in chain.plugins.values():
                if plugin.failures:
                    plugin.failures, plugin.state = 0, "on"
                    raise RuntimeError(plugin.error)

    return Target([seed for path in paths if len(seed := path.read_bytes()) < LONGEST_SEED], take)


def iptables(data: Path) -> Target:
    return rules((data / "rules/iptables").iterdir())


def nftables(data: Path) -> Target:
    return rules((data / "rules/nftables").iterdir())


def lists(data: Path) -> Target:
    blocklist = b"# list\n192.0.2.0/24 ; SBL1\n198.51.100.1-198.51.100.9\t7\n2001:db8::/32,x\n"
    seeds = [
        b"".join(seed.splitlines(True)[:9])
        for seed in starts_of((data / "rules/classbench").iterdir())
    ]
    return Target([*seeds, *[blocklist] * len(seeds)], rules([]).take)


def nft_json(data: Path) -> Target:
    """Needs root: each rule set is loaded in a network namespace that lasts for that command."""
    script = 'nft -f "$0" && nft -j list ruleset'
    done = [
        subprocess.run(
            ["unshare", "--net", "sh", "-c", script, path], capture_output=True, check=False
        )
        for path in (data / "rules/nftables").iterdir()
    ]
    return Target(
        [each.stdout for each in done if 0 < len(each.stdout) < 4 * LONGEST_SEED], rules([]).take
    )


def settings(data: Path) -> Target:
    blocks = re.findall(r"<<'END'\n(.*?)END", (ROOT / "docs/settings.md").read_text(), re.S)
    usual = (
        b'[flows]\ninterval = 5.5\n[response]\nallow = ["::1"]\n[behaviour.port_scan]\nports = 9\n'
    )
    return Target([usual, *map(str.encode, blocks)], lambda path: Pipeline(path).chain())


def tables(data: Path) -> Target:
    from netwarden_learning.labelled.examples import Wanted
    from netwarden_learning.labelled.tables import read_table

    seeds = [seed[: seed.rindex(b"\n")] for seed in starts_of((data / "tables").rglob("*"))]
    return Target(seeds, lambda path: read_table(path, Wanted()))


def series(data: Path) -> Target:
    from netwarden_learning.series.table import Hints, read_table

    seeds = [seed[:1500] for seed in starts_of((data / "series").rglob("*"))]
    return Target(seeds, lambda path: read_table(path, Hints()))


def eve(data: Path) -> Target:
    from netwarden_learning.series.inputs import read_series
    from netwarden_learning.series.table import Hints

    capture = ROOT / "pcaps/break-in.pcap.gz"
    command = [sys.executable, "-m", "netwarden", "replay", capture, "--format", "eve", "--flows"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines(True)
    others = [line for line in lines if b'"event_type":"flow"' not in line]
    seeds = [b"".join(each[at :: len(each) // 6 + 1]) for each in (lines, others) for at in (0, 1)]

    def take(path: Path) -> None:
        for name in "situation", "bytes", "flows":
            read_series(str(path), Hints(series=name), {})

    return Target(seeds, take)


def manifests(data: Path) -> Target:
    from netwarden_learning.labelled.manifests import NAME, Manifests

    def take(path: Path) -> None:
        path.with_name(NAME).write_bytes(path.read_bytes())
        Manifests().entries_at(path.with_name("port_scan"))

    files = ROOT / "pcaps" / NAME, data / "traffic" / NAME
    listed = [file.read_bytes().splitlines(True) for file in files]
    return Target([b"".join([each[0], *each[at::15]]) for each in listed for at in (1, 6)], take)


def notation(data: Path) -> Target:
    """The packet of `rules explain`, and its way through a rule set."""
    from netwarden_netfilter.workbench import Workbench

    bench, file = Workbench(None, None, None, host=None, home=None), ROOT / "rulesets/server.v4"

    def take(path: Path) -> None:
        typed = path.read_text(errors="surrogateescape").replace("\0", "")  # as in an argument
        bench.explain(file, typed, "new", None, None, None)

    seeds = [
        b"tcp 203.0.113.5:40000 > 192.0.2.1:ssh flags fin,psh ttl 1",
        b"udp [2001:db8::5]:40000 -> [2001:db8::1]:53",
        b"icmp 203.0.113.5 > 192.0.2.1 type echo-reply code 0",
        b"icmpv6 2001:db8::5 > ff02::1 type 135",
        b"47 203.0.113.5 > 192.0.2.1",
    ]
    return Target(seeds, take)
