"""chart.png. Its axes lie where Darknet's do, so that `-chart` can go on with either's picture."""

from pathlib import Path

import cv2
import numpy as np

from darkloom.errors import FileError
from darkloom.files import write_bytes
from darkloom.vision.pictures import encode_picture, read_picture

SIDE, MARGIN = 1000, 60
LOSS_COLOUR, SCORE_COLOUR = (178, 114, 0), (0, 94, 213)
_PLOT = SIDE - MARGIN
_INK, _GRID, _PAPER = (40, 40, 40), (224, 224, 224), (255, 255, 255)
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.5

Point = tuple[int, int]
Colour = tuple[int, int, int]


class LossChart:
    def __init__(self, last_iteration: int, top_loss: float, earlier: Path | None) -> None:
        self._last_iteration, self._top_loss = max(last_iteration, 1), top_loss
        self._ends: dict[Colour, Point] = {}
        self._labelled_x = -SIDE
        self._loss_caption = self._score_caption = ""
        if earlier is None:
            self._picture = np.full((SIDE, SIDE, 3), _PAPER, np.uint8)
            self._draw_axes()
            return
        self._picture = read_picture(earlier)
        if self._picture.shape[:2] != (SIDE, SIDE):
            raise FileError(earlier, f"is not a training chart, which is {SIDE}x{SIDE} pixels.")

    def add_loss(self, iteration: int, loss: float) -> None:
        self._extend(iteration, loss / self._top_loss, LOSS_COLOUR, 1)
        self._loss_caption = f"average loss {loss:.4f} at iteration {iteration}"

    def add_score(self, iteration: int, name: str, score: float, best: float) -> None:
        x, y = self._extend(iteration, score, SCORE_COLOUR, 2)
        cv2.circle(self._picture, (x, y), 3, SCORE_COLOUR, cv2.FILLED, cv2.LINE_AA)
        if x - self._labelled_x >= 45:
            self._write(f"{score:.0%}", (x, y + 20 if y < 30 else y - 10), SCORE_COLOUR, 0.5)
            self._labelled_x = x
        self._score_caption = f"{name} {score:.1%}, best {best:.1%}"

    def save(self, base: str) -> None:
        self._picture[_PLOT + 24 :] = _PAPER
        self._write(self._loss_caption, (MARGIN, SIDE - 14), LOSS_COLOUR, 0)
        self._write(self._score_caption, (SIDE - 10, SIDE - 14), SCORE_COLOUR, 1)
        data = encode_picture(self._picture, ".png")
        for name in ("chart.png", f"chart_{base}.png"):
            write_bytes(Path(name), data)

    def _extend(self, iteration: int, height: float, colour: Colour, width: int) -> Point:
        x = MARGIN + round(_PLOT * iteration / self._last_iteration)
        end = min(x, SIDE - 1), round(_PLOT * (1 - min(max(height, 0), 1)))
        cv2.line(self._picture, self._ends.get(colour, end), end, colour, width, cv2.LINE_AA)
        self._ends[colour] = end
        return end

    def _draw_axes(self) -> None:
        for tenth in range(11):
            x, y = MARGIN + _PLOT * tenth // 10, _PLOT - _PLOT * tenth // 10
            colour = _GRID if tenth else _INK
            cv2.line(self._picture, (x, 0), (x, _PLOT - 1), colour)
            cv2.line(self._picture, (MARGIN + 1, y), (SIDE, y), colour)
            self._write(f"{self._last_iteration * tenth / 10:.10g}", (x, _PLOT + 18), _INK, 0.5)
            loss = f"{self._top_loss * tenth / 10:g}"
            self._write(loss, (MARGIN - 8, max(y + 5, 14)), LOSS_COLOUR, 1)

    def _write(self, text: str, at: Point, colour: Colour, share_before: float) -> None:
        (width, _), _ = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
        left = min(round(at[0] - width * share_before), SIDE - width - 2)
        cv2.putText(self._picture, text, (left, at[1]), _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)
