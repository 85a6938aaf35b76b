"""Unpacking a zip, so that it can be read like any folder."""

import io
import re
import shutil
import stat
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from darkloom.datasets.file_names import portable_name
from darkloom.datasets.formats.signs import GLIMPSE_BYTES, as_glimpse
from darkloom.datasets.scanning import short_hash
from darkloom.errors import FileError, UnknownEncoding
from darkloom.files import MEGABYTE, decode_text, draft_path, make_folder, replace_patiently
from darkloom.progress import OnProgress, reported, unwatched
from darkloom.vision.finding import FOLDERS_TOO_DEEP, MAX_FOLDER_DEPTH

MAX_ENTRIES = 1_000_000
MAX_LISTING_MB = 500
MAX_UNPACKED_MB = 100_000
MAX_GROWTH = 100
"""Pictures hardly shrink in a zip, so one that grows more than this holds something else."""
SMALL_MB = 200
"""Up to here any growth is allowed, for labels alone and for flat drawings."""

_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800
_UNICODE_PATH = 0x7075
_LISTED = b"PK\x01\x02"
_UNPACKED = re.compile(r".* zip[0-9a-f]{8}")
_DOS_PAGES = "For the names in a zip, Windows uses cp850 in place of cp1252, and cp866 for cp1251."
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With bzip2 and LZMA, `zipfile` holds all that a block expands to in memory."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def unpacked(
    source: Path, media: Path, on_progress: OnProgress = unwatched, encoding: str | None = None
) -> Iterator[Path]:
    """The folder under `media` that holds a zip's files. Any other source is yielded as it is.

    The same files always get the same folder. A new one is removed if the block fails.
    """
    if not is_zip(source):
        yield source
        return
    made = None
    try:
        with _opened(source) as archive:
            entries = _entries(source, archive, encoding)
            folder = media / _folder_name(source, entries)
            if not folder.exists():
                _check_size(source, entries, make_folder(media))
                _unpack(archive, entries, folder, on_progress)
                made = folder
        yield folder
    except BaseException:
        if made:
            shutil.rmtree(made, ignore_errors=True)
        with suppress(OSError):
            media.rmdir()
        raise


def is_unpacked_from(folder: Path, source: Path) -> bool:
    """From a zip of this name, whatever it held."""
    return is_zip(source) and folder.name[:-8] == _folder_name(source, {})[:-8]


def links_in(source: Path, encoding: str | None = None) -> list[str]:
    """The names of the entries that are not unpacked, since a link could lead anywhere."""
    with _opened(source) as archive:
        return [_name(source, entry, encoding) for entry in archive.infolist() if _is_link(entry)]


def names_in_zip(source: Path, encoding: str | None = None) -> list[Path]:
    """The files that unpacking it would make."""
    with _opened(source) as archive:
        return list(_entries(source, archive, encoding))


def glimpses_in(source: Path, files: Iterable[Path], encoding: str | None = None) -> list[bytes]:
    """Of the starts of some of `names_in_zip`."""
    with _opened(source) as archive:
        entries = _entries(source, archive, encoding)
        starts = []
        for file in files:
            with archive.open(entries[file]) as packed:
                starts.append(as_glimpse(packed.read(2 * GLIMPSE_BYTES)))
        return starts


def unpacked_around(folder: Path) -> Path | None:
    """The folder that a zip was unpacked to, if this is it or lies inside it."""
    return next((f for f in (folder, *folder.parents) if _UNPACKED.fullmatch(f.name)), None)


class _CountedFile(io.BufferedReader):
    """`zipfile` reads its whole listing at once, and then makes an object of each entry."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_LISTING_MB * MEGABYTE:
            raise FileError(self.name, f"has a listing over the limit of {MAX_LISTING_MB} MB.")
        data = super().read(size)
        if data.count(_LISTED) > MAX_ENTRIES:
            raise FileError(self.name, f"has more than the limit of {MAX_ENTRIES:,} files.")
        return data


@contextmanager
def _opened(source: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with _CountedFile(io.FileIO(source)) as file, zipfile.ZipFile(file) as archive:
            yield archive
    except _DAMAGE as error:
        raise FileError(source, f"is damaged or incomplete ({error}). Get it again.") from error
    except NotImplementedError as error:
        problem = "is packed in a way that is not read. Unpack it yourself, and import the folder."
        raise FileError(source, problem) from error
    except OSError as error:
        raise FileError(source, f"cannot be unpacked: {error.strerror or error}.") from error


def _entries(
    source: Path, archive: zipfile.ZipFile, encoding: str | None
) -> dict[Path, zipfile.ZipInfo]:
    """The files to write, each under a path that cannot leave the folder."""
    entries: dict[Path, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        name = _name(source, entry, encoding).partition("\0")[0].replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts or re.match(r"/.|[A-Za-z]:/", name):
            raise FileError(source, f'has the entry "{name}", which leads out of it.')
        if name.endswith("/") or _is_link(entry) or not parts or parts[0] == "__MACOSX":
            continue
        if entry.flag_bits & _ENCRYPTED:
            raise FileError(source, "has a password. Unpack it yourself, and import the folder.")
        if entry.compress_type not in _METHODS:
            raise NotImplementedError
        if len(parts) - 1 > MAX_FOLDER_DEPTH:
            raise FileError(source, FOLDERS_TOO_DEEP)
        path = Path(*(map(portable_name, parts) if sys.platform == "win32" else parts))
        if entries.setdefault(path, entry).CRC != entry.CRC:
            raise FileError(source, f'has two different files called "{name}".')
    return entries


def _is_link(entry: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(entry.external_attr >> 16)


def _name(source: Path, entry: zipfile.ZipInfo, encoding: str | None) -> str:
    """macOS and Linux write names in UTF-8 without saying so, and Windows in its code page."""
    if entry.flag_bits & _NAMED_IN_UTF8:
        return entry.orig_filename
    written = entry.orig_filename.encode("cp437")
    if declared := _unicode_path(entry.extra, written):
        return declared.decode()
    try:
        return decode_text(source, written, encoding=encoding)
    except UnknownEncoding as error:
        shown = written.decode("ascii", "backslashreplace")[:200]
        kinds = f"neither UTF-8 nor {encoding}" if encoding else "not UTF-8"
        problem = f'has the entry "{shown}", whose name is {kinds} text. {_DOS_PAGES}'
        raise UnknownEncoding(source, problem, None, written[:300]) from error


def _unicode_path(extra: bytes, written: bytes) -> bytes | None:
    """Info-ZIP's field, which is stale if the entry was renamed by a tool that does not know it."""
    start = 0
    while start + 4 <= len(extra):
        kind, size = struct.unpack_from("<HH", extra, start)
        field, start = extra[start + 4 : start + 4 + size], start + 4 + size
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BI", 1, zlib.crc32(written)):
            return field[5:]
    return None


def _folder_name(source: Path, entries: dict[Path, zipfile.ZipInfo]) -> str:
    contents = sorted((path.as_posix(), e.CRC, e.file_size) for path, e in entries.items())
    return f"{portable_name(source.stem)[:40]} zip{short_hash(ascii(contents).encode())[:8]}"


def _check_size(source: Path, entries: dict[Path, zipfile.ZipInfo], media: Path) -> None:
    """The stated sizes can be trusted, as `zipfile` reads no further than them."""
    size = sum(entry.file_size for entry in entries.values())
    unpacks = f"unpacks to {size / MEGABYTE:,.0f} MB"
    if size > MAX_UNPACKED_MB * MEGABYTE:
        raise FileError(source, f"{unpacks}, over the limit of {MAX_UNPACKED_MB:,} MB.")
    if size > max(SMALL_MB * MEGABYTE, MAX_GROWTH * source.stat().st_size):
        raise FileError(source, f"{unpacks}, over the limit of {MAX_GROWTH} times its own size.")
    if size > shutil.disk_usage(media).free:
        raise FileError(source, f"{unpacks}, which is more than the disk has free.")


def _unpack(
    archive: zipfile.ZipFile,
    entries: dict[Path, zipfile.ZipInfo],
    folder: Path,
    on_progress: OnProgress,
) -> None:
    """The folder appears only when it is whole."""
    draft = make_folder(draft_path(folder))
    try:
        for path, entry in reported(entries.items(), "Unpacking", on_progress):
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(entry) as packed, (draft / path).open("xb") as file:
                shutil.copyfileobj(packed, file)
        replace_patiently(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
