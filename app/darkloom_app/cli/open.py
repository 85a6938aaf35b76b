"""`darkloom open`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom_app.cli.console import Encoding
from darkloom_app.startup.system_libraries import importing_qt


def command(
    path: Annotated[
        Path | None,
        typer.Argument(
            help="A project, a folder of pictures, a zip, a video or a label file.",
            show_default=False,
        ),
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Open the window, on a project or a folder of pictures."""
    # Here, so that the other commands work where Qt cannot load.
    with importing_qt():
        from darkloom_app.startup.application import run

    run(path, encoding)
