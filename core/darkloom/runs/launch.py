"""Setting a worker to a run, new or interrupted."""

import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from darkloom.errors import DarkloomError, FileError
from darkloom.runs.folder import Run
from darkloom.runs.monitor import RunMonitor, RunState


def claim(run: Run) -> None:
    """Check that the run has work left and no worker, and announce that one is coming."""
    run.request()
    state = RunMonitor(run).state
    if state.is_active:
        raise FileError(run.folder, "is being trained already.")
    if state == RunState.FINISHED:
        raise FileError(run.folder, "has finished, so there is nothing to resume.")
    run.announce_launch()


def launch(run: Run, command: Sequence[str]) -> "subprocess.Popen[bytes]":
    """Start `command`, with the run's folder added, as a process that outlives this one."""
    claim(run)
    launched = run.control().launched
    try:
        process = _spawn_detached([*command, str(run.folder.resolve())], run)
    except OSError as error:
        run.withdraw_launch(launched)
        raise DarkloomError(f"Training could not be started: {error}.") from error

    def reap() -> None:
        # A worker that crashed before it could report must not seem to be starting still.
        if process.wait() != 0:
            with suppress(DarkloomError):
                run.withdraw_launch(launched)

    threading.Thread(target=reap, name="worker reaper", daemon=True).start()
    return process


def _spawn_detached(command: list[str], run: Run) -> "subprocess.Popen[bytes]":
    flags = 0
    if sys.platform == "win32":
        # Not DETACHED_PROCESS, with which a virtual environment's launcher opens a console.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with run.log_file.open("ab") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=flags,
            # Or a frozen worker would borrow files that the window deletes when it quits.
            env={**os.environ, "PYINSTALLER_RESET_ENVIRONMENT": "1"},
        )
