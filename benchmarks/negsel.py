"""Negative selection: the paper's two experiments on Iris, and NSL-KDD beside IsolationForest.

python -m benchmarks.negsel DATA_FOLDER
"""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_iris
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.markdown import print_table
from netwarden_learning.encoding import describe, encode
from netwarden_learning.labelled.examples import Wanted
from netwarden_learning.labelled.tables import read_table
from netwarden_negsel import NegativeSelection
from netwarden_negsel.generation import CONFIDENCE, nearest_distances

Points = NDArray[Any]
Covers = Callable[[Points], NDArray[np.bool_]]

RUNS, SEEDS = 50, 10
SELF_RADIUS, FIXED_RADIUS = 0.05, 0.1
MOST_DETECTORS, PROBES = 1000, 4096


def baseline(
    setosa: Points, seed: int, coverage: float, most: int, *, fixed: bool
) -> tuple[Covers, int]:
    """RNSA has one radius and takes any candidate that tolerates self. V-detector gives each
    candidate that is not covered yet the largest radius. Both stop by our own test of coverage.
    """
    random = np.random.default_rng(seed)
    probes, candidates = (non_self(setosa, random, count) for count in (PROBES, 4 * PROBES))
    room = nearest_distances(candidates, setosa) - SELF_RADIUS
    radii = np.full(len(room), FIXED_RADIUS) if fixed else room
    usable, covered, chosen = room >= radii, np.zeros(len(probes), bool), []
    spread = math.sqrt(len(probes) * coverage * (1 - coverage))
    while len(chosen) < most and usable.any():
        if covered.sum() > len(probes) * coverage + CONFIDENCE * spread:
            break
        new = int(usable.argmax())
        chosen.append(new)
        usable[new] = False
        covered |= nearest_distances(probes, candidates[[new]]) < radii[new]
        if not fixed:
            usable &= nearest_distances(candidates, candidates[[new]]) >= radii[new]

    def covers(points: Points) -> NDArray[np.bool_]:
        distances = np.linalg.norm(points[:, None] - candidates[chosen], axis=2)
        return (distances < radii[chosen]).any(axis=1)

    return covers, len(chosen)


def ours(setosa: Points, seed: int, coverage: float, most: int, **more: int) -> tuple[Covers, int]:
    model = NegativeSelection(
        self_radius=SELF_RADIUS, coverage=coverage, bounds=(0, 1), max_detectors=most, **more
    )
    model.set_params(random_state=seed).fit(setosa)
    return lambda points: model.predict(points) == -1, model.n_detectors_


METHODS: dict[str, Callable[..., tuple[Covers, int]]] = {
    "RNSA, radius 0.1": lambda *given: baseline(*given, fixed=True),
    "V-detector": lambda *given: baseline(*given, fixed=False),
    "netwarden, `n_candidates=1`": lambda *given: ours(*given, n_candidates=1),
    "netwarden": ours,
}


def non_self(setosa: Points, random: np.random.Generator, count: int) -> Points:
    points = random.random((count, 2), np.float32)
    return points[nearest_distances(points, setosa) > SELF_RADIUS]


def iris_table(title: str, stops: dict[str, tuple[float, int]]) -> None:
    rows, species = load_iris(return_X_y=True)
    rows = ((rows - rows.min(axis=0)) / np.ptp(rows, axis=0))[:, :2].astype(np.float32)
    setosa, others = rows[species == 0], rows[species != 0]
    fresh = non_self(setosa, np.random.default_rng(RUNS), 1000)

    def cell(method: Callable[..., tuple[Covers, int]], coverage: float, most: int) -> str:
        runs = [method(setosa, seed, coverage, most) for seed in range(RUNS)]
        figures = [(count, covers(others).mean(), covers(fresh).mean()) for covers, count in runs]
        return "{:.1f}, {:.1%}, {:.1%}".format(*np.mean(figures, axis=0))

    print(f"Iris, {title}: detectors, detection rate, measured coverage; means of {RUNS} runs")
    table = (
        [name, *(cell(method, *stop) for stop in stops.values())]
        for name, method in METHODS.items()
    )
    print_table(["", *stops], table)


def nsl_kdd(folder: Path) -> None:
    train, test = (
        read_table(folder / f"{name}.txt.gz", Wanted())
        for name in ("KDDTrain+_20Percent", "KDDTest+")
    )
    columns = describe(train.table[~train.is_attack])
    normal = np.ascontiguousarray(encode(columns, train.table[~train.is_attack]))
    rows = np.ascontiguousarray(encode(columns, test.table))
    print(f"NSL-KDD, {normal.shape[1]} raw columns, trained on normal rows; {SEEDS} seeds")
    figures: dict[str, list[list[float]]] = {}
    for seed in range(SEEDS):
        for model in IsolationForest(random_state=seed), NegativeSelection(random_state=seed):
            fitting = _seconds(model.fit, normal)
            scores = -model.score_samples(rows)
            scoring = min(_seconds(model.score_samples, rows) for _ in range(7))
            false_alarms, found, _ = roc_curve(test.is_attack, scores)
            auc, detection = roc_auc_score(test.is_attack, scores), found[false_alarms <= 0.01][-1]
            figures.setdefault(type(model).__name__, []).append([auc, detection, fitting, scoring])
    table = []
    for name, runs in figures.items():
        (auc, found, *_), spread = np.mean(runs, axis=0), np.std(runs, axis=0)
        *_, fitting, scoring = np.median(runs, axis=0)
        quality = f"{auc:.3f} ± {spread[0]:.3f}", f"{found:.1%} ± {spread[1]:.1%}"
        table.append([name, *quality, f"{fitting:.2f}", f"{round(len(rows) / scoring, -4):,.0f}"])
    print_table(["", "AUC", "Detection at 1% false alarms", "Fit, s", "Rows a second"], table)


def _seconds(work: Callable[[Points], object], rows: Points) -> float:
    began = time.process_time()
    work(rows)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["iris", "nsl-kdd"])
    arguments = parser.parse_args()
    if arguments.only != "nsl-kdd":
        by_coverage = {f"{share:.0%}": (share, MOST_DETECTORS) for share in (0.6, 0.75, 0.9)}
        iris_table("stopped at a coverage", by_coverage)
        iris_table("stopped at a number of detectors", {str(n): (1.0, n) for n in (20, 50, 80)})
    if arguments.only != "iris":
        nsl_kdd(arguments.data / "tables" / "nsl-kdd")


if __name__ == "__main__":
    main()
