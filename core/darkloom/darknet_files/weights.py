"""A .weights file: a short header, then bare float32 values whose shapes only the cfg knows."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import FileError
from darkloom.files import atomic_write, file_errors

_VERSION = struct.Struct("<3i")
_WRITTEN_VERSION = (0, 2, 5)
_WIDE_SEEN, _NARROW_SEEN = struct.Struct("<Q"), struct.Struct("<I")
_FLOAT = np.dtype("<f4")


@dataclass(frozen=True)
class WeightsFile:
    """The header alone, so that a file of the wrong size is refused without reading it."""

    path: Path
    version: tuple[int, int, int]
    """pjreddie's Darknet writes 0.2.0, AlexeyAB's 0.2.5, and both wrote 0.1.0 before."""
    seen: int
    """How many pictures the network has been trained on."""
    header_bytes: int
    total_bytes: int
    transposed: bool
    """The very first files hold each connected layer's matrix as (input, output)."""
    is_text: bool

    def bytes_for(self, count: int) -> int:
        """The size that this file would have if it held `count` values."""
        return self.header_bytes + count * _FLOAT.itemsize

    def read_values(self, count: int = -1) -> NDArray[np.float32]:
        return np.fromfile(self.path, _FLOAT, count, offset=self.header_bytes)


def open_weights(path: Path) -> WeightsFile:
    usual = _VERSION.pack(*_WRITTEN_VERSION) + _WIDE_SEEN.pack(0)
    with file_errors(path, "read"):
        total_bytes = path.stat().st_size
        if not path.is_file():  # Opening a pipe would wait for ever.
            raise FileError(path, "is not a file.")
        with path.open("rb") as file:
            header = file.read(len(usual))
    is_text = bool(re.fullmatch(rb"[\s -~]+", header))
    if is_text:
        header = b""
    header += usual[len(header) :]  # A file that short is refused later, for its size.
    major, minor, revision = _VERSION.unpack_from(header)
    transposed = max(major, minor) > 1000
    # Files from before version 0.2 count the pictures seen in 32 bits.
    seen = _NARROW_SEEN if 0 <= major * 10 + minor < 2 or transposed else _WIDE_SEEN
    (count,) = seen.unpack_from(header, _VERSION.size)
    version, header_bytes = (major, minor, revision), _VERSION.size + seen.size
    return WeightsFile(path, version, count, header_bytes, total_bytes, transposed, is_text)


def write_weights(path: Path, seen: int, arrays: Iterable[NDArray[np.float32]]) -> None:
    with atomic_write(path) as file:
        file.write(_VERSION.pack(*_WRITTEN_VERSION) + _WIDE_SEEN.pack(seen))
        for array in arrays:
            file.write(np.ascontiguousarray(array, _FLOAT).data)
