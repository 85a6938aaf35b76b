import pytest

from darkloom.datasets.records import Origin
from darkloom.project.captures import add_frame
from darkloom.project.edits import AddClass
from darkloom.project.edits.picture_class_edits import SetPictureClass
from darkloom.project.health import check, picture_class_checks
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from support.labels import lay_out
from support.photos import encoded, photo


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(picture_class_checks, "FEWEST_TO_LEARN", 2)
    monkeypatch.setattr(picture_class_checks, "MOST_IMBALANCE", 2)


@pytest.fixture
def project_with(tmp_path):
    def imported(more):
        seeds = {"train/cat/1": 1, "train/cat/2": 2, "train/dog/3": 3, "train/dog/4": 4}
        files = {f"{name}.jpg": encoded(photo(seed)) for name, seed in seeds.items()}
        import_source(project, lay_out(tmp_path / "in", files=files | more), "classes")
        return project

    with Project.create(tmp_path / "p") as project:
        yield imported


def found(project):
    names = {it.id: it.path.stem for it in project.pictures()}
    return {it.kind: sorted(names[id] for id in it.picture_ids) for it in check(project)}


def test_a_sound_project_has_no_findings(project_with):
    assert found(project_with({"val/cat/5.jpg": encoded(photo(5))})) == {}


def test_copies_with_different_classes_conflict_and_are_never_removed_as_spare(project_with):
    copies = {
        "train/dog/same.jpg": encoded(photo(1)),
        "val/dog/worse.jpg": encoded(photo(2), quality=60),
    }
    project = project_with(copies)
    assert found(project) == {"conflicting_labels": ["1", "2", "same", "worse"]}
    assert check(project)[0].fix is None
    [same] = [it.id for it in project.pictures() if it.path.stem == "same"]
    project.apply(SetPictureClass([same], None))
    project.apply(SetPictureClass([same], 2, Origin.MODEL))
    project.apply(check(project)[0].fix.edit)
    assert found(project) == {
        "exact_duplicates": ["1", "same"],
        "conflicting_labels": ["2", "worse"],
    }


def test_leaks_unreadable_files_and_small_classes_are_found(project_with):
    more = {f"train/cat/{n}.jpg": encoded(photo(n)) for n in (5, 6, 7)}
    more |= {"test/emu/8.jpg": encoded(photo(8)), "train/fox/9.jpg": encoded(photo(9))}
    project = project_with(
        more | {"val/cat/leak.jpg": encoded(photo(1), quality=60), "val/cat/bad.jpg": ""}
    )
    project.apply(AddClass("gnu"))
    assert found(project) == {
        "unreadable_files": ["bad"],
        "split_leaks": ["1", "leak"],
        "near_duplicates": ["1", "leak"],
        "untrained_classes": ["8"],
        "rare_classes": ["9"],
        "imbalanced_classes": ["3", "4"],
    }
    assert check(project)[-2].sentence.endswith("to learn from: fox (1), gnu (0).")


def test_recorded_frames_are_not_offered_for_removal(project_with):
    project = project_with({})
    frames = [add_frame(project, photo(9) + n // 2, "burst", n) for n in range(4)]
    project.apply(SetPictureClass(frames[:2], 1))
    assert "exact_duplicates" in found(project)
    project.apply(SetPictureClass(frames, 1))
    assert found(project).keys() <= {"imbalanced_classes"}
