"""`darkloom darknet`."""

import io
import sys
from functools import partial
from typing import TYPE_CHECKING

import typer

from darkloom_app.cli.streams import ignore_closed_stdout
from darkloom_app.startup.system_libraries import importing_qt

if TYPE_CHECKING:
    from darkloom.darknet_commands.host import LiveRequest

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
"""The context settings under which Typer leaves Darknet's grammar alone."""


def command(context: typer.Context) -> None:
    """Run one of Darknet's own commands, with Darknet's arguments."""
    from darkloom.darknet_commands.commands import run

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    run(context.args, _show_live, partial(_restart_in_ranks, context.args), ignore_closed_stdout)


def _restart_in_ranks(words: list[str], count: int) -> None:
    from darkloom.training.mpi import launch

    launch([sys.executable, "-P", "-m", "darkloom_app.cli", "darknet", *words], count)


def _show_live(request: "LiveRequest") -> None:
    with importing_qt():
        from darkloom_app.startup.live_window import run_live

    run_live(*request)
