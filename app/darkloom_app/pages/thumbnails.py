"""Thumbnails of a project's pictures with their boxes, as a grid or as a strip."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QListView

from darkloom.datasets.records import Split, Status
from darkloom.project.browsing import pictures_with_boxes
from darkloom.project.records import PictureInfo
from darkloom.project.rows import IdArray
from darkloom.vision.pictures import read_reduced, resize
from darkloom.vision.pixel_range import PixelRanges
from darkloom_app.open_project.document import Document
from darkloom_app.pages.gallery import Gallery
from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import rect_of
from darkloom_app.widgets.cells import PAD, paint_fitted
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.picture_view import to_qimage

THUMBNAIL_SIDE = 280
THUMBNAILS_KEPT = 300
MOST_BOXES_DRAWN = 200
"""On one thumbnail. More would only paint it over."""

STATUS_WORDS = {Status.UNLABELLED: "Unlabelled", Status.SUGGESTED: "To review", Status.DONE: "Done"}
STATUS_TONES = {Status.UNLABELLED: "muted", Status.SUGGESTED: "warning", Status.DONE: "good"}
SPLIT_WORDS = {Split.TRAIN: "Train set", Split.VAL: "Validation set", Split.TEST: "Test set"}


def status_of(picture: PictureInfo) -> tuple[str, str]:
    """A word, and the name of the theme's colour for it."""
    if picture.problem:
        return "Unreadable", "bad"
    if picture.status == Status.DONE and not picture.box_count:
        return "No objects", "good"
    return STATUS_WORDS[picture.status], STATUS_TONES[picture.status]


def thumbnail_cache(document: Document) -> PictureCache[QImage]:
    cache = PictureCache(document, _thumbnail, THUMBNAILS_KEPT)
    document.reloaded.connect(cache.forget_failures)
    return cache


class PictureFile(NamedTuple):
    path: Path
    modified_ns: int
    """So that a file that is replaced gets a new thumbnail."""
    pixel_ranges: PixelRanges

    @classmethod
    def of(cls, picture: PictureInfo) -> "PictureFile":
        return cls(picture.path, picture.modified_ns, picture.pixel_ranges)


def _thumbnail(file: PictureFile) -> QImage:
    pixels = read_reduced(file.path, THUMBNAIL_SIDE, THUMBNAIL_SIDE * 3 // 4, file.pixel_ranges)
    height, width = pixels.shape[:2]
    scale = min(THUMBNAIL_SIDE / max(width, height), 1)
    return to_qimage(resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1)))


class _Record(NamedTuple):
    picture: PictureInfo
    file: PictureFile
    boxes: dict[tuple[int, bool], list[QRectF]]
    """By class id, and by whether they are only suggested."""


class ThumbnailView(Gallery):
    """A picture over its status. In a grid, also its name and split."""

    def __init__(self, name: str, document: Document, cache: PictureCache[QImage]) -> None:
        super().__init__(name, document, self._read_records)
        self.cache = cache
        cache.arrived.connect(self.refresh)

    def cell_size(self, width: int) -> QSize:
        words = (1 if self._narrowest is None else 2) * self.fontMetrics().height()
        return QSize(width, (width - 2 * PAD) * 3 // 4 + words + 2 * PAD + 2)

    def name_of(self, record: _Record) -> str:
        return record.picture.name

    def paint_cell(self, painter: QPainter, inside: QRect, record: _Record) -> None:
        frame = QRect(inside.topLeft(), QSize(inside.width(), inside.width() * 3 // 4))
        place = paint_fitted(painter, frame, self.cache.get(record.file))
        if place and record.picture.width:
            self._paint_boxes(painter, place, record)
        self._paint_words(painter, inside, record)

    def _paint_boxes(self, painter: QPainter, place: QRect, record: _Record) -> None:
        picture = record.picture
        painter.save()
        painter.setClipRect(place, Qt.ClipOperation.IntersectClip)
        painter.translate(place.topLeft())
        painter.scale((place.width() - 1) / picture.width, (place.height() - 1) / picture.height)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for (class_id, is_suggested), rects in record.boxes.items():
            if style := self.styles.get(class_id):
                pen = QPen(style[0], 2 if self.isWrapping() and len(rects) < 30 else 1)
                pen.setStyle(Qt.PenStyle.DashLine if is_suggested else Qt.PenStyle.SolidLine)
                pen.setCosmetic(True)
                painter.setPen(pen)
                painter.drawRects(rects)
        painter.restore()

    def _paint_words(self, painter: QPainter, inside: QRect, record: _Record) -> None:
        colours, line, align = theme.colours(), self.fontMetrics().height(), Qt.AlignmentFlag
        last_line = QRect(inside.left(), inside.bottom() - line, inside.width(), line)
        word, tone = status_of(record.picture)
        painter.setPen(QColor(getattr(colours, tone)))
        painter.drawText(last_line, align.AlignVCenter, word)
        if self.isWrapping():
            painter.setPen(QColor(colours.muted))
            split = SPLIT_WORDS[record.picture.split].removesuffix(" set")
            painter.drawText(last_line, align.AlignVCenter | align.AlignRight, split)
            name = painter.fontMetrics().elidedText(
                record.file.path.name, Qt.TextElideMode.ElideMiddle, inside.width()
            )
            painter.setPen(QColor(colours.text))
            painter.drawText(last_line.translated(0, -line), align.AlignVCenter, name)

    def _read_records(self, ids: IdArray) -> dict[int, _Record]:
        records = {}
        for id, (picture, boxes) in pictures_with_boxes(self.document.project, ids).items():
            rects = defaultdict(list)
            for info in boxes[:MOST_BOXES_DRAWN]:
                rects[info.class_id, info.score is not None].append(rect_of(info.box))
            records[id] = _Record(picture, PictureFile.of(picture), rects)
        return records


class ThumbnailGrid(ThumbnailView):
    def __init__(self, document: Document, cache: PictureCache[QImage]) -> None:
        super().__init__("Pictures", document, cache)
        self.become_a_grid(narrowest_cell=192)


class ThumbnailStrip(ThumbnailView):
    def __init__(self, document: Document, cache: PictureCache[QImage]) -> None:
        super().__init__("Thumbnail strip", document, cache)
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
