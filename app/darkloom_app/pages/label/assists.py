"""Edits that look at pixels or at other frames: snap, interpolate and track."""

from functools import partial

from darkloom.assist.assistant import Assistant, view_of_object
from darkloom.assist.prompting import snapped
from darkloom.assist.sam import FULL_SIDE
from darkloom.progress import OnProgress
from darkloom.project.edits.label_edits import KeepBoxes
from darkloom.project.records import BoxInfo, NewBox
from darkloom.project.suggestions import frames
from darkloom.vision.boxes import Box
from darkloom.vision.snapping import snap
from darkloom.wording import agreeing, counted
from darkloom_app.background import BackgroundTask, TaskHandle
from darkloom_app.pages.label.editor import BoxEditor
from darkloom_app.widgets.messages import Offer, Toasts

QUICK_SNAPS = 5
"""More than so many are worth a progress bar."""


class Snapper:
    def __init__(self, editor: BoxEditor, toasts: Toasts) -> None:
        self._editor, self._toasts = editor, toasts
        self.assistant: Assistant | None = None
        """Without one, a box snaps by its colours alone."""
        self._spared: set[BoxInfo] = set()

    def snap(self) -> None:
        """The selection, or else the box under the pointer.

        Those that look tight are spared, unless they are asked for again at once.
        """
        canvas = self._editor.canvas
        if not canvas.selection and canvas.hovered:
            canvas.select([canvas.hovered.key])
        boxes = [box for box in self._editor.selection if box.outline is None]
        picture, info, assistant = canvas.picture, self._editor.picture, self.assistant
        if not (boxes and picture and info):
            self._toasts.tell("Draw a loose box first. S then tightens it around the object.")
            return
        again, self._spared = [box for box in boxes if box in self._spared], set()
        boxes, insist = again or boxes, bool(again)

        def tighten(box: Box) -> Box | None:
            if assistant is None:
                return snap(picture.pixels, box, insist=insist)
            view = view_of_object(box, info.key.size)
            encoding = assistant.encoding(info.key, view, FULL_SIDE, picture.pixels)
            return snapped(assistant.sam(), encoding, box, insist=insist)

        def work(on_progress: OnProgress) -> dict[BoxInfo, Box]:
            found = {}
            for done, box in enumerate(boxes):
                on_progress("Snapping", done, len(boxes))
                if tight := tighten(box.box):
                    found[box] = tight
            return found

        def take(found: dict[BoxInfo, Box]) -> None:
            if found:
                self._move(found)
            if not insist:
                self._spare(set(boxes) - set(found))
            elif not found:
                self._toasts.tell("There is no clear edge to snap to.")

        is_unseen = assistant and not assistant.kept(info.key, info.key.whole, FULL_SIDE)
        if len(boxes) > QUICK_SNAPS or is_unseen:
            self._toasts.run("Snapping", work, take)
        else:
            BackgroundTask(self._editor, work, take, self._toasts.warn)

    def _spare(self, boxes: set[BoxInfo]) -> None:
        self._spared = boxes
        if boxes:
            left, them = counted(len(boxes), "box"), agreeing(len(boxes), "it", "them")
            self._toasts.tell(f"Snap is unsure of {left}. Press S again to snap {them} anyway.")

    def _move(self, found: dict[BoxInfo, Box]) -> None:
        """The user may have gone on meanwhile. Boxes that they have moved since are left alone."""
        document, tight = self._editor.document, {(b.id, b.shape): to for b, to in found.items()}
        picture_id = next(iter(found)).picture_id
        now = document.project.boxes(picture_id)
        boxes = [b.with_shape(tight[b.id, b.shape]) for b in now if (b.id, b.shape) in tight]
        if self._editor.picture and self._editor.picture.id == picture_id:
            self._editor.keep(boxes)
        else:
            document.apply(KeepBoxes(boxes))


class FrameFiller:
    """Carries boxes from one frame of a video to others."""

    def __init__(self, editor: BoxEditor, toasts: Toasts) -> None:
        self._editor, self._toasts, self._project = editor, toasts, editor.document.project
        self._handled: dict[int, set[int]] = {}
        """The boxes that the user worked on in their last two frames, the latest frame last."""
        self._tracking = TaskHandle()
        editor.handled.connect(self._remember)

    @property
    def is_on_a_frame(self) -> bool:
        return self._editor.picture is not None and frames.is_frame(self._editor.picture)

    def interpolate(self) -> None:
        if not (ends := self._sources()):
            return
        if not (starts := self._starts({box.class_id for box in ends})):
            self._toasts.tell("First draw a box of the same class on another frame of this video.")
            return
        made = frames.interpolate(self._project, starts, ends)
        self._suggest("There are no frames without it between the two boxes.", made)

    def track(self) -> None:
        if not self._tracking.running and (boxes := self._sources()):
            failure = "It was lost at once, or the next frame has its box already."
            work = partial(frames.track, self._project, boxes)
            self._tracking = self._toasts.run("Tracking", work, partial(self._suggest, failure))

    def _sources(self) -> list[BoxInfo]:
        """The selection, or else every box on show."""
        boxes = self._editor.selection or self._editor.shown
        if not self.is_on_a_frame:
            self._toasts.tell("Only the frames of a video can be interpolated or tracked.")
        elif not boxes:
            self._toasts.tell("Draw a box on this frame first.")
        return boxes if self.is_on_a_frame else []

    def _starts(self, class_ids: set[int]) -> list[BoxInfo]:
        """What the user last worked on in another frame, or else the nearest earlier boxes."""
        here = self._editor.picture
        assert here
        for picture_id, ids in reversed(self._handled.items()):
            other = self._editor.document.picture(picture_id)
            if other and other.id != here.id and other.group == here.group:
                boxes = self._project.boxes(picture_id)
                if starts := [b for b in boxes if b.id in ids and b.class_id in class_ids]:
                    return starts
        return frames.earlier_boxes(self._project, here, class_ids)

    def _remember(self, box_ids: list[int]) -> None:
        if self.is_on_a_frame and (picture := self._editor.picture):
            if picture.id != next(reversed(self._handled), None):
                self._handled = dict(list(self._handled.items())[-1:]) | {picture.id: set()}
            self._handled[picture.id].update(box_ids)

    def _suggest(self, failure: str, boxes: list[NewBox]) -> None:
        document = self._editor.document
        if (touched := document.apply(frames.SuggestOnFrames(boxes))) and touched.created:
            accept = partial(document.apply, frames.AcceptOnFrames(touched.created))
            count = counted(len(touched.created), "box"), counted(len(touched.pictures), "frame")
            news = "Suggested {} on {}. Enter accepts a frame.".format(*count)
            self._toasts.tell(news, Offer("Accept all", accept))
        elif touched:
            self._toasts.tell(failure)
