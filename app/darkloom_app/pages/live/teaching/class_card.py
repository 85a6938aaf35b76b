"""One class on the Live page: its count, its latest pictures, and the button that records more."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from darkloom.project.records import ClassInfo
from darkloom.wording import counted
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Button, Line, MenuButton, Text, plain_tooltip, set_look
from darkloom_app.widgets.layout import column, row
from darkloom_app.widgets.picture_cache import PictureCache

THUMBNAILS = 3
SIDE, GAP = 32, 2


class _Dot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.colour = QColor()
        self.setFixedSize(10, 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self.colour)
            painter.drawEllipse(self.rect())


class _Thumbnails(QWidget):
    """The middles of the newest pictures, and empty places while there are too few."""

    def __init__(self, cache: PictureCache[QImage]) -> None:
        super().__init__()
        self.files: Sequence[PictureFile] = ()
        self._cache = cache
        self._images: list[QImage | str | None] = []
        self.setFixedSize(THUMBNAILS * (SIDE + GAP) - GAP, SIDE)
        cache.arrived.connect(self._repaint)

    def _repaint(self) -> None:
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        wanted = [self._cache.get(file) for file in self.files]
        if all(it is not None for it in wanted):  # Or a gap would flicker at each recorded frame.
            self._images = wanted
        images = [*self._images, *[None] * THUMBNAILS]
        with QPainter(self) as painter:
            hints = QPainter.RenderHint
            painter.setRenderHints(hints.Antialiasing | hints.SmoothPixmapTransform)
            for place, image in enumerate(images[:THUMBNAILS]):
                target, outline = QRect(place * (SIDE + GAP), 0, SIDE, SIDE), QPainterPath()
                outline.addRoundedRect(QRectF(target), 4, 4)
                painter.setClipPath(outline)
                painter.fillRect(target, QColor(theme.colours().hover))
                if isinstance(image, QImage):
                    side = min(image.width(), image.height())
                    middle = QRect(0, 0, side, side)
                    middle.moveCenter(image.rect().center())
                    painter.drawImage(target, image, middle)


class ClassCard(QFrame):
    def __init__(
        self, cache: PictureCache[QImage], actions: Mapping[str, Callable[[], object]]
    ) -> None:
        super().__init__()
        self.setProperty("look", "card")
        self.record, self.thumbnails = Button("Hold to record"), _Thumbnails(cache)
        self.record.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._dot, self._name = _Dot(), Line(look="strong")
        self._key, self._count = Text(look="key"), Text(look="note")
        edit = MenuButton("Edit", "", actions)
        set_look(edit, "link")
        top = row(self._dot, self._key, self._name, self._count, edit, gap=6, grow=self._name)
        bottom = row(self.thumbnails, self.record, gap=6, grow=self.record)
        self.setLayout(column(top, bottom, gap=4, margin=(8, 6)))

    def show_class(self, info: ClassInfo, colour: QColor, key: str) -> None:
        self._dot.colour = colour
        self._name.setText(info.name)
        self._count.setText(f"{info.label_count:,}")
        self._count.setToolTip(counted(info.label_count, "picture"))
        self._key.say(key)
        tip = f"Adds pictures of “{info.name}”." + (f" Or hold the key {key}." if key else "")
        self.record.setToolTip(plain_tooltip(tip))
        self.record.setAccessibleDescription(info.name)
        self.update()

    def show_state(self, *, can_record: bool, is_recording: bool) -> None:
        self.record.setEnabled(can_record)
        self.record.relabel("Recording…" if is_recording else "Hold to record")
        set_look(self.record, "recording" if is_recording else "snug")
