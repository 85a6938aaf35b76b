"""Events as CSV and as JSON lines. Each reaches the file as it happens, so a crash loses none."""

import json
from pathlib import Path

import msgspec

from darkloom.datasets.formats.tables import format_rows, shield
from darkloom.files import append_line, file_errors, make_folder
from darkloom.stations.events import Event
from darkloom.stations.outputs.storage import EventStore

HEADINGS = (
    *("time", "source", "frame", "seconds", "region", "direction", "class", "id", "total_in"),
    *("total_out", "area", "angle", "outline", "class_in", "class_out", "dwell_s", "kind", "rule"),
    *("reason", "snapshot", "clip"),
)


class EventLog:
    """Goes on in a new file at `part_bytes`, so that the disk limit can take the oldest."""

    def __init__(self, store: EventStore, suffix: str, part_bytes: int) -> None:
        self._store, self._suffix, self.part_bytes = store, suffix, part_bytes
        self._path: Path | None = None
        self._parts = 0

    def add(self, event: Event) -> None:
        line = _as_row(event).encode() if self._suffix == ".csv" else msgspec.json.encode(event)
        with file_errors(path := self._part(), "written"):
            try:
                size = self._append(path, line)
            except PermissionError:
                if not path.exists():
                    raise
                self._end_part()  # Excel locks the file that it shows.
                size = self._append(self._part(), line)
        if size >= self.part_bytes:
            self._end_part()

    def end_pass(self) -> None:
        self._parts = 0
        self._end_part()

    def _part(self) -> Path:
        """Its folder is made again if the user has deleted it."""
        self._parts += self._path is None
        number = f" {self._parts}" if self._parts > 1 else ""
        self._path = self._path or self._store.path(f"events{number}{self._suffix}")
        return make_folder(self._path.parent) / self._path.name

    def _append(self, path: Path, line: bytes) -> int:
        if self._suffix == ".csv" and not (path.exists() and path.stat().st_size):
            # The mark tells Excel that the names are in UTF-8.
            line = f"\ufeff{format_rows([HEADINGS])}\n".encode() + line
        append_line(path, line, sync=False)
        return path.stat().st_size

    def _end_part(self) -> None:
        path, self._path = self._path, None
        if path:
            self._store.keep(path)


def _as_row(event: Event) -> str:
    cells = {
        k: shield(it) if type(it) is str else it for k, it in msgspec.to_builtins(event).items()
    }
    cells |= {
        "seconds": "" if event.seconds is None else f"{event.seconds:.3f}",
        "direction": event.kind if event.kind in ("in", "out") else "",
        "id": event.track or "",
        "outline": json.dumps(event.outline) if event.outline else "",
    }
    return format_rows([[cells.get(heading, "") for heading in HEADINGS]])
