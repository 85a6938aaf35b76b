"""The hidden command that trains a run in the background, and how the window starts it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

    from darkloom.runs.folder import Run


def start_worker(run: "Run") -> "Popen[bytes]":
    """Start or resume a run in a process that outlives this one. Returns at once."""
    from darkloom.runs.launch import launch

    # A frozen build has no -m. -P keeps the working folder's files from shadowing our imports.
    arguments = [] if getattr(sys, "frozen", False) else ["-P", "-m", "darkloom_app.cli"]
    return launch(run, [sys.executable, *arguments, "worker"])


def command(run: Path) -> None:
    """Train a run that the window has announced."""
    from darkloom.runs.folder import Run
    from darkloom.runs.worker import work

    work(Run.open(run))
