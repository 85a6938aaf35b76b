"""The standard streams of a process whose reader may leave early, as `head` does."""

import errno
import io
import os
import sys
from pathlib import Path
from typing import Any, TextIO

READER_LEFT = 141
"""The exit status that a shell gives to a program that was ended by SIGPIPE."""

_CLOSED = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class _Output(io.FileIO):
    """Discards all that follows a failure, or Python would report it again as it exits."""

    exits_if_closed = False
    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            if not self._has_failed:
                return super().write(data)
        except OSError as error:
            self._has_failed = True
            if error.errno not in _CLOSED:
                raise
            if self.exits_if_closed:
                sys.exit(READER_LEFT)
        return len(data)


def prepare_streams() -> None:
    """After it, a closed stdout ends the command quietly, and a closed stderr changes nothing."""
    # Windows gives a program without a console no streams at all.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    sys.stdout = _guarded(sys.stdout, sys.__stdout__, exits_if_closed=True)
    sys.stderr = _guarded(sys.stderr, sys.__stderr__, exits_if_closed=False)


def ignore_closed_stdout() -> None:
    """For a command that writes files as it prints: it is to finish them though nobody reads."""
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(raw, _Output):
        raw.exits_if_closed = False


def _guarded(stream: TextIO, original: TextIO | None, exits_if_closed: bool) -> TextIO:
    if stream is not original or stream.isatty():
        return stream
    raw = _Output(stream.fileno(), "w", closefd=False)
    raw.exits_if_closed = exits_if_closed
    buffer = io.BufferedWriter(raw)
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
