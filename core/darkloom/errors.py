"""Errors that a user can cause, and so can fix."""

from pathlib import Path


class DarkloomError(Exception):
    """Its message is shown as it is, so it says where, what, and how to fix it."""


class FileError(DarkloomError):
    """A fault in one file, reported as `path:line: problem`."""

    def __init__(self, path: Path | str, problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = Path(path), problem, line

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.problem}"


class DamagedDatabase(FileError):
    """Restoring one of the project's backups is the cure."""


class Cancelled(Exception):
    """Raised by a progress callback to abandon the work that called it."""
