"""Scores of any function that detects, and runs that need no training."""

import shutil
import zlib
from datetime import datetime
from functools import partial
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np

from darkloom import Detection
from darkloom.datasets.records import Dataset
from darkloom.evaluation.pictures import predict_on
from darkloom.evaluation.review import review_pictures
from darkloom.inference.manifest import DEFAULT_THRESHOLD
from darkloom.inference.prediction import Prediction
from darkloom.models.files import RUN_FORMAT
from darkloom.runs.events import Ended, EventWriter, Scored
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.request import RunRequest, Settings
from darkloom.runs.task import task_named
from darkloom.tasks.detect.scoring import DetectionScorer
from darkloom.vision.pictures import encode_picture, read_picture
from support.blocks import CLASSES


def detect_by_colour(pixels, threshold):
    found = []
    for class_id, channel in enumerate((1, 0)):
        left, top, width, height = cv2.boundingRect((pixels[..., channel] > 105).astype(np.uint8))
        box = (left, top, left + width, top + height)
        found.append(Detection(CLASSES[class_id], class_id, 0.9, box))
    return found


def prediction_of(detections, names=CLASSES):
    class_ids = np.array([it.class_id for it in detections], np.intp)
    boxes = np.array([it.xyxy for it in detections], float).reshape(-1, 4)
    return Prediction(names, class_ids, np.array([it.score for it in detections]), boxes)


def class_prediction(scores, names):
    return Prediction(names, np.arange(len(scores)), np.array(scores, float)).best_first()


def detector_of(detect, names=CLASSES):
    def predict(pixels, threshold):
        return prediction_of(detect(pixels, threshold), names)

    return SimpleNamespace(read=read_picture, detect=detect, predict=predict)


def classifier_by_colour(names):
    """It takes the strongest of blue, green and red for its classes, and looks at the left half."""

    def predict(pixels, threshold):
        strengths = pixels.mean(axis=(0, 1))
        return class_prediction(strengths / strengths.sum(), names)

    def heat_map(image, class_id):
        return np.array([[1, 1, 0, 0]], np.float32)

    return SimpleNamespace(read=read_picture, predict=predict, heat_map=heat_map)


def write_tinted(path, channel, strength=200):
    """A noisy picture, unlike any other, in which one of blue, green and red stands out."""
    seed = zlib.crc32("/".join(path.parts[-3:]).encode())
    pixels = np.random.default_rng(seed).integers(0, 40, (6, 8, 3), np.uint8)
    pixels[..., channel] += strength
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_picture(pixels.repeat(8, axis=0).repeat(8, axis=1), ".png"))


def classifier_run(project, names):
    """A finished run without a model, which learnt from the project's train split."""
    run = blank_run(project.runs_folder / "run-001", names, task="classify")
    run.best_weights.touch()
    run.dataset_file.write_bytes(msgspec.json.encode(project.dataset()))
    return run


def score_pictures(detect, pictures, classes):
    scorer, detector = DetectionScorer(classes), detector_of(detect, classes)
    predict = partial(predict_on, predictor=detector, threshold=scorer.lowest_score)
    return review_pictures(scorer, predict, pictures).at(DEFAULT_THRESHOLD).scores


def borrowed_run(project, cfg, names, name="run-001"):
    """A finished run that holds a pretrained model, and that learnt from none of the project."""
    run = blank_run(project.runs_folder / name, names, model_name=cfg.stem)
    shutil.copy(cfg, run.cfg)
    shutil.copy(cfg.with_suffix(".weights"), run.best_weights)
    return run


def scored_run(project, task, map50):
    """The project's next run: a finished one of shapes without a model, which scored this."""
    names = [it.name for it in project.classes()]
    folder = project.runs_folder / f"run-{len(list_runs(project.runs_folder)) + 1:03}"
    run = blank_run(folder, names, task=task)
    run.best_weights.touch()
    scores = msgspec.structs.replace(task_named(task).scorer(names).scores(), map50=map50)
    EventWriter(run.events_file).write(Scored(1, 1.0, scores, True))
    return run


def blank_run(folder, names, model_name="none", task="detect"):
    """A finished run without a model."""
    run = Run(folder)
    run.folder.mkdir(parents=True)
    run.names.write_text("\n".join(names))
    run.dataset_file.write_bytes(msgspec.json.encode(Dataset(tuple(names), ())))
    EventWriter(run.events_file).write(Ended("finished", "Finished."))
    request = RunRequest(
        format=RUN_FORMAT,
        created=datetime.now().astimezone(),
        folder=run.folder.as_posix(),
        model_name=model_name,
        task=task,
        pretrained=None,
        settings=Settings(),
    )
    run.request_file.write_bytes(msgspec.json.encode(request))
    return run
