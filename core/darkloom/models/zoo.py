"""Models known by name: pretrained ones, fetched when first needed, and our own templates."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import msgspec
import platformdirs

import darkloom_resources
from darkloom.errors import Cancelled, DarkloomError
from darkloom.files import file_errors, write_bytes
from darkloom.kernels.caches import redirect_cache, writable_cache
from darkloom.models.backbones import classifier_cfg
from darkloom.models.yolox import VARIANTS as YOLOX_VARIANTS
from darkloom.models.yolox import yolox_cfg
from darkloom.progress import OnProgress, unwatched
from darkloom.standalone import IS_STANDALONE

SCRATCH = "scratch"
"""The name of the template, which has no weights and so needs no download."""

HUB = "https://huggingface.co"
FOLDER_VARIABLE = "DARKLOOM_MODELS"
SHIPPED = Path(darkloom_resources.__file__).parent / "models"
SCRATCH_CFG = SHIPPED / "scratch.cfg"
BUNDLED = SHIPPED / "pretrained"
"""Only the standalone app has this folder."""

_TIMEOUTS_S = (5, 15)  # To connect, and between two pieces of the answer.
_CHUNK_BYTES = 1 << 16


class DownloadError(DarkloomError):
    """A pretrained model is not on this machine and could not be fetched."""


class HubFile(msgspec.Struct, frozen=True):
    """A file on the Hugging Face Hub."""

    repository: str
    revision: str
    name: str
    bytes: int
    sha256: str
    converter: str = ""
    """A key of `BACKBONES`, if it is turned into a Darknet file."""


class ZooFile(msgspec.Struct, frozen=True):
    url: str
    bytes: int
    sha256: str
    source: HubFile | None = None
    """What this file is converted from, if it cannot be downloaded as it is."""


class Design(msgspec.Struct, frozen=True, kw_only=True):
    """What training knows of a model before any download. The index explains the numbers."""

    task: str = "detect"
    weights: str = ""
    about: str = ""
    side: int = 320
    stride: int = 16
    work: float = 1.0
    rate: float = 0.003
    frozen_layers: int = 0
    muon: bool = False


class ZooModel(Design, frozen=True, kw_only=True):
    """A detector that is ready for use. `fetch` finds its files by these names."""

    cfg: str
    names: str

    @property
    def is_converted(self) -> bool:
        return self.weights.endswith(".onnx")


class Index(msgspec.Struct, frozen=True):
    models: dict[str, ZooModel]
    files: dict[str, ZooFile]
    templates: dict[str, Design] = {}
    """Our own cfgs, which are of no use until they are trained."""
    transformers: dict[str, HubFile] = {}


@cache
def index() -> Index:
    return msgspec.toml.decode((SHIPPED / "zoo.toml").read_bytes(), type=Index)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("darkloom", appauthor=False) / "models"


def download_folder() -> Path:
    return writable_cache(cache_folder(), "models") or cache_folder()


def designs() -> dict[str, Design]:
    """All that can be trained by name."""
    return {**index().models, **index().templates}


def design(name: str) -> Design | None:
    return designs().get(name.lower())


def template_cfg(name: str) -> Path:
    """One that is not shipped is made from its table of layers."""
    if (shipped := SHIPPED / f"{name}.cfg").is_file():
        return shipped
    path, entry = download_folder() / f"{name}.cfg", designs()[name]
    if name in YOLOX_VARIANTS:
        text = yolox_cfg(name, entry.side)
    else:
        text = classifier_cfg(name, (entry.side, entry.side), 2, hypercolumn=bool(entry.weights))
    if not path.is_file() or path.read_bytes() != text.encode():
        with file_errors(path, "written"):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, text.encode())
    return path


def download_bytes(model: str) -> int:
    """How much must be downloaded to train this model: 0 if it is all on this machine."""
    entry = designs()[model.lower()]
    names = [entry.weights, entry.cfg if isinstance(entry, ZooModel) else ""]
    missing = (index().files[name] for name in names if name and not _has(name))
    return sum((file.source or file).bytes for file in missing)


def is_at_hand(name: str) -> bool:
    """Whether a model's file, or all that a model needs to train, is on this machine."""
    return not download_bytes(name) if design(name) else _has(name)


def may_be_chosen(model: str) -> bool:
    """Unless it is asked to, the standalone app uses no network."""
    return not IS_STANDALONE or is_at_hand(model)


def own_copies(name: str) -> list[Path]:
    """The files of this name in the user's folder, whatever they hold."""
    own_folder = os.environ.get(FOLDER_VARIABLE)
    return sorted(_files_named(name, Path(own_folder).expanduser())) if own_folder else []


def _has(name: str) -> bool:
    if name not in index().files or (name.endswith(".onnx") and own_copies(name)):
        return True
    return bool(_find(name, []))


def _find(name: str, remarks: list[str]) -> Path | None:
    file = index().files[name]
    if own_folder := os.environ.get(FOLDER_VARIABLE):
        for path in own_copies(name):
            if _is_intact(path, file):
                return path
            remarks.append(f"{path} is damaged or another version, so it was not used.")
        remarks.append(f"It is not in {own_folder}, which {FOLDER_VARIABLE} names.")
    kept = (it / name for it in dict.fromkeys((BUNDLED, cache_folder(), download_folder())))
    return next((path for path in kept if _is_intact(path, file)), None)


def fetch(name: str, on_progress: OnProgress = unwatched) -> Path:
    """A model's file: from the user's folder, else the app or the cache, else the network."""
    if (file := index().files.get(name)) is None:  # We write it ourselves.
        return template_cfg(name.removesuffix(".cfg")) if name.endswith(".cfg") else SHIPPED / name
    remarks: list[str] = []
    if path := _find(name, remarks):
        return path
    try:
        return _download(name, file, on_progress)
    except (OSError, ValueError) as error:
        raise _download_error(name, file.url, error, remarks) from error


def own_hub_file(file: HubFile) -> Path | None:
    """In the user's folder, under the name that it has on the Hub."""
    return next((path for path in own_copies(file.name) if _is_intact(path, file)), None)


def fetch_hub_file(file: HubFile, on_progress: OnProgress = unwatched) -> Path:
    try:
        return own_hub_file(file) or _from_hub(file, on_progress)
    except (OSError, ValueError) as error:
        raise _download_error(f"{file.name} of {file.repository}", HUB, error, []) from error


def _download_error(
    name: str, url: str, error: OSError | ValueError, remarks: list[str]
) -> DownloadError:
    problem = f"Could not download {name}: {_cause(error, url)}."
    advice = f"To work offline, put it in a folder and name that in {FOLDER_VARIABLE}."
    return DownloadError(" ".join([problem, *remarks[:1], advice]))


def _files_named(name: str, folder: Path) -> Iterator[Path]:
    visited: set[Path] = set()
    for here, folders, files in os.walk(folder, followlinks=True):
        if Path(here).resolve() in visited:
            folders.clear()
        visited.add(Path(here).resolve())
        yield from (Path(here, file) for file in files if file.lower() == name)


def _is_intact(path: Path, file: ZooFile | HubFile) -> bool:
    try:
        size = path.stat().st_size
        if size == file.bytes:
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256
        # Git on Windows checks text out with CRLF, which changes no meaning.
        if path.suffix.lower() in (".cfg", ".names") and 0 < size < 2 * file.bytes:
            text = path.read_bytes().replace(b"\r\n", b"\n")
            return hashlib.sha256(text).hexdigest() == file.sha256
    except OSError:
        pass
    return False


def _download(name: str, file: ZooFile, on_progress: OnProgress) -> Path:
    folder = download_folder()
    folder.mkdir(parents=True, exist_ok=True)  # If it cannot be, nothing is fetched in vain.
    if file.source:
        return _convert(file.source, folder / name, on_progress)
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    meter = _Meter(f"Downloading {name}", file.bytes, on_progress)
    meter.update(0)
    downloader = pooch.HTTPDownloader(meter, _CHUNK_BYTES, timeout=_TIMEOUTS_S)
    pooch.retrieve(file.url, f"sha256:{file.sha256}", name, folder, downloader=downloader)
    return folder / name


def _from_hub(file: HubFile, on_progress: OnProgress) -> Path:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    folder = None
    if not try_to_load_from_cache(file.repository, file.name, revision=file.revision):
        folder = writable_cache(Path(constants.HF_HUB_CACHE), "huggingface")
        redirect_cache("HF_XET_CACHE", Path(constants.HF_XET_CACHE), "xet")
    meter = _Meter(f"Downloading {file.repository}", file.bytes, on_progress)
    meter.update(0)
    bar = cast(Any, lambda **_: nullcontext(meter))
    try:
        path = hf_hub_download(
            file.repository, file.name, revision=file.revision, cache_dir=folder, tqdm_class=bar
        )
    except (Cancelled, OSError):
        raise
    except Exception as error:  # Its transports have errors of their own, which vary by version.
        raise ConnectionError from error
    if not _is_intact(Path(path), file):
        raise ValueError("It has another hash.")
    return Path(path)


def _convert(source: HubFile, weights: Path, on_progress: OnProgress) -> Path:
    from darkloom.models.timm_weights import convert_backbone

    convert_backbone(source.converter, _from_hub(source, on_progress), weights)
    return weights


def _cause(error: OSError | ValueError, url: str) -> str:
    host = urlsplit(url).hostname
    if not isinstance(error, OSError):
        return f"what {host} sent is not the expected file"
    if (response := getattr(error, "response", None)) is not None:
        return f"{host} answered with status {response.status_code}"
    if error.strerror:
        return f"{download_folder()} cannot be written ({error.strerror})"
    return f"there is no working connection to {host}"


@dataclass
class _Meter:
    """The part of a tqdm bar that pooch and the Hub's client call."""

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
