"""The default IPSO-BP model, alone, on real captures that it was not trained on.

    python -m benchmarks.ipso_bp_traffic DATA_FOLDER

The defaults of both learned detectors were chosen on every second capture of the manifest, from the
first on. The other half is shown by itself.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.markdown import print_table
from netwarden import Alert
from netwarden.testing import drive
from netwarden_learning.labelled.labels import NORMAL
from netwarden_learning.labelled.manifests import NAME, Entry, read_manifest


class Result(NamedTuple):
    entry: Entry
    alerts: int
    found: bool  # an alert names the attacker, or the victim where the attackers are many


def replay(plugin: str, entries: Iterable[Entry], settings: Mapping[str, Any]) -> list[Result]:
    results = []
    for entry in entries:
        alerts = [each for each in drive(plugin, entry.path, settings) if isinstance(each, Alert)]
        found = any(
            alert.offender in entry.attackers if entry.attackers else alert.victim in entry.victims
            for alert in alerts
        )
        results.append(Result(entry, len({alert.id for alert in alerts}), found))
    return results


def print_tables(rows: Mapping[str, list[Result]], by_kind: list[Result]) -> None:
    table = []
    for name, results in rows.items():
        benign = [each.alerts for each in results if each.entry.kind == NORMAL]
        attacks = [each.found for each in results if each.entry.kind != NORMAL]
        shares = (f"{sum(map(bool, side))} of {len(side)}" for side in (attacks, benign))
        table.append([name, *shares, f"{sum(benign) / len(benign):.3f}"])
    print_table(
        ["", "Attacks found", "Benign captures with an alert", "Alerts a benign capture"], table
    )
    kinds = Counter(each.entry.kind for each in by_kind if each.entry.kind != NORMAL)
    found = Counter(each.entry.kind for each in by_kind if each.found)
    print("By kind:", ", ".join(f"{kind} {found[kind]} of {n}" for kind, n in kinds.items()))


def read_entries(description: str | None) -> list[Entry]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    return read_manifest(parser.parse_args().data / "traffic" / NAME)


def main() -> None:
    results = replay("ipso_bp", read_entries(__doc__), {})
    print_tables({"All captures": results, "The half not tuned on": results[1::2]}, results)


if __name__ == "__main__":
    main()
