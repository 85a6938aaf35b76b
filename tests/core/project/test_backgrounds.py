"""In a YAML file's split that is at least half labelled, no label file means a negative."""

import pytest

from darkloom.project.importing import import_source, rescan_folder
from darkloom.project.project import Project
from support.labels import lay_out, voc_xml

BOX = "0 .5 .5 .25 .25\n"
YAML = "names: [cat]\ntrain: images/train\nval: val.txt\ntest: images/test"


@pytest.fixture
def project(tmp_path):
    with Project.create(tmp_path / "p") as project:
        yield project


@pytest.fixture
def source(tmp_path):
    pictures = "train/a train/b val/c val/d test/e test/f test/g extra/h extra/i"
    files = {f"labels/{name}.txt": BOX for name in ("train/a", "val/c", "test/e", "extra/h")}
    files |= {"data.yaml": YAML, "val.txt": "images/val/c.jpg\nimages/val/d.jpg"}
    return lay_out(tmp_path / "in", *(f"images/{n}.jpg" for n in pictures.split()), files=files)


def negatives(project):
    pictures = project.dataset().pictures
    return sorted(p.path.stem for p in pictures if p.status == "done" and not p.annotations)


@pytest.mark.parametrize("opened", ["", "data.yaml"])
def test_only_listed_splits_that_are_half_labelled_have_negatives(project, source, opened):
    report = import_source(project, source / opened)
    assert negatives(project) == ["b", "d"]
    assert "2 pictures without a label file are negatives." in report.sentence
    assert import_source(project, source / opened).backgrounds == 0


def test_without_a_yaml_file_they_stay_unlabelled(project, source):
    (source / "data.yaml").unlink()
    import_source(project, source)
    assert negatives(project) == []


@pytest.mark.parametrize(
    "files",
    [
        {"labels/train/b.txt": "nonsense"},
        {"labels/train/b.txt": b"\xff\xfe\x00\xd8"},
        {"images/train/b.xml": voc_xml(("cat", 1, 1, 9, 9), filename="b.jpg")},
        {"images/train/b.json": '{"objects": [{"bbox": [1, 1, 9, 9]}]}'},
    ],
)
def test_a_picture_with_labels_of_any_kind_is_no_negative(project, source, files):
    import_source(project, lay_out(source, files=files))
    assert negatives(project) == ["d"]


def test_nor_with_a_yaml_file_beside_labels_of_another_format(project, tmp_path):
    files = {"data.yaml": YAML, "images/train/a.xml": voc_xml(("cat", 1, 1, 9, 9))}
    pictures = "images/train/a.jpg", "images/train/b.jpg"
    import_source(project, lay_out(tmp_path / "in", *pictures, files=files))
    assert negatives(project) == []


def test_a_models_files_make_no_negatives(project, source):
    import_source(project, lay_out(source, files={"labels/train/a.txt": "0 .5 .5 .2 .2 0.87"}))
    assert negatives(project) == ["d"]


def test_a_label_file_that_comes_later_replaces_the_negative(project, source):
    import_source(project, source)
    report = rescan_folder(project, lay_out(source, files={"labels/train/b.txt": BOX}))
    assert (report.boxes, negatives(project)) == (1, ["d"])


def test_a_rescan_makes_no_negatives_of_pictures_that_wait_to_be_labelled(project, source):
    import_source(project, source)
    rescan_folder(project, lay_out(source, files={"labels/test/f.txt": BOX}))
    assert negatives(project) == ["b", "d"]
    import_source(project, source)
    assert negatives(project) == ["b", "d", "g"]
