"""Darknet weights for the zoo's models whose makers publish ONNX files, made when first needed.

A file in the user's own folder may have any hash, since each conversion is checked.
"""

import hashlib
from pathlib import Path
from typing import NamedTuple

from darkloom.errors import FileError
from darkloom.files import file_errors, make_folder, read_bytes
from darkloom.models import zoo
from darkloom.progress import OnProgress, unwatched

MOST_MB = 100


class Converted(NamedTuple):
    weights: Path
    source: str
    """Which file they were made from, for a person."""


def converted(model: zoo.ZooModel, on_progress: OnProgress = unwatched) -> Converted:
    """Raises `DownloadError` if no file can be had that passes the check."""
    refusals = []
    for path in zoo.own_copies(model.weights):
        try:
            return _converted(model, path, on_progress)
        except FileError as refusal:
            refusals.append(str(refusal))
    try:
        return _converted(model, zoo.fetch(model.weights, on_progress), on_progress)
    except FileError as error:
        raise zoo.DownloadError(str(error)) from error
    except zoo.DownloadError as error:
        if not refusals:
            raise
        problem = f"{refusals[0]} The makers' file could not be downloaded."
        raise zoo.DownloadError(problem) from error


def _converted(model: zoo.ZooModel, source: Path, on_progress: OnProgress) -> Converted:
    content, cfg = read_bytes(source, MOST_MB), zoo.fetch(model.cfg)
    digest = hashlib.sha256(content).hexdigest()
    with file_errors(cfg, "read"):  # A later version may lay the same weights out otherwise.
        key = hashlib.sha256(digest.encode() + cfg.read_bytes()).hexdigest()[:12]
    weights = zoo.download_folder() / f"{cfg.stem}-{key}.weights"
    if not weights.is_file():
        on_progress(f"Converting {source.name}", 0, 0)
        from darkloom.models.yolox_weights import convert_yolox

        make_folder(weights.parent)
        convert_yolox(source, content, cfg, weights)
    whose = "the makers' file" if digest == zoo.index().files[model.weights].sha256 else source
    return Converted(weights, f"{whose}, SHA-256 {digest}")
