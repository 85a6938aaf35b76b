"""The panel to the right of the canvas."""

import math
from collections import Counter
from collections.abc import Sequence

from PySide6.QtWidgets import QFrame, QWidget

from darkloom.datasets.records import LabelKind, Origin, Split, Status
from darkloom.project.records import BoxInfo, PictureInfo
from darkloom.project.suggestions import frames
from darkloom.project.suggestions.learning import FIRST_PICTURES
from darkloom.vision.shapes import Polygon, RotatedBox, Shape, ShapeKind
from darkloom.wording import counted
from darkloom_app.pages.label.commands import Commands
from darkloom_app.pages.label.editor import BoxEditor
from darkloom_app.pages.label.kind_switch import KindSwitch
from darkloom_app.pages.label.sliders import ThresholdSlider
from darkloom_app.pages.thumbnails import SPLIT_WORDS, status_of
from darkloom_app.widgets.controls import Button, Line, ProgressBar, Text, plain_tooltip, set_look
from darkloom_app.widgets.key_names import native_keys
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row, section

ORIGIN_WORDS = {
    Origin.PERSON: "drawn by hand",
    Origin.FILE: "from a label file",
    Origin.MODEL: "proposed by a model",
}
DRAWING_HINTS = {
    ShapeKind.BOX: "Drag a tight box around each object that the detector should find.",
    ShapeKind.ROTATED: "Drag along one side of an object, then click on its opposite side.",
    ShapeKind.POLYGON: "Click around an object, or drag to trace it. Enter closes the polygon.",
}


class Inspector:
    def __init__(
        self, editor: BoxEditor, commands: Commands, classes: QWidget, threshold: ThresholdSlider
    ) -> None:
        self._editor, self._threshold = editor, threshold
        self._name, self._details, self._status = Line(look="strong"), Line(look="note"), Text()
        self._hint, self._done_count = Text(look="note", wrap=True), Text(look="note")
        self._origins, self._proposed = Text(look="note", wrap=True), Text(look="note", wrap=True)
        self._progress = ProgressBar()
        self._selected = section("")
        self._selection_tools = self._tools_for_selection(commands)
        video = (commands.button(key, look="") for key in "IT")
        self._video_tools = panel(row(*video))
        self._waiting = Text(look="note", wrap=True)
        review = commands.button("V", look="link")
        self._review = panel(row(self._waiting, review, grow=self._waiting))
        self.extras = column()
        done = commands.button("Enter", "check", "primary")
        self.frame: QFrame = inspector(
            column(self._name, self._details, self._status, self._proposed, self._review, gap=2),
            classes,
            self._hint,
            KindSwitch(editor.document, LabelKind.CLASSES),
            self._selection_tools,
            self._video_tools,
            threshold,
            self.extras,
            done,
            commands.button("N", look=""),
            column(self._progress, self._done_count, gap=4),
            grow=classes,
        )

    def describe(self, picture: PictureInfo | None) -> None:
        editor = self._editor
        summary, selection = editor.document.summary, editor.selection
        done = summary.statuses[Status.DONE]
        self._progress.show_progress(done, max(summary.pictures, 1))
        self._done_count.setText(f"{done:,} of {counted(summary.pictures, 'picture')} done")
        self._threshold.show_counts(len(editor.suggested), len(editor.stored) - len(editor.own))
        self._describe_selection(selection)
        is_roomy = not (selection and editor.suggested)
        self._hint.setVisible(editor.picture is not None and is_roomy)
        self._hint.setText(_hint(editor))
        self._video_tools.setVisible(picture is not None and frames.is_frame(picture))
        self._waiting.setText(_waiting(len(editor.waiting), summary.waiting_outlines))
        self._review.setVisible(bool(editor.waiting or summary.waiting_outlines))
        proposed = sum(box.origin == Origin.MODEL for box in editor.own)
        flatters = proposed and picture and picture.split != Split.TRAIN
        caveat = f"A model proposed {counted(proposed, 'box')} here, which flatters scores."
        self._proposed.say(caveat if flatters else "")
        for label in (self._name, self._details, self._status):
            label.setVisible(picture is not None)
        if picture:
            self._describe_picture(picture)

    def _tools_for_selection(self, commands: Commands) -> QWidget:
        self._delete = commands.button("Del", look="link")
        tip = "Reject the outline, and keep the box (Del)"
        self._reject = Button("Reject", self._editor.reject_or_delete, look="link", tip=tip)
        tools = [commands.button("S", look="", words="Snap")]
        tools += (commands.button(key, look="") for key in "GX")
        heading = row(self._selected, STRETCH, self._delete, self._reject)
        return panel(column(heading, self._origins, row(*tools), gap=2))

    def _describe_selection(self, selection: Sequence[BoxInfo]) -> None:
        self._selection_tools.setVisible(bool(selection))
        self._reject.setVisible(bool(self._editor.selected_waiting))
        self._delete.setVisible(self._reject.isHidden())
        if len(selection) == 1:
            self._selected.setText(_measures(selection[0].shape))
        elif selection:
            self._selected.setText(_count(selection))
        self._origins.setText(_origins(selection))

    def _describe_picture(self, picture: PictureInfo) -> None:
        word, tone = status_of(picture)
        size = f"{picture.width} × {picture.height} · " if picture.width else ""
        own = self._editor.own
        self._name.setText(picture.path.name)
        self._name.setToolTip(plain_tooltip(str(picture.path)))
        self._details.setText(size + SPLIT_WORDS[picture.split])
        self._status.setText(f"{word} · {_count(own)}" if own else word)
        set_look(self._status, tone)


def _hint(editor: BoxEditor) -> str:
    if editor.selected_waiting:
        return "Drag a corner to correct the outline. Y accepts it. Del rejects it, not the box."
    if (selected := editor.canvas.selected) and isinstance(selected.shape, Polygon):
        return native_keys(
            "Drag an edge to add a corner. Ctrl+click deletes one. Right-click for more."
        )
    if selected and selected.outline:
        return "The handle on the stalk turns it, in steps with Shift. Right-click for more."
    if editor.selection:
        return "A class, or its digit, changes the selection. Esc lets go of it."
    if editor.waiting:
        return "Enter accepts the dashed outlines. Click one to correct or reject it."
    if editor.suggested:
        return "Correct or delete the dashed boxes. Enter accepts those on show."
    kind = editor.canvas.shape_kind
    drawing = editor.canvas.tool.advice or DRAWING_HINTS[kind]
    if editor.shown and kind == ShapeKind.BOX:
        return "Press Enter when every object has a box. Press W to draw over another box."
    if editor.shown:
        return f"{drawing} Press W to start inside another shape."
    statuses = editor.document.summary.statuses
    # Nobody misses suggestions before they could have seen one.
    expects_some = statuses[Status.SUGGESTED] or statuses[Status.DONE] >= FIRST_PICTURES
    if editor.is_held_out and expects_some:
        return "This picture is kept to score the model, so it gets no suggestions. Draw its boxes."
    return drawing


def _count(boxes: Sequence[BoxInfo]) -> str:
    return counted(len(boxes), "shape" if any(box.outline for box in boxes) else "box")


def _measures(shape: Shape) -> str:
    if isinstance(shape, Polygon):
        parts = shape.parts
        if len(parts) > 1:
            return f"Polygon in {len(parts):,} parts"
        return f"Polygon of {counted(sum(map(len, parts[0])), 'corner')}"
    size = f"{shape.width:.0f} × {shape.height:.0f}"
    if isinstance(shape, RotatedBox):
        return f"Box of {size} at {round(math.remainder(shape.angle, 360))}°"
    return f"Box of {size}"


def _waiting(here: int, in_all: int) -> str:
    if not here:
        return f"{counted(in_all, 'outline waits', 'outlines wait')} elsewhere."
    # The total is counted in the background, and may lag.
    return f"{counted(here, 'outline waits', 'outlines wait')} here, {max(here, in_all):,} in all."


def _origins(boxes: Sequence[BoxInfo]) -> str:
    counts = Counter(box.origin for box in boxes)
    if len(counts) == 1:
        return ORIGIN_WORDS[boxes[0].origin].capitalize()
    return ", ".join(f"{counts[it]:,} {ORIGIN_WORDS[it]}" for it in Origin if counts[it])
