import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.errors import FileError
from darkloom.project.exporting import export_project
from darkloom.project.importing.rescans import changed_folders
from darkloom.project.schema import BoxRow, PictureRow
from support.labels import BOX_FORMATS, boxes_of, lay_out, project_of

FILES = {"a.txt": "0 .5 .5 .25 .25", "classes.txt": "cat", "broken.jpg": ""}


@pytest.fixture
def project(tmp_path):
    source = lay_out(tmp_path / "photos", "a.jpg", "b.jpg", files=FILES)
    with project_of(source / "project", source) as project:
        yield project


def test_an_export_cannot_come_back_with_the_next_rescan(tmp_path, project):
    with pytest.raises(FileError, match="duplicates"):
        export_project(project, tmp_path / "photos/new/out", "voc")
    report = export_project(project, project.folder / "out", "voc")
    assert changed_folders(project) == []
    assert report.notes == [
        "1 picture is not labelled, and so set aside.",
        "Unreadable pictures left out: 1.",
    ]


@pytest.mark.parametrize("format", BOX_FORMATS)
def test_suggestions_go_out_neither_as_boxes_nor_as_negatives(tmp_path, project, format):
    with project.database.writing() as session:
        row = session.query(PictureRow).filter_by(name="b.jpg").one()
        row.status, corners = "suggested", {"left": 5, "top": 5, "right": 50, "bottom": 50}
        class_id = session.query(BoxRow).one().class_id
        session.add(BoxRow(picture_id=row.id, class_id=class_id, score=0.9, run="r", **corners))
    export_project(project, tmp_path / "out", format)
    dataset = read_dataset(tmp_path / "out").dataset
    assert boxes_of(dataset) == {"a.jpg": [("cat", 240, 180, 400, 300)], "b.jpg": []}
    assert [p.path.name for p in dataset.pictures if p.status == "done"] == ["a.jpg"]
