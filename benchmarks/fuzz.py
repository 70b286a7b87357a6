"""Feed mutated real input to a parser, with bounds checks on.

    python -m benchmarks.fuzz DATA_FOLDER TARGET [--seconds 600] [--seed S]

The seconds are processor time. A finding is any exception but a `NetwardenError`, or a case that
takes too long; its input is kept in a temporary folder.
"""

import argparse
import gzip
import logging
import os
import random
import re
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"

from netwarden import NetwardenError, Pipeline, load_rules
from netwarden.capture.frames import Frames
from netwarden.capture.merge import Captures
from netwarden.decode.packets import Decoder

ROOT = Path(__file__).parent.parent
SLOW_SECONDS = 20  # more than compiling takes
LONGEST_SEED = 12_000  # bytes
ODD = [
    b"", b"\0", b"-1", b"0", b"9" * 20, b"1e999", b"nan", b'"', b"{", b"}", b",", b"\n", b"/",
    b":", b"-", b"!", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", "٣²".encode(), b"[]", b"null",
]  # fmt: skip
Target = tuple[list[bytes], Callable[[Path], object]]


def mutate(content: bytes, others: list[bytes], draw: random.Random) -> bytes:
    changed = bytearray(content)
    for _ in range(draw.choice([1, 1, 2, 4, 12])):
        at, choice = draw.randrange(len(changed) + 1), draw.random()
        word = re.compile(rb"\w*").match(changed, at).end()
        if choice < 0.35:
            changed[at : at + 1] = draw.randbytes(1)
        elif choice < 0.6:
            changed[at:word] = draw.choice(ODD)
        elif choice < 0.7:
            del changed[at : at + draw.choice([1, 4, 40, LONGEST_SEED])]
        else:
            other = draw.choice(others)
            changed[at:word] = other[draw.randrange(len(other)) :][: draw.choice([2, 8, 30, 200])]
    return bytes(changed)


def starts_of(paths: Iterable[Path]) -> list[bytes]:
    files = [path for path in paths if path.is_file() and "manifest" not in path.name]
    found = [(gzip.open if path.suffix == ".gz" else open)(path, "rb") for path in files]
    return [start for file in found if (start := file.read(LONGEST_SEED))]


def captures(data: Path) -> Target:
    seeds = starts_of((data / "formats").rglob("*"))
    return [*seeds, *map(gzip.compress, seeds[:8])], lambda path: list(Captures([path], 64))


def packets(data: Path) -> Target:
    """The decoder, DNS, fragments, flows and every detector, on a capture's first packets."""
    pipeline = Pipeline()
    run = pipeline.open()

    def take(path: Path) -> None:
        for frames in Captures([path], 512):
            for row in frames.packets[:8, None]:  # alone, so that a read past its end is caught
                alone = Frames(frames.data, row).trimmed()
                Decoder().decode(alone.data, alone.packets)
            run.process(frames)
        if failed := [plugin.error for plugin in run.chain.plugins.values() if plugin.failures]:
            raise RuntimeError(failed)

    folders = data / "formats", data / "traffic", ROOT / "pcaps"
    return starts_of(path for folder in folders for path in folder.rglob("*cap*")), take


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

    return [seed for path in paths if len(seed := path.read_bytes()) < LONGEST_SEED], take


def lists(data: Path) -> Target:
    blocklist = b"# list\n192.0.2.0/24 ; SBL1\n198.51.100.1-198.51.100.9\t7\n2001:db8::/32,x\n"
    seeds = [
        b"".join(seed.splitlines(True)[:9])
        for seed in starts_of((data / "rules/classbench").iterdir())
    ]
    return [*seeds, *[blocklist] * len(seeds)], rules([])[1]


def nft_json(data: Path) -> Target:
    """Needs root: each rule set is loaded in a network namespace that lasts for that command."""
    script = 'nft -f "$0" && nft -j list ruleset'
    done = [
        subprocess.run(
            ["unshare", "--net", "sh", "-c", script, path], capture_output=True, check=False
        )
        for path in (data / "rules/nftables").iterdir()
    ]
    return [each.stdout for each in done if 0 < len(each.stdout) < 4 * LONGEST_SEED], rules([])[1]


def settings(data: Path) -> Target:
    blocks = re.findall(r"<<'END'\n(.*?)END", (ROOT / "docs/settings.md").read_text(), re.S)
    usual = (
        b'[flows]\ninterval = 5.5\n[response]\nallow = ["::1"]\n[behaviour.port_scan]\nports = 9\n'
    )
    return [usual, *map(str.encode, blocks)], lambda path: Pipeline(path).chain()


def tables(data: Path) -> Target:
    from netwarden_learning.labelled.examples import Wanted
    from netwarden_learning.labelled.tables import read_table

    seeds = [seed[: seed.rindex(b"\n")] for seed in starts_of((data / "tables").rglob("*"))]
    return seeds, lambda path: read_table(path, Wanted())


def series(data: Path) -> Target:
    from netwarden_learning.series.table import Hints, read_table

    return [
        seed[:1500] for seed in starts_of((data / "series").rglob("*"))
    ], lambda path: read_table(path, Hints())


TARGETS: dict[str, Callable[[Path], Target]] = {
    "iptables": lambda data: rules((data / "rules/iptables").iterdir()),
    "nftables": lambda data: rules((data / "rules/nftables").iterdir()),
    **{
        each.__name__: each
        for each in (captures, packets, lists, nft_json, settings, tables, series)
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable()
    seeds, take = TARGETS[args.target](args.data)
    folder, draw = Path(tempfile.mkdtemp(prefix=f"fuzz-{args.target}-")), random.Random(args.seed)
    cases, findings, end = 0, set(), time.process_time() + args.seconds
    while (began := time.process_time()) < end:
        cases, path, finding = cases + 1, folder / "case", ""
        path.write_bytes(mutate(draw.choice(seeds), seeds, draw))
        try:
            take(path)
        except NetwardenError:
            pass
        except Exception as error:
            finding = f"{traceback.extract_tb(error.__traceback__)[-1]} {type(error).__name__}"
            if type(error) is RuntimeError:  # a plugin's failure, whose place ends the message
                finding = str(error).rpartition("(")[2]
        if time.process_time() - began > SLOW_SECONDS and cases > 100:
            finding = "slow"
        if finding and finding not in findings:
            findings.add(finding)
            print(path.rename(folder / str(cases)), finding, flush=True)
    print(f"{args.target}: {cases:,} cases in {args.seconds:g} s, {len(findings)} findings")
    raise SystemExit(bool(findings))


if __name__ == "__main__":
    main()
