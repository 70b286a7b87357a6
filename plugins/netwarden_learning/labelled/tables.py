"""Examples from a table."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from netwarden.errors import NetwardenError, UsageError
from netwarden.settings import suggestion
from netwarden.text import counted
from netwarden_learning.encoding import some_of
from netwarden_learning.features import not_from_packets
from netwarden_learning.labelled.delimited import plain_name, read_delimited, typed
from netwarden_learning.labelled.dialects import dialect_of, flow_features
from netwarden_learning.labelled.examples import Examples, Wanted
from netwarden_learning.labelled.labels import NORMAL, find_label, to_kinds
from netwarden_learning.labelled.leaks import leak

log = logging.getLogger(__name__)


def read_table(path: Path, wanted: Wanted) -> Examples:
    table = read_delimited(path)
    label = find_label(table, wanted.label, path)
    kinds = _kinds(table, label, wanted, path)
    table = table.loc[kinds.index].drop(columns=[label] if label else [])
    if wanted.features is None:
        features = _for_training(table, kinds, wanted, path)
    else:
        features = _recorded(table, list(wanted.features), path)
    return Examples(features, kinds.to_numpy(object), np.full(len(kinds), -1))


def _kinds(table: pd.DataFrame, label: str | None, wanted: Wanted, path: Path) -> pd.Series:
    """Return the kinds of the rows that have one."""
    if label is None:
        if not wanted.unlabelled_is_normal:
            names = some_of(list(table.columns), 12)
            raise UsageError(f"{path} has no label column; name one of {names} with --label")
        log.info("%s has no label column, so all its rows count as normal", path)
        return pd.Series(NORMAL, table.index)
    names_attacks = dialect_of(table).names_attacks
    kinds = to_kinds(table[label], wanted.normal, names_attacks=names_attacks).dropna()
    if kinds.empty:
        raise NetwardenError(f"{path} has no labels in its column {label}")
    if unknown := len(table) - len(kinds):
        first = table.index.difference(kinds.index)[0]
        log.info(
            "%s: left out %s without a label, from line %d", path, counted(unknown, "row"), first
        )
    return kinds


def _for_training(
    table: pd.DataFrame, kinds: pd.Series, wanted: Wanted, path: Path
) -> pd.DataFrame:
    if wanted.for_replay or dialect_of(table).is_log:
        features = without(_translated(table, path), wanted, path)
    else:
        features = _without_leaks(without(table, wanted, path), kinds, path)
    if features.columns.empty:
        which = "that can be computed from packets" if wanted.for_replay else "left to learn from"
        raise NetwardenError(f"{path} has no column {which}")
    return features


def without(table: pd.DataFrame, wanted: Wanted, path: Path) -> pd.DataFrame:
    """Drop the columns that the user wants ignored."""
    names = [plain_name(name) for name in wanted.ignore]
    for name in names:
        if name not in table:
            raise UsageError(f"{path} has no feature {name}{suggestion(name, table.columns)}")
    return table.drop(columns=names)


def _without_leaks(table: pd.DataFrame, kinds: pd.Series, path: Path) -> pd.DataFrame:
    kept, left_out = {}, defaultdict(list)
    for name in table.columns:
        column = table[name]
        if not (what := leak(name, column, kinds)) and column.dtype.kind not in "biuf":
            column = typed(column, path)
            what = leak(name, column, kinds) if column.dtype.kind in "biuf" else None
        if what:
            left_out[what].append(name)
        else:
            kept[name] = column
    for what, names in left_out.items():
        log.info("%s: left out as %s: %s", path, what, some_of(names, 12))
    return pd.DataFrame(kept, index=table.index)


def _recorded(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    as_written = set(names) <= set(table.columns) and not dialect_of(table).is_log
    if not as_written and not not_from_packets(names):
        table = _translated(table, path)
    if missing := [name for name in names if name not in table]:
        raise NetwardenError(f"{path} lacks features of the model: {some_of(missing)}")
    return pd.DataFrame({name: typed(table[name], path) for name in names})


def _translated(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    def numbers(name: str) -> pd.Series:
        column = typed(table[name], path)
        if column.dtype.kind not in "biuf":
            raise NetwardenError(f"{path}: the column {name} must hold numbers")
        return column.fillna(0)

    return flow_features(table, numbers)
