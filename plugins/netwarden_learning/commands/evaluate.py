"""`netwarden evaluate`: try a model on labelled input."""

from __future__ import annotations

import enum
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from netwarden.text import printable
from netwarden_learning.commands import options

if TYPE_CHECKING:
    from netwarden_learning.labelled.evaluation import Evaluation

_MOST_KINDS = 40  # shown; KDD 99 has 37
_MEANINGS = {
    "precision": ("Precision", "of the rows called attacks are attacks"),
    "recall": ("Recall", "of the attacks are found"),
    "false_alarms": ("False alarms", "of the normal rows are called attacks"),
    "accuracy": ("Accuracy", "of all rows are called rightly"),
    "auc": ("AUC", "of the time, an attack scores above a normal row"),
}


class Format(enum.StrEnum):
    TABLE = "table"
    JSON = "json"


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="What `netwarden train` wrote.")],
    sources: options.Sources,
    label: options.Label = None,
    normal: options.Normal = None,
    form: Annotated[
        Format, typer.Option("--format", help="For people, or programs.")
    ] = Format.TABLE,
) -> None:
    """Show a model's precision, recall, false alarms and confusion matrix on labelled input."""
    from netwarden_learning.labelled.evaluation import Evaluation, score_table
    from netwarden_learning.labelled.examples import Wanted
    from netwarden_learning.labelled.inputs import Inputs
    from netwarden_learning.models import load_any

    detector = load_any(model)
    features = [column.name for column in detector.columns]
    inputs = Inputs(sources, Wanted(label, normal or (), features=features))
    examples = inputs.read()
    scores = score_table(detector, examples.table)
    result = Evaluation.of(examples.kinds, scores, detector.threshold)
    if form is Format.JSON:
        matrix = {kind: {"normal": no, "attack": yes} for kind, (no, yes) in result.by_kind.items()}
        print(json.dumps(result.figures() | {"confusion": matrix}))
    else:
        print("\n".join(_lines(result)))
    if not inputs.complete:
        raise typer.Exit(1)


def _lines(result: Evaluation) -> Iterator[str]:
    for name, value in result.figures().items():
        title, meaning = _MEANINGS[name]
        figure = "cannot be told from this input" if value is None else f"{value:7.2%}  {meaning}"
        yield f"{title:13}{figure}"
    rows = {"normal": result.normal, "attack": result.attacks}
    kinds = [(kind, counts) for kind, counts in result.by_kind.items() if kind not in rows]
    rows |= {f"  {printable(kind)[:50]}": counts for kind, counts in kinds[:_MOST_KINDS]}
    width = max(len("Confusion matrix"), *map(len, rows))
    yield f"\n{'Confusion matrix':{width}}  called normal  called attack"
    for name, (no, yes) in rows.items():
        yield f"{name:{width}}  {no:13,}  {yes:13,}"
    if len(kinds) > _MOST_KINDS:
        yield f"  and {len(kinds) - _MOST_KINDS:,} more kinds"
    if not any(result.normal):
        yield "\nNo row is labelled normal. If one of these labels is, name it with --normal."
