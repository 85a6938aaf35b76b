"""`darkloom darknet`."""

import io
import sys
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from darkloom.upstream.host import LiveRequest

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
"""The context settings under which Typer leaves Darknet's grammar alone."""


def command(context: typer.Context) -> None:
    """Run one of Darknet's own commands, with Darknet's arguments."""
    from darkloom.upstream.commands import run

    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    run(context.args, _show_live)


def _show_live(request: "LiveRequest") -> None:
    from darkloom_app.pages.live.window import run_live

    run_live(*request)
