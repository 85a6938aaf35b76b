"""Pictures with their detections drawn in."""

from collections.abc import Sequence

from darkloom.inference.detection import Detection
from darkloom.inference.prediction import Prediction
from darkloom.vision.boxes import Box
from darkloom.vision.drawing import Mark, draw_marks
from darkloom.vision.palette import class_rgb
from darkloom.vision.pictures import Pixels


def draw_detections(picture: Pixels, detections: Sequence[Detection]) -> Pixels:
    """A copy of the picture, with a box and a caption for each detection."""
    drawn = picture.copy()
    draw_marks(drawn, [mark_of(detection) for detection in detections])
    return drawn


def marks_of(prediction: Prediction) -> list[Mark]:
    ids = [0] * len(prediction) if prediction.track_id is None else prediction.track_id.tolist()
    return list(map(mark_of, prediction.detections(), ids))


def mark_of(detection: Detection, track_id: int = 0) -> Mark:
    name = f"{detection.label} #{track_id}" if track_id else detection.label
    caption, class_id = f"{name} {detection.score:.0%}", detection.class_id
    return Mark(Box(*detection.xyxy), class_rgb(class_id), caption, class_id)
