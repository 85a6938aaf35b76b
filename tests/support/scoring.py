"""Scores of any function that detects, and runs that need no training."""

import shutil
from datetime import datetime
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np

from darkloom.datasets.records import Dataset
from darkloom.evaluation.review import Sightings, review_pictures
from darkloom.inference.detection import Detection
from darkloom.inference.manifest import DEFAULT_THRESHOLD
from darkloom.models.files import RUN_FORMAT
from darkloom.runs.events import Ended, EventWriter
from darkloom.runs.folder import Run
from darkloom.runs.request import RunRequest, Settings
from darkloom.vision.pictures import read_picture
from support.blocks import CLASSES


def detect_by_colour(pixels, threshold):
    found = []
    for class_id, channel in enumerate((1, 0)):
        left, top, width, height = cv2.boundingRect((pixels[..., channel] > 105).astype(np.uint8))
        box = (left, top, left + width, top + height)
        found.append(Detection(CLASSES[class_id], class_id, 0.9, box))
    return found


def detector_of(detect):
    return SimpleNamespace(read=read_picture, detect=detect)


def review_of(detect, pictures, classes):
    return review_pictures(Sightings(lambda _: detector_of(detect)), classes, pictures, classes)


def score_pictures(detect, pictures, classes):
    return review_of(detect, pictures, classes).at(DEFAULT_THRESHOLD).scores


def borrowed_run(project, cfg, names, name="run-001"):
    """A finished run that holds a pretrained model, and that learnt from none of the project."""
    run = Run(project.runs_folder / name)
    run.folder.mkdir(parents=True)
    shutil.copy(cfg, run.cfg)
    shutil.copy(cfg.with_suffix(".weights"), run.best_weights)
    run.names.write_text("\n".join(names))
    run.dataset_file.write_bytes(msgspec.json.encode(Dataset(tuple(names), ())))
    EventWriter(run.events_file).write(Ended("finished", "Finished."))
    request = RunRequest(
        format=RUN_FORMAT,
        created=datetime.now().astimezone(),
        folder=run.folder.as_posix(),
        model_name=cfg.stem,
        pretrained=None,
        settings=Settings(),
    )
    run.request_file.write_bytes(msgspec.json.encode(request))
    return run
