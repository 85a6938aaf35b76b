"""Pictures with their predictions drawn in."""

from darkloom.inference.prediction import Prediction
from darkloom.vision.drawing import Mark, draw_caption, draw_marks
from darkloom.vision.palette import class_rgb
from darkloom.vision.pictures import Pixels
from darkloom.vision.shapes import outline_of


def draw_prediction(picture: Pixels, prediction: Prediction) -> Pixels:
    """A copy of the picture. Rows without a box are listed in its top left corner."""
    drawn, top = picture.copy(), 0
    draw_marks(drawn, marks_of(prediction))
    if prediction.xyxy is None:
        for caption, id in zip(_captions(prediction), prediction.class_id.tolist(), strict=True):
            top += draw_caption(drawn, caption, (0, top), class_rgb(id), id)
    return drawn


def marks_of(prediction: Prediction) -> list[Mark]:
    """One for each box, with its outline if it has one."""
    ids, captions = prediction.class_id.tolist(), _captions(prediction)
    outlines = map(outline_of, prediction.shapes)
    return list(map(Mark, prediction.boxes, map(class_rgb, ids), captions, ids, outlines))


def _captions(prediction: Prediction) -> list[str]:
    ids = [0] * len(prediction) if prediction.track_id is None else prediction.track_id.tolist()
    rows = zip(prediction.labels, ids, prediction.score.tolist(), strict=True)
    return [f"{label}{f' #{id}' if id else ''} {score:.0%}" for label, id, score in rows]
