"""The options that `train negsel`, `train ipso-bp` and `evaluate` share. Light, for `--help`."""

from pathlib import Path
from typing import Annotated

import typer

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...",
        help="Tables, captures, a manifest.tsv or its folder, or KIND=CAPTURE.",
        show_default=False,
    ),
]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="Write the model here.")
]
Label = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of labels, if it has no usual name."),
]
Normal = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="A label that means normal traffic. May be repeated."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leave a feature out. May be repeated.")
]
ForReplay = Annotated[
    bool,
    typer.Option("--for-replay", help="Use only the features that can be computed from packets."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")]
