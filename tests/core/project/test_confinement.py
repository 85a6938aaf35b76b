"""Nothing that a zip or a label file names is written outside the project or the export."""

import stat
import zipfile

import pytest

from darkloom.errors import FileError
from darkloom.project.exporting import export_project
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.sidecars import set_kept, update_sidecars
from support.label_files import HEIGHT, WIDTH, as_text, label_files
from support.labels import BOX_FORMATS, lay_out, notes_of, picture_bytes

PICTURE = picture_bytes("a", size=(WIDTH, HEIGHT))
BOXES = [("dog", 10, 20, 50, 60)]
WAYS_OUT = [
    "../x.jpg",
    "a/../../../../x.jpg",
    "..\\..\\x.jpg",
    "{around}/x.jpg",
    "C:\\x.jpg",
    "C:/x.jpg",
    "C:x.jpg",
    ".. /x.jpg",
    "%2e%2e/%2e%2e/x.jpg",
]


@pytest.fixture
def around(tmp_path):
    """Deep enough that a name which did get out would still stay in the test's own folder."""
    return tmp_path / "1" / "2" / "3"


@pytest.fixture
def project(tmp_path, around):
    def elsewhere():
        allowed = [around / name for name in ("project", "in", "out")]
        paths = (p for p in tmp_path.rglob("*") if not any(map(p.is_relative_to, allowed)))
        return {path: path.is_file() and path.read_bytes() for path in paths}

    lay_out(around, files={"private/x.jpg": PICTURE})
    (around / "in").mkdir()
    before = elsewhere()
    with Project.create(around / "project") as project:
        set_kept(project, True)
        yield project
    assert elsewhere() == before
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))


def import_zip(project, files):
    with zipfile.ZipFile(path := project.folder.with_name("in") / "x.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else as_text(content))
    report = import_source(project, path)
    update_sidecars(project)
    return report


@pytest.mark.parametrize("name", WAYS_OUT)
def test_a_zip_entry_is_refused_or_stays_in_its_folder(project, around, name):
    try:
        import_zip(project, {name.format(around=around): PICTURE})
    except FileError as error:
        is_hidden = name.startswith(".. ")
        assert ("has no pictures" if is_hidden else "leads out of it") in error.problem
        assert not project.media_folder.exists()
    else:
        (picture,) = project.pictures()
        assert picture.path.resolve().parents[:4].count(project.media_folder) == 1
        assert picture.path.parent != project.media_folder


def test_a_link_in_a_zip_is_not_followed(project, around):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    import_zip(project, {link: bytes(around / "private"), "link/new.jpg": PICTURE})
    assert [picture.name for picture in project.pictures()] == ["link/new.jpg"]


@pytest.mark.parametrize("flavour", ["coco", "csv", "keras", "cvat", "darknet", "yolo"])
@pytest.mark.parametrize("name", ["../../../private/x.jpg", "{around}/private/x.jpg"])
def test_the_labels_in_a_zip_do_not_bring_in_this_machines_pictures(project, around, flavour, name):
    name = name.format(around=around.as_posix())
    files = label_files(flavour, {"a.jpg": BOXES, name: BOXES})
    files = {file: content for file, content in files.items() if "private" not in file}
    report = import_zip(project, files | {"a.jpg": PICTURE})
    assert [picture.name for picture in project.pictures()] == ["a.jpg"]
    assert any("not found" in note for note in notes_of(report))


def test_nor_does_its_yaml_bring_in_a_folder(project, around):
    settings = f"names: [cat]\ntrain: ../../../private\nval: {around.as_posix()}/private"
    import_zip(project, {"data.yaml": settings, "a.jpg": PICTURE})
    assert [picture.name for picture in project.pictures()] == ["a.jpg"]


def test_names_of_classes_and_of_missing_pictures_lead_no_file_out(project, around):
    names = [name.format(around=around.as_posix()) for name in WAYS_OUT]
    missing = label_files("coco", dict.fromkeys(names, BOXES))
    import_source(project, lay_out(around / "in/1", files={"x.json": as_text(missing["x.json"])}))
    rows = label_files("csv", {"a.jpg": [(name, 10, 20, 50, 60) for name in names]})
    import_source(project, lay_out(around / "in/2", files=rows | {"a.jpg": PICTURE}))
    update_sidecars(project)
    assert all(p.path.resolve().is_relative_to(around / "in") for p in project.pictures())
    for format in BOX_FORMATS:
        assert export_project(project, around / "out" / format, format).labels == len(names)
