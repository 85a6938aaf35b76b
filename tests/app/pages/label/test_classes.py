from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from darkloom.datasets.records import Status
from support.labelling import start_labelling, statuses, stored, suggest


def names(user):
    return [info.name for info in user.project.classes()]


def colours(user):
    return {name: colour.name() for colour, name in user.workspace.document.class_styles().values()}


def test_the_first_box_needs_no_class_and_typing_a_name_presses_no_keys(user, folder):
    user.start(folder)
    user.click("Label")
    user.drag(10, 20, 50, 60)
    assert stored(user) == [("object", 10, 20, 50, 60)]
    user.click("Name it")
    user.type("wand 2")
    user.press("Return")
    assert stored(user) == [("wand 2", 10, 20, 50, 60)]
    assert "1 of 8\n" in user.text()
    user.press("D")
    assert "2 of 8\n" in user.text()


def test_a_new_class_is_the_current_one_and_offers_a_review(labeller):
    labeller.drag(10, 20, 50, 60)
    labeller.click("New class")
    labeller.type("bird")
    labeller.press("Return")
    labeller.click("Review them")
    assert statuses(labeller)[0] == Status.SUGGESTED
    labeller.drag(70, 20, 90, 60)
    assert stored(labeller) == [("cat", 10, 20, 50, 60), ("bird", 70, 20, 90, 60)]


def test_new_class_keeps_the_keyboard_and_takes_a_list(labeller):
    labeller.drag(10, 20, 50, 60)
    before = stored(labeller), statuses(labeller)
    labeller.click("New class")
    for typed in ["nine", "ten", "", "nine", "jack, queen,, dog ,jack, king"]:
        labeller.type(typed)
        labeller.press("Return")
    assert names(labeller) == ["cat", "dog", "nine", "ten", "jack", "queen", "king"]
    assert len(set(colours(labeller).values())) == 7
    labeller.read("there is no “jack”, “queen” or “king” in it.")
    labeller.press("Ctrl+Z")
    labeller.type("ace")
    labeller.press("Tab", "N", "Return")  # On the Add button.
    labeller.type("one")
    labeller.click("Add")
    labeller.type("none")
    assert names(labeller) == ["cat", "dog", "nine", "ten", "ace", "one"]
    assert (stored(labeller), statuses(labeller)) == before and "1 of 8\n" in labeller.text()


def test_a_name_that_is_taken_is_refused(labeller):
    labeller.choose("Edit", "Rename")
    labeller.type("dog")
    labeller.press("Return")
    labeller.read("already a class")
    assert [info.name for info in labeller.project.classes()] == ["cat", "dog"]


def test_c_finds_a_class_or_adds_one(user, folder):
    start_labelling(user, folder, "hotdog\ndogfish\ndog\ncat\n")
    user.drag(10, 20, 50, 60)
    for typed, keys, name in [
        ("DOG", ["Return"], "dog"),
        ("dog", ["Down", "Return"], "dogfish"),
        ("cat", ["Esc"], "dogfish"),
        ("<b>newt", ["Return"], "<b>newt"),
    ]:
        user.press("C")
        user.type(typed)
        user.press(*keys)
        assert stored(user) == [(name, 10, 20, 50, 60)]
    user.press("C")
    user.type("at")
    user.click_row("Matches", 0)
    assert stored(user) == [("cat", 10, 20, 50, 60)]
    assert not user.controls("Find a class")


def test_classes_are_reordered_and_keep_their_colours(user, folder):
    start_labelling(user, folder, "dog\ncat\nbird\n")
    before = colours(user)
    user.click_row("Classes", 0, event=QTest.mousePress)
    user.click_row("Classes", 2, event=QTest.mouseRelease)
    assert names(user) == ["cat", "bird", "dog"]
    user.choose("Edit", "Sort all by name")
    assert names(user) == ["bird", "cat", "dog"]
    assert colours(user) == before
    user.press("1")
    user.drag(10, 20, 50, 60)
    assert stored(user) == [("bird", 10, 20, 50, 60)]
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert names(user) == ["dog", "cat", "bird"]


def test_merging_and_deleting_are_undone(labeller):
    labeller.drag(10, 20, 50, 60)
    labeller.press("Esc", "2")
    labeller.drag(70, 20, 90, 60)
    before = stored(labeller)
    labeller.choose("Edit", "Merge into…")
    labeller.press("Return")
    assert [shape.caption for shape in labeller.canvas.shapes] == ["cat", "cat"]
    assert names(labeller) == ["cat"]
    labeller.choose("Edit", "Delete, with its boxes")
    labeller.read("Deleted “cat” and its 2 boxes")
    assert (names(labeller), stored(labeller), labeller.canvas.shapes) == ([], [], [])
    labeller.press("Ctrl+Z", "Ctrl+Z")
    assert (names(labeller), stored(labeller)) == (["cat", "dog"], before)


def test_colours_can_be_chosen_and_a_new_class_takes_a_free_one(labeller):
    def choose_red(dialog):
        dialog.setCurrentColor(QColor("red"))
        dialog.accept()

    labeller.drag(10, 20, 50, 60)
    labeller.will_answer(choose_red)
    labeller.choose("Edit", "Change colour…")
    assert labeller.canvas.shapes[0].colour == QColor("red")
    labeller.choose("Edit", "Delete, with its boxes")
    labeller.click("New class")
    labeller.type("bird")
    labeller.press("Return")
    assert len(set(colours(labeller).values())) == 2
    labeller.press("Ctrl+Z")
    assert names(labeller) == ["dog"]


def test_suggestions_do_not_stop_a_class_from_being_undone(user, folder):
    start_labelling(user, folder, "")
    user.drag(10, 20, 50, 60)
    suggest(user, (5, 5, 20, 20, 0.9), place=1)
    user.press("Ctrl+Z", "Ctrl+Z")
    assert (names(user), stored(user, 1), set(statuses(user))) == ([], [], {Status.UNLABELLED})
