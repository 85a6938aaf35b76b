"""Reading the `Signature` of a picture file, and getting its pixels back."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias, TypeVar

from darkloom.datasets.records import Signature
from darkloom.datasets.scanning import FileScan, scan_picture
from darkloom.errors import FileError
from darkloom.kernels.cores import usable_cores
from darkloom.progress import Item, OnProgress, unwatched
from darkloom.vision.fingerprints import read_fingerprint
from darkloom.vision.pictures import Pixels, read_reduced
from darkloom.vision.pixel_range import PixelRange, PixelRanges

Result = TypeVar("Result")

BATCH = 64
_COMPARED_SIDE = 4096


SignatureSource: TypeAlias = Callable[[Sequence[Path], OnProgress], list[Signature]]
"""Gives a signature for each file."""


def read_signature(path: Path, earlier: FileScan | None = None) -> Signature:
    scan, fingerprint = scan_picture(path, earlier), b""
    if not scan.problem:
        with suppress(FileError):
            fingerprint = read_fingerprint(path, _own_range(scan))
    return Signature(scan.content_hash, path.as_posix(), fingerprint)


def read_signatures(paths: Sequence[Path], on_progress: OnProgress = unwatched) -> list[Signature]:
    return [it for batch in in_batches(read_signature, paths, on_progress) for it in batch]


def read_pixels(signature: Signature) -> Pixels | None:
    """None if the file is gone, or holds something else by now."""
    path = Path(signature.file)
    scan = scan_picture(path)
    if scan.content_hash == signature.content_hash:
        with suppress(FileError):
            return read_reduced(path, _COMPARED_SIDE, _COMPARED_SIDE, _own_range(scan))
    return None


def in_batches(
    work: Callable[[Item], Result], items: Sequence[Item], on_progress: OnProgress
) -> Iterator[list[Result]]:
    """For work that decodes pictures, on a few threads."""
    with ThreadPoolExecutor(min(usable_cores(), 4), "signatures") as pool:
        for start in range(0, len(items), BATCH):
            on_progress("Comparing pictures", start, len(items))
            yield list(pool.map(work, items[start : start + BATCH]))


def _own_range(scan: FileScan) -> PixelRanges:
    """A fingerprint must not depend on its project's range, which can change."""
    if scan.sample_type is None or scan.darkest is None or scan.brightest is None:
        return ()
    return (PixelRange(scan.sample_type, scan.darkest, scan.brightest),)
