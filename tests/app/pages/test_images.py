import pytest
from PySide6.QtCore import Qt

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Split, Status
from darkloom_app.pages import thumbnails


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


def test_pictures_are_added_by_button_or_by_a_drop(user, folder, tmp_path):
    for name in ("6", "7"):
        (tmp_path / name).mkdir()
        (folder / f"{name}.png").rename(tmp_path / name / f"{name}.png")
    user.start(folder)
    user.will_pick(tmp_path / "6")
    user.choose("Add pictures", "A folder…")
    user.wait_until(lambda: len(shown(user)) == 7)
    user.drop(tmp_path / "7")
    user.click("Add them")
    user.wait_until(lambda: len(shown(user)) == 8)


@pytest.mark.parametrize(
    ("title", "format"), [("Darknet", "darknet"), ("Pascal VOC", "voc"), ("COCO", "coco")]
)
def test_export_writes_a_new_folder_in_the_chosen_format(
    user, labelled_folder, tmp_path, title, format
):
    (tmp_path / "out" / f"blocks {format}").mkdir(parents=True)
    user.start(labelled_folder)
    user.will_pick(tmp_path / "out")
    user.choose("Export labels", title)
    user.read("12 boxes.")
    reading = read_dataset(tmp_path / "out" / f"blocks {format} 2")
    assert reading.format == format
    assert sum(len(picture.annotations) for picture in reading.dataset.pictures) == 12


def test_only_the_pictures_in_sight_are_decoded(user, folder, monkeypatch):
    picture = (folder / "0.png").read_bytes()
    for number in range(8, 300):
        (folder / f"{number}.png").write_bytes(picture + bytes(number))
    decoded, decode = set(), thumbnails.read_reduced
    monkeypatch.setattr(
        thumbnails,
        "read_reduced",
        lambda path, *size: decoded.add(path.stem) or decode(path, *size),
    )
    user.start(folder)
    user.click_row("Pictures", 0)
    user.press("End")
    user.wait_until(lambda: "299" in decoded)
    assert len(decoded) < 60
