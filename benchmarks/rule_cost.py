"""What `--rules` adds to a replay, as whole commands. The runs take turns, and the best stands.

python -m benchmarks.rule_cost DATA_FOLDER [--rounds N]
"""

import argparse
import ipaddress
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.loads import NETWARDEN, make_load
from benchmarks.markdown import print_table
from netwarden import load_rules

LOADS = [("mixed", 5_000_000), ("mixed", 20_000_000), ("flood", 5_000_000)]
FILES = ["classbench/fw1_10k", "iptables/tum-2016.v4", "nftables/firewalld-inet.nft"]
LIST_ENTRIES = 1_000_000


def write_blocklist(path: Path, entries: int = LIST_ENTRIES) -> Path:
    """Write random addresses, every tenth as a network with a remark."""
    numbers = np.random.default_rng(0).integers(1 << 24, 224 << 24, entries).tolist()
    with path.open("w") as file:
        for line, number in enumerate(numbers):
            print(f"{ipaddress.IPv4Address(number)}{'' if line % 10 else '/24 ; spam'}", file=file)
    return path


def slowdowns(capture: Path, files: list[Path], rounds: int) -> list[str]:
    best = dict.fromkeys([None, *files], float("inf"))
    for _ in range(rounds):
        for file in best:
            command = [NETWARDEN, "replay", capture, *(["--rules", file] if file else [])]
            began = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            best[file] = min(best[file], time.perf_counter() - began)
    return [f"{best[None]:.2f} s", *(f"{best[file] / best[None] - 1:+.0%}" for file in files)]


def seconds_to_load(file: Path) -> str:
    load_rules(file)
    began = time.perf_counter()
    load_rules(file)
    return f"{time.perf_counter() - began:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = [args.data / "rules" / name for name in FILES]
        files.append(write_blocklist(Path(scratch, "million-entries.txt")))
        rows = [["Reading the file", "", *map(seconds_to_load, files)]]
        for kind, packets in LOADS:
            capture = make_load(args.data, kind, packets, seed=41)
            rows.append(
                [f"{kind}, {packets // 10**6} million", *slowdowns(capture, files, args.rounds)]
            )
    print_table(["", "No rules", *(file.name for file in files)], rows)


if __name__ == "__main__":
    main()
