import zipfile

import cv2
import pytest

from darkloom.errors import Cancelled
from darkloom.project.edits import AddClass, Compound
from darkloom.project.edits.bulk_edits import AddBoxes, RemovePictures
from darkloom.project.edits.class_edits import MergeClass
from darkloom.project.importing import import_pictures, import_source, rescans
from darkloom.project.library import open_folder
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.project.training import prepare_training_set
from darkloom.vision.boxes import Box
from support.edits import add_box
from support.labels import boxes_of, lay_out, notes_of, numbered, project_of, splits_of

LINE = "1 .5 .5 .25 .25"
DOG = ("dog", 240, 180, 400, 300)


@pytest.fixture
def source(tmp_path):
    files = {f"{n}.txt": LINE for n in range(20)} | {"classes.txt": "cat\ndog"}
    return lay_out(tmp_path / "in", *numbered(20), files=files)


@pytest.fixture
def staged(tmp_path, source, monkeypatch):
    """The folder counts as large, and its first three pictures are showing."""
    monkeypatch.setattr("platformdirs.user_documents_path", lambda: tmp_path / "documents")
    for name, value in {"MOST_PICTURES_TO_WAIT_FOR": 5, "FIRST_PICTURES": 3}.items():
        monkeypatch.setattr(rescans, name, value)
    monkeypatch.setattr(rescans, "FIRST_BATCH_S", float("inf"))
    project, report = open_folder(source)
    with project:
        assert (report, [picture.name for picture in project.pictures()]) == (None, numbered(3))
        yield project


def catch_up(project, *watchers):
    return [rescans.rescan(project, each, *watchers) for each in rescans.changed_folders(project)]


def test_a_large_folder_ends_as_if_it_had_been_imported_at_once(tmp_path, source, staged):
    (report,) = catch_up(staged)
    assert report.sentence == "Added 20 pictures, 20 boxes and 2 classes."
    with project_of(tmp_path / "p", source) as plain:
        assert staged.dataset() == plain.dataset()
    assert catch_up(staged) == []


def test_a_cancelled_reading_is_taken_up_again_and_keeps_what_was_drawn(source, staged):
    def cancel(activity, done, total):
        if activity == "Comparing pictures":
            raise Cancelled

    with pytest.raises(Cancelled):
        catch_up(staged, cancel)
    assert len(staged.pictures()) == 20
    suggestion = NewBox(3, 1, Box(1, 1, 9, 9), score=0.5)
    mine = [AddClass("cat"), add_box(1, 1, Box(1, 2, 30, 40)), AddBoxes([suggestion])]
    staged.apply(Compound([*mine, RemovePictures([2])]))
    with open_folder(source)[0] as again:
        (report,) = catch_up(again)
    boxes = boxes_of(staged.dataset())
    assert (boxes["0.jpg"], "1.jpg" in boxes, len(staged.boxes(3))) == (
        [("cat", 1, 2, 30, 40)],
        False,
        1,
    )
    assert boxes["2.jpg"] == [DOG]
    assert notes_of(report)[0].startswith("0.jpg: is already labelled")


def test_what_was_trained_on_during_the_reading_keeps_its_split(staged):
    staged.apply(Compound([AddClass("cat"), *(add_box(n, 1, Box(1, 1, 9, 9)) for n in (1, 2, 3))]))
    trained = splits_of(prepare_training_set(staged).dataset)
    catch_up(staged)
    assert trained.items() <= splits_of(staged.dataset()).items()


def test_a_rescan_adds_new_files_and_only_an_import_brings_back_removed_ones(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        project.apply(RemovePictures([1]))
        before = splits_of(project.dataset())
        lay_out(source, files={"notes.md": "No picture has changed."})
        assert rescans.changed_folders(project) == []
        lay_out(source, "later/new.JPG")
        assert [report.pictures for report in catch_up(project)] == [1]
        assert splits_of(project.dataset()) == before | {"new.JPG": "train"}
        assert import_source(project, source).pictures == 1
        assert boxes_of(project.dataset())["0.jpg"] == [DOG]


def test_a_folder_added_without_its_labels_is_rescanned_without_them(tmp_path, source):
    with Project.create(tmp_path / "p") as project:
        import_source(project, source, "folder")
        lay_out(source, "new.jpg")
        assert [(report.pictures, report.boxes) for report in catch_up(project)] == [(1, 0)]


def test_single_pictures_come_without_their_neighbours(tmp_path, source):
    with Project.create(tmp_path / "p") as project:
        import_pictures(project, [source / "3.jpg", source / "../in/4.jpg"])
        assert import_source(project, source / "4.jpg").pictures == 0
        assert [picture.path for picture in project.pictures()] == [
            source / "3.jpg",
            source / "4.jpg",
        ]
        assert rescans.watched_folders(project) == []


def test_a_zip_is_unpacked_into_the_project_once(tmp_path, source):
    with zipfile.ZipFile(archive := tmp_path / "pets.zip", "w") as packed:
        for name in ("0.jpg", "0.txt", "classes.txt"):
            packed.write(source / name, f"pets/{name}")
    with project_of(tmp_path / "p", archive) as project:
        assert import_source(project, archive).pictures == 0
        assert boxes_of(project.dataset()) == {"0.jpg": [DOG]}
        assert project.pictures()[0].path.is_relative_to(project.media_folder)


def test_labels_for_a_merged_class_go_to_the_one_that_absorbed_it(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        project.apply(MergeClass(2, into=1))
        import_source(project, lay_out(source, "new.jpg", files={"new.txt": LINE}))
        assert [(info.name, info.label_count) for info in project.classes()] == [("cat", 21)]


def test_near_duplicates_are_imported_into_one_split(tmp_path, real_data):
    (source := tmp_path / "in").mkdir()
    for n, path in enumerate(sorted((real_data / "datasets/coco-val50").rglob("*.jpg"))[:20]):
        for width in (320, 240):
            small = cv2.resize(cv2.imread(str(path)), (width, 200), interpolation=cv2.INTER_AREA)
            cv2.imwrite(str(source / f"{n} {width}.jpg"), small)
    with project_of(tmp_path / "p", source) as project:
        splits = [picture.split for picture in project.pictures()]
    assert (splits[::2], splits.count("train")) == (splits[1::2], 32)


def test_a_val_cut_from_train_goes_back_when_the_real_one_comes(tmp_path):
    def part(name, count):
        pictures = [f"{name}/{n}.jpg" for n in range(count)]
        labels = {picture.replace(".jpg", ".txt"): LINE for picture in pictures}
        return lay_out(tmp_path / "in", *pictures, files=labels)

    part("test", 1)
    with project_of(tmp_path / "p", part("train", 10)) as project:
        assert list(project.summary().splits.values()) == [9, 1, 1]
        import_source(project, part("val", 2))
        assert list(project.summary().splits.values()) == [10, 2, 1]
