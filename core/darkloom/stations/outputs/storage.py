"""A station's folder of events, which is kept within its disk limit."""

import itertools
import re
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from darkloom.errors import FileError
from darkloom.files import file_errors, make_folder, remove_drafts
from darkloom.stations.station import KINDS

BLOCK_BYTES = 4096
"""What even the smallest file takes, and a folder."""
ABANDONED_S = 600
"""A draft that is this old is of a station that was killed."""

_PASS = re.compile(r"\d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d( \(\d+\))?")
_OURS = re.compile(
    rf"events( \d+)?\.(csv|jsonl)|report\.html|\d{{6,}} ({'|'.join(KINDS)})\.(jpg|mp4)"
)


class EventStore:
    """Each pass has a folder. The oldest files go first, and only ones that we named."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.folder, self.limit_bytes = folder, limit_bytes
        self.pass_folder: Path | None = None
        """None until something is stored."""
        self.deleted = 0
        self._lock, self._numbers = threading.Lock(), itertools.count(1)
        self._files, self._bytes = deque[tuple[str, int]](), 0
        for path, size in _stored_files(folder):
            self._count(path, size)

    def begin_pass(self) -> None:
        self.pass_folder, self._numbers = None, itertools.count(1)

    def path(self, name: str) -> Path:
        """For a file of this pass."""
        self.pass_folder = self.pass_folder or _new_pass_folder(make_folder(self.folder))
        return make_folder(self.pass_folder) / name

    def numbered_path(self, kind: str, suffix: str) -> Path:
        return self.path(f"{next(self._numbers):06} {kind}{suffix}")

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def holds(self, path: Path) -> bool:
        """Whether this is a file of some pass."""
        is_named = _OURS.fullmatch(path.name) and _PASS.fullmatch(path.parent.name)
        return bool(is_named) and path.parents[1].resolve() == self.folder.resolve()

    def keep(self, path: Path) -> None:
        """Count a finished file, and make room for it."""
        with self._lock, suppress(OSError):
            if (size := on_disk(path.stat().st_size)) + BLOCK_BYTES > self.limit_bytes:
                path.unlink()  # Or it would take all the others with it.
                raise FileError(path, "was not kept, since it is too large for the disk limit.")
            self._count(str(path), size)
            while self._bytes > self.limit_bytes:
                oldest, size = self._files.popleft()
                self._bytes, self.deleted = self._bytes - size, self.deleted + 1
                self._delete(Path(oldest))

    def _count(self, path: str, size: int) -> None:
        """A folder counts with its newest file, with which it goes."""
        if self._files and Path(self._files[-1][0]).parent == Path(path).parent:
            before, with_folder = self._files.pop()
            self._files.append((before, with_folder - BLOCK_BYTES))
            self._bytes -= BLOCK_BYTES
        self._files.append((path, size + BLOCK_BYTES))
        self._bytes += size + BLOCK_BYTES

    def _delete(self, path: Path) -> None:
        with suppress(OSError):
            path.unlink()
            if path.parent != self.pass_folder:
                path.parent.rmdir()  # Only if it is empty.


def on_disk(size: int) -> int:
    return max(-(-size // BLOCK_BYTES), 1) * BLOCK_BYTES


def _new_pass_folder(parent: Path) -> Path:
    stem, copy = f"{datetime.now():%Y-%m-%d %H.%M.%S}", 1
    while True:
        folder = parent / (f"{stem} ({copy})" if copy > 1 else stem)
        with file_errors(folder, "made"), suppress(FileExistsError):
            folder.mkdir()
            return folder
        copy += 1


def _stored_files(folder: Path) -> list[tuple[str, int]]:
    """Oldest first."""
    found = []
    for each in folder.glob("*"):
        if _PASS.fullmatch(each.name) and not each.is_symlink():
            remove_drafts(each, time.time() - ABANDONED_S)
            for path in (it for it in each.glob("*") if _OURS.fullmatch(it.name)):
                with suppress(OSError):
                    status = path.lstat()
                    found.append((status.st_mtime_ns, str(path), on_disk(status.st_size)))
    return [(path, size) for _, path, size in sorted(found)]
