"""`netwarden train negsel`."""

import logging
from typing import Annotated

import typer

from netwarden.cli.options import Assignments, Config, make_pipeline
from netwarden_learning.commands import options

log = logging.getLogger(__name__)


def train(
    sources: options.Sources,
    output: options.ModelOutput,
    false_alarms: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Of normal flows, may count as odd. [default: 0.005]"),
    ] = None,
    label: options.Label = None,
    normal: options.Normal = None,
    ignore: options.Ignore = None,
    for_replay: options.ForReplay = False,
    seed: options.Seed = 0,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Learn a network's normal. Rows labelled as attacks, and flagged flows, are left out."""
    import numpy as np

    from netwarden.errors import NetwardenError, UsageError
    from netwarden_learning.commands.trainer import Trainer
    from netwarden_learning.labelled.examples import Wanted
    from netwarden_learning.labelled.inputs import Inputs
    from netwarden_negsel import model
    from netwarden_negsel.repertoire import Options
    from netwarden_negsel.settings import FALSE_ALARMS

    budget = FALSE_ALARMS if false_alarms is None else false_alarms
    if not 0 <= budget <= 1:
        raise UsageError("--false-alarms takes a share from 0 to 1")
    pipeline = make_pipeline(config, assignments, disable=["negsel", "ipso_bp"])
    wanted = Wanted(label, normal or (), ignore or (), for_replay, unlabelled_is_normal=True)
    inputs = Inputs(sources, wanted, pipeline)
    trainer = Trainer(inputs, output, config)
    examples = inputs.read()
    known = examples.take(np.flatnonzero(~examples.is_attack))
    if len(known.kinds) < model.FEWEST_ROWS:
        raise NetwardenError(
            f"learning takes {model.FEWEST_ROWS} normal rows, and the input has {len(known.kinds)}"
            + examples.hint_at_labels()
        )
    columns, rows = known.encoded()
    with trainer.training(len(rows)):
        learned = model.fit(columns, rows, budget, Options(), seed, trainer.go_on)
    learned.save(output)
    if budget * (held := len(learned.normal_scores)) < 1:
        log.warning(
            "%d rows were held out: too few to promise false alarms below 1 in %d", held, held
        )
    detectors = len(learned.repertoire.detectors.radii)
    trainer.conclude("negsel", columns, f"{detectors:,} detectors, {budget:.2%} false alarms")
