"""Find a table's labels, and tell which of them mean normal traffic."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from netwarden.errors import UsageError
from netwarden.settings import suggestion
from netwarden_learning.labelled.delimited import plain_name

NORMAL = "normal"

# In the order in which they are taken for the label. None of them is ever a feature.
LABEL_COLUMNS = (
    "label", "labels", "class", "attack_type", "attack", "attack_cat", "is_attack", "malicious",
    "is_malicious", "anomaly", "is_anomaly", "target", "outcome", "category", "xattack", "y",
)  # fmt: skip
_NORMAL_WORDS = {"normal", "benign", "background", "legitimate", "legit", "clean", "good"}
_ATTACK_WORDS = {"attack", "malicious", "malware", "botnet", "anomaly", "anomalous", "ddos", "dos"}
_NEGATIONS = {"no", "not", "non"}
_NO = {"0", "false", "no"}
_UNKNOWN = {"", "unknown", "unlabeled", "unlabelled", "suspicious"}


def find_label(table: pd.DataFrame, chosen: str | None, path: Path) -> str | None:
    names = list(table.columns)
    if chosen is None:
        usual = [name for name in LABEL_COLUMNS if name in names]
        return next(iter(usual + [name for name in names if name.endswith("_label")]), None)
    if plain_name(chosen) not in names:
        raise UsageError(f"{path} has no column {chosen}{suggestion(plain_name(chosen), names)}")
    return plain_name(chosen)


def to_kinds(column: pd.Series, normal: Collection[str], *, names_attacks: bool) -> pd.Series:
    """Return `NORMAL`, the name of an attack, or a gap where the label says nothing.

    `normal` are the labels that the user calls normal; without any, usual words decide.
    """
    chosen = {_tidy(label) for label in normal}

    def kind(label: object) -> str | None:
        text = _tidy(label)
        if text in chosen:
            return NORMAL
        if text in _UNKNOWN:
            return None
        if chosen:
            return f"{text} (attack)" if text == NORMAL else text
        return NORMAL if sounds_normal(text, unless_named=names_attacks) else text

    return column.map({label: kind(label) for label in column.dropna().unique()})


def sounds_normal(label: str, *, unless_named: bool = False) -> bool:
    words = set(plain_name(label).split("_"))
    if words & _ATTACK_WORDS:
        return bool(words & _NEGATIONS)
    if words & _NORMAL_WORDS:
        return not words & _NEGATIONS
    return unless_named or label in _NO


def _tidy(label: object) -> str:
    """KDD 99 ends its labels with a dot, and a column of 0 and 1 with gaps is read as 0.0."""
    return re.sub(r"\.0?$", "", str(label).strip().lower()).removeprefix("flow=")
