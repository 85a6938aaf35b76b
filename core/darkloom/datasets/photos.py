"""Taking the `Photo` of a picture file, and getting its pixels back."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias, TypeVar

from darkloom.datasets.records import Photo
from darkloom.datasets.scanning import Scan, scan_picture
from darkloom.errors import FileError
from darkloom.kernels.cores import usable_cores
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.fingerprints import read_fingerprint
from darkloom.vision.pictures import Pixels, read_reduced
from darkloom.vision.pixel_range import PixelRange, PixelRanges

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH = 64
_COMPARED_SIDE = 4096


PhotoSource: TypeAlias = Callable[[Sequence[Path], OnProgress], list[Photo]]
"""Gives a photo for each file."""


def take_photo(path: Path) -> Photo:
    scan, fingerprint = scan_picture(path), b""
    if not scan.problem:
        with suppress(FileError):
            fingerprint = read_fingerprint(path, _own_range(scan))
    return Photo(scan.content_hash, path.as_posix(), fingerprint)


def take_photos(paths: Sequence[Path], on_progress: OnProgress = unwatched) -> list[Photo]:
    return [photo for batch in in_batches(take_photo, paths, on_progress) for photo in batch]


def read_photo(photo: Photo) -> Pixels | None:
    """None if the file is gone, or holds something else by now."""
    path = Path(photo.file)
    scan = scan_picture(path)
    if scan.content_hash == photo.content_hash:
        with suppress(FileError):
            return read_reduced(path, _COMPARED_SIDE, _COMPARED_SIDE, _own_range(scan))
    return None


def in_batches(
    work: Callable[[Item], Result], items: Sequence[Item], on_progress: OnProgress
) -> Iterator[list[Result]]:
    """For work that decodes pictures, on a few threads."""
    with ThreadPoolExecutor(min(usable_cores(), 4), "photos") as pool:
        for start in range(0, len(items), BATCH):
            on_progress("Comparing pictures", start, len(items))
            yield list(pool.map(work, items[start : start + BATCH]))


def _own_range(scan: Scan) -> PixelRanges:
    """That of its project can change, and is another in the next project."""
    if scan.sample_type is None or scan.darkest is None or scan.brightest is None:
        return ()
    return (PixelRange(scan.sample_type, scan.darkest, scan.brightest),)
