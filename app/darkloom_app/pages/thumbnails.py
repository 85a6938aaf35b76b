"""Thumbnails of a project's pictures with their labels, as a grid or as a strip."""

from collections import defaultdict
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QWheelEvent
from PySide6.QtWidgets import QListView

from darkloom.datasets.records import Split, Status
from darkloom.project.browsing import pictures_with_boxes
from darkloom.project.records import PictureInfo
from darkloom.project.rows import IdArray
from darkloom.vision.masks import simplified
from darkloom.vision.shapes import Polygon
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.pages.gallery import Gallery
from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import path_through, rect_of
from darkloom_app.widgets.cells import PAD, paint_fitted
from darkloom_app.widgets.painting import Align, Elide, paint_chip, write

MOST_BOXES_DRAWN = 200
"""On one thumbnail. More would only paint it over."""
FINEST_DETAIL = 600
"""Of an outline, a thumbnail shows nothing smaller than its width over this."""

STATUS_WORDS = {Status.UNLABELLED: "Unlabelled", Status.SUGGESTED: "To review", Status.DONE: "Done"}
STATUS_TONES = {Status.UNLABELLED: "muted", Status.SUGGESTED: "warning", Status.DONE: "good"}
SPLIT_WORDS = {Split.TRAIN: "Train set", Split.VAL: "Validation set", Split.TEST: "Test set"}


def status_of(picture: PictureInfo) -> tuple[str, str]:
    """A word, and the name of the theme's colour for it."""
    if picture.problem:
        return "Unreadable", "bad"
    if picture.status == Status.DONE and not picture.box_count and picture.class_id is None:
        return "No objects", "good"
    return STATUS_WORDS[picture.status], STATUS_TONES[picture.status]


class _Record(NamedTuple):
    picture: PictureInfo
    file: PictureFile
    boxes: dict[tuple[int, bool], list[QRectF]]
    """By class id, and by whether they are only suggested."""
    outlines: dict[tuple[int, bool], list[QPainterPath]]


class ThumbnailView(Gallery):
    """A picture over its status. In a grid, also its name and split."""

    def __init__(self, name: str, document: Document) -> None:
        super().__init__(name, document, self._read_records)
        document.thumbnails.arrived.connect(self.refresh)

    def cell_size(self, width: int) -> QSize:
        words = (1 if self._narrowest is None else 2) * self.fontMetrics().height()
        return QSize(width, (width - 2 * PAD) * 3 // 4 + words + 2 * PAD + 2)

    def name_of(self, record: _Record) -> str:
        return record.picture.name

    def paint_cell(self, painter: QPainter, inside: QRect, record: _Record) -> None:
        frame = QRect(inside.topLeft(), QSize(inside.width(), inside.width() * 3 // 4))
        place = paint_fitted(painter, frame, self.document.thumbnails.get(record.file))
        if place and record.picture.width:
            self._paint_boxes(painter, place, record)
        if record.picture.is_likely_error and record.picture.suggestion:
            self._paint_likely_class(painter, frame, record.picture.suggestion.class_id)
        self.paint_words(painter, inside, record.picture)

    def _paint_boxes(self, painter: QPainter, place: QRect, record: _Record) -> None:
        picture = record.picture
        painter.save()
        painter.setClipRect(place, Qt.ClipOperation.IntersectClip)
        painter.translate(place.topLeft())
        painter.scale((place.width() - 1) / picture.width, (place.height() - 1) / picture.height)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for look, rects in record.boxes.items():
            painter.setPen(self._pen(*look, 2 if self.isWrapping() and len(rects) < 30 else 1))
            painter.drawRects(rects)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        # Two hairlines side by side are many times quicker than one wide line.
        shift = 0.7 * picture.width / place.width()
        for look, paths in record.outlines.items():
            painter.setPen(self._pen(*look, 1))
            for path in paths:
                painter.drawPath(path)
                if self.isWrapping():
                    painter.drawPath(path.translated(shift, shift))
        painter.restore()

    def _pen(self, class_id: int, is_suggested: bool, width: int) -> QPen:
        if not (style := self.styles.get(class_id)):
            return QPen(Qt.PenStyle.NoPen)
        pen = QPen(style[0], width, Qt.PenStyle.DashLine if is_suggested else Qt.PenStyle.SolidLine)
        pen.setCosmetic(True)
        return pen

    def paint_words(self, painter: QPainter, inside: QRect, picture: PictureInfo) -> None:
        self.paint_status(painter, inside, picture, with_split=self.isWrapping())
        if self.isWrapping():
            line = self.fontMetrics().height()
            place = QRect(inside.left(), inside.bottom() - 2 * line, inside.width(), line)
            write(painter, place, picture.path.name, "text", elide=Elide.ElideMiddle)

    def paint_status(
        self, painter: QPainter, inside: QRect, picture: PictureInfo, *, with_split: bool
    ) -> None:
        """On the last line. The chip of its class, or of its suggested one, says it best."""
        line = self.fontMetrics().height()
        place = QRect(inside.left(), inside.bottom() - line, inside.width(), line)
        suggestion = picture.suggestion if picture.class_id is None else None
        style = self.styles.get(picture.class_id or (suggestion.class_id if suggestion else 0))
        if with_split:
            split = SPLIT_WORDS[picture.split].removesuffix(" set")
            write(painter, place, split, align=Align.AlignRight)
            place.setWidth(place.width() - painter.fontMetrics().horizontalAdvance(split) - 4)
        if style and not picture.problem:
            paint_chip(painter, place, *style, suggestion.score if suggestion else None)
        else:
            write(painter, place, *status_of(picture))

    def _paint_likely_class(self, painter: QPainter, frame: QRect, class_id: int) -> None:
        band = QRect(frame.topLeft(), QSize(frame.width(), self.fontMetrics().height()))
        words = f"Looks like {self.styles.get(class_id, (None, ''))[1]}"
        painter.fillRect(band, QColor(theme.colours().warning))
        write(painter, band, words, "on_accent", Align.AlignHCenter, Elide.ElideRight)

    def _read_records(self, ids: IdArray) -> dict[int, _Record]:
        records = {}
        for id, (picture, boxes) in pictures_with_boxes(self.document.project, ids).items():
            rects, paths = defaultdict(list), defaultdict(list)
            for info in boxes[:MOST_BOXES_DRAWN]:
                if info.outline is None:
                    rects[info.class_id, info.score is not None].append(rect_of(info.box))
                if outline := info.outline or info.suggested_outline:
                    if isinstance(outline, Polygon):
                        outline = simplified(outline, picture.width / FINEST_DETAIL)
                    is_dashed = info.score is not None or info.outline is None
                    paths[info.class_id, is_dashed].append(path_through(outline.parts))
            records[id] = _Record(picture, PictureFile.of(picture), rects, paths)
        return records


class ThumbnailStrip(ThumbnailView):
    def __init__(self, document: Document) -> None:
        super().__init__("Thumbnail strip", document)
        self.setGridSize(self.cell_size(96))
        self.setFixedHeight(self.gridSize().height())
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def make_current(self, row: int) -> None:
        self.setCurrentIndex(index := self.model().index(row, 0))
        self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)

    def wheelEvent(self, event: QWheelEvent) -> None:
        bar, turn = self.horizontalScrollBar(), event.angleDelta()
        bar.setValue(bar.value() - turn.x() - turn.y())
