"""The whole default chain beside Suricata with no rules, whole process, turn about.

python -m benchmarks.replay DATA_FOLDER [--seed S]
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.loads import NETWARDEN, make_load, measure
from benchmarks.markdown import print_table

LOADS = [("mixed", 5_000_000), ("mixed", 20_000_000), ("flood", 2_000_000), ("flood", 5_000_000)]
PATIENCE = "10m"  # for one load; Suricata has been seen to hang in its threaded mode


def compare(data: Path, seed: int) -> Iterator[list[str]]:
    for kind, packets in LOADS:
        capture = make_load(data, kind, packets, seed)
        measure(NETWARDEN, "replay", capture, runs=1)  # both then read it from memory
        tool = [
            sys.executable,
            data / "tools" / "replay_peers.py",
            capture,
            "--netwarden",
            NETWARDEN,
        ]
        found = json.loads(subprocess.check_output(["timeout", PATIENCE, *tool]))
        ours = found["netwarden"]
        peer = min(
            (found[name] for name in found if "suricata" in name), key=lambda each: each["seconds"]
        )
        cells = [f"{each['seconds']:.2f} s, {each['peak_mb']} MB" for each in (ours, peer)]
        yield [
            f"{kind}, {packets // 10**6} million",
            *cells,
            f"{peer['seconds'] / ours['seconds']:.1f}x",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=97)
    args = parser.parse_args()
    print_table(
        ["Packets", "netwarden", "Suricata, faster mode", "Speed"], compare(args.data, args.seed)
    )


if __name__ == "__main__":
    main()
