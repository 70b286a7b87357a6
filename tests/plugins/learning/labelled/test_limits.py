import json

import numpy as np
import pandas as pd
import pytest

from netwarden import NetwardenError
from netwarden_ipso_bp.teaching import teach
from netwarden_ipso_bp.training import Options
from netwarden_learning.labelled import delimited, examples, manifests
from netwarden_learning.labelled.examples import Examples, Wanted
from netwarden_learning.labelled.inputs import Inputs

WIDE = ",".join(f"c{number}" for number in range(2000)) + "\n"
TABLES = {
    "more than 2,000 columns": lambda: "label," * 30_000 + WIDE,
    "more than 20,000,000 lines": lambda: "a,label" + "\n" * 20_000_001,
    "more than 250,000,000 cells": lambda: WIDE + "\n" * 130_000,
    "lack most of its 2,000 columns": lambda: WIDE + "1\n" * 6000,
    "lack most of its 1,900 columns": lambda: "".join(
        json.dumps({f"c{number % 1900}": 1}) + "\n" for number in range(6000)
    ),
    "far more than its 2 columns": lambda: "a,label\n" + "1,bad\n" * 60 + "," * 11_000_000,
    "line 3: maximum recursion": lambda: '{"a":1}\n\n{"a":' + "[" * 100_000,
}


@pytest.mark.parametrize("cause", TABLES)
def test_a_table_past_a_limit_is_refused(tmp_path, cause):
    (tmp_path / "table").write_text(TABLES[cause]())
    with pytest.raises(NetwardenError, match=cause):
        delimited.read_delimited(tmp_path / "table")


@pytest.mark.parametrize(
    ("line", "count", "cause"),
    [("a.pcap\tscan\n", manifests.MOST_LINES + 1, "100,000 lines"), ("#" * 1024, 17_000, "16 MiB")],
    ids=["lines", "bytes"],
)
def test_a_manifest_past_a_limit_is_refused_and_not_passed_over(tmp_path, line, count, cause):
    (tmp_path / "manifest.tsv").write_text("file\tclass\n" + line * count)
    with pytest.raises(NetwardenError, match=cause):
        Inputs([str(tmp_path)], Wanted(unlabelled_is_normal=True))


def of_words(columns, kinds=("normal",) * 100):
    words = [f"word{number}" for number in range(len(kinds))]
    table = pd.DataFrame({f"c{number}": words for number in range(columns)})
    return Examples(table, np.array(kinds, object), np.full(len(kinds), -1))


def test_each_word_counts_as_an_input():
    assert of_words(40).encoded()[1].shape == (100, 4040)
    with pytest.raises(NetwardenError, match=r"4,141 inputs.* --ignore"):
        of_words(41).encoded()


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr(examples, "MOST_VALUES", 10_000)
    with pytest.raises(NetwardenError, match="100 rows of 101 inputs"):
        of_words(1).encoded()


def test_a_model_tells_64_kinds_apart_at_most():
    kinds = ["normal", *map(str, range(65))]
    model, _ = teach(of_words(1, kinds[:-1]), Options(max_iter=1), by_kind=True)
    assert len(model.kinds) == 64
    with pytest.raises(NetwardenError, match="65 kinds"):
        teach(of_words(1, kinds), Options(max_iter=1), by_kind=True)
