import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from darkloom.inference.prediction import Prediction
from darkloom.live.frame_results import FrameResult
from darkloom.live.regions import Region
from darkloom.live.rules import Condition, ModelClasses, Rule
from darkloom.live.verdicts import RuleState, Verdict
from darkloom.stations.station import Station
from darkloom_app.pages.live.rules.dialog import RuleDialog
from darkloom_app.pages.live.rules.panel import RulesPanel
from support.panels import click_nth, end_with, fill, open_window, show_panel

TRAY = Region("Tray", ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9)))
BELT = Region("Belt", ((0.5, 0.0), (0.5, 1.0)))
DETECTOR = ModelClasses.of(["good", "clip", "person", "screw", "bad"], True, ())
CLASSIFIER = ModelClasses.of(["bad", "good", "nothing"], False, ())
NO_MODEL = ModelClasses.of([], True, ())
NOBODY = Rule("<b>Nobody</b> & co", (Condition("person", at_most=0),))
LONG = Rule("Long", (Condition("screw", at_least=1, min_size=100),), frame_width=1280)


class Rules:
    def __init__(self, user):
        self.user, self.panel = user, RulesPanel(open_window(user))
        self.changes = show_panel(user, self.panel)
        self.use()

    def use(self, *rules, model=DETECTOR):
        self.panel.use(Station(regions=(TRAY, BELT), rules=rules), model, 640)

    def save(self, steps, button="Add a rule"):
        """Gives the last rule."""
        self.user.will_answer(lambda dialog: (steps(), end_with(self.user, dialog)))
        self.user.click(button)
        return self.changes[-1][-1]


@pytest.fixture
def rules(user):
    return Rules(user)


def tabbed_after(widget):
    """The names of the next three controls that Tab reaches."""
    names = []
    while len(names) < 3:
        widget = widget.nextInFocusChain()
        names += [widget.accessibleName()] if widget.isVisible() and widget.accessibleName() else []
    return names


def test_each_example_gives_its_rule(user, rules):
    user.read("A rule turns what is in view into a PASS or a FAIL")
    kit = Condition("screw", exactly=4), Condition("clip", exactly=1)
    lingering, someone = (
        Condition("person", at_most=0, min_stay_s=5),
        Condition("person", at_least=1),
    )
    only_good = (Condition(other_than="good", at_most=0),)
    for model, example, expected in [
        (DETECTOR, "Exact counts", Rule("Screw and clip in Tray", kit, "Tray")),
        (DETECTOR, "Nobody may stay", Rule("No person stays in Tray", (lingering,), "Tray")),
        (DETECTOR, "Someone must", Rule("Person in Tray", (someone,), "Tray", grace_s=5)),
        (DETECTOR, "Fail each", Rule("Only good at Belt", only_good, "Belt", "part")),
        (CLASSIFIER, "Fail while", Rule("Only good", only_good)),
        (CLASSIFIER, "Fail each", Rule("Only good", only_good, "", "part", ("bad", "good"))),
    ]:
        rules.use(model=model)
        assert rules.save(lambda words=example: user.choose("Start from", words)) == expected
        assert not expected.problem(model, [TRAY, BELT])
        user.read(expected.describe())


def test_a_rule_is_built_from_lists(user, rules):
    def steps():
        user.choose("Where", "In the whole picture")
        user.choose("How many", "between")
        fill(user, "Count", "3")
        fill(user, "Upper count", "2")
        user.read("The lower limit 3 is over the upper limit 2.")
        fill(user, "Upper count", "1,5")
        user.read("“Upper count” must be a whole number")
        assert not user.controls("Save")
        fill(user, "Upper count", "5")
        user.click("Add a condition")
        assert tabbed_after(user.find("Class")) == ["Limits…", "Remove", "Add a condition"]
        user.choose("Of what", "of any class")
        user.choose("How many", "none")
        user.click("Limits…")
        fill(user, "Least area", "2500.5")
        fill(user, "May be broken for", "1.5")
        user.read("3 to 5 person and no object of at least 2500.5 px², but for up to 1.5 s")
        fill(user, "Name", "long")
        user.read("Another rule is named “long”.")
        fill(user, "Name", "Crew")

    rules.use(LONG)
    conditions = Condition("person", at_least=3, at_most=5), Condition(at_most=0, min_area=2500.5)
    assert rules.save(steps) == Rule("Crew", conditions, grace_s=1.5, frame_width=640)
    assert rules.changes[-1][0] == LONG


def test_a_line_judges_parts_which_take_no_times(user, rules):
    def choose_parts(dialog):
        fill(user, "Find a class", "BA")
        user.click_row("Classes", 0)
        fill(user, "Find a class", "")
        user.click_row("Classes", 1)
        end_with(user, dialog, "OK")

    def steps():
        user.choose("Start from", "Nobody may stay")
        user.choose("Where", "At “Belt”")
        assert not user.controls("Least stay") + user.controls("May be broken for")
        user.will_answer(choose_parts)
        user.click("Choose the parts…")

    rule = rules.save(steps)
    assert (rule.each, rule.parts, rule.conditions) == ("part", ("bad", "good"), NOBODY.conditions)


def test_a_class_is_found_among_a_thousand(user, rules):
    def steps():
        (dialog := QApplication.activeModalWidget()).activateWindow()
        user.wait_until(dialog.isActiveWindow)
        user.click("Class")
        popup = QApplication.activePopupWidget()
        assert popup.model().rowCount() == 1000
        QTest.keyClicks(popup, "S 77")
        assert popup.model().rowCount() == 11
        for key in (Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_Return):
            QTest.keyClick(popup, key)
        user.read("At least 1 class 770 in Tray")

    rules.use(model=ModelClasses.of([f"class {n}" for n in range(1000)], True, ()))
    assert rules.save(steps).conditions == (Condition("class 770", at_least=1),)


def test_classes_are_typed_while_there_is_no_model(user, rules):
    def steps():
        user.read("cannot be checked until a model is loaded")
        fill(user, "Class", " nut ")
        user.choose("When", "Once for each")
        user.will_answer(lambda it: (fill(user, "Type a class", "plate"), end_with(user, it, "OK")))
        user.click("Choose the parts…")

    rules.use(model=NO_MODEL)
    rule = rules.save(steps)
    assert (rule.conditions[0].label, rule.parts) == ("nut", ("plate",))
    rules.use(rule)
    user.read("The model has no class “nut”")


def test_a_classifier_is_offered_no_regions_counts_or_limits(user, rules):
    def steps():
        assert not [it for it in ("Where", "How many", "Count", "Limits…") if user.controls(it)]
        user.choose("Of what", "The class must not be")
        fill(user, "Class", "bad")

    rules.use(model=CLASSIFIER)
    assert rules.save(steps) == Rule("No bad", (Condition("bad", at_most=0),))


@pytest.mark.parametrize("model", [DETECTOR, CLASSIFIER, NO_MODEL])
def test_a_rule_from_a_file_is_saved_as_it_was(user, rules, model):
    conditions = (
        Condition(" PERSON", exactly=0),
        Condition("a\tb", at_least=0, at_most=0),
        Condition(other_than="Good", at_least=2, at_most=2, min_size=0, max_size=1 / 3),
        Condition(at_most=10**12, min_area=1e-12, max_area=1e9),
        Condition("bad", at_most=0, max_size=7),
    )
    timed = (Condition("gone", at_most=0, min_stay_s=0.123456789012),)
    for rule in [
        Rule(" Spaced ", conditions, "tRAY"),
        Rule("Parts", conditions, "Gone", "part", ("Screw", "clip", "Screw"), frame_width=333),
        Rule("Timed", timed, "Belt", grace_s=1e-7, frame_width=99),
    ]:
        station = Station(regions=(TRAY, BELT), rules=(rule,))
        (dialog := RuleDialog(user.window, station, model, 640, rule)).show()
        # It starts as the rule that it was given, so make it build one from its controls.
        for name in ("Other", rule.name):
            fill(user, "Name", name)
            assert dialog.rule == replace(rule, name=name)
        end_with(user, dialog)


def test_limits_keep_their_meaning_at_another_width(user, rules):
    def steps():
        user.read("a picture 1280 wide, and are scaled for the present one, which is 640 wide")
        fill(user, "Greatest size", "300")

    rules.use(LONG)
    rule = rules.save(steps, "Edit")
    assert (rule.frame_width, rule.conditions[0].min_size) == (1280, 100)
    unlimited = rules.save(
        lambda: [fill(user, f"{it} size", "") for it in ("Least", "Greatest")], "Edit"
    )
    assert rules.changes[-1] == (unlimited,) == (Rule("Long", (Condition("screw", at_least=1),)),)


def test_verdicts_are_shown_and_a_deleted_rule_comes_back(user, rules):
    rules.use(NOBODY, LONG)
    states = [RuleState(NOBODY.name, Verdict("fail"), 1234, 5), RuleState("Long", Verdict("pass"))]
    rules.panel.show_result(FrameResult(None, Prediction(), rules=states))
    user.read("<b>Nobody</b> & co\nFAIL\nNo person\n1,234 passed, 5 failed")
    looks = {it.text(): it.property("look") for it in user.window.findChildren(QLabel)}
    assert (looks["PASS"], looks["FAIL"]) == ("good", "bad")
    rules.panel.show_result(None)
    assert user.text().count("NO VERDICT") == 2
    assert rules.changes == []

    click_nth(user, "Delete", 0)
    user.click("Undo")
    assert rules.changes == [(LONG,), (NOBODY, LONG)]


def test_a_trial_is_asked_for(user, rules, tmp_path):
    rules.panel.try_wanted.connect((wanted := []).append)
    (video := tmp_path / "belt.mp4").touch()
    user.will_pick(video)
    user.click("Try on a video…")
    assert wanted == [video]
