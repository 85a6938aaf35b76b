from PySide6.QtCore import Qt

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Split, Status
from darkloom.project.edits import Compound, SetSplit
from darkloom.project.edits.bulk_edits import RemovePictures
from darkloom_app.open_project import picture_files
from darkloom_app.widgets.theme import class_colour
from support.labelling import start_labelling, statuses, stored, suggest
from support.labels import BOX_FORMATS


def shown(user):
    user.wait_until(lambda: user.workspace.images.grid.is_settled)
    return [user.workspace.document.picture(id).name for id in user.find("Pictures").ids.tolist()]


def entries(user, name):
    return {entry.name: entry.number for entry in user.find(name).entries}


def test_totals_are_also_filters(user, labelled_folder):
    (labelled_folder / "0.txt").write_text("0 .5 .5 .2 .2")
    user.start(labelled_folder)
    assert entries(user, "Status") == {"Unlabelled": 2, "To review": 0, "Done": 6}
    assert entries(user, "Classes") == {"green": 6, "blue": 5}
    assert sum(entries(user, "Split").values()) == 8
    user.click_row("Classes", 1)
    assert shown(user) == [f"{n}.png" for n in range(1, 6)]
    user.click_row("Status", 0)
    user.read("Nothing matches")
    user.click_row("Classes", 1)
    assert shown(user) == ["6.png", "7.png"]
    user.click("Show all")
    assert len(shown(user)) == 8


def test_a_selection_changes_status_and_split_and_that_can_be_undone(user, folder):
    user.start(folder)
    before = user.project.pictures()
    user.click_row("Pictures", 1)
    user.click_row("Pictures", 3, modifier=Qt.KeyboardModifier.ShiftModifier)
    user.choose("Mark as", "Done")
    user.choose("Move to", "Test set")
    after = user.project.pictures()
    assert {(p.status, p.split) for p in after[1:4]} == {(Status.DONE, Split.TEST)}
    assert after[:1] + after[4:] == before[:1] + before[4:]
    user.wait_until(lambda: entries(user, "Status")["Done"] == 3)
    user.press("Ctrl+Z", "Ctrl+Z")
    assert user.project.pictures() == before


def test_marking_all_done_makes_no_negative_of_what_a_model_has_not_seen(user, folder):
    start_labelling(user, folder)
    document = user.workspace.document
    document.apply(Compound([SetSplit(range(1, 8), Split.TRAIN), SetSplit([8], Split.VAL)]))
    suggest(user, (10, 10, 30, 30, 0.9))
    user.click("Images")
    user.click_row("Pictures", 0)
    user.press("Ctrl+A")
    user.choose("Mark as", "Done")
    user.read("1 val or test picture is left to be labelled by hand")
    assert stored(user) == [("cat", 10, 10, 30, 30)]
    assert statuses(user) == [Status.DONE] * 7 + [Status.UNLABELLED]
    user.choose("Move to", "Test set")
    user.read("1 has labels that a model proposed")


def test_a_selection_follows_its_pictures_when_others_leave(user, folder):
    user.start(folder)
    user.click_row("Pictures", 2)
    user.click_row("Pictures", 5, modifier=Qt.KeyboardModifier.ControlModifier)
    user.workspace.document.apply(RemovePictures([1]))
    assert len(shown(user)) == 7
    assert user.find("Pictures").selected_ids().tolist() == [3, 6]


def test_search_and_order(user, labelled_folder):
    (labelled_folder / "3.txt").write_text("0 .5 .5 .2 .2\n" * 3)
    user.start(labelled_folder)
    user.choose("Order", "Most boxes first")
    names = shown(user)
    assert (names[0], set(names[-2:])) == ("3.png", {"6.png", "7.png"})
    user.click("Search by file name")
    user.type("5.P")
    assert shown(user) == ["5.png"]


def test_boxes_are_drawn_on_thumbnails_and_follow_edits(user, labelled_folder):
    def is_outlined():
        grid = user.find("Pictures")
        image = grid.viewport().grab(grid.visualRect(grid.model().index(0, 0))).toImage()
        width = image.width() - 16
        left, top = 8 + width // 4, 8 + width * 3 // 8
        return any(image.pixelColor(left + dx, top) == class_colour(0) for dx in (-1, 0, 1))

    (labelled_folder / "0.txt").write_text("0 .5 .5 .5 .5")
    user.start(labelled_folder)
    user.wait_until(is_outlined)
    user.click_row("Pictures", 0)
    user.choose("More", "Delete all boxes")
    user.wait_until(lambda: not is_outlined())
    user.click("Undo")
    user.wait_until(is_outlined)


def test_removed_pictures_leave_every_page_and_can_come_back(user, labelled_folder):
    user.start(labelled_folder)
    before = user.project.dataset()
    user.click("Label")
    user.click("Images")
    user.click_row("Pictures", 0)
    user.press("Ctrl+A", "Del")
    user.read("No pictures yet")
    user.click("Label")
    user.read("no pictures to label")
    user.click("Images")
    user.press("Ctrl+Z")
    assert (len(shown(user)), user.project.dataset()) == (8, before)


def test_wrong_labels_are_mended_on_the_wall_of_crops(user, labelled_folder):
    def wall_has(count):
        user.wait_until(lambda: len(user.find("Object crops").ids) == count)
        return user.find("Object crops").ids.tolist()

    user.start(labelled_folder)
    user.click("Objects")
    wall_has(12)
    user.click_row("Classes", 0)
    first, second, third, *_ = wall_has(6)
    user.click_row("Object crops", 0)
    user.press("2")
    wall_has(5)
    user.click_row("Object crops", 0)
    user.press("Del")
    wall_has(4)
    classes = {box.id: box.class_id for id in range(1, 7) for box in user.project.boxes(id)}
    assert (classes[first], second in classes, classes[third]) == (2, False, 1)
    user.click_row("Object crops", 1)
    user.choose("Change class", "blue")
    wall_has(3)
    user.click_row("Object crops", 0)
    user.press("Return")
    assert user.canvas and user.workspace.label.picture.name == "2.png"


def test_charts_count_what_the_filters_let_through(user, labelled_folder):
    def counts():
        return {name: sum(splits) for _, name, splits in user.find("Class balance").rows}

    (labelled_folder / "0.txt").write_text("0 .5 .5 .2 .2")
    user.start(labelled_folder)
    user.click("Charts")
    user.wait_until(lambda: counts() == {"green": 6, "blue": 5})
    user.click_row("Classes", 1)
    user.wait_until(lambda: counts() == {"blue": 5})
    assert user.find("Box positions").counts.sum() == 5
    user.click_row("Status", 0)
    user.read("Nothing matches")


def test_a_finding_shows_its_pictures_and_one_click_fixes_it(user, folder):
    (folder / "copy.png").write_bytes((folder / "3.png").read_bytes())
    (folder / "empty.png").write_bytes(b"")
    user.start(folder)
    user.click("Health")
    user.read("1 picture is an exact copy")
    user.click("Remove from project")
    user.wait_until(lambda: entries(user, "Findings") == {"Exact duplicates": 2})
    user.click("Show them")
    assert shown(user) == ["3.png", "copy.png"]
    user.click("Show all")
    user.choose("Order", "By finding")
    assert shown(user)[:3] == ["3.png", "copy.png", "0.png"]
    user.click_row("Findings", 0)
    user.click("Remove the copies")
    user.wait_until(lambda: len(shown(user)) == 8)
    user.click("Health")
    user.read("Nothing was found to fix")
    assert (folder / "copy.png").exists()


def test_export_writes_a_new_folder_in_each_format(user, labelled_folder, tmp_path):
    user.start(labelled_folder)
    for format, kind in BOX_FORMATS.items():
        (tmp_path / "out" / f"blocks {format}").mkdir(parents=True)
        user.will_pick(tmp_path / "out")
        user.choose("Export labels", kind.title)
        user.read(f"blocks {format} 2")
        reading = read_dataset(tmp_path / "out" / f"blocks {format} 2")
        assert reading.format == (kind.read_as or format)
        assert sum(len(picture.annotations) for picture in reading.dataset.pictures) == 12


def test_only_the_pictures_in_sight_are_decoded(user, folder, monkeypatch):
    picture = (folder / "0.png").read_bytes()
    for number in range(8, 300):
        (folder / f"{number}.png").write_bytes(picture + bytes(number))
    decoded, decode = set(), picture_files.read_reduced
    monkeypatch.setattr(
        picture_files,
        "read_reduced",
        lambda path, *size: decoded.add(path.stem) or decode(path, *size),
    )
    user.start(folder)
    user.click_row("Pictures", 0)
    user.press("End")
    user.wait_until(lambda: "299" in decoded)
    assert len(decoded) < 60
