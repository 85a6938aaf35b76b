"""Text that is not UTF-8, and does not say what it is, is read in the encoding that is named."""

import json
import zipfile
import zlib

import pytest

from darkloom.project.importing import rescan_folder
from darkloom.project.project import Project
from darkloom.project.sidecars import set_kept, update_sidecars
from support.commands import darkloom, refusal
from support.labels import boxes_of, lay_out, picture_bytes

BOX = "0 .5 .5 .25 .25\n"
CORNERS = 240, 180, 400, 300
SHAPE = {"label": "NAME", "points": [CORNERS[:2], CORNERS[2:]], "shape_type": "rectangle"}
LAYOUTS = {
    "class list": {"a.txt": BOX, "classes.txt": "NAME"},
    "yaml": {"a.txt": BOX, "data.yaml": "names: [NAME]"},
    "data": {"a.txt": BOX, "obj.data": "names = obj.names", "obj.names": "NAME"},
    "comment": {"a.txt": f"# NAME\n{BOX}", "classes.txt": "\ufeffNAME"},
    "csv": {"all.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,NAME,240,180,400,300"},
    "labelme": {"a.json": json.dumps({"shapes": [SHAPE], "imagePath": "a.jpg"})},
}


def boxes_in(project):
    with Project.open(project) as opened:
        return boxes_of(opened.dataset())


def saved(layout, name, encoding):
    texts = {file: text.replace("NAME", name) for file, text in LAYOUTS[layout].items()}
    return {f: text.encode("utf-8" if "\ufeff" in text else encoding) for f, text in texts.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "encoding"), [("安全帽", "gbk"), ("Käfer", "cp1252"), ("hard hat", "utf-16-le")]
)
def test_labels_in_a_code_page_are_asked_about_and_then_read(tmp_path, layout, name, encoding):
    source = lay_out(tmp_path / "in", "a.jpg", files=saved(layout, name, encoding))
    assert "--encoding" in refusal("import", tmp_path / "p", source)
    darkloom("import", tmp_path / "p", source, "--encoding", encoding)
    assert boxes_in(tmp_path / "p") == {"a.jpg": [(name, *CORNERS)]}


def test_plain_files_are_still_read_beside_utf_16(tmp_path):
    files = {"a.txt": f"{BOX} ", "classes.txt": "hard hat".encode("utf-16-be")}
    source = lay_out(tmp_path / "in", "a.jpg", files=files)
    darkloom("import", tmp_path / "p", source, "--encoding", "utf-16-be")
    assert boxes_in(tmp_path / "p") == {"a.jpg": [("hard hat", *CORNERS)]}


def test_it_is_asked_about_though_another_format_could_be_read(tmp_path):
    files = saved("csv", "Käfer", "cp1252") | {"b.txt": BOX}
    source = lay_out(tmp_path / "in", "a.jpg", "b.jpg", files=files)
    assert "--encoding" in refusal("import", tmp_path / "p", source)


def test_the_encoding_is_remembered_for_the_folder(tmp_path):
    source = lay_out(tmp_path / "in", "a.jpg", files=saved("class list", "安全帽", "gbk"))
    darkloom("import", tmp_path / "p", source, "--encoding", "gbk")
    darkloom("import", tmp_path / "p", lay_out(source, "b.jpg", files={"b.txt": BOX}))
    with Project.open(tmp_path / "p") as project:
        rescan_folder(project, lay_out(source, "c.jpg", files={"c.txt": BOX}))
        set_kept(project, True)
        assert update_sidecars(project).problems == []
    assert list(boxes_in(tmp_path / "p").values()) == [[("安全帽", *CORNERS)]] * 3


@pytest.mark.parametrize("name", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_refused(tmp_path, name):
    assert "no encoding" in refusal("import", tmp_path / "p", tmp_path, "--encoding", name)


def zip_in_code_page(path, name, encoding, is_declared=False):
    """`zipfile` writes only UTF-8, so a name of the same length is swapped afterwards."""
    written = name.encode(encoding)
    entry = zipfile.ZipInfo("#" * len(written))
    if is_declared:
        field = b"\1" + zlib.crc32(written).to_bytes(4, "little") + name.encode()
        entry.extra = b"up" + len(field).to_bytes(2, "little") + field
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(entry, picture_bytes("a"))
        table = LAYOUTS["csv"]["all.csv"].replace("a.jpg", name)
        archive.writestr("all.csv", table.replace("NAME", "box"))
    path.write_bytes(path.read_bytes().replace(entry.filename.encode(), written))
    return path


@pytest.mark.parametrize(("name", "encoding"), [("도로_1.jpg", "cp949"), ("表示_1.jpg", "cp932")])
def test_names_in_a_zip_are_read_in_the_encoding(tmp_path, name, encoding):
    archive = zip_in_code_page(tmp_path / "set.zip", name, encoding)
    assert "--encoding" in refusal("import", tmp_path / "p", archive)
    darkloom("import", tmp_path / "p", archive, "--encoding", encoding)
    darkloom("import", tmp_path / "p", archive)
    assert boxes_in(tmp_path / "p") == {name: [("box", *CORNERS)]}


def test_a_zip_that_declares_its_names_needs_no_option(tmp_path):
    archive = zip_in_code_page(tmp_path / "set.zip", "도로_1.jpg", "cp949", is_declared=True)
    darkloom("import", tmp_path / "p", archive)
    assert list(boxes_in(tmp_path / "p")) == ["도로_1.jpg"]
