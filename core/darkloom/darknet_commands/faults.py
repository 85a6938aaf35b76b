"""Pictures and labels that cannot be used, reported once each and listed where Darknet does."""

import threading
from collections.abc import Sequence
from pathlib import Path

from darkloom.darknet_commands.data_file import Listed, exists
from darkloom.darknet_commands.host import tell
from darkloom.errors import FileError
from darkloom.training.ranks import ALONE, Ranks
from darkloom.vision.pictures import Pixels, read_picture

BAD_FILES, BAD_LABELS = Path("bad.list"), Path("bad_label.list")
_MOST_SHOWN = 20


class Faults:
    """May be used from several threads. Only the first rank reports, since all read one list."""

    def __init__(self, ranks: Ranks = ALONE) -> None:
        self._is_silent = ranks.rank > 0
        self._lock = threading.Lock()
        self._listed: dict[Path, set[str]] = {BAD_FILES: set(), BAD_LABELS: set()}

    def bad_file(self, error: FileError) -> None:
        self._add(BAD_FILES, str(error.path), error)

    def bad_label(self, error: FileError) -> None:
        self._add(BAD_LABELS, str(error), error)

    def read_picture(self, path: Path) -> Pixels | None:
        try:
            return read_picture(path)
        except FileError as error:
            self.bad_file(error)
            return None

    def existing(self, pictures: Sequence[Listed]) -> list[Listed]:
        for missing in (it for it in pictures if not exists(it.path)):
            self.bad_file(FileError(missing.path, "does not exist. Left out."))
        return [it for it in pictures if exists(it.path)]

    def _add(self, listing: Path, entry: str, error: FileError) -> None:
        with self._lock:
            listed = self._listed[listing]
            if entry in listed or self._is_silent:
                return
            listed.add(entry)
            if not _append(listing, entry) or len(listed) <= _MOST_SHOWN:
                tell(error)
            elif len(listed) == _MOST_SHOWN + 1:
                tell(f"There are more such faults. See {listing}.")


def _append(listing: Path, entry: str) -> bool:
    """Whether it could be written: a read-only working folder is no reason to stop."""
    try:
        with listing.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{entry}\n")
    except OSError:
        return False
    return True
