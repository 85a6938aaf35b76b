"""Working the Live page, and reading what it shows."""

from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QPushButton, QTreeWidget

from darkloom_app.pages.live.station import runner
from darkloom_app.pages.live.station.choices import ModelChoice
from darkloom_app.pages.live.station.model_loading import ModelFacts
from support.user import LEFT, PLAIN


def load_as(monkeypatch, predictor):
    """Whatever model is chosen."""
    monkeypatch.setattr(runner, "load_ready", lambda *_: predictor)
    monkeypatch.setattr(runner, "read_facts", lambda *_: ModelFacts.of(predictor))


def use_model(user, monkeypatch, predictor, name="a.weights"):
    load_as(monkeypatch, predictor)
    folder = user.project.folder
    user.workspace.live.models.open_model(ModelChoice(folder / "a.cfg", folder / name))


def shown_frame(user):
    scene = user.workspace.live.scene
    return scene and scene.result.frame


def captions(user):
    return [shape.caption for shape in user.find("Video").shapes]


def drag(user, start, end):
    view, handle = user.find("Video"), user.window.windowHandle()
    for event, point in ((QTest.mousePress, start), (QTest.mouseRelease, end)):
        place = view.mapTo(user.window, view.to_screen.map(QPointF(*point)).toPoint())
        event(handle, LEFT, PLAIN, place)


def press_in(dialog, words):
    next(it for it in dialog.findChildren(QPushButton) if it.text() == words).click()


def fill_in(dialog, name, text):
    next(it for it in dialog.findChildren(QLineEdit) if it.accessibleName() == name).setText(text)


def open_stream(user, address):
    user.will_answer(lambda it: (fill_in(it, "Address", address), press_in(it, "Open")))
    user.click("Stream…")


def watch_only(user, *names):
    def answer(dialog):
        rows = dialog.findChild(QTreeWidget)
        press_in(dialog, "Untick all")
        for name in names:
            fill_in(dialog, "Search", name.upper())
            every = map(rows.topLevelItem, range(rows.topLevelItemCount()))
            place = rows.visualItemRect(next(it for it in every if it.text(0) == name)).center()
            QTest.mouseClick(rows.viewport(), LEFT, PLAIN, place)
        press_in(dialog, "Use these classes")

    user.will_answer(answer)
    user.click("Choose classes…")
