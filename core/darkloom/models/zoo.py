"""Models known by name: pretrained ones, fetched when first needed, and our own template."""

import hashlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import platformdirs

import darkloom_resources
from darkloom.errors import DarkloomError
from darkloom.progress import OnProgress, unwatched

SCRATCH = "scratch"
"""The name of the template, which has no weights and so needs no download."""

FOLDER_VARIABLE = "DARKLOOM_MODELS"
SHIPPED = Path(darkloom_resources.__file__).parent / "models"
SCRATCH_CFG = SHIPPED / "scratch.cfg"

_TIMEOUTS_S = (5, 15)  # To connect, and between two pieces of the answer.
_CHUNK_BYTES = 1 << 16


class DownloadError(DarkloomError):
    """A pretrained model is not on this machine and could not be fetched."""


class ZooFile(msgspec.Struct, frozen=True):
    url: str
    bytes: int
    sha256: str


class ZooModel(msgspec.Struct, frozen=True):
    """The names of a model's files, each a key of `Index.files`."""

    cfg: str
    weights: str
    names: str


class Index(msgspec.Struct, frozen=True):
    models: dict[str, ZooModel]
    files: dict[str, ZooFile]


@cache
def index() -> Index:
    return msgspec.toml.decode((SHIPPED / "zoo.toml").read_bytes(), type=Index)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("darkloom", appauthor=False) / "models"


def fetch(name: str, on_progress: OnProgress = unwatched) -> Path:
    """A file of the index: from the user's own folder, else the cache, else the network."""
    file = index().files[name]
    remarks = []
    own_folder = Path(os.environ[FOLDER_VARIABLE]) if os.environ.get(FOLDER_VARIABLE) else None
    if own_folder:
        for path in _files_named(name, own_folder.expanduser()):
            if _is_intact(path, file):
                return path
            remarks.append(f"{path} is damaged or another version, so it was not used.")
        remarks = remarks or [f"It is not in {own_folder}, which {FOLDER_VARIABLE} names."]
    if _is_intact(cache_folder() / name, file):
        return cache_folder() / name
    try:
        return _download(name, file, on_progress)
    except (OSError, ValueError) as error:
        problem = f"Could not download {name}: {_cause(error, file)}."
        advice = f"To work offline, put it in a folder and name that in {FOLDER_VARIABLE}."
        raise DownloadError(" ".join([problem, *remarks[:1], advice])) from error


def _files_named(name: str, folder: Path) -> Iterator[Path]:
    visited: set[Path] = set()
    for here, folders, files in os.walk(folder, followlinks=True):
        if Path(here).resolve() in visited:
            folders.clear()
        visited.add(Path(here).resolve())
        yield from (Path(here, file) for file in files if file.lower() == name)


def _is_intact(path: Path, file: ZooFile) -> bool:
    try:
        size = path.stat().st_size
        if size == file.bytes:
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256
        # Git on Windows checks text out with CRLF, which changes no meaning.
        if path.suffix.lower() != ".weights" and 0 < size < 2 * file.bytes:
            text = path.read_bytes().replace(b"\r\n", b"\n")
            return hashlib.sha256(text).hexdigest() == file.sha256
    except OSError:
        pass
    return False


def _download(name: str, file: ZooFile, on_progress: OnProgress) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    meter = _Meter(f"Downloading {name}", file.bytes, on_progress)
    meter.update(0)
    downloader = pooch.HTTPDownloader(meter, _CHUNK_BYTES, timeout=_TIMEOUTS_S)
    pooch.retrieve(file.url, f"sha256:{file.sha256}", name, cache_folder(), downloader=downloader)
    return cache_folder() / name


def _cause(error: OSError | ValueError, file: ZooFile) -> str:
    host = urlsplit(file.url).hostname
    if not isinstance(error, OSError):
        return f"what {host} sent is not the expected file"
    if (response := getattr(error, "response", None)) is not None:
        return f"{host} answered with status {response.status_code}"
    if error.strerror:
        return f"{cache_folder()} cannot be written ({error.strerror})"
    return f"there is no working connection to {host}"


@dataclass
class _Meter:
    """The part of a tqdm bar that pooch calls."""

    activity: str
    expected_bytes: int
    on_progress: OnProgress
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        # Pooch rounds each piece up to a whole chunk, so leave room before calling it endless.
        if self.done > 4 * self.expected_bytes + 1000 * _CHUNK_BYTES:
            raise ValueError("The answer is far longer than the file.")
        self.on_progress(self.activity, min(self.done, self.expected_bytes), self.expected_bytes)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass
