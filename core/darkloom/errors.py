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


class UnknownEncoding(FileError):
    """Text that is not UTF-8 and does not say what it is. Only the user can tell."""

    def __init__(
        self, path: Path | str, problem: str, line: int | None = None, sample: bytes = b""
    ) -> None:
        super().__init__(path, problem, line)
        self.sample = sample
        """The bytes around the trouble, for a preview."""


class DamagedDatabase(FileError):
    """Restoring one of the project's backups is the cure."""


class Cancelled(Exception):
    """Raised by a progress callback to abandon the work that called it."""
