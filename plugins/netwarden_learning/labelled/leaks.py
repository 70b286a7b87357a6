"""Tell the columns that would give the answer away: who, when, and the label under other names.

A model that learns the attacker's address scores perfectly in the lab and finds nothing elsewhere.
"""

import re

import numpy as np
import pandas as pd

from netwarden_learning.labelled.labels import LABEL_COLUMNS, NORMAL, sounds_normal

_END = r"(src|source|s|orig|id_orig|client|dst|dest|destination|d|resp|id_resp|server)"
_BY_NAME = {
    "a label": (
        *LABEL_COLUMNS,
        r".*label.*|(.*_)?(class|attack)(_(name|type|cat|category|id|num|code|flag|family))?",
        r"(sub_?)?category|family|difficulty(_level)?|level|last_flag|ground_truth|verdict",
    ),
    "an address": (
        rf"(.*_|{_END})?(ip(v[46])?|mac|addr|address)(_?(addr|address))?(_?(int|num|dec|\d))?",
        rf"{_END}_(host|h)|(ip(v[46])?|eth|mac)_{_END}(_host)?|host|src|dst|source|destination",
    ),
    "a time": (
        r"(.*_)?(ts|timestamp|datetime|date|epoch)(_.*)?",
        r"((start|end|last|first|s|l|frame|event|capture)_?)?time",
        r"start|end|(first|last)_(seen|switched)|year|month|day|weekday|hour|minute",
    ),
    "an identifier": (r"(.*_)?(id|uid|uuid)|index|row|no|seq|pkseqid|flowid|unnamed(_\d+)*",),
    "a source port": (r"(l4_|tcp_|udp_)?(src|source|s|orig|id_orig|client)_?(port|p)",),
}
_BY_VALUE = {
    "an address": (
        r"\d{1,3}(\.\d{1,3}){3}",
        r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}",
        r"::|([0-9a-f]{1,4}:){7}",
    ),
    "a time": (r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}", r"\d:\d\d"),
}
_EPOCHS = 8e8, 4e9  # seconds: from 1995 to 2096
_SAMPLE, _FEWEST_ROWS = 200, 20


def leak(name: str, column: pd.Series, kinds: pd.Series) -> str | None:
    """Return what the column is, if it must not be a feature."""
    for what, patterns in _BY_NAME.items():
        if re.fullmatch("|".join(patterns), name):
            return what
    present = column.dropna()
    if present.empty:
        return "empty"
    if column.dtype.kind in "iuf":
        return _numeric_leak(present.to_numpy(float))
    return _text_leak(present, kinds)


def _numeric_leak(values: np.ndarray) -> str | None:
    low, high = values.min(), values.max()
    if any(_EPOCHS[0] * unit < low <= high < _EPOCHS[1] * unit for unit in (1, 1e3, 1e6, 1e9)):
        return "a time or an address"
    never_falls, rises = (values[1:] >= values[:-1]).all(), (values[1:] > values[:-1]).sum()
    if never_falls and rises >= max(len(values) / 2, _FEWEST_ROWS):
        return "a time or a row number"
    return None


def _text_leak(present: pd.Series, kinds: pd.Series) -> str | None:
    spread = present.iloc[:: max(len(present) // _SAMPLE, 1)]
    sample = [str(value)[:100].lower() for value in spread.tolist()]
    for what, patterns in _BY_VALUE.items():
        if 2 * sum(map(bool, map(re.compile("|".join(patterns)).search, sample))) > len(sample):
            return what
    words = [value for value in sample if re.search("[a-df-z]", value)]
    if len(words) >= _FEWEST_ROWS and len(set(words)) > 0.9 * len(sample):
        return "an identifier"
    if any(sounds_normal(word) for word in set(words) if len(word) > len("no")):
        is_normal = kinds[present.index] == NORMAL
        if is_normal.nunique() > 1 and is_normal.groupby(present).nunique().max() == 1:
            return "a label"
    return None
