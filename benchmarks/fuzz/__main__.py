"""Feed mutated real input to a parser, with bounds checks on.

    python -m benchmarks.fuzz DATA_FOLDER TARGET [--seconds 600] [--seed S]

The seconds are processor time. A finding is any exception but a `NetwardenError`, or a case that
takes too long or too much memory; its input is kept in a temporary folder.
"""

import argparse
import logging
import random
import resource
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.fuzz import host, inputs, stored
from netwarden import NetwardenError

SLOW_SECONDS = 20  # more than compiling takes
MOST_MEMORY = 4 << 30  # bytes of address space
TARGETS = {
    each.__name__: each
    for each in (
        inputs.captures, inputs.packets, inputs.iptables, inputs.nftables, inputs.nft_json,
        inputs.lists, inputs.notation, inputs.settings, inputs.tables, inputs.series, inputs.eve,
        inputs.manifests, stored.models, stored.trees, stored.learned, stored.ledger, host.host,
    )
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable()
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    seeds, take, mutate = TARGETS[args.target](args.data)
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
