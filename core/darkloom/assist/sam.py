"""Segment Anything (SAM 2.1): encode a view of a picture once, then ask it for any object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from darkloom.assist.kernel_ridge import Floats
from darkloom.models import transformers
from darkloom.models.onnx_sessions import open_session
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.boxes import Box, View
from darkloom.vision.pictures import Pixels, resize

QUICK_SIDE, FULL_SIDE = 512, 768
"""It was trained at 1024, which takes twice as long as 768 and was no better on the suite."""
_CORNER_KINDS, _PADDING_KIND = (2, 3), 4


class Click(NamedTuple):
    x: float
    y: float
    is_inside: bool = True


@dataclass(frozen=True, eq=False)
class Encoding:
    view: View
    maps: dict[str, Floats]

    def fractions(self, points: Sequence[tuple[float, float]]) -> Floats:
        """The view is stretched to a square, and not padded."""
        left, top, right, bottom = self.view
        offsets = np.array(points) - (left, top)
        return np.asarray(offsets / (right - left, bottom - top), np.float32)


class Sam:
    """Several threads may share one."""

    def __init__(self, on_progress: OnProgress = unwatched) -> None:
        files = transformers.graph_files(transformers.SAM, on_progress)
        self._encoder, self._decoder, self._placer = map(open_session, files)
        self._places = cache(self._places_of)

    def encode(self, picture: Pixels, view: View | None = None, side: int = FULL_SIDE) -> Encoding:
        left, top, right, bottom = view = view or (0, 0, picture.shape[1], picture.shape[0])
        square = resize(picture[top:bottom, left:right], side, side)
        names = [it.name for it in self._encoder.get_outputs()]
        maps = self._encoder.run(names, {"pictures": square[None]})
        return Encoding(view, dict(zip(names, maps, strict=True)))

    def decode(
        self, encoding: Encoding, clicks: Sequence[Click] = (), box: Box | None = None
    ) -> tuple[Floats, Floats]:
        """Four masks of the view, as logits, and the IoU that the model expects of each."""
        points = [*((box[:2], box[2:]) if box else ()), *(it[:2] for it in clicks), (0, 0)]
        kinds = [*(_CORNER_KINDS if box else ()), *(it.is_inside for it in clicks), _PADDING_KIND]
        prompt = {"points": encoding.fractions(points), "kinds": np.array(kinds, np.int64)}
        places = self._places(len(encoding.maps["coarse"]))
        masks, scores = self._decoder.run(None, encoding.maps | prompt | {"places": places})
        return masks, scores

    def _places_of(self, cells: int) -> Floats:
        centres = (np.arange(cells, dtype=np.float32) + 0.5) / cells
        points = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(1, -1, 2)
        places: Floats = self._placer.run(None, {"points": points})[0]
        return places
