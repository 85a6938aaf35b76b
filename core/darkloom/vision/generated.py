"""Recognising what tools leave beside a dataset: runs, predictions, caches and environments.

A name alone is no evidence, since a folder called `runs` may well hold pictures of athletes.
"""

import os
import re
import struct
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

YOLO_RUN = "YOLO’s output"
DRAWN = "pictures drawn by darkloom detect"
PROJECT = "a Darkloom project"
PROJECT_FILE = "darkloom.db"

_TASKS = ("detect", "segment", "pose", "obb", "track", "classify", "predict-seg", "predict-cls")
_MODES = ("train", "val", "test", "predict", "train-seg", "val-seg")
_RUN_NAME = re.compile(r"(predict|track|val|train|exp)-?\d*")
_THUMBNAILS = re.compile(r"_?(thumb(nail)?s?|previews?)", re.IGNORECASE)
_DARKNET_OUTPUT = re.compile(r"chart(_.+)?\.png|predictions\.(jpg|png)|aug_\d+_\d+_.+\.jpg")
_LABEL_CACHE = re.compile(r"(.+)\.cache(3|\.npy)?")
_COLOUR_ARRAY = re.compile(rb"'\|u1'.*\(\d+, \d+, 3\)")
_DARKNET_INPUTS = (".cfg", ".data", ".weights")
_DRAWN_MARK = b"Software\0Darkloom detect --draw"
_FILES_TO_PROBE = 20


def generated_folder(folder: Path, folders: Collection[str], files: Collection[str]) -> str | None:
    """What a folder with these contents is, if a tool made all of it."""
    name = folder.name
    if PROJECT_FILE in files:
        return PROJECT
    if "pyvenv.cfg" in files or "conda-meta" in folders or name == "site-packages":
        return "a Python environment"
    if name == "node_modules":
        return "npm’s packages"
    if name == "darkmark_image_cache":
        return "DarkMark’s cache"
    if name == "labels" and "32_0.png" in files and "126_7.png" in files:
        return "Darknet’s letters"
    if "CACHEDIR.TAG" in files:
        return "a cache"
    if name == "wandb" and any(re.match(r"(offline-|dry)?run-\d{8}_", it) for it in folders):
        return "Weights & Biases’ logs"
    if "meta.yaml" in files and "artifacts" in folders:
        return "MLflow’s logs"
    if name == "vis_data" and "scalars.json" in files:
        return "MMDetection’s logs"
    if "label_viz.png" in files and "label.png" in files:
        return "LabelMe’s previews"
    if _THUMBNAILS.fullmatch(name) and not folders and _are_thumbnails(folder, files):
        return "thumbnails"
    return YOLO_RUN if is_yolo_run(folder, {*folders, *files}) else None


def generated_files(folder: Path, folders: Collection[str], files: list[str]) -> dict[str, str]:
    """Those that a tool put among other files, each with what it is."""
    found = dict.fromkeys(_yolo_caches(folder, folders, files), "YOLO’s cache")
    if suspects := list(filter(_DARKNET_OUTPUT.fullmatch, files)):
        around = [*files, *(it for name in ("cfg", "backup") for it in names_in(folder / name))]
        if any(name.endswith(_DARKNET_INPUTS) for name in around):
            unlabelled = (name for name in suspects if not _has_label_file(folder / name))
            found |= dict.fromkeys(unlabelled, "Darknet’s output")
    return found | dict.fromkeys(_drawn(folder, files), DRAWN)


def is_yolo_run(folder: Path, names: Collection[str]) -> bool:
    """Whether Ultralytics or YOLOv5 made a folder that holds `names`, to train or to predict."""
    if "images" in names or "data.yaml" in names:
        return False
    if _is_training_run(folder, names):
        return True
    task, is_in_runs = folder.parent.name, folder.parent.parent.name == "runs"
    is_run_like = "labels" in names or _RUN_NAME.fullmatch(folder.name)
    if is_in_runs and (task in ("detect", "segment", "obb") or (task in _TASKS and is_run_like)):
        return True
    if (task, folder.name) == ("inference", "output"):  # Of YOLOv5's first versions, and its forks.
        return "images" in names_in(folder.parent)
    if is_in_runs and task in _MODES and re.fullmatch(r"exp\d*", folder.name):
        return True
    if not re.fullmatch(r"predict-?\d*", folder.name):
        return False
    others = (folder.parent / name for name in names_in(folder.parent) if _RUN_NAME.fullmatch(name))
    return "labels" in names or any(_is_training_run(it, names_in(it)) for it in others)


def _is_training_run(folder: Path, names: Collection[str]) -> bool:
    if "args.yaml" in names and re.search(rb"(?m)^task: ", start_of(folder / "args.yaml")):
        return True
    pairs = (
        ("opt.yaml", "hyp.yaml"),
        ("val_batch0_labels.jpg", "val_batch0_pred.jpg"),
        ("test_batch0_labels.jpg", "test_batch0_pred.jpg"),
        *(("confusion_matrix.png", f"{kind}PR_curve.png") for kind in ("", "Box")),
        *(("train_batch0.jpg", other) for other in ("args.yaml", "results.csv", "results.png")),
    )
    is_tidy = not any(name in names for name in ("train", "val", "valid"))
    return is_tidy and any(first in names and second in names for first, second in pairs)


def _yolo_caches(folder: Path, folders: Collection[str], files: list[str]) -> list[str]:
    """That of a split's labels, and with `cache=disk` an array beside each picture."""
    lists = (match for name in files if (match := _LABEL_CACHE.fullmatch(name)))
    found = [it[0] for it in lists if it[1] in folders or f"{it[1]}.txt" in files]
    if arrays := [name for name in files if name.endswith(".npy")]:
        stems = {name.rpartition(".")[0] for name in files if not name.endswith(".npy")}
        arrays = [name for name in arrays if name.removesuffix(".npy") in stems]
    is_cache = arrays and _COLOUR_ARRAY.search(start_of(folder / min(arrays), 128))
    return found + arrays if is_cache else found


def _has_label_file(picture: Path) -> bool:
    return any(picture.with_suffix(suffix).exists() for suffix in (".txt", ".xml", ".json"))


def _are_thumbnails(folder: Path, files: Collection[str]) -> bool:
    """Each is a far smaller namesake of a file in the folder above, or in one next to it."""
    small = sorted(name for name in files if name[0] != "." and name != "Thumbs.db")
    homes = (folder.parent / name for name in ("", *names_in(folder.parent)) if name != folder.name)
    for home in homes if small else ():
        originals = {_first_word(name): home / name for name in _in_order_of_size(home, small)}
        pairs = [(folder / n, originals.get(_first_word(n))) for n in small[:_FILES_TO_PROBE]]
        if all(original and 3 * _size(it) < _size(original) for it, original in pairs):
            return True
    return False


def _in_order_of_size(home: Path, namesakes: list[str]) -> list[str]:
    wanted = set(map(_first_word, namesakes[:_FILES_TO_PROBE]))
    found = [name for name in names_in(home) if _first_word(name) in wanted]
    return sorted(found, key=lambda name: _size(home / name))


def _first_word(name: str) -> str:
    return name.partition(".")[0]


def marked_as_drawn(picture: bytes) -> bytes:
    """A JPEG or PNG file with a comment by which an import knows to leave it out."""
    if picture.startswith(b"\x89PNG"):
        chunk, after_header = b"tEXt" + _DRAWN_MARK, 33
        chunk = struct.pack(">I", len(_DRAWN_MARK)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    else:
        chunk = b"\xff\xfe" + struct.pack(">H", len(_DRAWN_MARK) + 2) + _DRAWN_MARK
        after_header = 4 + int.from_bytes(picture[4:6])
    return picture[:after_header] + chunk + picture[after_header:]


def _drawn(folder: Path, files: list[str]) -> list[str]:
    """All are opened only if one of a few is drawn, as a folder may hold 100,000."""

    def is_drawn(name: str) -> bool:
        return _DRAWN_MARK in start_of(folder / name, 128)

    names = [name for name in files if name.lower().endswith((".jpg", ".jpeg", ".png"))]
    converted = next((name for name in names if name.count(".") > 1), None)
    probes = {min(names), max(names), converted or min(names)} if names else set()
    return list(filter(is_drawn, names)) if any(map(is_drawn, probes)) else []


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - far faster
    except OSError:
        return []


def start_of(file: Path, size: int = 4096) -> bytes:
    with suppress(OSError):
        if file.is_file():  # Opening a pipe would wait for ever.
            with file.open("rb") as opened:
                return opened.read(size)
    return b""


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0
