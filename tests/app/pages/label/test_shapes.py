import math

import pytest
from msgspec.structs import astuple, replace
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Origin, Status
from darkloom.project.edits.bulk_edits import AddBoxes, PlaceBoxes
from darkloom.project.records import NewBox
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, RotatedBox, ShapeKind
from darkloom_app.widgets.theme import class_colour
from darkloom_app.widgets.tools import Tool
from support.labelling import (
    SHIFT,
    click_around,
    click_picture,
    in_background,
    pick_from_menu,
    right_click,
    shapes,
    start_labelling,
    statuses,
    stored,
    vertices,
)

SQUARE = [(20, 20), (60, 20), (60, 60), (20, 60)]
HOLE = [(30, 30), (50, 30), (50, 50), (30, 50)]
TRIANGLE = [(80, 20), (110, 20), (80, 50)]


def put(user, *shapes, place=0):
    picture, first = user.project.pictures()[place], user.project.classes()[0]
    new = [NewBox.of(picture.id, first.id, shape, origin=Origin.FILE) for shape in shapes]
    in_background(user, AddBoxes(new))


def test_a_polygon_is_drawn_and_edited_by_vertex(labeller):
    labeller.press("P")
    click_around(labeller, [*SQUARE[:2], (90, 80), (5, 5)])
    labeller.press("Backspace", "Ctrl+Z", "D")  # The picture stays while one is in progress.
    assert "Enter finishes" in labeller.canvas.tool.hint
    click_around(labeller, [*SQUARE[2:], SQUARE[0]])
    assert vertices(labeller) == [[SQUARE]]
    labeller.drag(60, 60, 130, 70)
    labeller.drag(40, 20, 40, 10)
    click_picture(labeller, 20, 60, modifier=Qt.KeyboardModifier.ControlModifier)
    assert vertices(labeller) == [[[(20, 20), (40, 10), (60, 20), (120, 70)]]]
    assert stored(labeller) == [("cat", 20, 10, 120, 70)]
    labeller.press(*["Ctrl+Z"] * 3, "Shift+Down")
    labeller.drag(40, 50, 10, 50)  # Further than it can go.
    assert vertices(labeller) == [[[(0, 30), (40, 30), (40, 70), (0, 70)]]]

    click_around(labeller, TRIANGLE)
    labeller.click("Next")  # Leaving does not lose it.
    assert (vertices(labeller)[1], shapes(labeller, 1)) == ([TRIANGLE], [])


def test_holes_and_parts_are_made_kept_and_taken_away(labeller):
    put(labeller, Box(20, 20, 60, 60))
    labeller.press("Tab", "Shift+K")
    click_around(labeller, HOLE)
    labeller.press("Return", "L")
    click_around(labeller, [*TRIANGLE, TRIANGLE[0]])
    (whole,) = shapes(labeller)
    assert whole.area == pytest.approx(1600 - 400 + 450, rel=0.02)
    labeller.drag(30, 30, 10, 40)
    labeller.read("That would lose a hole")
    labeller.press("Ctrl+C", "D")
    labeller.find("Repeat")
    labeller.press("Ctrl+V", "D")
    labeller.click("Repeat")
    assert [shapes(labeller, place) for place in range(3)] == [[whole]] * 3

    labeller.press("Shift+J")
    labeller.read("2 shapes")
    labeller.press("J")
    assert len(shapes(labeller, 2)) == 1
    right_click(labeller, 40, 40)
    pick_from_menu("Fill this hole")
    right_click(labeller, 88, 28)
    pick_from_menu("Delete this part")
    assert [set(ring) for ring in vertices(labeller, 2)[0]] == [set(SQUARE)]
    labeller.press("K")
    labeller.drag(50, 10, 50, 70)
    assert stored(labeller, 2) == [("cat", 20, 20, 50, 60), ("cat", 50, 20, 60, 60)]
    labeller.press("Ctrl+Z", "Shift+U")
    labeller.read("A box has replaced 1 polygon")
    assert [type(shape) for shape in shapes(labeller, 2)] == [Box]


def test_a_rotated_box_is_drawn_resized_and_turned_and_may_overhang(labeller):
    def box():
        return pytest.approx(astuple(shapes(labeller)[0]), abs=0.4)

    labeller.click("Rotated")
    labeller.drag(10, 10, 50, 40)
    click_picture(labeller, -2, 26)
    assert box() == (24, 33, 50, 20, 36.87)
    labeller.drag(18, 41, 19, 48)  # A long side, with a part along it that must not count.
    assert box() == (22.5, 35, 50, 25, 36.87)
    assert stored(labeller) == [("cat", 0, 10, 50, 60)]
    labeller.drag(22, 35, 62, 45)
    reach = 12.5 + 24 / labeller.canvas.zoom
    click_picture(labeller, 62.5 - 0.6 * reach, 45 + 0.8 * reach, event=QTest.mousePress)
    click_picture(labeller, 30, 47, modifier=SHIFT, event=QTest.mouseRelease)
    labeller.press(".", ".", ",")
    assert box() == (62.5, 45, 50, 25, 91)
    labeller.read("at 91°")
    labeller.press("Shift+P")
    assert len(vertices(labeller)[0][0]) == 4 and isinstance(shapes(labeller)[0], Polygon)


def test_the_pointer_and_the_lasso_go_by_the_real_shape(labeller):
    put(labeller, Polygon.from_parts([[SQUARE, HOLE]]), RotatedBox(95, 45, 50, 4, 45))
    frame, plank = ({figure.key} for figure in labeller.canvas.shapes)
    for point, hit in [((25, 40), frame), ((40, 40), set()), ((95, 45), plank), ((108, 32), set())]:
        click_picture(labeller, *point)
        assert labeller.canvas.selected_keys == hit
    for corners, hit in [
        ((35, 35, 45, 45), set()),
        ((102, 20, 115, 38), set()),
        ((35, 35, 55, 45), frame),
    ]:
        click_picture(labeller, *corners[:2], modifier=SHIFT, event=QTest.mousePress)
        click_picture(labeller, *corners[2:], modifier=SHIFT, event=QTest.mouseRelease)
        assert labeller.canvas.selected_keys == hit


def test_a_project_opens_with_its_kind_and_its_outlines_on_the_thumbnails(user, folder):
    def seen_at(x, y):
        grid = user.find("Pictures")
        image = grid.viewport().grab(grid.visualRect(grid.model().index(0, 0))).toImage()
        scale = (image.width() - 17) / 120
        return image.pixelColor(8 + round(x * scale), 8 + round(y * scale))

    def is_outlined_at(x, y):
        near = (seen_at(x + dx, y).getRgb() for dx in (-1.4, -0.7, 0, 0.7, 1.4))
        return min(math.dist(it, class_colour(0).getRgb()) for it in near) < 70

    start_labelling(user, folder).click("Images")
    put(user, Polygon.from_parts([[[(20, 20), (100, 20), (20, 80)]]]))
    user.wait_until(lambda: is_outlined_at(60, 50))
    assert not is_outlined_at(100, 50)
    project = user.project.folder
    user.quit()
    user.start(project)
    user.click("Label")
    assert user.find("Polygon").isChecked() and not user.find("Box").isChecked()


def test_a_tool_from_outside_gets_clicks_keys_and_news(labeller):
    heard = []

    class Stamp(Tool):
        is_busy = False

        def wants(self, pointer):
            return True

        def press(self, pointer):
            self.is_busy = True
            heard.append((round(pointer.at.x()), pointer.is_left))

        def key(self, name):
            if self.is_busy and name == "Enter":
                self.is_busy = False
                self.canvas.deliver(Box(1, 2, 30, 40))
            heard.append(name)
            return name in ("Enter", "Tab")

        def picture_changed(self):
            heard.append(self.canvas.shape_kind)

    labeller.press("O")
    labeller.canvas.use_tool(Stamp(labeller.canvas))
    click_picture(labeller, 10, 10)
    right_click(labeller, 20, 10)
    labeller.press("Tab", "Return", "D")
    assert heard[:7] == [ShapeKind.ROTATED, (10, True), (20, False), "Tab", "Enter", "D", heard[0]]
    assert stored(labeller) == [("cat", 1, 2, 30, 40)]


def test_waiting_outlines_are_reviewed_in_the_editor_and_on_images(labeller):
    outline = Polygon.from_parts([[[(25, 25), (55, 25), (25, 55)]]])
    for place in (0, 2, 4, 5, 6):
        put(labeller, Box(20, 20, 60, 60), place=place)
        (box,) = labeller.project.boxes(labeller.project.pictures()[place].id)
        in_background(labeller, PlaceBoxes([replace(box, suggested_outline=outline)]))
    labeller.read("1 outline waits here, 5 in all.")
    labeller.press("Return")
    labeller.read("3 of 8")
    click_picture(labeller, 50, 50)
    labeller.press("Del")
    assert (shapes(labeller, 0), shapes(labeller, 2)) == ([outline], [Box(20, 20, 60, 60)])
    labeller.press("Return")
    labeller.read("5 of 8")
    click_picture(labeller, 50, 50)
    labeller.press("Shift+Right")
    labeller.drag(65, 25, 75, 30)
    assert vertices(labeller, 4) == [[[(35, 25), (75, 30), (35, 55)]]]
    assert labeller.project.boxes(labeller.project.pictures()[4].id)[0].origin == Origin.FILE

    labeller.click("Images")
    labeller.wait_until(lambda: labeller.find("Status").entries[-1].number == 2)
    labeller.click_row("Status", 3)
    labeller.wait_until(lambda: len(labeller.find("Pictures").ids) == 2)
    labeller.click_row("Pictures", 0)
    labeller.choose("More", "Discard outlines")
    labeller.wait_until(lambda: len(labeller.find("Pictures").ids) == 1)
    labeller.click_row("Pictures", 0)
    labeller.choose("More", "Accept outlines")
    assert (shapes(labeller, 5), shapes(labeller, 6)) == ([Box(20, 20, 60, 60)], [outline])

    labeller.press("Ctrl+Z")
    labeller.click("Label")
    labeller.press("V")
    labeller.read("7 of 8")
    labeller.find("Repeat")
    labeller.press("Return")
    labeller.read("No more outlines are waiting.")
    assert statuses(labeller).count(Status.DONE) == 5 and "7 of 8" in labeller.text()
