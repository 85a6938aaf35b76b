"""What the window remembers between starts."""

import logging
from pathlib import Path
from typing import Literal, Self

import msgspec
import platformdirs

from darkloom.errors import FileError
from darkloom.files import read_text, write_bytes

RECENT_LIMIT = 5

log = logging.getLogger(__name__)


def _file() -> Path:
    return platformdirs.user_config_path("darkloom", appauthor=False) / "window.json"


class Preferences(msgspec.Struct):
    """Mere conveniences, so a file that cannot be read or written never gets in the way."""

    theme: Literal["dark", "light"] = "dark"
    recent: list[str] = []

    @classmethod
    def load(cls) -> Self:
        try:
            return msgspec.json.decode(read_text(_file(), limit_mb=1), type=cls)
        except (FileError, msgspec.DecodeError):
            return cls()

    def save(self) -> None:
        try:
            _file().parent.mkdir(parents=True, exist_ok=True)
            write_bytes(_file(), msgspec.json.encode(self))
        except (OSError, FileError, UnicodeError) as error:
            log.warning("The preferences were not saved: %s", error)

    def remember(self, project: Path) -> None:
        others = [folder for folder in self.recent if folder != str(project)]
        self.recent = [str(project), *others][:RECENT_LIMIT]
        self.save()
