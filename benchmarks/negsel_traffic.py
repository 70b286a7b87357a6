"""Negative selection, alone, on real captures that it was not trained on.

    python -m benchmarks.negsel_traffic DATA_FOLDER

Four models each learn from three quarters of the benign captures, and replay the other quarter and
a quarter of the attacks. So each capture is judged once, by a model that has not seen it.
"""

import tempfile
from pathlib import Path

from benchmarks.ipso_bp_traffic import Result, print_tables, read_entries, replay
from netwarden_learning.labelled.labels import NORMAL
from netwarden_negsel.cli import train
from netwarden_negsel.settings import FALSE_ALARMS

FOLDS = 4
BUDGETS = (0.001, FALSE_ALARMS, 0.02)


def main() -> None:
    entries = read_entries(__doc__)
    results: dict[float, list[Result]] = {budget: [] for budget in BUDGETS}
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        for fold in range(FOLDS):
            judged = entries[fold::FOLDS]
            known = [each for each in entries if each.kind == NORMAL and each not in judged]
            train([str(each.path) for each in known], model)
            for budget, found in results.items():
                settings = {"negsel.model": model, "negsel.false_alarms": budget}
                found += replay("negsel", judged, settings)
    rows = {f"Budget {budget:.1%}": found for budget, found in results.items()}
    untouched = [each for each in results[FALSE_ALARMS] if each.entry in entries[1::2]]
    print_tables(rows | {"Default budget, the half not tuned on": untouched}, results[FALSE_ALARMS])


if __name__ == "__main__":
    main()
