"""The picture of the Live page and its panel of regions, without the page."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from darkloom.live.counting import Totals
from darkloom.live.frame_results import VERDICT_COLOURS, FrameResult, LiveSettings
from darkloom.live.regions import COLOURS, MOST_CORNERS, MOST_REGIONS, Region
from darkloom.live.rules import Condition, Rule
from darkloom.live.verdicts import RuleState, Verdict
from darkloom.vision.video import Frame
from darkloom_app.pages.live.frame_thread import PaintableFrame
from darkloom_app.pages.live.regions.geometry import moved
from darkloom_app.pages.live.regions.panel import RegionPanel
from darkloom_app.pages.live.view import Banner, VideoView
from darkloom_app.widgets import theme
from darkloom_app.widgets.layout import inspector, row
from darkloom_app.widgets.messages import Toasts
from support.user import LEFT, PLAIN, User
from support.watching import ColourNamer, prediction_of

RIGHT = Qt.MouseButton.RightButton
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
TABLE = Region("Table", ((0.4, 0.3), (0.7, 0.3), (0.7, 0.7), (0.4, 0.7)), "#123456")
DOOR = Region("Door", ((0.25, 0.8), (0.25, 0.3)), COLOURS[1])
SCREWS = Rule("Screws", (Condition(exactly=4),), each="part")


class Host(QWidget):
    """Does for the two widgets what the page does."""

    def __init__(self):
        super().__init__(focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.view = VideoView()
        self.panel = RegionPanel(self.view, Toasts(self))
        self.setLayout(row(self.view, inspector(self.panel), gap=0, grow=self.view))
        self.settings, self.edits, self.picks, self.other_keys = LiveSettings(), [], [], []
        self.panel.changed.connect(self.edits.append)
        self.panel.changed.connect(lambda regions: self.show_again(regions=regions))
        self.panel.tool_used.connect(lambda: self.picks.append(True))

    def use(self, *regions):
        self.panel.use(regions)
        self.show_again(regions=regions)

    def show_frame(self, size=(160, 120), prediction=None, **parts):
        frame = Frame(np.full((*size[::-1], 3), 128, np.uint8), 0, 0, 0)
        self.result = FrameResult(frame, prediction or prediction_of([]), **parts)
        self.show_again()

    def show_again(self, **changes):
        self.settings = replace(self.settings, **changes)
        self.view.show_scene(PaintableFrame.of(self.result, self.settings), self.settings)
        self.panel.show_result(self.result, self.settings)

    def keyPressEvent(self, event):
        if not self.panel.take_key(event):
            self.other_keys.append(event.key())


class Hand(User):
    """Places are fractions of the frame as the camera gives it, wherever the view shows them."""

    def at(self, x, y):
        view, (width, height) = self.window.view, self.window.result.size
        x = 1 - x if self.window.settings.mirror else x
        return view.mapTo(self.window, view.to_screen.map(QPointF(x * width, y * height)).toPoint())

    def hover(self, place):
        QTest.mouseMove(self.window.windowHandle(), self.at(*place))
        return self.window.view.cursor().shape()

    def down(self, place, keys=PLAIN, button=LEFT):
        QTest.mousePress(self.window.windowHandle(), button, keys, self.at(*place))

    def up(self, place, keys=PLAIN, button=LEFT):
        QTest.mouseRelease(self.window.windowHandle(), button, keys, self.at(*place))

    def tap(self, place, keys=PLAIN, button=LEFT):
        self.down(place, keys, button)
        self.up(place, keys, button)

    def pull(self, start, end, keys=PLAIN):
        self.down(start, keys)
        self.hover(end)
        self.up(end, keys)

    def wheel(self, place, notches):
        at, turn = QPointF(self.at(*place)), QPoint(0, 120 * notches)
        how = Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(self.window.view, QWheelEvent(at, at, QPoint(), turn, *how))

    def pick_from_menu(self, words):
        self.wait_until(QApplication.activePopupWidget)
        menu = QApplication.activePopupWidget()
        menu.setActiveAction(next(it for it in menu.actions() if it.text() == words))
        QTest.keyClick(menu, Qt.Key.Key_Return)

    def rename(self, name):
        self.click("Rename")
        self.press("Del")
        self.type(name)
        self.press("Return")

    @property
    def list(self):
        return self.find("Lines and zones")

    @property
    def listed(self):
        role = Qt.ItemDataRole.AccessibleDescriptionRole
        return [self.list.item(n).data(role) for n in range(self.list.count())]


@pytest.fixture(scope="module")
def look(qapp):
    theme.apply(theme.DARK)


@pytest.fixture
def hand(qtbot, look):
    hand = Hand(qtbot)
    hand.window = Host()
    hand.window.resize(1000, 500)
    hand.window.show_frame()
    hand.window.use(TABLE, DOOR)
    hand.window.show()
    hand.wait_until(hand._is_in_front)
    hand.window.setFocus()
    yield hand
    hand.quit()


@pytest.fixture
def host(hand):
    return hand.window


@pytest.fixture(params=["plain", "mirrored", "mirrored, zoomed and of another size"])
def any_view(request, hand, host):
    host.show_again(mirror="mirrored" in request.param)
    if "zoomed" in request.param:
        hand.wheel((0.5, 0.5), 1)
        host.show_frame(size=(320, 180))
        host.resize(1100, 560)
        hand.wait_until(lambda: host.view.width() == 820)


def near(*corners):
    return pytest.approx(np.array(corners), abs=0.004)


def colour_at(view, point):
    return view.grab().toImage().pixelColor(point).getRgb()[:3]


def test_regions_are_drawn_named_and_coloured(hand, host, any_view):
    host.use()
    assert "Draw a line to count" in hand.text()
    hand.click("Draw line")
    hand.pull((0.3, 0.8), (0.3, 0.2))
    hand.click("Draw zone")
    hand.pull((0.5, 0.2), (0.8, 0.6))
    hand.click("Draw zone")
    for corner in ((0.4, 0.7), (0.6, 0.7), (0.7, 0.75), (0.5, 0.8)):
        hand.tap(corner)
    hand.press("Backspace")
    hand.tap((0.4, 0.7))
    line, box, triangle = host.panel.regions
    assert [it.name for it in host.panel.regions] == ["Line 1", "Zone 1", "Zone 2"]
    assert [it.colour for it in host.panel.regions] == list(COLOURS[:3])
    assert np.array(sorted(line.corners, key=lambda it: it[1])) == near((0.3, 0.2), (0.3, 0.8))
    assert np.array(sorted(box.corners)) == near((0.5, 0.2), (0.5, 0.6), (0.8, 0.2), (0.8, 0.6))
    assert np.array(sorted(triangle.corners)) == near((0.4, 0.7), (0.6, 0.7), (0.7, 0.75))
    base, _, tip = host.view.outlines[0].arrow
    assert tip[0] > base[0], "Drawn upwards, it points to the right of the screen"
    assert (len(host.edits), len(host.picks), host.panel.ids.isChecked()) == (3, 3, True)


def test_a_drag_previews_and_is_one_edit_on_release(hand, host, any_view):
    hand.down((0.5, 0.5))
    hand.hover((0.6, 0.55))
    assert host.view.outlines[0].region.corners[0] == pytest.approx((0.5, 0.35), abs=0.004)
    assert (host.edits, host.panel.regions, host.picks) == ([], (TABLE, DOOR), [True])
    hand.up((0.6, 0.55))
    ((table, door),) = host.edits
    assert np.array(table.corners) == near((0.5, 0.35), (0.8, 0.35), (0.8, 0.75), (0.5, 0.75))
    assert (table.name, table.colour, door) == ("Table", "#123456", DOOR)


def test_corners_are_moved_added_and_deleted_and_all_is_undone(hand, host, any_view):
    hand.pull((0.25, 0.3), (0.3, 0.25))
    assert np.array(host.panel.regions[1].corners) == near((0.25, 0.8), (0.3, 0.25))
    hand.pull((0.7, 0.7), (0.8, 0.8), SHIFT)
    hand.pull((0.6, 0.3), (0.6, 0.2))
    hand.pull((0.4, 0.8), (0.45, 0.75))
    hand.tap((0.8, 0.3), CTRL)
    corners = (0.4, 0.3), (0.6, 0.2), (0.8, 0.8), (0.45, 0.75)
    assert np.array(host.panel.regions[0].corners) == near(*corners)
    done = list(host.edits)
    assert [host.panel.undo() for _ in range(6)] == [True] * 5 + [False]
    assert host.edits[5:] == [*done[-2::-1], (TABLE, DOOR)]
    assert [host.panel.redo() for _ in range(6)] == [True] * 5 + [False]
    assert host.edits[10:] == done


def test_a_drag_outlasts_a_change_of_the_frame_and_the_window(hand, host):
    hand.down((0.5, 0.5))
    host.show_frame(size=(640, 240))
    host.resize(900, 600)
    hand.wait_until(lambda: host.view.width() == 620)
    hand.up((0.6, 0.5))
    assert np.array(host.panel.regions[0].corners[:2]) == near((0.5, 0.3), (0.8, 0.3))


def test_a_region_stops_whole_at_the_edge(hand, host):
    hand.pull((0.45, 0.65), (1.05, -0.02))
    assert host.panel.regions[0].corners == ((0.7, 0), (1, 0), (1, 0.4), (0.7, 0.4))
    hand.pull((0.85, 0.2), (1.05, -0.02))
    assert len(host.edits) == 1


SHARES, STEPS = st.floats(0, 1), st.floats(-2, 2)


@given(st.lists(st.tuples(SHARES, SHARES), min_size=2, max_size=6), st.tuples(STEPS, STEPS))
def test_moved_corners_keep_their_shape_within_the_frame(corners, by):
    after = np.array(moved(tuple(corners), by))
    assert ((after >= 0) & (after <= 1)).all()
    assert np.ptp(after - corners, axis=0).max() < 1e-9


def test_the_pointer_shows_what_a_press_would_take(hand, host):
    shape = Qt.CursorShape
    small = Region("Small", ((0.5, 0.4), (0.6, 0.4), (0.6, 0.6), (0.5, 0.6)))
    host.use(small, TABLE, DOOR)
    assert hand.hover((0.1, 0.1)) == shape.ArrowCursor
    assert hand.hover((0.25, 0.5)) == hand.hover((0.55, 0.3)) == shape.SizeAllCursor
    assert hand.hover((0.4, 0.3)) == shape.PointingHandCursor
    for place, name in (((0.55, 0.5), "Small"), ((0.25, 0.5), "Door"), ((0.45, 0.5), "Table")):
        hand.tap(place)
        assert [it.text() for it in hand.list.selectedItems()] == [name]
    assert hand.hover((0.55, 0.3)) == shape.PointingHandCursor
    hand.tap((0.55, 0.3))
    hand.tap((0.1, 0.1))
    assert (hand.list.selectedItems(), host.edits) == ([], [])


def test_the_wheel_zooms_and_goes_back_to_the_whole_picture(hand, host):
    whole = host.view.to_screen
    hand.wheel((0.5, 0.5), 2)
    before = hand.at(0.5, 0.5)
    hand.down((0.8, 0.5))
    QTest.mouseMove(host.windowHandle(), end := hand.at(0.8, 0.5) + QPoint(-30, 10))
    QTest.mouseRelease(host.windowHandle(), LEFT, PLAIN, end)
    assert hand.at(0.5, 0.5) - before == QPoint(-30, 10)
    hand.wheel((0.5, 0.5), -5)
    assert (host.view.to_screen, host.edits) == (whole, [])


def test_esc_gives_up_a_gesture_and_then_the_selection(hand, host):
    hand.click("Draw zone")
    hand.tap((0.1, 0.1))
    hand.press("Esc")
    assert not hand.find("Draw zone").isChecked()
    for give_up in (lambda: hand.press("Esc"), host.panel.undo, lambda: hand.press("Del")):
        hand.down((0.5, 0.5))
        hand.hover((0.6, 0.6))
        give_up()
        hand.up((0.6, 0.6))
    assert (host.edits, host.view.outlines[0].region, host.other_keys) == ([], TABLE, [])
    hand.press("Esc", "Del", "Esc")
    assert (host.edits, host.other_keys) == ([], [Qt.Key.Key_Delete, Qt.Key.Key_Escape])


def test_a_gesture_that_makes_no_region_changes_nothing_and_says_why(hand, host):
    edge, wedge = Region("A", ((0, 0), (0.2, 0))), Region("B", ((0.4, 1), (0.8, 1), (0.6, 0.6)))
    host.use(edge, wedge)
    hand.pull((0.2, 0), (-0.02, -0.02))
    hand.read("A line needs two different ends.")
    hand.pull((0.6, 0.6), (0.6, 1.03))
    hand.read("A zone needs corners that are not all in a row.")
    hand.tap((0.6, 0.6), CTRL)
    hand.read("A zone needs at least three corners.")
    hand.click("Draw zone")
    for x in (0.3, 0.5, 0.7):
        hand.tap((1.02, x))
    hand.press("Return")
    hand.read("A zone needs corners that are not all in a row.")
    assert (host.edits, host.panel.undo()) == ([], False)
    assert [it.region for it in host.view.outlines] == [edge, wedge]


def test_the_limits_hold(hand, host):
    host.use(*(Region(f"Line {n}", DOOR.corners) for n in range(MOST_REGIONS)))
    hand.click("Draw line")
    hand.pull((0.5, 0.2), (0.5, 0.6))
    hand.read("A station has at most 100 lines and zones.")
    top = tuple((x, 0.3) for x in np.linspace(0.4, 0.7, MOST_CORNERS - 2).tolist())
    host.use(Region("Comb", (*top, *TABLE.corners[2:])))
    hand.tap((0.5, 0.5))
    hand.pull((0.55, 0.7), (0.55, 0.8))
    hand.read("A region has 2 to 1,000 corners.")
    assert host.edits == []


def test_a_name_must_be_new_and_keeps_the_totals_of_a_still_frame(hand, host):
    host.show_frame(totals={"Table": {"cat": Totals(2, 0, 2)}, "Door": {}})
    hand.click_row("Lines and zones", 0)
    hand.rename("  ")
    hand.read("A name cannot be empty.")
    hand.type("dOOR")
    hand.press("Return")
    hand.read("There is already a line called “Door”.")
    hand.press("Esc")
    assert (host.edits, hand.controls("Region name")) == ([], [])
    hand.rename("TABLE")
    hand.rename("<b>A & B")
    assert [it[0] for it in host.edits] == [
        Region(name, TABLE.corners, TABLE.colour) for name in ("TABLE", "<b>A & B")
    ]
    assert host.view.outlines[0].captions == ["<b>A & B", "cat: 2 inside, 2 so far"]
    assert hand.listed[0].startswith("<b>A & B\ncat: 2 in")
    assert "&lt;b&gt;A &amp; B" in hand.list.item(0).toolTip()


def test_a_click_elsewhere_keeps_a_good_name_and_drops_a_bad_one(hand, host):
    for name in ("Door", "Bench"):
        hand.click_row("Lines and zones", 0, event=QTest.mouseDClick)
        hand.type(name)
        hand.tap((0.1, 0.9))
    hand.read("There is already a line called “Door”. The name was not changed.")
    assert [it[0].name for it in host.edits] == ["Bench"]


def test_the_links_and_the_menus_change_the_picked_region(hand, host):
    assert not hand.controls("Delete")
    hand.tap((0.25, 0.5))
    hand.click("Turn round")
    hand.choose("Colour", "Pink")
    assert host.panel.regions == (TABLE, Region("Door", DOOR.corners[::-1], "#f48fb1"))
    hand.down((0.7, 0.3), button=RIGHT)
    hand.pick_from_menu("Delete this corner")
    hand.up((0.7, 0.3), button=RIGHT)
    assert host.panel.regions[0].corners == ((0.4, 0.3), (0.7, 0.7), (0.4, 0.7))
    assert not hand.controls("Turn round")
    at = hand.list.title_place(1).center()
    asked = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, hand.list.mapToGlobal(at))
    QApplication.sendEvent(hand.list.viewport(), asked)
    hand.pick_from_menu("Delete")
    assert [it.name for it in host.panel.regions] == ["Table"]


def test_the_list_is_worked_with_keys_and_leaves_the_others_to_the_page(hand, host):
    hand.list.setFocus()
    hand.press("End", "Space", "F2")
    hand.type("Gate")
    hand.press("Return", "Up", "Del")
    assert host.panel.regions == (Region("Gate", DOOR.corners, DOOR.colour),)
    assert host.other_keys == [Qt.Key.Key_Space]


def test_the_undo_of_a_deletion_brings_back_only_that_region(hand, host):
    host.show_frame(totals={"Table": {"cat": Totals(2)}, "Door": {}})
    hand.tap((0.5, 0.5))
    hand.press("Del")
    hand.read("Deleted “Table”.")
    hand.click("Undo")
    assert (host.panel.regions, host.panel.undo()) == ((TABLE, DOOR), False)
    hand.press("Del")
    hand.tap((0.25, 0.5))
    hand.click("Turn round")
    hand.click("Undo")
    assert host.panel.regions == (TABLE, Region("Door", DOOR.corners[::-1], DOOR.colour))
    assert hand.listed[0].startswith("Table\ncat: 2 in")


def test_an_undo_never_makes_twins_or_reaches_into_another_station(hand, host):
    hand.tap((0.5, 0.5))
    hand.press("Del")
    hand.tap((0.25, 0.5))
    hand.rename("table")
    hand.click("Undo")
    hand.read("There is already a line called “table”.")
    hand.press("Del")
    edits = len(host.edits)
    host.use(DOOR)
    hand.click("Undo")
    hand.read("“table” was in a station that is no longer open.")
    assert (host.panel.regions, host.panel.undo(), len(host.edits)) == ((DOOR,), False, edits)


def test_nothing_is_drawn_or_picked_without_a_detectors_picture(hand, host):
    hand.click("Draw line")
    host.show_frame(prediction=ColourNamer().predict(host.result.frame.pixels))
    hand.pull((0.5, 0.5), (0.6, 0.6))
    assert (host.edits, host.view.tool, hand.controls("Draw line")) == ([], None, [])
    assert "A classifier finds no objects" in hand.text()
    host.panel.show_result(None, host.settings)
    assert "once there is one" in hand.text()


def test_the_picture_is_edited_while_the_panel_is_hidden(hand, host):
    host.panel.hide()
    hand.pull((0.25, 0.5), (0.35, 0.5))
    hand.press("Del")
    host.panel.show()
    assert (len(host.edits), hand.listed) == (2, ["Table"])


def test_the_list_has_every_class_and_the_picture_those_that_are_shown(hand, host):
    host.show_again(hidden=frozenset({"dog"}))
    table = {"dog": Totals(1200, 4, 1, 10, 600), "cat": Totals(1, 0, 1)}
    host.show_frame(totals={"Table": table, "Door": {"dog": Totals(3, 2)}})
    assert hand.listed == [
        "Table\n"
        "dog: 1,200 in, 4 out, 1 inside. Mean stay 2.5 s, longest 10 min\n"
        "cat: 1 in, 0 out, 1 inside. None has left yet",
        "Door\ndog: 3 in, 2 out",
    ]
    captions = [it.captions for it in host.view.outlines]
    assert captions == [["Table", "cat: 1 inside, 1 so far"], ["Door"]]
    with hand.qtbot.waitSignal(host.panel.restart_wanted):
        hand.click("Reset")
    host.show_frame(totals={})
    assert (hand.listed, host.edits) == (["Table", "Door"], [])


def test_the_region_under_the_pointer_stays_there_as_the_totals_change(hand, host):
    def count(classes):
        table = {f"class {n}": Totals(1) for n in range(classes)}
        host.show_frame(totals={"Table": table, "Door": {}})
        host.grab()
        return hand.list.title_place(1)

    place = count(2)
    QTest.mouseMove(host.windowHandle(), hand.list.viewport().mapTo(host, place.center()))
    assert [count(classes).top() for classes in (3, 80, 0, 1)] == [place.top()] * 4
    hand.hover((0.1, 0.1))
    QApplication.sendEvent(hand.list, QEvent(QEvent.Type.Leave))
    assert hand.list.title_place(0).top() == 0
    assert count(80).top() > hand.list.height()
    hand.tap((0.25, 0.5))
    assert hand.list.viewport().rect().contains(hand.list.title_place(1))


def test_captions_keep_in_view_and_off_the_zones_the_verdict_and_each_other(hand, host, any_view):
    whole = Region("W" * 100, ((0, 0), (1, 0), (1, 1), (0, 1)))
    totals = {"Table": {"c" * 200: Totals(5), "dog": Totals(1)}, "Door": {"dog": Totals(1)}}
    host.use(TABLE, DOOR, whole)
    host.show_frame(host.result.size, totals=totals, rules=[RuleState("A", Verdict("pass"))])
    host.grab()
    places = [it.place for it in host.view.captions.placed]
    assert len(places) == 3
    assert all(host.view.rect().contains(it) for it in places)
    for n, place in enumerate(places):
        assert not any(place.intersects(it) for it in (host.view.sign.place, *places[:n]))
        assert not place.contains(hand.at(0.55, 0.5))
    assert colour_at(host.view, places[0].topLeft() + QPoint(1, 1)) == TABLE.rgb
    assert colour_at(host.view, hand.at(0.55, 0.7)) != colour_at(host.view, hand.at(0.55, 0.6))


@pytest.mark.parametrize(("regions", "named"), [(9, 9), (31, 1)])
def test_in_a_crowd_only_the_picked_region_has_its_totals(hand, host, regions, named):
    lines = [Region(f"L{n}", ((n / 32, 0.4), (n / 32, 0.6))) for n in range(regions)]
    host.use(*lines)
    host.show_frame(totals={it.name: {"cat": Totals(1)} for it in lines})
    hand.tap((4 / 32, 0.5))
    host.grab()
    picked, *others = host.view.captions.placed
    assert (picked.name, len(others) + 1) == ("L4", named)
    assert all(2 * it.place.height() == picked.place.height() for it in others)


def test_the_verdict_keeps_its_place_and_colours_the_border(hand, host):
    view, places = host.view, set()
    assert not view.sign.place
    for verdict, words in (
        (Verdict("pass"), "PASS\nScrews"),
        (Verdict("fail", "Found 3 🔩"), "FAIL\nFound 3 🔩"),
        (Verdict("fail", "🔩 very long" * 50), "FAIL\n" + "🔩 very long" * 50),
        (Verdict("unknown", "Checking"), "NO VERDICT\nChecking"),
    ):
        host.show_frame(rules=[RuleState("Screws", verdict)])
        assert view.accessibleDescription() == words
        places.add(view.sign.place.getRect())
        for point in (view.sign.place.topLeft() + QPoint(6, 6), hand.at(1, 0.9) + QPoint(3, 0)):
            assert colour_at(view, point) == VERDICT_COLOURS[verdict.state]
    assert len(places) == 1


def test_two_passes_in_a_row_look_different(host):
    host.show_again(rules=(SCREWS,))
    signs = []
    for passed in (1, 2):
        host.show_frame(rules=[RuleState("Screws", Verdict("pass"), passed, 3)])
        signs.append(host.view.grab(host.view.sign.place).toImage())
    assert host.view.accessibleDescription() == "PASS\nScrews\n2 passed · 3 failed"
    assert signs[0] != signs[1]


def test_a_notice_dims_the_picture_and_is_never_under_a_pass(hand, host):
    host.show_frame(rules=[RuleState("Screws", Verdict("pass"))])
    host.view.notice = "The camera is unplugged."
    words = host.view.accessibleDescription()
    assert words.startswith("NO VERDICT") and words.endswith("The camera is unplugged.")
    assert max(colour_at(host.view, hand.at(0.9, 0.9))) < 64
    host.view.notice = ""
    assert host.view.accessibleDescription().startswith("PASS")
    assert colour_at(host.view, hand.at(0.9, 0.9)) == (128, 128, 128)


@pytest.mark.parametrize("size", [(1000, 600), (420, 400), (1920, 1080)])
def test_a_banner_keeps_clear_of_the_verdict(hand, host, size):
    host.resize(size[0] + 280, size[1])
    hand.wait_until(lambda: host.view.width() == size[0])
    host.show_frame(rules=[RuleState("Good", Verdict("pass"))])
    for text in ("good", "a scratched housing " * 10):
        host.view.banner = Banner(text, QColor("red"))
        place = host.view.banner_place
        assert host.view.rect().contains(place) and not place.intersects(host.view.sign.place)
        dot = place.topLeft() + QPoint(round(0.55 * place.height()), place.height() // 2)
        assert colour_at(host.view, dot) == (255, 0, 0)


def test_each_frame_is_announced_once(host):
    painted = []
    host.view.painted.connect(painted.append)
    host.show_frame()
    host.view.repaint()
    host.show_again(mirror=True)
    host.view.repaint()
    assert len(painted) == 1 and painted[0] is host.result.frame
