"""Train the default model again: `python -m netwarden_ipso_bp.train_default pcaps`.

Then bring `model-card.md` up to date with `python -m benchmarks.ipso_bp_traffic`.
"""

import argparse
from pathlib import Path

from netwarden_ipso_bp.model import DEFAULT, IpsoBpModel
from netwarden_ipso_bp.teaching import teach
from netwarden_ipso_bp.training import Options
from netwarden_learning.labelled.examples import Wanted
from netwarden_learning.labelled.inputs import Inputs

# The other kinds show in names, timing or ARP, and their flows look like normal ones.
KINDS = (
    "port_scan", "host_sweep", "syn_flood", "udp_flood", "icmp_flood", "amplification",
    "slow_http", "brute_force",
)  # fmt: skip
LEFT_OUT = "hydra-http"  # as flows, guesses over HTTP are a program that polls
OPTIONS = Options(hidden_units=16, weight_decay=0.05)


def train(lab: Path) -> IpsoBpModel:
    """Learn from the lab's folders, without the server's port, which the lab chose freely."""
    paths = [
        str(path)
        for folder in ("benign", *KINDS)
        for path in sorted((lab / folder).glob("*.pcap*"))
        if not path.name.startswith(LEFT_OUT)
    ]
    examples = Inputs(paths, Wanted(ignore=["dest_port"])).read()
    return teach(examples, OPTIONS, by_kind=True)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lab", type=Path, help="the folder of the lab's captures")
    parser.add_argument("--output", type=Path, default=DEFAULT)
    arguments = parser.parse_args()
    train(arguments.lab).save(arguments.output)


if __name__ == "__main__":
    main()
