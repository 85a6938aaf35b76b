"""The geometry of dragging a box: where it can be held, and where it ends up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QPointF, QRectF, Qt

from darkloom_app.widgets.boxes import Figure

REACH = 7
"""How near to a handle the pointer must be, in screen pixels."""


@dataclass(frozen=True)
class Grip:
    """Which sides follow the pointer: -1 is left or top, 1 is right or bottom, 0 is neither."""

    x: int
    y: int

    def on(self, rect: QRectF) -> QPointF:
        return rect.center() + QPointF(self.x * rect.width() / 2, self.y * rect.height() / 2)

    @property
    def cursor(self) -> Qt.CursorShape:
        shape = Qt.CursorShape
        if self.x and self.y:
            return shape.SizeFDiagCursor if self.x == self.y else shape.SizeBDiagCursor
        if self.x or self.y:
            return shape.SizeHorCursor if self.x else shape.SizeVerCursor
        return shape.SizeAllCursor

    def dragged(self, rect: QRectF, by: QPointF, bounds: QRectF) -> QRectF:
        """A whole box stops at the picture's edge. A side may cross the opposite side."""
        if self == BODY:
            dx = min(max(by.x(), bounds.left() - rect.left()), bounds.right() - rect.right())
            dy = min(max(by.y(), bounds.top() - rect.top()), bounds.bottom() - rect.bottom())
            return rect.translated(dx, dy)
        left, top = by.x() * (self.x < 0), by.y() * (self.y < 0)
        right, bottom = by.x() * (self.x > 0), by.y() * (self.y > 0)
        return rect.adjusted(left, top, right, bottom).normalized().intersected(bounds)


BODY = Grip(0, 0)
CORNERS = (Grip(-1, -1), Grip(1, -1), Grip(1, 1), Grip(-1, 1))
SIDES = (Grip(0, -1), Grip(1, 0), Grip(0, 1), Grip(-1, 0))


def handles(on_screen: QRectF) -> tuple[Grip, ...]:
    """A small box has only its corners, to leave somewhere to move it by."""
    roomy = min(on_screen.width(), on_screen.height()) >= 5 * REACH
    return CORNERS + SIDES if roomy else CORNERS


def handle_at(on_screen: QRectF, pointer: QPointF) -> Grip | None:
    def distance(grip: Grip) -> float:
        offset = grip.on(on_screen) - pointer
        return max(abs(offset.x()), abs(offset.y()))

    nearest = min(handles(on_screen), key=distance)
    return nearest if distance(nearest) <= min(REACH, distance(BODY)) else None


def grip_within(on_screen: QRectF, pointer: QPointF) -> Grip:
    """From inside, a box is held by any side that is near, so resizing needs no click first."""

    def side(low: float, at: float, high: float) -> int:
        reach = min(REACH, (high - low) / 5)
        return (high - at <= reach) - (at - low <= reach)

    return Grip(
        side(on_screen.left(), pointer.x(), on_screen.right()),
        side(on_screen.top(), pointer.y(), on_screen.bottom()),
    )


def dragged(shapes: Sequence[Figure], grip: Grip, by: QPointF, bounds: QRectF) -> list[Figure]:
    """Several boxes move as one, and all stop when the first meets the picture's edge."""
    if len(shapes) == 1:
        return [replace(shapes[0], rect=grip.dragged(shapes[0].rect, by, bounds))]
    hull = QRectF()
    for shape in shapes:
        hull |= shape.rect
    by = BODY.dragged(hull, by, bounds).topLeft() - hull.topLeft()
    return [Figure(s.key, s.rect.translated(by), s.colour, s.caption, s.dashed) for s in shapes]
