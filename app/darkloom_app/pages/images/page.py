"""The tabs, the filters beside them, and the ways for pictures to come in and go out."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from PySide6.QtGui import QAction, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QLayout, QWidget

from darkloom.datasets.file_names import free_path
from darkloom.datasets.formats import ExportReport, export_formats
from darkloom.datasets.records import LabelKind
from darkloom.project.exporting import export_project
from darkloom.project.folders import picture_id_at
from darkloom.project.health.findings import Finding
from darkloom.wording import counted
from darkloom_app.open_project.document import Document
from darkloom_app.pages.images.actions import apply_and_tell
from darkloom_app.pages.images.checkup import Checkup
from darkloom_app.pages.images.filters import FilterPanel
from darkloom_app.pages.images.health import FindingCard, HealthView
from darkloom_app.pages.images.report import ImportReportCard
from darkloom_app.pages.images.sources import Sources
from darkloom_app.pages.images.tabs import ChartsTab, ObjectsTab, PicturesTab, Tab
from darkloom_app.pages.page import Page
from darkloom_app.widgets.controls import Button, MenuButton
from darkloom_app.widgets.file_dialogs import ask_for_folder
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row, stack
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts, offer_to_show
from darkloom_app.wording import short_path

NO_PICTURES = "No pictures yet. Drop a folder, a zip or a video here, or capture some on Live."
TABS = {
    "Grid": "squares-four",
    "Objects": "crop",
    "Charts": "chart-pie-slice",
    "Health": "first-aid",
}


class ImagesPage(Page):
    """Only the tab in sight is kept up to date. Each is built when it is first wanted."""

    def __init__(self, document: Document, toasts: Toasts, sidecars: QAction) -> None:
        super().__init__()
        self._document, self._toasts, self._sidecars = document, toasts, sidecars
        self.report = ImportReportCard()
        self.sources = Sources(self, document, toasts, self.report)
        self.checkup = Checkup(document)
        self._filters = FilterPanel(document, self.checkup)
        self._tabs, self._empty = stack(), EmptyState()
        self._card: FindingCard | None = None
        self._onward = Button("", lambda: self.page_wanted.emit(self._next_page), look="primary")
        self._lay_out()
        self._follow_kind()
        self._listen()
        self._explain_emptiness()
        self.show_tab("Grid")

    @cached_property
    def grid(self) -> PicturesTab:
        tab = PicturesTab(self._document, self._filters, self.checkup, self._toasts)
        tab.order_changed.connect(self._refresh)
        return tab

    @cached_property
    def objects(self) -> ObjectsTab:
        return ObjectsTab(self._document, self._filters, self._toasts)

    @cached_property
    def charts(self) -> ChartsTab:
        return ChartsTab(self._document, self._filters)

    @cached_property
    def health(self) -> HealthView:
        view = HealthView(self._document, self.checkup)
        view.fix_wanted.connect(self._fix)
        view.pictures_wanted.connect(self._show_finding)
        view.picture_wanted.connect(lambda id: self.picture_wanted.emit(id, None))
        return view

    def show_tab(self, name: str) -> None:
        tab: QWidget = getattr(self, name.lower())
        if self._tabs.indexOf(tab) < 0:
            self._tabs.addWidget(tab)
            if isinstance(tab, Tab):
                tab.picture_wanted.connect(self.picture_wanted)
        self._tabs.setCurrentWidget(tab)
        self._buttons[name].setChecked(True)
        self.setFocusProxy(tab)
        if name == "Health":
            self.checkup.check()  # Files change without any edit.
        if self.isVisible():
            tab.setFocus()
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _lay_out(self) -> None:
        self._banner = column(margin=(8, 0))
        self._stage = stack(self._tabs, self._empty)
        top = column(self.report, self._toolbar(), gap=12, margin=(8, 0))
        centre = column(top, self._banner, self._stage, grow=self._stage)
        centre.setContentsMargins(16, 16, 4, 0)
        self._side = inspector(self._filters, self._onward, grow=self._filters)
        self.setLayout(row(centre, self._side, gap=0, grow=centre))

    def _toolbar(self) -> QLayout:
        self._buttons: dict[str, Button] = {}
        for name, icon in TABS.items():
            button = Button(name, partial(self.show_tab, name), icon=icon, look="tab")
            button.setCheckable(True)
            button.setAutoExclusive(True)
            self._buttons[name] = button
        self._tab_bar = panel(row(*self._buttons.values(), gap=2))
        additions: dict[str, Callable[[], object]] = {
            "A folder…": self.sources.ask_for_folder,
            "Pictures, videos or zips…": self.sources.ask_for_files,
            "From a camera": partial(self.page_wanted.emit, "Live"),
            "Look again in this project's folders": self.sources.rescan,
        }
        self._export = MenuButton("Export labels", "export", {})
        add = MenuButton("Add pictures", "plus", additions)
        return row(self._tab_bar, STRETCH, add, self._export)

    def _follow_kind(self) -> None:
        kind = self._document.label_kind
        formats = export_formats(kind).items()
        self._export.offer({it.title: partial(self._export_as, name) for name, it in formats})
        self._buttons["Objects"].setVisible(kind == LabelKind.SHAPES)
        if kind == LabelKind.SHAPES:
            self._export.menu().addSeparator()
            self._export.menu().addAction(self._sidecars)
        elif self._buttons["Objects"].isChecked():
            self.show_tab("Grid")

    def _export_as(self, format: str) -> None:
        """Into a new folder, inside the one that the user picks."""
        if not (parent := ask_for_folder(self, "Export into a folder")):
            return
        project = self._document.project
        out = free_path(parent, f"{project.name} {format}")

        def finish(done: ExportReport) -> None:
            what = f"{counted(done.pictures, 'picture')} and {counted(done.labels, 'label')}"
            self.report.tell(f"Exported {what}.", f"They are in {short_path(out)}", done.notes)

        self._toasts.run("Exporting", partial(export_project, project, out, format), finish)

    def _listen(self) -> None:
        self._document.kind_changed.connect(self._follow_kind)
        self._document.reloaded.connect(self._refresh)
        self._document.edited.connect(self._refresh)
        self._document.totals_changed.connect(self._point_onward)
        self.sources.busy_changed.connect(self._explain_emptiness)
        self.report.notes.picture_wanted.connect(self._open_picture)
        self._filters.changed.connect(self._filter)
        self.checkup.changed.connect(self._take_findings)
        self.sources.added.connect(partial(self.page_wanted.emit, "Images"))
        for keys in ("F5", "Ctrl+R"):
            QShortcut(QKeySequence(keys), self, self.sources.rescan)

    @property
    def _tab(self) -> Tab | None:
        """None for Health, which the filters do not narrow."""
        tab = self._tabs.currentWidget()
        return tab if isinstance(tab, Tab) else None

    @property
    def _next_page(self) -> str:
        summary = self._document.summary
        finished = sum(summary.labelled.values()) + summary.unreadable
        return "Train" if finished >= summary.pictures else "Label"

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        has_pictures = len(self._document.picture_ids) > 0
        self._stage.setCurrentWidget(self._tabs if has_pictures else self._empty)
        for part in (self._tab_bar, self._export, self._side):
            part.setVisible(has_pictures)
        if self._tab is None or self._tab.needs_findings:
            self.checkup.refresh()
        if self._tab:
            self._tab.refresh()
        self._show_banner()
        self._point_onward()

    def _explain_emptiness(self) -> None:
        if self.sources.is_busy:
            self._empty.say("hourglass", "The pictures appear here once they have been read.")
        else:
            offer = Offer("Add a folder", self.sources.ask_for_folder)
            self._empty.say("image", NO_PICTURES, offer)

    def _open_picture(self, path: Path) -> None:
        with self._document.project.database.reading() as session:
            id = picture_id_at(session, path)
        if id:
            self.picture_wanted.emit(id, None)
        else:
            self._toasts.tell(f"“{path.name}” is not in the project.", offer_to_show(path.parent))

    def _filter(self) -> None:
        if self._tab is None:
            if self._filters.active:
                self.show_tab("Grid")
        else:
            self._tab.start_again()
            if self._tab.needs_findings:
                self.checkup.refresh()
            self._show_banner()

    def _take_findings(self) -> None:
        if self._tab and self._tab.needs_findings and self.checkup.is_fresh:
            self._tab.refresh()
        self._show_banner()

    def _show_finding(self, finding: Finding) -> None:
        self.show_tab("Objects" if finding.box_ids else "Grid")
        self._filters.show_only(finding)

    def _show_banner(self) -> None:
        """The finding whose pictures are being shown, with its fix."""
        finding = self._filters.finding if self._tab else None
        if self._card and self._card.finding is not finding:
            self._card.hide()
            self._card.deleteLater()
            self._card = None
        if finding and not self._card:
            self._card = FindingCard(finding, self._fix)
            self._banner.addWidget(self._card)
        if self._card:
            self._card.allow_fix(self.checkup.is_fresh)

    def _fix(self, finding: Finding) -> None:
        if finding.fix and self.checkup.is_fresh:
            apply_and_tell(self._document, self._toasts, finding.fix.edit, "The fix changed {}.")

    def _point_onward(self) -> None:
        self._onward.relabel("Go to Train" if self._next_page == "Train" else "Label pictures")
