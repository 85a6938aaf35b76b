"""One window at a time: each has its own undo history, which the other's edits would falsify."""

from pathlib import Path

from filelock import FileLock, Timeout

from darkloom.errors import FileError


class WindowLock:
    """The system lets go of it when the process ends, however that happens."""

    def __init__(self, project_folder: Path) -> None:
        self.folder = project_folder
        self._lock = FileLock(project_folder / ".window.lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout as error:
            problem = "is already open in another window. Work there, or close that one first."
            raise FileError(project_folder, problem) from error
        except OSError:
            pass  # Nothing can be written here, and the database will say why.

    def close(self) -> None:
        self._lock.release()
