import pytest

from darkloom import files
from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Status
from darkloom.project.edits import AddClass, Compound, RenameClass, SetStatus
from darkloom.project.edits.bulk_edits import ClearPictures, RemovePictures
from darkloom.project.edits.class_edits import DeleteClass, ReorderClasses
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.sidecars import set_kept, update_sidecars
from darkloom.vision.boxes import Box
from support.edits import add_box
from support.labels import boxes_of, lay_out, project_of, voc_xml

CAT, DOG = "0 0.500000 0.500000 0.200000 0.200000\n", "1 .5 .5 .2 .2\n"
NEW_BOX, NEW_LINE = Box(240, 180, 400, 300), "1 0.5 0.5 0.25 0.25\n"
FILES = {"classes.txt": "cat\r\ndog\r\nbird\r\n", "a.txt": CAT, "b.txt": DOG}


@pytest.fixture
def folder(tmp_path):
    return lay_out(tmp_path / "in", "a.jpg", "b.jpg", "c.jpg", files=FILES)


@pytest.fixture
def project(tmp_path, folder):
    with project_of(tmp_path / "p", folder) as project:
        set_kept(project, True)
        update_sidecars(project)
        yield project


def texts(folder):
    return {path.name: path.read_bytes().decode() for path in folder.glob("*.txt")}


def picture(project, name):
    return next(p.id for p in project.pictures() if p.name == name)


def class_ids(project):
    return [info.id for info in project.classes()]


def edit(project, edit):
    touched = project.apply(edit).touched
    return update_sidecars(project, None if touched.classes else touched.pictures)


def draw_dog(project, name):
    return edit(project, add_box(picture(project, name), class_ids(project)[1], NEW_BOX))


def assert_in_step(project, folder):
    read, kept = read_dataset(folder, "darknet").dataset, project.dataset()
    assert (read.classes, boxes_of(read)) == (kept.classes, boxes_of(kept))


def test_files_that_already_agree_are_not_touched(project, folder):
    assert texts(folder) == FILES


def test_nothing_is_written_unless_asked_for(project, folder):
    set_kept(project, False)
    draw_dog(project, "c.jpg")
    assert texts(folder) == FILES


def test_saving_after_a_restart_leaves_the_class_list_and_other_files_alone(project, folder):
    with Project.open(project.folder) as reopened:
        draw_dog(reopened, "a.jpg")
    assert texts(folder) == FILES | {"a.txt": f"0 0.5 0.5 0.2 0.2\n{NEW_LINE}"}


def test_the_first_class_drawn_gets_its_id_from_the_prepared_list(tmp_path):
    folder = lay_out(tmp_path / "new", "a.jpg", files={"classes.txt": "cat\ndog\nbird"})
    with project_of(tmp_path / "q", folder) as project:
        set_kept(project, True)
        draw_dog(project, "a.jpg")
    assert texts(folder) == {"classes.txt": "cat\ndog\nbird", "a.txt": NEW_LINE}


@pytest.mark.parametrize(
    "change",
    [
        lambda ids: ReorderClasses(ids[::-1]),
        lambda ids: ReorderClasses([ids[1], ids[2], ids[0]]),
        lambda ids: DeleteClass(ids[0]),
        lambda ids: DeleteClass(ids[2]),
        lambda ids: RenameClass(ids[1], "wolf"),
        lambda ids: AddClass("fish"),
    ],
)
def test_a_change_to_the_classes_and_its_undoing_reach_every_file(project, folder, change):
    for _ in range(2):
        undo = project.apply(change(class_ids(project))).undo
        report = update_sidecars(project, [picture(project, "c.jpg")])
        assert (report.conflicts, report.problems) == ([], [])
        update_sidecars(project)
        assert_in_step(project, folder)
        change = lambda _, undo=undo: undo  # noqa: E731


def test_a_negative_has_an_empty_file_and_an_unlabelled_picture_none(project, folder):
    a, c = picture(project, "a.jpg"), picture(project, "c.jpg")
    edit(project, SetStatus([c], Status.DONE))
    edit(project, Compound([ClearPictures([a]), SetStatus([a], Status.UNLABELLED)]))
    assert texts(folder) == {"classes.txt": FILES["classes.txt"], "b.txt": DOG, "c.txt": ""}


@pytest.mark.parametrize("name", ["a", "c"])
def test_another_programs_change_is_replaced_only_on_request(project, folder, name):
    theirs = lay_out(folder, files={f"{name}.txt": "2 .1 .1 .1 .1"}) / f"{name}.txt"
    [conflict] = draw_dog(project, f"{name}.jpg").conflicts
    assert (conflict.path, theirs.read_text()) == (theirs, "2 .1 .1 .1 .1")
    backup = update_sidecars(project, replace=True).backup
    assert [path.read_text() for path in backup.rglob("*.txt")] == ["2 .1 .1 .1 .1"]
    assert_in_step(project, folder)


@pytest.mark.parametrize("theirs", [{"a.txt": DOG}, {"classes.txt": "bird\ncat\ndog\nfish"}])
def test_a_folder_is_never_left_half_renumbered(project, folder, theirs):
    lay_out(folder, files=theirs)
    [conflict] = edit(project, ReorderClasses(class_ids(project)[::-1])).conflicts
    assert (conflict.path.name, texts(folder)) == (*theirs, FILES | theirs)


def test_polygons_are_not_flattened_unasked(tmp_path):
    polygon = {"classes.txt": "cat\ndog", "a.txt": "0 .1 .1 .4 .1 .4 .3"}
    folder = lay_out(tmp_path / "new", "a.jpg", files=polygon)
    with project_of(tmp_path / "q", folder) as project:
        set_kept(project, True)
        assert update_sidecars(project).conflicts == []
        assert len(draw_dog(project, "a.jpg").conflicts) == 1
    assert texts(folder) == polygon


def test_a_failed_write_loses_nothing_and_is_made_good(project, folder, monkeypatch):
    def fail_for_a(draft, path):
        if path.name == "a.txt":
            raise OSError(28, "No space left on device")
        draft.replace(path)

    with monkeypatch.context() as patch:
        patch.setattr(files, "replace_patiently", fail_for_a)
        assert "No space" in str(draw_dog(project, "a.jpg").problems[0])
        assert texts(folder) == FILES
        assert edit(
            project, ReorderClasses([*class_ids(project)[1:], class_ids(project)[0]])
        ).problems
    draw_dog(project, "c.jpg")
    assert_in_step(project, folder)


def test_files_that_keep_the_old_numbers_are_named(project, folder):
    edit(project, RemovePictures([picture(project, "a.jpg")]))
    [problem] = edit(project, ReorderClasses(class_ids(project)[::-1])).problems
    assert (problem.path.name, texts(folder)["a.txt"]) == ("a.txt", CAT)


def test_pictures_that_would_share_a_file_are_named(project, folder):
    import_source(project, lay_out(folder, "c.png", "classes.jpg"), "folder")
    draw_dog(project, "c.jpg")
    for name in ("c.png", "classes.jpg"):
        assert [note.path.name for note in draw_dog(project, name).problems] == [name]
    assert texts(folder) == FILES | {"c.txt": NEW_LINE}


def test_every_folder_gets_a_class_list_and_a_rescan_adds_nothing(tmp_path):
    xml = {"x/a.xml": voc_xml(("cat", 1, 2, 30, 40), ("dog", 5, 6, 70, 80))}
    folder = lay_out(tmp_path / "new", "x/a.jpg", "données/사진 1.jpg", files=xml)
    with project_of(tmp_path / "q", folder) as project:
        set_kept(project, True)
        update_sidecars(project)
        draw_dog(project, "données/사진 1.jpg")
        assert_in_step(project, folder)
        report = import_source(project, folder)
    assert (report.pictures, report.boxes, report.classes) == (0, 0, [])
    assert texts(folder / "données") == {"classes.txt": "cat\ndog\n", "사진 1.txt": NEW_LINE}
