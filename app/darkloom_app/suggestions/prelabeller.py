"""Pre-labelling the whole project: choose a model, choose its classes, and watch it go."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QMenu, QScrollArea, QWidget

from darkloom.datasets.records import LabelKind
from darkloom.files import MEGABYTE
from darkloom.models import zoo
from darkloom.progress import OnProgress
from darkloom.project.edits import AddClass, Compound, Touched
from darkloom.project.suggestions import (
    DiscardSuggestions,
    allow_on_held_out,
    are_allowed_on_held_out,
)
from darkloom.project.suggestions.prelabelling import (
    SUGGESTED,
    PrelabelReport,
    SuggestingModel,
    match_classes,
    prelabel,
)
from darkloom.runs.folder import Run
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, post
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.preferences import Preferences
from darkloom_app.suggestions.suggester import Suggester
from darkloom_app.widgets.controls import Button, Text, Tick, plain_label
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.key_names import UNDO_HINT
from darkloom_app.widgets.layout import STRETCH, column, panel
from darkloom_app.widgets.messages import Toasts


def download_size(name: str) -> str:
    file = zoo.index().files[zoo.designs()[name].weights]
    return f"{(file.source or file).bytes / MEGABYTE:.1f} MB"


class PrelabelButton(Button):
    """A button with a menu of the models to pre-label with."""

    def __init__(
        self, document: Document, runs: RunWatch, suggester: Suggester, toasts: Toasts
    ) -> None:
        super().__init__("Pre-label", look="link")
        self._document, self._runs = document, runs
        self._suggester, self._toasts = suggester, toasts
        self.setMenu(QMenu(self))
        self.menu().aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        menu, kind = self.menu(), self._document.label_kind
        menu.clear()
        for view in (it for it in self._runs.usable if it.label_kind == kind):
            menu.addAction(plain_label(f"With {view.title}"), partial(self._load, view.run))
        for name in zoo.index().models if kind == LabelKind.SHAPES else ():
            words = f"With {name} ({download_size(name)}, downloaded if need be)"
            menu.addAction(words, partial(self._load, name))
        menu.addSeparator()
        allow = menu.addAction("Suggest on val and test too, which flatters scores")
        allow.setCheckable(True)
        allow.setChecked(are_allowed_on_held_out(self._document.project))
        allow.triggered.connect(self._allow_on_held_out)
        menu.addAction("Discard all suggestions", self._discard)
        for action in menu.actions():
            action.setEnabled(not self._suggester.is_prelabelling)

    def _allow_on_held_out(self, allowed: bool) -> None:
        def show(touched: Touched) -> None:
            self._document.take_in(touched)
            self._suggester.look_again()

        project = self._document.project
        BackgroundTask(self, lambda _: allow_on_held_out(project, allowed), show, self._toasts.warn)

    def _discard(self) -> None:
        if touched := self._document.apply(DiscardSuggestions()):
            pictures = counted(len(touched.pictures), "picture")
            self._toasts.tell(f"Discarded the suggestions on {pictures}. {UNDO_HINT}")

    def _load(self, model: Run | str) -> None:
        device = Preferences.load().device
        load = partial(SuggestingModel.load, self._document.project, model, device)
        self._toasts.run("Loading the model", load, self._ask_for_classes)

    def _ask_for_classes(self, model: SuggestingModel) -> None:
        ours, theirs = self._names, model.predictor.names
        matched = {number: ours[id] for number, id in self._matches(model).items()}
        dialog = _ClassChooser(self.window(), model, matched, SUGGESTED[self._document.label_kind])
        wanted = dialog.wanted if dialog.is_accepted() else []
        matches = self._matches(model)
        new = dict.fromkeys(theirs[number] for number in wanted if number not in matches)
        if new and not self._document.apply(Compound([AddClass(name) for name in new])):
            return
        if wanted:
            self._start(model, {n: id for n, id in self._matches(model).items() if n in wanted})

    @property
    def _names(self) -> dict[int, str]:
        return {info.id: info.name for info in self._document.classes}

    def _matches(self, model: SuggestingModel) -> dict[int, int]:
        return match_classes(model.predictor.names, self._names)

    def _start(self, model: SuggestingModel, class_ids: Mapping[int, int]) -> None:
        suggester, project = self._suggester, self._document.project

        def work(on_progress: OnProgress) -> PrelabelReport:
            try:
                start = suggester.in_view
                return prelabel(project, model, class_ids, start, suggester.take_in, on_progress)
            finally:
                post(suggester, suggester.release)

        suggester.is_prelabelling = True
        if model.source not in zoo.index().models:
            suggester.threshold_proposed.emit(model.predictor.manifest.threshold)
        activity = f"Suggesting {SUGGESTED[self._document.label_kind]}"
        self._toasts.run(activity, work, lambda report: self._toasts.tell(report.sentence))


class _ClassChooser(Dialog):
    """Classes that match the project's come first, ticked. Ticking another one adds it."""

    def __init__(
        self, parent: QWidget, model: SuggestingModel, matched: Mapping[int, str], what: str
    ) -> None:
        super().__init__(parent, title="Pre-label")
        self._go = Button(f"Suggest {what}", self.accept, look="primary")
        self._go.setDefault(True)
        names = model.predictor.names
        self._ticks = {
            n: Tick(_class_words(names[n], matched.get(n)), self._allow, ticked=n in matched)
            for n in sorted(range(len(names)), key=lambda n: (n not in matched, names[n]))
        }
        listing = QScrollArea(widgetResizable=True)
        listing.setWidget(panel(column(*self._ticks.values(), STRETCH, gap=0)))
        heading = Text(f"What should {model.source} look for?", "large")
        matches = f"Classes that match yours by name: {len(matched):,} of {len(names):,}."
        detail = Text(f"{matches} Your own labels stay as they are.", "muted", wrap=True)
        self.fill(heading, detail, listing, self.cancel_or(self._go), gap=12)
        self._allow()

    @property
    def wanted(self) -> list[int]:
        return [number for number, tick in self._ticks.items() if tick.isChecked()]

    def _allow(self) -> None:
        self._go.setEnabled(bool(self.wanted))


def _class_words(name: str, ours: str | None) -> str:
    if ours is None:
        return f"{name} (new class)"
    return name if ours == name else f"{name} as {ours}"
