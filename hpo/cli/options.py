"""The options that the commands share. `with_groups` hands a command a group as one value."""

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


Device = Annotated[str, option(SIZE, "--device NAME", "cpu (default), cuda or cuda:N.")]
Text = str | None
Texts = list[str] | None
