"""`hpo export`."""

from pathlib import Path
from typing import Annotated

import typer

from hpo.cli.console import say
from hpo.cli.options import option


def export(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", show_default=False, help="model.hpo, or its run's folder."),
    ],
    to: Annotated[str, option(None, "--to TARGET", "c, onnx or matlab.")],
    out: Annotated[Path, option(None, "--out FILE", "The .c, .onnx or .mat file to write.")],
    precision: Annotated[
        str, option(None, "--precision TYPE", "For c: double (default) or float.")
    ] = "double",
) -> None:
    """Write the whole model as C, ONNX or MATLAB, to predict without Python."""
    from hpo.model.export.writing import export
    from hpo.model.file import load

    chosen = to.strip().lower(), out.expanduser(), precision.strip().lower()
    say(*export(load(model.expanduser()), *chosen))
