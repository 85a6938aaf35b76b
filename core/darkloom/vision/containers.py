"""Whether an MKV, WebM or AVI file is all there. FFmpeg passes over damage without a word.

Each part of such a file begins with its id and its size, so damage breaks the chain of parts.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

_MATROSKA = b"\x1a\x45\xdf\xa3"
_SEGMENT_ID, _CLUSTER_ID = 0x08538067, 0x0F43B675  # Without the bit that marks their length.


class Inspection(NamedTuple):
    is_matroska: bool = False
    damaged_at: float | None = None
    """As a share of the file's size."""


def inspect_container(path: Path) -> Inspection:
    """Finds nothing wrong with a file of any other kind."""
    is_matroska, sound, size = False, 0, 1
    try:
        with path.open("rb") as file:
            size, start = path.stat().st_size, file.read(12)
            file.seek(0)
            is_matroska = start.startswith(_MATROSKA)
            if is_matroska or (start[:4], start[8:]) == (b"RIFF", b"AVI "):
                for place in (_matroska_clusters if is_matroska else _avi_chunks)(file, size):
                    sound = place
    except OSError:
        return Inspection()
    except ValueError:
        return Inspection(is_matroska, sound / size)
    return Inspection(is_matroska)


def _avi_chunks(file: BinaryIO, size: int) -> Iterator[int]:
    """Where each starts. A file of over 1 GB is several RIFF lists in a row."""
    end = 0
    while (place := file.tell()) < size:
        name, length = file.read(4), int.from_bytes(file.read(4), "little")
        if name == b"RIFF":
            end = place + 8 + length
        elif place >= end:
            return  # Cameras append data of their own.
        is_list = name in (b"RIFF", b"LIST")
        if not re.fullmatch(rb"[ -~]{4}", name) or (not is_list and place + 8 + length > size):
            raise ValueError("no chunk starts here")
        yield place
        file.seek(place + 8 + (4 if is_list else length + length % 2))


def _matroska_clusters(file: BinaryIO, size: int) -> Iterator[int]:
    """Where each starts. One that was written live does not state its size, nor does the file."""
    end = size
    while (place := file.tell()) < end:
        id, length = _read_number(file), _read_number(file)
        if id == _SEGMENT_ID:
            end = size if length is None else file.tell() + length
        elif id == _CLUSTER_ID:
            yield place
        elif length is None or file.tell() + length > min(end, size):
            raise ValueError("this part goes past the end")
        else:
            file.seek(file.tell() + length)


def _read_number(file: BinaryIO) -> int | None:
    """The first bit that is set tells how many bytes it has. All ones mean unknown (RFC 8794)."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    if length > 8:
        raise ValueError("no number starts here")
    ones = (1 << 7 * length) - 1
    number = int.from_bytes(first + file.read(length - 1)) & ones
    return None if number == ones else number
