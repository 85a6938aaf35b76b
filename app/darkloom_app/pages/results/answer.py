"""The chosen picture: where the model looked, what it answered, and ways to fix the label."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from darkloom.evaluation.mistakes import Mistake, MistakeKind
from darkloom_app.pages.results.crops import MistakeGrid
from darkloom_app.widgets.cells import paint_fitted
from darkloom_app.widgets.controls import Button, Line, plain_tooltip
from darkloom_app.widgets.layout import column, row, section

NAME_WIDTH = 150


class AnswerPanel(QWidget):
    """It follows the grid's choice, and shows only for an answer about a whole picture."""

    relabel_wanted = Signal(object)
    """With the `Mistake`."""

    def __init__(self, grid: MistakeGrid) -> None:
        super().__init__()
        self._grid = grid
        self._picture, self._file = _Picture("Heat map"), Line(look="note")
        self._file.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._caption = Line(look="muted")
        self._relabel = Button("", lambda: self.relabel_wanted.emit(grid.chosen))
        show = Button("Open the picture", lambda: grid.opened.emit(grid.chosen), look="link")
        heading = row(section("Where it looked"), self._file, grow=self._file)
        parts = heading, self._picture, self._caption, self._relabel, show
        self.setLayout(column(*parts, gap=4, grow=self._picture))
        for signal in (grid.choice_changed, grid.crops.arrived, grid.heat_maps.arrived):
            signal.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        review, answer = self._grid.review, self._grid.chosen
        self.setVisible(answer is not None)
        if not (review and answer):
            return
        name, crop = review.classes[answer.found_class], self._grid.crop_of(answer)
        heat = self._grid.heat_maps.get(crop, name)
        self._picture.show_image(heat if isinstance(heat, QImage) else self._grid.crops.get(crop))
        self._file.setText(crop.path.name)
        self._caption.setText(heat if isinstance(heat, str) else f"Bright parts suggest “{name}”.")
        self._caption.setToolTip(plain_tooltip(self._caption.text()))
        self._offer_label(answer, name)

    def _offer_label(self, answer: Mistake, name: str) -> None:
        short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, NAME_WIDTH)
        self._relabel.relabel(f"Label it “{short}”")
        self._relabel.setVisible(answer.kind != MistakeKind.NONE)


class _Picture(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name, minimumHeight=64)
        self.image: QImage | str | None = None
        self.setMaximumHeight(self.sizeHint().height())

    def sizeHint(self) -> QSize:
        return QSize(248, 186)

    def show_image(self, image: QImage | str | None) -> None:
        self.image = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            paint_fitted(painter, self.rect(), self.image)
