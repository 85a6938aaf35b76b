import shutil

import cv2
import pytest

from darkloom.datasets.formats import export_dataset
from darkloom.errors import Cancelled, FileError
from darkloom.project.edits import AddClass, Compound, RemoveClass, RenameClass
from darkloom.project.importing import import_source, merging
from darkloom.project.library import new_project, open_folder, open_sample
from darkloom.project.project import Project
from darkloom.project.sample import sample_video
from darkloom.project.training import prepare_training_set
from darkloom.vision.boxes import Box
from support.edits import add_box, delete_box
from support.labels import (
    BOX_FORMATS,
    boxes_of,
    lay_out,
    notes_of,
    numbered,
    picture_bytes,
    project_of,
    splits_of,
    voc_xml,
)

LINE = "1 .5 .5 .25 .25"
DOG = ("dog", 240, 180, 400, 300)


@pytest.fixture
def source(tmp_path):
    files = {"a.txt": LINE, "classes.txt": "cat\ndog"}
    return lay_out(tmp_path / "in", "a.jpg", "b.jpg", files=files)


@pytest.fixture
def project(tmp_path, source):
    with project_of(tmp_path / "p", source) as project:
        yield project


@pytest.fixture
def documents(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_documents_path", lambda: tmp_path / "documents")
    return tmp_path / "documents"


@pytest.mark.parametrize(
    ("name", "boxes", "classes", "splits"),
    [
        ("bccd", 4886, 3, [205, 87, 72]),
        ("qr-codes", 96, 1, [48, 6, 6]),
        ("coco-val50", 382, 80, [0, 50, 0]),
    ],
)
def test_real_datasets(tmp_path, real_data, name, boxes, classes, splits):
    with project_of(tmp_path, real_data / "datasets" / name) as project:
        summary = project.summary()
        assert (summary.boxes, len(project.classes())) == (boxes, classes)
        assert list(summary.labelled.values()) == splits


def test_importing_again_from_anywhere_adds_nothing(tmp_path, project, source):
    before = project.dataset()
    for format in BOX_FORMATS:
        export_dataset(before, tmp_path / format, format)
    for again in [source, source / "../in", *(tmp_path / format for format in BOX_FORMATS)]:
        report = import_source(project, again)
        assert (report.pictures, report.boxes, report.known_pictures) == (0, 0, 2)
        assert (project.dataset(), report.notes) == (before, [])


def test_a_rescan_undoes_no_edit(project, source):
    project.apply(Compound([delete_box(1), RemoveClass(1), RenameClass(2, "hound")]))
    import_source(project, source)
    assert (project.dataset().classes, project.summary().boxes) == (("hound",), 0)
    import_source(project, lay_out(source, files={"b.txt": LINE}))
    assert boxes_of(project.dataset()) == {"a.jpg": [], "b.jpg": [("hound", *DOG[1:])]}


def test_changed_label_files_do_not_replace_the_projects_boxes(project, source):
    report = import_source(project, lay_out(source, files={"a.txt": "0 .1 .1 .1 .1"}))
    assert boxes_of(project.dataset())["a.jpg"] == [DOG]
    assert notes_of(report)[0].startswith("a.jpg: is already labelled")


def test_classes_are_matched_by_name(tmp_path, project):
    xml = voc_xml(("Dog", 1, 1, 9, 9), ("bird", 2, 2, 9, 9))
    report = import_source(project, lay_out(tmp_path / "more", "c.jpg", files={"c.xml": xml}))
    assert report.sentence == "Added 1 picture, 2 boxes and 1 class."
    counts = [(c.name, c.label_count) for c in project.classes()]
    assert counts == [("cat", 0), ("dog", 2), ("bird", 1)]


def test_labelled_pictures_are_split_evenly_among_the_unlabelled(tmp_path):
    files = {f"{n}.txt": "0 .5 .5 .2 .2" for n in range(10)}
    with project_of(
        tmp_path / "p", lay_out(tmp_path / "in", *numbered(40), files=files)
    ) as project:
        summary = project.summary()
    assert [*summary.labelled.values(), *summary.splits.values()] == [8, 1, 1, 32, 4, 4]


def test_pictures_that_a_split_dataset_leaves_out_go_to_train(tmp_path):
    files = {"classes.txt": "cat", "test.txt": "0.jpg", "val.txt": "1.jpg"}
    with project_of(
        tmp_path / "p", lay_out(tmp_path / "in", *numbered(20), files=files)
    ) as project:
        assert list(project.summary().splits.values()) == [18, 1, 1]


def test_a_given_train_picture_with_a_copy_in_val_is_not_trained_on(tmp_path):
    files = dict.fromkeys(["train/a.txt", "train/b.txt", "val/c.txt"], LINE)
    files |= {"val/c.jpg": picture_bytes("train/a.jpg"), "classes.txt": "cat\ndog"}
    with Project.create(tmp_path / "p") as project:
        report = import_source(
            project, lay_out(tmp_path / "in", "train/a.jpg", "train/b.jpg", files=files)
        )
        assert notes_of(report)[0].startswith("a.jpg: has a copy in val")
        assert splits_of(project.dataset())["a.jpg"] == "train"
        assert splits_of(prepare_training_set(project).dataset) == {
            "b.jpg": "train",
            "c.jpg": "val",
        }


def test_an_unreadable_picture_is_listed_but_left_out_until_mended(project, source):
    report = import_source(project, lay_out(source, files={"c.jpg": b"", "c.txt": LINE}))
    assert "left out of training" in notes_of(report)[0]
    assert (project.summary().unreadable, len(project.pictures())) == (1, 3)
    assert "c.jpg" not in boxes_of(project.dataset())
    import_source(project, lay_out(source, "c.jpg"))
    assert boxes_of(project.dataset())["c.jpg"] == [DOG]


def test_a_rescan_follows_renamed_deleted_and_replaced_pictures(project, source):
    (source / "a.jpg").rename(source / "z.jpg")
    (source / "b.jpg").unlink()
    import_source(project, source)
    assert boxes_of(project.dataset()) == {"z.jpg": [DOG]}
    report = import_source(project, lay_out(source, "b.jpg", "z.jpg"))
    assert "z.jpg: has changed, so check its boxes." in notes_of(report)
    assert project.summary().unreadable == 0


def test_a_cancelled_import_leaves_no_trace(project, source, monkeypatch):
    def cancel_midway(activity, done, total):
        if activity == "Storing" and done == 4:
            raise Cancelled

    monkeypatch.setattr(merging, "BATCH", 1)
    before = project.dataset()
    with pytest.raises(Cancelled):
        import_source(project, lay_out(source, *numbered(5)), None, cancel_midway)
    assert project.dataset() == before


def test_a_project_among_its_pictures_does_not_import_its_own(source):
    with project_of(source, source) as project:
        lay_out(project.runs_folder, "preview.jpg")
        assert import_source(project, source).pictures == 0


def test_a_folder_gets_one_project_wherever_it_goes(tmp_path, documents):
    folder = lay_out(tmp_path / "parts", "a.jpg")
    with open_folder(folder)[0] as project:
        project.apply(Compound([AddClass("dog"), add_box(1, 1, Box(*DOG[1:]))]))
    with open_folder(lay_out(tmp_path / "other/parts", "x.jpg"))[0] as namesake:
        assert namesake.folder == documents / "Darkloom/parts 2"
    with open_folder(lay_out(folder, "b.jpg"))[0] as rescanned:
        assert len(rescanned.pictures()) == 2
    with open_folder(shutil.move(folder, tmp_path / "moved"))[0] as moved:
        assert (moved.folder, moved.missing_folders()) == (documents / "Darkloom/parts", [])
        assert boxes_of(moved.dataset()) == {"a.jpg": [DOG], "b.jpg": []}
    assert sorted(path.name for path in (tmp_path / "moved").iterdir()) == ["a.jpg", "b.jpg"]


def test_a_folder_with_unread_labels_opens_and_says_so(tmp_path, documents):
    project, report = open_folder(
        lay_out(tmp_path / "in", "a.jpg", files={"a.json": '{"box2d": []}'})
    )
    project.close()
    assert (report.pictures, "cannot read" in report.sentence) == (1, True)


def test_a_folder_without_pictures_leaves_no_project(tmp_path, documents):
    with pytest.raises(FileError, match="no pictures"):
        open_folder(lay_out(tmp_path / "in", files={"notes.md": ""}))
    assert list((documents / "Darkloom").iterdir()) == []


def test_the_sample_is_ready_to_train_and_watch_and_is_drawn_once(documents):
    with open_sample() as project:
        dataset, video = prepare_training_set(project).dataset, sample_video(project)
        assert list(project.summary().labelled.values()) == [96, 12, 12]
    assert dataset.classes == ("nut", "bolt", "washer")
    assert min(dataset.class_counts("val")) > 10
    capture = cv2.VideoCapture(str(video))
    first, second = capture.read()[1], capture.read()[1]
    capture.release()
    assert cv2.norm(first[:, :-4], second[:, 4:]) < cv2.norm(first, second) / 2
    with open_sample(lambda *_: pytest.fail("drawn again")) as again:
        assert again.folder == project.folder


def test_a_new_project_is_always_empty_and_leaves_no_litter(documents, source):
    new_project("Camera").close()
    with new_project("Camera") as used:
        import_source(used, source)
    with new_project("Camera") as fresh:
        assert (used.name, fresh.name, fresh.pictures()) == ("Camera", "Camera 2", [])
