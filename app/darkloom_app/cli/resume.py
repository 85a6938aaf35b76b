"""`darkloom resume`."""

from pathlib import Path
from typing import Annotated

import typer

from darkloom_app.cli.console import say


def command(run: Annotated[Path, typer.Argument(help="The run's folder.")]) -> None:
    """Go on with a run that was stopped or cut off."""
    from darkloom.runs.folder import Run
    from darkloom.runs.monitor import RunMonitor, RunState
    from darkloom_app.cli.foreground import train_in_foreground

    opened = Run.open(run)
    if RunMonitor(opened).state == RunState.FINISHED:
        say(f"{run} has finished already.")  # No error, so that a script may simply try again.
    else:
        train_in_foreground(opened)
