import shutil
from collections import Counter

import pytest

from darkloom.datasets.records import LabelKind, Split
from darkloom.errors import DarkloomError
from darkloom.project import library, sidecars
from darkloom.project.edits import AddClass, Compound, RenameClass, SetSplit
from darkloom.project.edits.bulk_edits import ClearPictures
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.edits.picture_class_edits import SetPictureClass
from darkloom.project.importing import import_source, rescans
from darkloom.project.project import Project
from support.edits import every_row
from support.labels import lay_out, notes_of


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "p") as project:
        yield project


@pytest.fixture
def pets(tmp_path):
    return lay_out(tmp_path / "pets", "cat/a.jpg", "cat/b.jpg", "dog/c.jpg", "dog/d.jpg")


def classes_of(project):
    names = {info.id: info.name for info in project.classes()}
    return {it.path.stem: names.get(it.class_id) for it in project.pictures()}


def rescan(project):
    return [rescans.rescan(project, folder) for folder in rescans.watched_folders(project)]


def test_piles_stay_unlabelled_until_the_format_is_named_and_are_then_stratified(project, tmp_path):
    source = lay_out(tmp_path / "in", *(f"{name}/{n}.jpg" for name in "abc" for n in range(10)))
    import_source(project, source)
    assert (project.label_kind, project.classes()) == ("shapes", [])
    report = import_source(project, source, "classes")
    assert (report.pictures, report.class_labels, project.label_kind) == (0, 30, "classes")
    sizes = Counter((it.class_id, it.split) for it in project.pictures())
    assert [[sizes[id, it] for it in ("train", "val", "test")] for id in (1, 2, 3)] == [
        [8, 1, 1]
    ] * 3
    before = every_row(project)
    assert not import_source(project, source, "classes").is_news
    assert every_row(project) == before


def test_a_zip_and_more_folders_join_the_classes_that_there_are(project, pets, tmp_path):
    shutil.make_archive(tmp_path / "pets", "zip", tmp_path, "pets")
    import_source(project, tmp_path / "pets.zip", "classes")
    project.apply(RenameClass(2, "hound"))
    import_source(project, lay_out(tmp_path / "more", "dog/e.jpg", "emu/f.jpg"))
    import_source(project, lay_out(tmp_path / "one", "Cat/day/g.jpg", "Cat/night/h.jpg"))
    import_source(project, lay_out(tmp_path / "pile", "holiday/i.jpg"))
    assert [*classes_of(project).values()] == [
        *("cat", "cat", "hound", "hound", "hound", "emu", "cat", "cat", None)
    ]


def test_rescans_follow_moved_files_but_never_overrule_the_user(project, pets):
    import_source(project, pets, "classes")
    project.apply(Compound([SetPictureClass([1], 2), SetPictureClass([2], None)]))
    (pets / "dog/c.jpg").rename(pets / "cat/c.jpg")
    lay_out(pets, "dog/e.jpg")
    rescan(project)
    import_source(project, pets, "classes")
    assert classes_of(project) == {"a": "dog", "b": None, "c": "cat", "d": "dog", "e": "dog"}
    lay_out(pets, "emu/f.jpg")
    (pets / "cat/a.jpg").rename(pets / "emu/a.jpg")
    [report] = rescan(project)
    assert notes_of(report) == ["a.jpg: has another class in the project, which it keeps."]
    assert classes_of(project)["a"] == "dog"


def test_a_file_that_is_moved_to_another_split_follows_unless_the_user_chose_one(project, tmp_path):
    files = [f"train/cat/{name}.jpg" for name in "abc"] + ["val/cat/d.jpg", "test/cat/e.jpg"]
    import_source(project, source := lay_out(tmp_path / "in", *files), "classes")
    ids = {it.path.stem: it.id for it in project.pictures()}
    project.apply(SetSplit([ids["b"]], Split.VAL))
    for name in "ab":
        (source / f"train/cat/{name}.jpg").rename(source / f"test/cat/{name}.jpg")
    rescan(project)
    splits = {it.path.stem: it.split for it in project.pictures()}
    assert splits == {"a": "test", "b": "val", "c": "train", "d": "val", "e": "test"}


def test_label_files_are_read_again_once_a_project_goes_back_to_boxes(project, tmp_path):
    import_source(project, folder := lay_out(tmp_path / "in", "a.jpg"))
    project.apply(SetLabelKind(LabelKind.CLASSES))
    rescan(project)
    import_source(project, folder, is_rescan=True)
    project.apply(SetLabelKind(LabelKind.SHAPES))
    lay_out(folder, "b.jpg", files={"b.txt": "0 .5 .5 .2 .2", "classes.txt": "cat"})
    rescan(project)
    assert project.summary().boxes == 1


def test_a_rescan_never_makes_classes_of_piles_or_changes_the_kind(project, pets):
    import_source(project, pets)
    project.apply(Compound([SetLabelKind(LabelKind.CLASSES), AddClass("good")]))
    rescan(project)
    assert set(classes_of(project).values()) == {None}
    import_source(project, pets, "classes")
    project.apply(Compound([ClearPictures(range(9)), SetLabelKind(LabelKind.SHAPES)]))
    lay_out(pets, "dog/e.jpg")
    rescan(project)
    assert (project.label_kind, project.summary().pictures) == ("shapes", 5)


@pytest.mark.parametrize("is_boxes_first", [False, True])
def test_labels_of_the_other_kind_are_refused_whole(project, pets, tmp_path, is_boxes_first):
    boxed = lay_out(tmp_path / "boxed", "x/1.jpg", "y/2.jpg", files={"x/1.txt": "0 .5 .5 .2 .2"})
    sources = [(boxed, None), (pets, "classes")]
    first, second = sources if is_boxes_first else sources[::-1]
    import_source(project, *first)
    before = every_row(project)
    with pytest.raises(DarkloomError, match="a project holds one kind of label"):
        import_source(project, *second)
    assert every_row(project) == before


def test_a_large_folder_opens_as_classes_and_is_read_afterwards(pets, monkeypatch):
    monkeypatch.setattr(library, "library_folder", lambda: pets.parent / "library")
    monkeypatch.setattr(rescans, "MOST_PICTURES_TO_WAIT_FOR", 1)
    project, report = library.open_folder(pets, format="classes")
    with project:
        assert (report, project.label_kind) == (None, "classes")
        project.apply(Compound([AddClass("mine"), SetPictureClass([1], 1)]))
        rescan(project)
        assert classes_of(project) == {"a": "mine", "b": "cat", "c": "dog", "d": "dog"}


def test_no_label_files_are_written_beside_the_pictures(project, pets):
    sidecars.set_kept(project, True)
    import_source(project, pets, "classes")
    sidecars.update_sidecars(project)
    assert list(pets.rglob("*.txt")) == []
    with pytest.raises(DarkloomError, match="hold boxes"):
        sidecars.set_kept(project, True)
