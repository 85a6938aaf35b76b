"""Freezing a dataset and the user's settings into a new run folder."""

import itertools
import os
import re
import shutil
from datetime import datetime
from pathlib import Path

import msgspec

from darkloom.datasets.records import Dataset, Split
from darkloom.errors import FileError
from darkloom.files import write_bytes, write_text
from darkloom.kernels.devices import open_device
from darkloom.models.files import RUN_FORMAT, find_model, find_starting_point
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.folder import BACKGROUND, Run
from darkloom.runs.lineage import class_numbers, without_leaks
from darkloom.runs.request import Pretrained, Request, Settings

DEFAULT_MODEL = "yolo-fastest-1.1-xl"
QUICK_MODEL = "yolo-fastest-1.1"
QUICK_BELOW_S = 60


def create_run(
    runs_folder: Path,
    dataset: Dataset,
    settings: Settings,
    on_progress: OnProgress = unwatched,
    class_ids: tuple[int, ...] = (),
) -> Run:
    """A run that is ready for a worker. After an error, such as `DownloadError`, there is none."""
    from darkloom.training.recipe import adapt_cfg  # Slow: it loads the engine.

    _check_trainable(dataset)
    open_device(settings.device, settings.threads)  # A wrong name should not leave a failed run.
    if settings.background and not settings.threads:
        settings = msgspec.structs.replace(settings, threads=max(1, (os.cpu_count() or 1) // 2))
    weights: Path | None
    earlier = Run.open(Path(settings.improve)) if settings.improve else None
    classes: tuple[int | None, ...] = ()
    if earlier:
        cfg, weights, _ = find_model(earlier.folder)
        classes = class_numbers(earlier, runs_folder, dataset.classes, class_ids)
        dataset = without_leaks(_frozen(dataset), earlier)
    else:
        model = settings.model or _default_model(settings)
        cfg, weights = find_starting_point(model, settings.weights, on_progress)
        dataset = _frozen(dataset)
    on_progress("Preparing the run", 0, 0)
    cfg_text = adapt_cfg(cfg, len(dataset.classes))
    run = Run(_new_folder(runs_folder, BACKGROUND if settings.background else "run"))
    request = Request(
        format=RUN_FORMAT,
        created=datetime.now().astimezone(),
        folder=run.folder.as_posix(),
        model_name=earlier.request().model_name if earlier else cfg.stem,
        pretrained=Pretrained(str(cfg.resolve()), str(weights.resolve()), classes)
        if weights
        else None,
        settings=settings,
        class_ids=class_ids,
        tiling=earlier.request().tiling if earlier else None,
    )
    try:
        _fill(run, cfg_text, dataset, request)
    except BaseException:
        shutil.rmtree(run.folder, ignore_errors=True)
        raise
    return run


def _fill(run: Run, cfg_text: str, dataset: Dataset, request: Request) -> None:
    try:
        request_json = msgspec.json.format(msgspec.json.encode(request))
        dataset_json = msgspec.json.encode(dataset)
    except UnicodeEncodeError as error:
        raise FileError(error.object, "has a name that is not Unicode. Rename it.") from error
    write_text(run.cfg, cfg_text)
    write_text(run.names, "".join(f"{name}\n" for name in dataset.classes))
    write_bytes(run.dataset_file, dataset_json)
    write_bytes(run.request_file, request_json)  # Last, since this file makes the folder a run.


def _check_trainable(dataset: Dataset) -> None:
    from darkloom.datasets.splits import TooFewLabels  # Slow: it loads OpenCV.

    pictures = dataset.labelled(Split.TRAIN)
    if not any(not label.crowd for picture in pictures for label in picture.annotations):
        raise TooFewLabels("No training picture has a box yet. Label some pictures first.")


def _default_model(settings: Settings) -> str:
    if settings.weights and (cfg := Path(settings.weights).with_suffix(".cfg")).is_file():
        return str(cfg)
    return QUICK_MODEL if settings.seconds < QUICK_BELOW_S else DEFAULT_MODEL


def _frozen(dataset: Dataset) -> Dataset:
    """The labelled pictures, with paths that mean the same from any working folder."""
    pictures = (
        msgspec.structs.replace(picture, file=picture.path.absolute().as_posix())
        for split in Split
        for picture in dataset.labelled(split)
    )
    return Dataset(dataset.classes, tuple(pictures))


def _new_folder(runs_folder: Path, kind: str) -> Path:
    try:
        runs_folder.mkdir(parents=True, exist_ok=True)
        names = (re.fullmatch(kind + r"-([0-9]{1,9})", path.name) for path in runs_folder.iterdir())
        numbers = itertools.count(max((int(name[1]) for name in names if name), default=0) + 1)
        while True:
            folder = runs_folder.resolve() / f"{kind}-{next(numbers):03}"
            try:
                folder.mkdir()
            except FileExistsError:
                continue  # Another window or command took this number just now.
            return folder
    except OSError as error:
        raise FileError(runs_folder, f"cannot be written: {error.strerror}.") from error
