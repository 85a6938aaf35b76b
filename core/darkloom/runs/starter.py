"""How a background worker learns that the window that started it has gone."""

import os
import sys
from collections.abc import Callable

STARTER_VARIABLE = "DARKLOOM_STARTER"
"""The starter's process id. On Windows the worker's parent may be a mere launcher."""


def watch_starter() -> Callable[[], bool]:
    """A test of whether this process is an orphan. It never is, unless its starter asked."""
    starter = os.environ.get(STARTER_VARIABLE)
    return _watch(int(starter)) if starter else lambda: False


if sys.platform == "win32":
    import _winapi

    def _watch(starter: int) -> Callable[[], bool]:
        # An orphan keeps its parent's id here. The handle keeps that id from being used again.
        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, starter)
        except OSError:
            return lambda: True
        return lambda: _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0

else:

    def _watch(starter: int) -> Callable[[], bool]:
        return lambda: os.getppid() != starter
