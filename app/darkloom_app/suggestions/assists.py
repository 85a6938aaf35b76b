"""Gives the Label page its commands that need SAM and DINOv2."""

from functools import partial

from PySide6.QtCore import QObject

from darkloom.progress import OnProgress
from darkloom.project.edits import Touched
from darkloom.project.suggestions.outlining import outline_boxes
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import counted
from darkloom_app.background import TaskHandle, give_way
from darkloom_app.pages.label.commands import Command
from darkloom_app.pages.label.page import LabelPage
from darkloom_app.suggestions.assist_models import AssistModels
from darkloom_app.suggestions.box_suggester import BoxSuggester
from darkloom_app.suggestions.click_tool import ClickTool
from darkloom_app.widgets.messages import Offer, Toasts


class Assists(QObject):
    def __init__(self, page: LabelPage, suggester: BoxSuggester, toasts: Toasts) -> None:
        super().__init__(page)
        self._page, self._suggester, self._toasts = page, suggester, toasts
        self._tool: ClickTool | None = None
        self._outlining = TaskHandle()
        self._models = models = AssistModels(self, toasts)
        models.arrived.connect(self._take_models)
        toggle = partial(models.when_here, self._toggle)
        clicking = Command("Click to label", "Q", toggle, is_on=self._is_clicking, in_a_drag=True)
        page.add_tool(clicking, "magic-wand")
        page.add_command(Command("Part or whole", "E", partial(self._step, 1)))
        page.add_command(Command("Whole or part", "Shift+E", partial(self._step, -1)))
        find = partial(models.when_here, self._find_more)
        page.add_command(Command("Find more like this", "M", find, lambda: page.editor.own))
        suggester.upgrade = "Get suggestions from the first label", models.get
        suggester.offers = [
            (
                f"Turn all boxes into {words}",
                partial(models.when_here, partial(self._outline, kind)),
            )
            for kind, words in (
                (ShapeKind.POLYGON, "polygons"),
                (ShapeKind.ROTATED, "rotated boxes"),
            )
        ]

    def _is_clicking(self) -> bool:
        return self._tool is not None

    def _take_models(self) -> None:
        assistant = self._page.snapper.assistant = self._models.assistant
        assert assistant
        self._suggester.upgrade = None
        self._suggester.use(assistant)
        if self._suggester.settings.clicks:
            self._use_tool(is_on=True)

    def _toggle(self) -> None:
        self._use_tool(is_on=not self._is_clicking())
        self._suggester.choose(clicks=self._is_clicking())

    def _use_tool(self, *, is_on: bool) -> None:
        if self._tool:
            self._tool.stop()
        assistant = self._models.assistant
        self._tool = ClickTool(self._page, assistant, self._fail) if is_on and assistant else None
        self._page.canvas.use_tool(self._tool)

    def _fail(self, error: Exception) -> None:
        self._use_tool(is_on=False)
        self._toasts.warn(error)

    def _step(self, by: int) -> None:
        if self._tool:
            self._tool.step(by)

    def _find_more(self) -> None:
        editor, tell = self._page.editor, self._toasts.tell
        labels = [box for box in editor.selection or editor.own if not box.crowd]
        if not (editor.picture and labels):
            tell("Label one object first. M then looks for others like it.")
        elif editor.is_held_out:
            tell("This picture is kept to score the model, so it gets no suggestions.")
        else:
            work = partial(self._suggester.find_more, editor.picture, labels)
            self._toasts.run("Looking for more", lambda _: work(), self._tell_found)

    def _tell_found(self, touched: Touched) -> None:
        if found := sum(box.id in touched.created for box in self._page.editor.suggested):
            self._toasts.tell(f"Found {found:,} more. Enter accepts the dashed ones.")
        else:
            less_sure = " Press [ to see less likely ones." * bool(touched.pictures)
            self._toasts.tell(f"Nothing else here is much like that.{less_sure}")

    def _outline(self, kind: ShapeKind) -> None:
        project, assistant = self._page.editor.document.project, self._models.assistant

        def work(on_progress: OnProgress) -> tuple[int, int]:
            assert assistant
            give_way()
            return outline_boxes(project, assistant, kind, self._suggester.take_in, on_progress)

        if not self._outlining.running:
            self._outlining = self._toasts.run("Outlining", work, self._tell_outlined)

    def _tell_outlined(self, counts: tuple[int, int]) -> None:
        outlined, failed = counts
        rest = f" {counted(failed, 'box')} got none." if failed else ""
        if outlined:
            news = f"{counted(outlined, 'outline waits', 'outlines wait')} for your review.{rest}"
            self._toasts.tell(news, Offer("Review", self._page.seek_outlines))
        else:
            self._toasts.tell(rest.strip() or "There is no plain box to outline.")
