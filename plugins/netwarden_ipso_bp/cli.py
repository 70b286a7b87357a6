"""`netwarden train ipso-bp`."""

from typing import Annotated

import typer

from netwarden_learning.commands import options


def train(
    sources: options.Sources,
    output: options.ModelOutput,
    kinds: Annotated[
        bool, typer.Option("--kinds", help="Learn to tell the kinds of attack apart as well.")
    ] = False,
    hidden_units: Annotated[int, typer.Option(min=1, max=256, help="The network's size.")] = 8,
    steps: Annotated[int, typer.Option(min=1, help="Of the swarm.")] = 60,
    label: options.Label = None,
    normal: options.Normal = None,
    ignore: options.Ignore = None,
    for_replay: options.ForReplay = False,
    seed: options.Seed = 0,
) -> None:
    """Learn to tell attacks from normal traffic, from labelled captures or tables."""
    from netwarden_ipso_bp.teaching import require_both_classes, teach
    from netwarden_ipso_bp.training import Options
    from netwarden_learning.commands.trainer import Trainer
    from netwarden_learning.labelled.examples import Wanted
    from netwarden_learning.labelled.inputs import Inputs

    inputs = Inputs(sources, Wanted(label, normal or (), ignore or (), for_replay))
    trainer = Trainer(inputs, output)
    examples = inputs.read()
    require_both_classes(examples)
    chosen = Options(hidden_units=hidden_units, max_iter=steps)
    with trainer.training(len(examples.kinds)):
        model, error = teach(examples, chosen, by_kind=kinds, seed=seed, go_on=trainer.go_on)
    model.save(output)
    trainer.conclude("ipso_bp", model.columns, f"mean squared error {error:.2g} in training")
