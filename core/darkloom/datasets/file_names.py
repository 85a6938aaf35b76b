"""Names for the files and folders that we make out of users' text."""

import re
import unicodedata
from itertools import count
from pathlib import Path

from darkloom.errors import FileError

MAX_NAME_BYTES = 180

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def portable_name(text: str) -> str:
    """One visible path component that every system accepts, and that fits on a line."""
    name = "".join(c if c.isprintable() and c not in '<>:"/\\|?*' else "_" for c in text)
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip(" .")
    return f"_{name}" if not name or _RESERVED_ON_WINDOWS.fullmatch(name) else name


def folded(name: str) -> str:
    """Equal for names that Windows or macOS would take for the same file, or a person would."""
    return unicodedata.normalize("NFC", name).casefold().replace("\xa0", " ").replace("\u202f", " ")


def is_storable(path: Path) -> bool:
    """False for a name whose bytes are not text, which neither SQLite nor JSON can hold."""
    return not re.search("[\ud800-\udfff]", str(path))


def require_storable(path: Path) -> None:
    if not is_storable(path):
        raise FileError(path, "has a name that is not valid text. Rename it.")


def free_path(folder: Path, name: str) -> Path:
    """`name`, or else `name 2`, `name 3` and so on."""
    paths = (folder / (f"{name} {n}" if n > 1 else name) for n in count(1))
    return next(path for path in paths if not path.exists())
