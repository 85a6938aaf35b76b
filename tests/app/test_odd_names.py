"""Names stay text in the window, on the command line and in every file that is written."""

import csv
import os
import re
from xml.etree import ElementTree

import yaml
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QHelpEvent, QTextDocument
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QGraphicsTextItem,
    QGraphicsView,
    QLabel,
    QMenu,
    QToolTip,
    QWidget,
)

from darkloom.project.browsing import Filter, picture_ids
from darkloom.project.project import Project
from support.commands import answer, darkloom
from support.odd_names import CLASSES, MARK, PICTURES, PROJECT, RUN, mangled, odd_project
from support.user import WORKER_PATIENCE_MS
from support.videos import grey, write_video


def as_qt_guesses(text):
    if not Qt.mightBeRichText(text):
        return text
    document = QTextDocument()
    document.setHtml(text)
    return document.toPlainText()


def without_mnemonics(text):
    return re.sub("&(.)", r"\1", text)


def words_of(widget):
    """What Qt makes of each text that a widget was given."""
    yield as_qt_guesses(widget.toolTip())
    yield widget.windowTitle().replace("[*][*]", "\0").replace("[*]", "").replace("\0", "[*]")
    match widget:
        case QLabel():
            is_plain = widget.textFormat() == Qt.TextFormat.PlainText
            text = widget.text() if is_plain else as_qt_guesses(widget.text())
            yield without_mnemonics(text) if widget.buddy() else text
        case QAbstractButton():
            yield without_mnemonics(widget.text())
        case QMenu():
            widget.aboutToShow.emit()
            yield from (without_mnemonics(action.text()) for action in widget.actions())
        case QComboBox():
            yield from map(widget.itemText, range(widget.count()))
        case QGraphicsView():
            items = widget.scene().items()
            yield from (it.toPlainText() for it in items if isinstance(it, QGraphicsTextItem))
        case QAbstractItemView() if widget.model():
            for row in range(widget.model().rowCount()):
                index = widget.model().index(row, 0)
                yield str(index.data())
                yield as_qt_guesses(index.data(Qt.ItemDataRole.ToolTipRole) or "")
                yield tooltip_at(widget.viewport(), widget.visualRect(index).center())


def tooltip_at(widget, point):
    QApplication.sendEvent(widget, QHelpEvent(QHelpEvent.Type.ToolTip, point, QPoint()))
    text = as_qt_guesses(QToolTip.text())
    QToolTip.hideText()
    return text


class Reader:
    """Reads all that the window shows. With `DARKLOOM_SCREENSHOTS=DIR` it keeps each view."""

    def __init__(self, user):
        self.user, self.count = user, 0

    def sees(self, *names, window=None):
        def words():
            widgets = [self.user.window, *self.user.window.findChildren(QWidget)]
            shown = (it for it in widgets if it.isVisible() or isinstance(it, QMenu))
            return [text for widget in shown for text in words_of(widget) if MARK in text]

        def has_all():
            found = "\n".join(words())
            return all(name in found for name in names)

        self.user.wait_until(has_all, WORKER_PATIENCE_MS)
        assert not list(filter(mangled, words()))
        if folder := os.environ.get("DARKLOOM_SCREENSHOTS"):
            self.count += 1
            self.user.qtbot.wait(700)
            (window or self.user.window).grab().save(f"{folder}/{self.count:02}.png")


def test_the_reader_would_notice_a_name_taken_for_markup(qtbot):
    tip, menu = QWidget(toolTip=CLASSES[0]), QMenu()
    menu.addAction("&zq")
    for widget in (QLabel(CLASSES[0]), tip, menu):
        assert any(map(mangled, words_of(widget)))


def test_a_walk_through_the_window(user, tmp_path):
    reader, project = Reader(user), odd_project(tmp_path)
    user.start(project)
    reader.sees(PROJECT, *CLASSES, *PICTURES)
    for tab in ("Objects", "Charts", "Health"):
        user.click(tab)
        reader.sees(PROJECT)

    user.click("Label")
    user.click_at(user.canvas, user.canvas.mapFrom(user.window, user.on_canvas(20, 120)))
    user.wait_until(lambda: user.canvas.selected)
    reader.sees(*CLASSES, RUN)
    user.press("C")
    reader.sees(*CLASSES)
    user.press("Escape")
    user.click("New class")
    user.type(CLASSES[0])
    user.press("Return")
    user.read("There is already a class")
    reader.sees(f'called "{CLASSES[0]}"')
    user.press("Escape")

    user.click("Train")
    reader.sees(RUN)
    user.click("Results")
    user.read("Found", WORKER_PATIENCE_MS)
    reader.sees(RUN, *CLASSES)
    for tab in ("Classes", "Confusion"):
        user.click(tab)
        reader.sees(*CLASSES * (tab == "Classes"))
    matrix = user.find("Confusion matrix")
    user.click_at(matrix, matrix.cell(4, 5, len(CLASSES) + 1).center())
    reader.sees(f"{CLASSES[4]} taken for {CLASSES[5]}")
    user.click("Runs")
    reader.sees(RUN)
    user.will_answer(lambda dialog: (reader.sees(f"“{RUN}”", window=dialog), dialog.reject()))
    user.click("Delete")

    user.click("Live")
    user.drop(write_video(tmp_path / "&zq.avi", [grey(90)] * 4))
    user.read("The video has ended.", WORKER_PATIENCE_MS)
    reader.sees(RUN, *CLASSES)
    assert {shape.caption.split()[0] for shape in user.find("Video").shapes} == set(CLASSES)

    user.quit()
    user.start()
    reader.sees(PROJECT)


def test_a_search_takes_its_text_as_it_is(tmp_path):
    with Project.open(odd_project(tmp_path)) as project:
        for text in ("%", "_", "';", "--", "[blue]", "&", "/", "\\", "' OR '1'='1"):
            found = project.pictures(picture_ids(project, Filter(text=text)).tolist())
            assert {it.name for it in found} == {name for name in PICTURES if text in name}


def printed_by(*words, status=0):
    output = darkloom(*words, status=status).output
    assert not mangled(output), output
    return output


def test_the_commands_and_the_files_that_they_write(tmp_path):
    project = odd_project(tmp_path)
    run, picture = project / "runs" / "run-001", next(tmp_path.glob("*/=2+zq.png"))
    before = set(tmp_path.rglob("*"))
    for command in [("info", project), ("evaluate", project), ("detect", run, picture)]:
        printed = printed_by(*command)
        assert all(name in printed for name in CLASSES), printed
    printed_by("check", project)
    assert PROJECT in printed_by("info", project / "absent", status=2)

    out = tmp_path / "out"
    for format in ("csv", "voc", "yolo"):
        printed_by("export", project, out / format, "--format", format)
    with (out / "csv/annotations.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]
    assert {row[3] for row in rows[1:]} == {*CLASSES, "'=1+zq"} - {"=1+zq"}
    xml = ElementTree.parse(next(out.glob("voc/Annotations/*.xml")))
    assert tuple(name.text for name in xml.iter("name")) == CLASSES
    settings = yaml.safe_load((out / "yolo/data.yaml").read_text("utf-8"))
    assert tuple(settings["names"].values()) == CLASSES

    printed_by("deploy", run, out / "deployed")
    assert tuple((out / "deployed/model.names").read_text("utf-8").splitlines()) == CLASSES
    (report,) = out.glob("deployed/*.md")
    document = QTextDocument()
    document.setMarkdown(report.read_text("utf-8"))
    assert not mangled(document.toPlainText())
    printed_by("detect", out / "deployed", picture, "--labels", out / "a", "--draw", out / "b")
    (found,) = answer("detect", out / "deployed", picture)
    assert {it["label"] for it in found["detections"]} == set(CLASSES)
    new = set(tmp_path.rglob("*")) - before
    assert all(path.is_relative_to(out) or path.is_relative_to(project) for path in new)
