"""The events that a receiver has not yet taken. They outlast a restart, and keep their order."""

import re
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from darkloom.errors import FileError
from darkloom.files import make_folder, read_bytes, write_bytes
from darkloom.stations.events import Event
from darkloom.stations.outputs.storage import on_disk

_NAME = re.compile(r"(\d{12})-([0-9a-f]{32})\.(json|refused)")


class Letter(NamedTuple):
    name: str
    size: int
    body: bytes | None = None
    """Only of one that could not be written, since a full disk must not silence an alarm."""

    @property
    def event_id(self) -> str:
        return self.name[13:45]


class Outbox:
    """A file for each. Past its limit the oldest are dropped, and counted."""

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder, self.limit_bytes = folder, limit_bytes
        self._lock = threading.Lock()
        self._waiting, self._refused = deque[Letter](), deque[Letter]()
        self._bytes = self._number = self.dropped = 0
        for path in sorted(folder.glob("*")):
            with suppress(OSError):
                if (found := _NAME.fullmatch(path.name)) and not path.is_symlink():
                    letter = Letter(path.name, on_disk(path.stat().st_size))
                    (self._waiting if found[3] == "json" else self._refused).append(letter)
                    self._bytes, self._number = self._bytes + letter.size, int(found[1])
        with suppress(FileError, ValueError):
            self.dropped = int(read_bytes(folder / "dropped", 1))

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def refused(self) -> int:
        return len(self._refused)

    def put(self, event: Event) -> None:
        self._number += 1
        body = msgspec.json.encode(event)
        letter = Letter(f"{self._number:012}-{event.id}.json", on_disk(len(body)))
        if not self._write(letter.name, body):
            letter = letter._replace(body=body)
        with self._lock:
            self._waiting.append(letter)
            self._bytes += letter.size
            while self._bytes > self.limit_bytes:
                self._drop((self._refused or self._waiting).popleft())

    def oldest(self) -> tuple[Letter, bytes] | None:
        with self._lock:
            while self._waiting:
                letter = self._waiting[0]
                try:
                    return letter, letter.body or read_bytes(self._folder / letter.name, 20)
                except FileError:
                    self._drop(self._waiting.popleft())
        return None

    def settle(self, letter: Letter, *, was_refused: bool = False) -> None:
        """One that was refused is set aside, so that it does not hold up the rest."""
        with self._lock:
            if not (self._waiting and self._waiting[0] is letter):
                return
            self._waiting.popleft()
            if not was_refused:
                self._remove(letter)
                return
            path = self._folder / letter.name
            self._refused.append(letter._replace(name=path.with_suffix(".refused").name))
            with suppress(OSError):
                path.replace(path.with_suffix(".refused"))

    def close(self) -> None:
        """Those that are only in memory get another try, and are otherwise counted as dropped."""
        with self._lock:
            unwritten = (it for it in self._waiting if it.body)
            lost = {it.name for it in unwritten if not self._write(it.name, it.body or b"")}
            self._waiting = deque(it for it in self._waiting if it.name not in lost)
            self.dropped += len(lost)

    def _write(self, name: str, body: bytes) -> bool:
        try:
            write_bytes(make_folder(self._folder) / name, body)
        except FileError:
            return False
        return True

    def _drop(self, letter: Letter) -> None:
        self._remove(letter)
        self.dropped += 1
        self._write("dropped", str(self.dropped).encode())

    def _remove(self, letter: Letter) -> None:
        self._bytes -= letter.size
        with suppress(OSError):
            (self._folder / letter.name).unlink()
