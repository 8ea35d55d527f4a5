"""The options that the commands share. `with_groups` hands a command a group as one value."""

from pathlib import Path
from typing import Annotated, Any

import typer

SEARCH, DATA, IMAGES, VALIDATION = "Search", "Data", "Images", "Validation"
MODEL, FEATURES, SIZE = "Model", "Preprocessing", "Size and speed"


def option(panel: str | None, usage: str, help: str, **settings: Any) -> Any:
    """An option from its usage, such as "--cv K" or, for a flag, "--robust"."""
    name, _, metavar = usage.partition(" ")
    # A blank keeps typer from showing a flag as if it took a value.
    settings |= {"metavar": metavar or " ", "rich_help_panel": panel, "show_default": False}
    return typer.Option(name, help=help, **settings)


Budget = Annotated[int | None, option(SEARCH, "--budget N", "The most trials to run.", min=1)]
Population = Annotated[
    int | None, option(SEARCH, "--population N", "The size of a swarm or population.", min=1)
]
Iterations = Annotated[
    int | None,
    option(SEARCH, "--iterations T", "With --population: N × T trials. 50 by default.", min=1),
]
Jobs = Annotated[
    int | None, option(SIZE, "--jobs N", "Workers; every core by default. Results stay the same.")
]
Device = Annotated[str, option(SIZE, "--device NAME", "cpu (default), cuda or cuda:N.")]
Language = Annotated[str, option(None, "--language CODE", "Of the figures: en (default) or zh.")]
Out = Annotated[
    Path | None,
    option(
        None,
        "--out DIR",
        "The folder for the results; by default a new one under hpo-runs. "
        "The same command with the same folder resumes.",
    ),
]
Text = str | None
Texts = list[str] | None
