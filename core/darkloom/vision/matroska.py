"""Whether an MKV or WebM file is all there. Each part of one begins with its id and its size."""

from pathlib import Path
from typing import BinaryIO

_HEADER_ID, _SEGMENT_ID = 0x0A45DFA3, 0x08538067  # Without the bit that marks their length.


def is_whole_matroska(path: Path) -> bool:
    """True if the parts of its segment follow one another up to the end that it states."""
    try:
        with path.open("rb") as file:
            if _read_number(file) != _HEADER_ID:
                return False
            _skip_contents(file)
            if _read_number(file) != _SEGMENT_ID:
                return False
            end = _read_number(file) + file.tell()
            while file.tell() < end:
                _read_number(file)
                _skip_contents(file)
            return file.tell() == end <= path.stat().st_size
    except (OSError, ValueError):
        return False


def _skip_contents(file: BinaryIO) -> None:
    file.seek(_read_number(file) + file.tell())


def _read_number(file: BinaryIO) -> int:
    """The first bit that is set tells how many bytes it has (RFC 8794, section 4)."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    if length > 8:
        raise ValueError("no number starts here")
    return int.from_bytes(first + file.read(length - 1)) & ((1 << 7 * length) - 1)
