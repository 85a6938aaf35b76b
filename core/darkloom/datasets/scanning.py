"""What is kept about a picture file. Only a 16-bit or floating-point one is decoded for it."""

import hashlib
from pathlib import Path

from msgspec import Struct

from darkloom.errors import FileError
from darkloom.files import read_bytes
from darkloom.progress import OnProgress
from darkloom.vision.finding import PICTURE_SUFFIXES, walk
from darkloom.vision.pictures import MAX_PICTURE_MB, measure_range, parse_header

GONE = "is no longer there."


class FileScan(Struct, frozen=True, gc=False):
    """An unreadable file has a `problem`, and no size in pixels."""

    width: int = 0
    height: int = 0
    content_hash: str = ""
    size_bytes: int = 0
    modified_ns: int = 0
    problem: str | None = None
    sample_type: str | None = None
    darkest: float | None = None
    """With `brightest`, the values that it uses, unless they are 8-bit."""
    brightest: float | None = None

    @property
    def is_whole(self) -> bool:
        return not self.problem and self.sample_type is not None


def scan_picture(path: Path, earlier: FileScan | None = None) -> FileScan:
    """A file that has not changed since an `earlier` scan is not read again."""
    try:
        status = path.stat()
        stamp = status.st_size, status.st_mtime_ns
        if earlier and earlier.is_whole and stamp == (earlier.size_bytes, earlier.modified_ns):
            return earlier
        data = read_bytes(path, MAX_PICTURE_MB)
        header = parse_header(path, data)
        used = measure_range(path, data, header) or ("uint8", None, None)
    except OSError as error:
        return FileScan(problem=f"cannot be read: {error.strerror}.")
    except FileError as error:
        return FileScan(problem=error.problem)
    return FileScan(header.width, header.height, short_hash(data), *stamp, None, *used)


def listing_of(folder: Path, on_progress: OnProgress) -> str:
    """A hash of the names of the pictures below a folder."""
    digest, suffixes, count = hashlib.sha256(), tuple(PICTURE_SUFFIXES), 0
    for here, names in walk(folder, in_order=False):
        on_progress("Looking for pictures", count := count + len(names), 0)
        if pictures := sorted(name for name in names if name.lower().endswith(suffixes)):
            digest.update(ascii((here.relative_to(folder).parts, pictures)).encode())
    return digest.hexdigest()


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
