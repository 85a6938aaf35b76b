"""The paths and links by which label files name their pictures."""

import re
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from darkloom.datasets.file_names import folded
from darkloom.vision.finding import is_picture

UPLOAD_PREFIX = re.compile(r"\A[0-9a-f]{8}(-|__)")

Parts = tuple[str, ...]


def path_parts(reference: str) -> Parts:
    """Equal for a path as Windows and as other systems write it."""
    return tuple(folded(part) for part in re.split(r"[\\/]", reference) if part not in ("", "."))


def shared_length(first: Parts, second: Parts) -> int:
    """How many parts they begin with alike."""
    return sum(takewhile(bool, map(eq, first, second)))


def path_in_link(reference: str) -> str:
    """The path of the file that a link names. Links are only ever read as text."""
    local_file = re.search(r"[?&]d=([^&]+)", reference)  # As Label Studio serves local files.
    return unquote(local_file[1] if local_file else reference.partition("?")[0])


def plain_stem(name: str) -> str:
    """Equal for a picture and for the name that Label Studio gives to its upload."""
    path = PurePosixPath(re.split(r"[\\/]", name)[-1])
    stem = path.stem if is_picture(Path(path)) else path.name
    return re.sub(r"[^-\w.]", "", UPLOAD_PREFIX.sub("", folded(stem)).strip().replace(" ", "_"))
