"""Killing real windows and workers, cheaply: each is forked from a process that is ready.

Forking needs a process without threads, so each trial runs as a program of its own.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication

needs_forking = pytest.mark.skipif(sys.platform != "linux", reason="forks a process that uses Qt")


def run_trial(name, folder, kills, seed):
    """Returns how many kills fell where. The first fault that is found raises an error."""
    folder.mkdir(exist_ok=True)
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "QT_QPA_PLATFORM": "offscreen",
        "QT_NO_GUI_THREADPOOL": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OPENCV_FOR_THREADS_NUM": "1",
        "WAKEPY_FAKE_SUCCESS": "1",
        **{
            f"XDG_{kind}": str(folder / kind)
            for kind in ("CACHE_HOME", "CONFIG_HOME", "STATE_HOME", "DOCUMENTS_DIR")
        },
    }
    command = [sys.executable, "-m", f"{__name__}.{name}", folder, str(kills), str(seed)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    said = [line for line in result.stderr.splitlines() if "propagateSizeHints" not in line]
    assert result.returncode == 0 and "Traceback" not in result.stderr, "\n".join(said[-40:])
    return json.loads(result.stdout)


def be_trial(trial):
    print(json.dumps(trial(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))), flush=True)
    os._exit(0)  # The window's threads are still running.


class Waiter:
    """What a `User` needs of pytest-qt."""

    def waitUntil(self, check, timeout):
        deadline = time.monotonic() + timeout / 1000
        while True:
            try:
                return check()
            except AssertionError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.005)
            QApplication.processEvents()
