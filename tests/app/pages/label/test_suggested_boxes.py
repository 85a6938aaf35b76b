from darkloom.datasets.records import Origin, Split, Status
from darkloom.project.edits import SetSplit
from darkloom.project.edits.bulk_edits import ClearPictures
from darkloom.project.suggestion_threshold import read_threshold, write_threshold
from darkloom_app.pages.label.sliders import ThresholdSlider
from support.labelling import (
    colour_at,
    in_background,
    let_go,
    statuses,
    stored,
    suggest,
)

LIKELY, DOUBTFUL, UNLIKELY = (10, 10, 30, 30, 0.9), (50, 10, 70, 30, 0.45), (10, 50, 30, 70, 0.1)


def captions(user):
    return [shape.caption for shape in user.canvas.shapes]


def test_enter_accepts_those_on_show_and_drops_the_rest(labeller):
    suggest(labeller, LIKELY, DOUBTFUL, UNLIKELY)
    before = stored(labeller)
    labeller.workspace.label.propose_threshold(0.95)
    assert captions(labeller) == []
    labeller.press(*"[" * 11, "]")
    labeller.workspace.label.propose_threshold(0.05)
    assert captions(labeller) == ["cat 90%", "cat 45%"]
    labeller.press("Return")
    assert stored(labeller) == [("cat", 10, 10, 30, 30), ("cat", 50, 10, 70, 30)]
    assert statuses(labeller)[0] == Status.DONE
    labeller.press("Ctrl+Z")
    assert (stored(labeller), statuses(labeller)[0]) == (before, Status.SUGGESTED)
    labeller.find("Done, next")
    labeller.press("N")
    assert (stored(labeller), statuses(labeller)[0]) == ([], Status.DONE)


def test_images_accepts_what_the_slider_shows(labeller):
    suggest(labeller, LIKELY, DOUBTFUL, UNLIKELY)
    labeller.press("[", "[")
    labeller.wait_until(lambda: read_threshold(labeller.project.database) == 0.4)
    labeller.click("Images")
    labeller.find("Pictures").selectAll()
    labeller.choose("More", "Accept suggestions")
    assert stored(labeller) == [("cat", *LIKELY[:4]), ("cat", *DOUBTFUL[:4])]

    write_threshold(labeller.project.database, 0.31)
    labeller.workspace.document.reload()
    labeller.wait_until(lambda: labeller.workspace.label.findChild(ThresholdSlider).value == 0.31)


def test_a_suggestion_is_dashed_until_it_is_edited(labeller):
    def colours_along_the_left_side():
        return {colour_at(labeller, 10, 13 + n / 2) for n in range(8)}

    suggest(labeller, LIKELY, (50, 10, 70, 30, 0.8))
    orange = (0xE6, 0x9F, 0)
    assert colours_along_the_left_side() > {orange}
    labeller.drag(20, 20, 20, 22)
    assert colours_along_the_left_side() == {orange}
    assert stored(labeller) == [("cat", 10, 12, 30, 32), ("cat", 50, 10, 70, 30, 0.8)]
    labeller.press("Tab", "2")
    assert stored(labeller)[1] == ("dog", 50, 10, 70, 30)
    assert statuses(labeller)[0] == Status.SUGGESTED


def test_a_box_drawn_over_a_suggestion_replaces_it(labeller):
    suggest(labeller, LIKELY)
    labeller.drag(8, 8, 31, 31)
    labeller.press("Return")
    assert stored(labeller) == [("cat", 8, 8, 31, 31)]


def test_a_box_of_another_class_replaces_it_too_however_it_gets_there(labeller):
    suggest(labeller, LIKELY, (50, 10, 70, 30, 0.8), (90, 10, 110, 30, 0.7))
    labeller.press("2")
    labeller.drag(8, 8, 31, 31)
    assert captions(labeller) == ["cat 80%", "cat 70%", "dog"]
    labeller.drag(20, 20, 60, 20)
    assert captions(labeller) == ["cat 70%", "dog"]
    labeller.press("Ctrl+Z")
    assert captions(labeller) == ["cat 80%", "cat 70%", "dog"]
    labeller.press("Ctrl+X")
    suggest(labeller, LIKELY)
    labeller.press("Ctrl+V", "Return")
    assert stored(labeller) == [
        ("cat", 50, 10, 70, 30),
        ("cat", 90, 10, 110, 30),
        ("dog", 8, 8, 31, 31),
    ]


def test_a_models_box_stays_its_own_when_corrected_or_copied(labeller):
    suggest(labeller, LIKELY)
    labeller.drag(20, 20, 20, 24)
    labeller.press("2", "Ctrl+D")
    labeller.read("Proposed by a model")
    labeller.drag(70, 50, 100, 80)
    labeller.read("Drawn by hand")
    labeller.press("Ctrl+A")
    labeller.read("1 drawn by hand, 2 proposed by a model")
    labeller.press("Return")
    labeller.find("Repeat")
    labeller.press("R")
    for picture in labeller.project.pictures()[:2]:
        origins = [box.origin for box in labeller.project.boxes(picture.id)]
        assert origins == [Origin.MODEL, Origin.MODEL, Origin.PERSON]


def test_a_val_picture_is_labelled_without_suggestions_and_says_why(labeller):
    first = labeller.project.pictures()[0].id
    labeller.workspace.document.apply(SetSplit([first], Split.VAL))
    labeller.read("Drag a tight box around each object")
    labeller.workspace.document.apply(SetSplit([first], Split.TRAIN))
    suggest(labeller, LIKELY)
    labeller.workspace.document.apply(SetSplit([first], Split.VAL))
    labeller.read("This picture is kept to score the model, so it gets no suggestions.")
    labeller.press("Return")
    labeller.read("Draw its boxes, or press N")
    assert (captions(labeller), statuses(labeller)[0]) == ([], Status.SUGGESTED)
    for shown in (["cat 90%"], []):
        labeller.choose("Pre-label", "Suggest on val and test too, which flatters scores")
        labeller.wait_until(lambda shown=shown: captions(labeller) == shown)
    labeller.drag(70, 50, 100, 80)
    labeller.press("Return")
    assert (stored(labeller), statuses(labeller)[0]) == ([("cat", 70, 50, 100, 80)], Status.DONE)


def test_suggestions_come_and_go_without_disturbing_a_drag(labeller):
    labeller.drag(70, 40, 100, 70, release=False)
    suggest(labeller, LIKELY)
    assert captions(labeller) == ["cat 90%"]
    let_go(labeller, 100, 70)
    assert stored(labeller) == [("cat", *LIKELY), ("cat", 70, 40, 100, 70)]

    labeller.drag(20, 20, 30, 40, release=False)
    in_background(labeller, ClearPictures([labeller.project.pictures()[0].id]))
    let_go(labeller, 30, 40)
    assert stored(labeller) == [("cat", 20, 30, 40, 50)]


def test_a_given_order_of_unfinished_pictures_is_followed(labeller):
    ids, shown = [picture.id for picture in labeller.project.pictures()], []
    labeller.workspace.label.unfinished_order = lambda: [ids[5], ids[2], ids[7]]
    labeller.workspace.label.picture_shown.connect(lambda id: shown.append(ids.index(id)))
    for key in ["PgDown", "PgDown", "N", "N", "N"]:
        labeller.find("Done, next")
        labeller.press(key)
    assert shown == [5, 2, 7, 5, 6]
