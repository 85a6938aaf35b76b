"""What the tests of the Label page share."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from darkloom.datasets.records import Split
from darkloom.project.edits import Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.vision.boxes import Box
from support.user import LEFT, PLAIN

SHIFT = Qt.KeyboardModifier.ShiftModifier


def start_labelling(user, folder, classes="cat\ndog\n"):
    (folder / "classes.txt").write_text(classes)
    user.start(folder)
    user.click("Label")
    return user


def stored(user, place=0):
    """Class, corners and any score of each box, as another process would read them."""
    with Project.open(user.project.folder) as project:
        names = {info.id: info.name for info in project.classes()}
        boxes = project.boxes(project.pictures()[place].id)
    return [
        (names[info.class_id], *map(round, info.box), *([info.score] if info.score else []))
        for info in boxes
    ]


def shapes(user, place=0):
    return [info.shape for info in user.project.boxes(user.project.pictures()[place].id)]


def vertices(user, place=0):
    """The rings of each outline, in whole pixels."""
    return [
        [[(round(x), round(y)) for x, y in ring] for part in shape.parts for ring in part]
        for shape in shapes(user, place)
    ]


def statuses(user):
    return [picture.status for picture in user.project.pictures()]


def click_picture(user, x, y, **how):
    user.click_at(user.window, user.on_canvas(x, y), **how)


def click_around(user, points):
    for point in points:
        click_picture(user, *point)


def right_click(user, x, y):
    button = Qt.MouseButton.RightButton
    QTest.mouseClick(user.window.windowHandle(), button, PLAIN, user.on_canvas(x, y))


def let_go(user, x, y):
    QTest.mouseRelease(user.window.windowHandle(), LEFT, PLAIN, user.on_canvas(x, y))


def pick_from_menu(words):
    menu = QApplication.activePopupWidget()
    action = next(action for action in menu.actions() if action.text().startswith(words))
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())


def in_background(user, edit):
    """As a run does: straight into the project, outside the undo history."""
    user.workspace.document.take_in(user.project.apply(edit).touched)


def suggest(user, *corners_and_score, place=0):
    picture, first_class = user.project.pictures()[place], user.project.classes()[0]
    boxes = [
        NewBox(picture.id, first_class.id, Box(*corners), score=score, run="run")
        for *corners, score in corners_and_score
    ]
    in_background(user, Compound([SetSplit([picture.id], Split.TRAIN), AddBoxes(boxes)]))


def colour_at(user, x, y):
    """Of the screen, at this point of the picture, as red, green and blue."""
    point = user.on_canvas(x, y)
    return user.window.grab().toImage().pixelColor(point).getRgb()[:3]
