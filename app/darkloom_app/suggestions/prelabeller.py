"""Pre-labelling the whole project: choose a model, choose its classes, and watch it go."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QMenu, QWidget

from darkloom.files import MEGABYTE
from darkloom.models import zoo
from darkloom.progress import OnProgress
from darkloom.project.edits import AddClass, Compound
from darkloom.project.prelabelling import Model, Prelabelled, match_classes, prelabel
from darkloom.project.suggestions import DiscardSuggestions
from darkloom.runs.folder import Run
from darkloom_app.document import Document
from darkloom_app.run_watch import RunWatch
from darkloom_app.suggestions.suggester import Suggester
from darkloom_app.tasks import post
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, row
from darkloom_app.widgets.messages import Toasts
from darkloom_app.wording import counted

_TICKED = Qt.CheckState.Checked


def download_size(name: str) -> str:
    index = zoo.index()
    return f"{index.files[index.models[name].weights].bytes / MEGABYTE:.1f} MB"


class Prelabeller(QObject):
    def __init__(
        self,
        page: QWidget,
        document: Document,
        runs: RunWatch,
        suggester: Suggester,
        toasts: Toasts,
    ) -> None:
        super().__init__(page)
        self._page, self._document, self._runs = page, document, runs
        self._suggester, self._toasts = suggester, toasts

    def menu(self, owner: QWidget) -> QMenu:
        menu = QMenu(owner)
        menu.aboutToShow.connect(partial(self._fill, menu))
        return menu

    def _fill(self, menu: QMenu) -> None:
        menu.clear()
        for view in self._runs.usable:
            menu.addAction(f"With {view.title}".replace("&", "&&"), partial(self._load, view.run))
        for name in zoo.index().models:
            words = f"With {name} (a download of {download_size(name)}, once)"
            menu.addAction(words, partial(self._load, name))
        menu.addSeparator()
        menu.addAction("Discard all suggestions", self._discard)
        for action in menu.actions():
            action.setEnabled(not self._suggester.is_held)

    def _discard(self) -> None:
        if touched := self._document.apply(DiscardSuggestions()):
            pictures = counted(len(touched.pictures), "picture")
            self._toasts.tell(f"Discarded the suggestions on {pictures}. Ctrl+Z undoes it.")

    def _load(self, model: Run | str) -> None:
        load = partial(Model.load, self._document.project, model)
        self._toasts.run("Loading the detector", load, self._ask_for_classes)

    def _ask_for_classes(self, model: Model) -> None:
        dialog = ClassChooser(self._page, model, self._matches(model), self._names)
        wanted = dialog.wanted if dialog.exec() else []
        dialog.deleteLater()
        matches = self._matches(model)
        new = dict.fromkeys(model.names[number] for number in wanted if number not in matches)
        if new and not self._document.apply(Compound([AddClass(name) for name in new])):
            return
        if wanted:
            self._start(model, {n: id for n, id in self._matches(model).items() if n in wanted})

    @property
    def _names(self) -> dict[int, str]:
        return {info.id: info.name for info in self._document.classes}

    def _matches(self, model: Model) -> dict[int, int]:
        return match_classes(model.names, self._names)

    def _start(self, model: Model, class_ids: Mapping[int, int]) -> None:
        suggester, project = self._suggester, self._document.project

        def work(on_progress: OnProgress) -> Prelabelled:
            try:
                start = suggester.in_view
                return prelabel(project, model, class_ids, start, suggester.take_in, on_progress)
            finally:
                post(suggester, suggester.release)

        suggester.is_held = True
        self._toasts.run("Suggesting boxes", work, lambda tally: self._toasts.tell(tally.sentence))


class ClassChooser(QDialog):
    """Classes that match the project's come first, ticked. Ticking another one adds it."""

    def __init__(
        self, parent: QWidget, model: Model, matches: Mapping[int, int], names: Mapping[int, str]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Pre-label")
        self.setMinimumWidth(440)
        self._numbers = sorted(
            range(len(model.names)), key=lambda n: (n not in matches, model.names[n])
        )
        self._list = QListWidget()
        self._list.setAccessibleName("Classes to suggest")
        for number in self._numbers:
            name, ours = model.names[number], names.get(matches.get(number, -1))
            words = (
                f"{name} (new class)"
                if ours is None
                else name
                if ours == name
                else f"{name} as {ours}"
            )
            item = QListWidgetItem(words, self._list)
            item.setCheckState(Qt.CheckState.Unchecked if ours is None else _TICKED)
        self._go = Button("Suggest boxes", self.accept, look="primary")
        self._go.setEnabled(bool(matches))
        self._go.setDefault(True)
        self._list.itemChanged.connect(lambda: self._go.setEnabled(bool(self.wanted)))
        matched = (
            f"{len(matches):,} of its {counted(len(model.names), 'class')} match yours by name."
        )
        detail = Text(
            f"{matched} Finished pictures and your own boxes stay as they are.", "muted", wrap=True
        )
        heading = Text(f"What should {model.source} look for?", "large")
        buttons = row(STRETCH, Button("Cancel", self.reject), self._go)
        self.setLayout(column(heading, detail, self._list, buttons, gap=12, margin=24))

    @property
    def wanted(self) -> list[int]:
        places = enumerate(self._numbers)
        return [
            number for place, number in places if self._list.item(place).checkState() == _TICKED
        ]
