"""`detector map`: mean average precision by PASCAL VOC's rules, as Darknet reports it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_commands.arguments import Count, Fraction
from darkloom.darknet_commands.box_labels import Labelled, read_boxes, read_labelled
from darkloom.darknet_commands.data_file import DataFile, read_list
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.finder import Finder, Search, ranked
from darkloom.darknet_commands.host import Host, say, tell
from darkloom.errors import DarkloomError
from darkloom.evaluation.average_precision import SCORING_THRESHOLD, average_precision
from darkloom.evaluation.matching import Outcome
from darkloom.inference.decoding import Candidates
from darkloom.vision.boxes import corners_around, pairwise_iou
from darkloom.wording import counted

_MOST_POINTS = 100_000
_MATCH = np.dtype([("class", np.int32), ("score", np.float32), ("iou", np.float32)])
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
    validation = ValidationSet.read(settings, len(finder.names), Faults())
    validation.report(finder, thresh, iou_thresh, points)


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
                sizes = f"lists {counted(len(twins), 'picture')}, but valid lists {len(listed):,}"
                raise data.error("difficult", f"difficult {sizes}. They go line by line.")
            for picture, twin in zip(listed, twins, strict=True):
                difficult[picture.path] = read_boxes(twin.path, classes, faults)
        return cls(read_labelled(listed, classes, faults), difficult, faults)

    def report(self, finder: Finder, threshold: float, least_iou: float, points: int = 0) -> float:
        """Prints the scores, and returns the mean."""
        say("\n calculation mAP (mean average precision)...")
        start = time.monotonic()
        matches = np.concatenate([np.empty(0, _MATCH), *self._matches(finder, least_iou)])
        matches = matches[np.argsort(-matches["score"], kind="stable")]
        labels = np.concatenate([picture.boxes[:, 4] for picture in self.pictures])
        objects = np.bincount(labels.astype(int), minlength=len(finder.names)).tolist()
        say(f"\n detections_count = {len(matches)}, unique_truth_count = {len(labels)}  ")
        mean = 0.0
        for class_id, name in enumerate(finder.names):
            own = matches[matches["class"] == class_id]
            outcomes = np.where(own["iou"] > 0, Outcome.HIT, Outcome.FALSE_ALARM).astype(np.int8)
            ap = average_precision(outcomes, objects[class_id], points) if objects[class_id] else 0
            counts = "(TP = {}, FP = {})".format(*_counts(own[own["score"] > threshold]))
            say(f"class_id = {class_id}, name = {name}, ap = {ap:.2%}   \t {counts} ")
            mean += ap / len(finder.names)
        _say_totals(matches[matches["score"] > threshold], len(labels), threshold)
        used = f"{points} Recall-points" if points else "Area-Under-Curve for each unique Recall"
        say(f"\n IoU threshold = {least_iou * 100:2.0f} %, used {used} ")
        say(f" mean average precision (mAP@{least_iou:.2f}) = {mean:f}, or {mean * 100:.2f} % ")
        tell(f"Total Detection Time: {time.monotonic() - start:.0f} Seconds")
        return mean

    def _matches(self, finder: Finder, least_iou: float) -> Iterator[NDArray[np.void]]:
        """The objects of a picture that cannot be read count as missed."""
        finder.network.reset_state()
        for path, boxes in self.pictures:
            if (picture := self.faults.read_picture(path)) is not None:
                found = finder.find(picture, SCORING_THRESHOLD, Search(hier=0))
                yield _match(found, boxes, self.difficult.get(path, boxes[:0]), least_iou)


def _match(
    found: Candidates, truth: NDArray[np.float64], difficult: NDArray[np.float64], least_iou: float
) -> NDArray[np.void]:
    """Each detection tries only the object that it overlaps most, and the best score gets it."""
    rows, classes, scores = ranked(found)

    def overlaps(objects: NDArray[np.float64]) -> NDArray[np.float64]:
        """With a first column of zeros, for a detection that fits no object."""
        iou = pairwise_iou(corners_around(found.boxes[rows]), corners_around(objects))
        fits = (iou > least_iou) & (classes[:, None] == objects[:, 4])
        return np.pad(iou * fits, [(0, 0), (1, 0)])

    matches, fit = np.zeros(len(rows), _MATCH), overlaps(truth)
    matches["class"], matches["score"] = classes, scores
    _, first = np.unique(fit.argmax(axis=1), return_index=True)
    matches["iou"][first] = fit[first].max(axis=1)
    return matches[fit.any(axis=1) | ~overlaps(difficult).any(axis=1)]


def _counts(matches: NDArray[np.void]) -> tuple[int, int]:
    hits = int(np.count_nonzero(matches["iou"]))
    return hits, len(matches) - hits


def _say_totals(confident: NDArray[np.void], objects: int, threshold: float) -> None:
    hits, false_alarms = _counts(confident)
    detections, start = max(len(confident), 1), f" for conf_thresh = {threshold:.2f},"
    f1 = 2 * hits / (len(confident) + objects)
    rates = f"precision = {hits / detections:.2f}, recall = {hits / objects:.2f}"
    say(f"\n{start} {rates}, F1-score = {f1:.2f} ")
    iou = f"average IoU = {confident['iou'].sum() / detections * 100:.2f} %"
    say(f"{start} TP = {hits}, FP = {false_alarms}, FN = {objects - hits}, {iou} ")
