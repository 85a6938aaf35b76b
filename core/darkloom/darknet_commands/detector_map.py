"""`detector map`: mean average precision by PASCAL VOC's rules, as Darknet reports it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_commands.arguments import Count, Fraction
from darkloom.darknet_commands.box_labels import Labelled, corners, read_boxes, read_labelled
from darkloom.darknet_commands.data_file import DataFile, read_list
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.finder import Finder, Search, ranked
from darkloom.darknet_commands.host import Host, say, tell
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.average_precision import SCORING_THRESHOLD, average_precision
from darkloom.evaluation.matching import Outcome
from darkloom.inference.decoding import Candidates
from darkloom.vision.boxes import pairwise_iou
from darkloom.vision.pictures import read_picture
from darkloom.wording import counted

_MOST_POINTS = 100_000
_JUDGED = np.dtype([("class", np.int32), ("score", np.float32), ("iou", np.float32)])
"""A detection, and its overlap with the object that it found: 0 if it found none."""


def mean_average_precision(
    host: Host,
    data: Path,
    cfg: Path,
    weights: Path,
    *,
    points: Count = 0,
    iou_thresh: Fraction = 0.5,
    thresh: Fraction = 0.25,
) -> None:
    if points == 1 or points > _MOST_POINTS:
        raise DarkloomError(f"-points must be 0, or from 2 to {_MOST_POINTS:,}, not {points}.")
    settings = DataFile(data)
    finder = Finder.load(host, settings.names_file(), cfg, weights)
    ValidationSet.read(settings, len(finder.names), Faults()).report(
        finder, thresh, iou_thresh, points
    )


@dataclass(frozen=True)
class ValidationSet:
    pictures: Sequence[Labelled]
    difficult: dict[Path, NDArray[np.float64]]
    """By picture, the objects that a detector need not find and may."""
    faults: Faults

    @classmethod
    def read(cls, data: DataFile, classes: int, faults: Faults) -> Self:
        listed, difficult = data.pictures("valid"), {}
        if "difficult" in data:
            twins = read_list(data.file("difficult"))
            if len(twins) != len(listed):
                problem = (
                    f"lists {counted(len(twins), 'picture')}, but valid lists {len(listed):,}."
                )
                raise data.error("difficult", f"difficult {problem} They go line by line.")
            for picture, twin in zip(listed, twins, strict=True):
                difficult[picture.path] = read_boxes(twin.path, classes, faults)
        return cls(read_labelled(listed, classes, faults), difficult, faults)

    def report(self, finder: Finder, threshold: float, least_iou: float, points: int = 0) -> float:
        """Prints the scores, and returns the mean."""
        say("\n calculation mAP (mean average precision)...")
        start = time.monotonic()
        judged = np.concatenate([np.empty(0, _JUDGED), *self._judged(finder, least_iou)])
        judged = judged[np.argsort(-judged["score"], kind="stable")]
        labels = np.concatenate([picture.boxes[:, 4] for picture in self.pictures])
        objects = np.bincount(labels.astype(int), minlength=len(finder.names)).tolist()
        say(f"\n detections_count = {len(judged)}, unique_truth_count = {len(labels)}  ")
        mean = 0.0
        for class_id, name in enumerate(finder.names):
            own = judged[judged["class"] == class_id]
            outcomes = np.where(own["iou"] > 0, Outcome.HIT, Outcome.FALSE_ALARM).astype(np.int8)
            ap = average_precision(outcomes, objects[class_id], points) if objects[class_id] else 0
            counts = "(TP = {}, FP = {})".format(*_counts(own[own["score"] > threshold]))
            say(f"class_id = {class_id}, name = {name}, ap = {ap:.2%}   \t {counts} ")
            mean += ap / len(finder.names)
        _say_totals(judged[judged["score"] > threshold], len(labels), threshold)
        used = f"{points} Recall-points" if points else "Area-Under-Curve for each unique Recall"
        say(f"\n IoU threshold = {least_iou * 100:2.0f} %, used {used} ")
        say(f" mean average precision (mAP@{least_iou:.2f}) = {mean:f}, or {mean * 100:.2f} % ")
        tell(f"Total Detection Time: {time.monotonic() - start:.0f} Seconds")
        return mean

    def _judged(self, finder: Finder, least_iou: float) -> Iterator[NDArray[np.void]]:
        """The objects of a picture that cannot be read count as missed."""
        finder.network.reset_state()
        for path, boxes in self.pictures:
            try:
                picture = read_picture(path)
            except FileError as error:
                self.faults.bad_file(error)
                continue
            found = finder.find(picture, SCORING_THRESHOLD, Search(hier=0))
            yield judge(found, boxes, self.difficult.get(path, boxes[:0]), least_iou)


def judge(
    found: Candidates, truth: NDArray[np.float64], difficult: NDArray[np.float64], least_iou: float
) -> NDArray[np.void]:
    """Each detection tries only the object that it overlaps most, and the best score gets it."""
    rows, classes, scores = ranked(found)

    def overlaps(objects: NDArray[np.float64]) -> NDArray[np.float64]:
        """With a first column of zeros, for a detection that fits no object."""
        iou = pairwise_iou(corners(found.boxes[rows]), corners(objects))
        fits = (iou > least_iou) & (classes[:, None] == objects[:, 4])
        return np.pad(iou * fits, [(0, 0), (1, 0)])

    judged, fit = np.zeros(len(rows), _JUDGED), overlaps(truth)
    judged["class"], judged["score"] = classes, scores
    _, first = np.unique(fit.argmax(axis=1), return_index=True)
    judged["iou"][first] = fit[first].max(axis=1)
    return judged[fit.any(axis=1) | ~overlaps(difficult).any(axis=1)]


def _counts(judged: NDArray[np.void]) -> tuple[int, int]:
    hits = int(np.count_nonzero(judged["iou"]))
    return hits, len(judged) - hits


def _say_totals(confident: NDArray[np.void], objects: int, threshold: float) -> None:
    hits, false_alarms = _counts(confident)
    detections, start = max(len(confident), 1), f" for conf_thresh = {threshold:.2f},"
    f1 = 2 * hits / (len(confident) + objects)
    rates = f"precision = {hits / detections:.2f}, recall = {hits / objects:.2f}"
    say(f"\n{start} {rates}, F1-score = {f1:.2f} ")
    iou = f"average IoU = {confident['iou'].sum() / detections * 100:.2f} %"
    say(f"{start} TP = {hits}, FP = {false_alarms}, FN = {objects - hits}, {iou} ")
