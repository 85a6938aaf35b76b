"""A picture whose boxes can be selected, found under the pointer and zoomed to."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter

from darkloom.vision.boxes import Box, as_corners, pairwise_iou
from darkloom_app.widgets.boxes import Figure, paint_shapes, rect_of
from darkloom_app.widgets.marks import paint_rings
from darkloom_app.widgets.picture_view import PictureView
from darkloom_app.widgets.pyramid import Pyramid

SAME_PLACE_IOU = 0.1
LINE_REACH = 2
"""How far outside an outline it can be hit, in screen pixels."""


class BoxView(PictureView):
    selection_changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.selection: list[Figure] = []
        self._corners = as_corners([])
        self._is_on_a_box = False
        self._layer = QImage()
        self._layer_of: tuple[object, ...] = ()
        self.zoomed.connect(self._leave_box)

    @property
    def selected(self) -> Figure | None:
        """The selection, if it is one box."""
        return self.selection[0] if len(self.selection) == 1 else None

    @property
    def selected_keys(self) -> set[int]:
        return {shape.key for shape in self.selection}

    def select(self, keys: Iterable[int]) -> None:
        wanted = set(keys)
        self.selection = [shape for shape in self.shapes if shape.key in wanted]
        self._layer_of = ()
        self.selection_changed.emit()
        self.update()

    def select_all(self) -> None:
        self.select(shape.key for shape in self.shapes)

    def select_next(self, step: int) -> None:
        """The view follows, closely if it was zoomed to the box before."""
        if self.shapes:
            place = self.shapes.index(self.selection[0]) + step if self.selection else min(step, 0)
            shape = self.shapes[place % len(self.shapes)]
            self.select([shape.key])
            if self._is_on_a_box:
                self._zoom_around(shape.rect)
            elif not self.in_sight.contains(shape.rect):
                self.pan((self.in_sight.center() - shape.rect.center()) * self.zoom)

    def show_picture(self, picture: Pyramid | None) -> None:
        if self._is_on_a_box:  # Where one picture has a box, the next has nothing to see.
            self._is_on_a_box = False
            self.fit()
        super().show_picture(picture)

    def show_shapes(self, shapes: Sequence[Figure]) -> None:
        super().show_shapes(shapes)
        self._corners = as_corners([shape.corners for shape in shapes])
        self.select(self.selected_keys)

    def figure_at(self, at: QPointF) -> Figure | None:
        """The smallest, since a larger one can be reached elsewhere. Holes are see-through."""
        x, y = at.toTuple()
        # A thin outline has little inside to hit, so its line counts too.
        for reach in (0, LINE_REACH / self.zoom):
            near = self.figures_touching(Box(x - reach, y - reach, x + reach, y + reach))
            if under := [figure for figure in near if figure.outline or not reach]:
                return min(under, key=lambda it: (_misses_waiting(it, at), it.shape.area))
        return None

    def figures_touching(self, area: Box) -> list[Figure]:
        corners = self._corners
        meets = ((corners[:, :2] <= area[2:]) & (corners[:, 2:] >= area[:2])).all(axis=1)
        near = (self.shapes[place] for place in np.flatnonzero(meets).tolist())
        point, rect = QPointF(*area.centre), rect_of(area)
        return [
            it
            for it in near
            if not it.outline
            or (it.path.contains(point) if area.is_empty else it.path.intersects(rect))
        ]

    def zoom_to_selection(self) -> None:
        if self.selection:
            corners = as_corners([shape.corners for shape in self.selection])
            self._zoom_around(rect_of((*corners.min(axis=0)[:2], *corners.max(axis=0)[2:])))

    def focus_on(self, place: Box) -> None:
        """Zoom to a place, and select the box that is there, if there is one."""
        overlaps = pairwise_iou(place, self._corners)[0]
        found = overlaps.max(initial=0) >= SAME_PLACE_IOU
        self.select([self.shapes[int(overlaps.argmax())].key] if found else [])
        self._zoom_around(rect_of(place))

    def paint_resting(self, painter: QPainter, moving: Collection[int]) -> None:
        """All boxes but those that are `moving`. They are kept as an image between frames."""
        ratio = self.devicePixelRatioF()
        if (wanted := (self.to_screen, self.size(), ratio, moving)) != self._layer_of:
            self._layer = QImage(self.size() * ratio, QImage.Format.Format_ARGB32_Premultiplied)
            self._layer.setDevicePixelRatio(ratio)
            self._layer.fill(Qt.GlobalColor.transparent)
            with QPainter(self._layer) as layer:
                layer.setFont(self.font())
                resting = [shape for shape in self.shapes if shape.key not in moving]
                if len(self.selection) > 1 and not moving:
                    paint_rings(layer, self.selection, self.to_screen)
                paint_shapes(layer, resting, self.to_screen, None if moving else self.selected)
            self._layer_of = wanted
        painter.drawImage(0, 0, self._layer)

    def _zoom_around(self, rect: QRectF) -> None:
        around = max(rect.width() / 3, rect.height() / 3, 4)
        self.zoom_to(rect.adjusted(-around, -around, around, around))
        self._is_on_a_box = True

    def _leave_box(self) -> None:
        self._is_on_a_box = False


def _misses_waiting(figure: Figure, at: QPointF) -> bool:
    """Boxes overlap far more than the outlines that wait in them."""
    return figure.waiting is not None and not figure.path.contains(at)
