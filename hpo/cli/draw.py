"""`hpo draw`: try an image model on your own handwriting."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def draw(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.hpo tuned on images, or its folder.")
    ],
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the web browser.")] = True,
) -> None:
    """Draw a character in the browser, and see what a model reads."""
    import threading
    import webbrowser

    from hpo.cli.pad.server import PadServer
    from hpo.model.file import load

    with PadServer(load(model), port) as server, suppress(KeyboardInterrupt):
        print(f"The drawing pad is at {server.url} (Ctrl-C stops it).", flush=True)
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
