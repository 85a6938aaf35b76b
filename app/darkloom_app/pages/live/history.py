"""Undo and redo on the Live page, which never reach what was done on another page."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QObject

from darkloom_app.open_project.document import Document
from darkloom_app.pages.live.viewer import Viewer
from darkloom_app.widgets.messages import Toasts


class _Step(NamedTuple):
    """Each says whether it did anything, since a message's Undo may have come first."""

    undo: Callable[[], bool]
    redo: Callable[[], bool]
    is_of_project: bool = False


class History(QObject):
    """Puts edits of regions, deletions of rules and edits of the project in one order."""

    def __init__(self, page: Viewer, document: Document, toasts: Toasts) -> None:
        super().__init__(page)
        self._page, self._document, self._toasts = page, document, toasts
        self._done, self._undone = list[_Step](), list[_Step]()
        self._foreign = self._seen = document.last_undo
        """The project's last edit from another page, and its last of all."""
        self._is_retracing = False
        editor = page.view.editor
        editor.edited.connect(lambda: self._add(_Step(editor.undo, editor.redo)))
        page.sidebar.rules.deleted.connect(lambda undo, redo: self._add(_Step(undo, redo)))
        page.station.replaced.connect(lambda: self._forget(of_project=False))
        document.edited.connect(self._take_project_edit)

    def undo(self) -> None:
        if self._page.view.step_back():
            return
        while self._done:
            if (step := self._done.pop()).undo():
                self._undone.append(step)
                return
        self._toasts.tell("There is nothing to undo on Live.")

    def redo(self) -> None:
        while self._undone:
            if (step := self._undone.pop()).redo():
                self._done.append(step)
                return

    def _add(self, step: _Step) -> None:
        self._done.append(step)
        self._undone.clear()

    def _forget(self, *, of_project: bool) -> None:
        for steps in (self._done, self._undone):
            steps[:] = [it for it in steps if it.is_of_project != of_project]

    def _take_project_edit(self) -> None:
        before, self._seen = self._seen, self._document.last_undo
        if self._seen is before or self._is_retracing:
            return
        if self._page.isVisible():
            self._add(_Step(self._undo_in_project, self._redo_in_project, is_of_project=True))
        else:
            self._foreign = self._seen
            self._forget(of_project=True)

    def _undo_in_project(self) -> bool:
        return self._document.last_undo is not self._foreign and self._retrace(self._document.undo)

    def _redo_in_project(self) -> bool:
        return self._document.can_redo and self._retrace(self._document.redo)

    def _retrace(self, move: Callable[[], None]) -> bool:
        self._is_retracing = True
        try:
            move()
        finally:
            self._is_retracing = False
        return True
