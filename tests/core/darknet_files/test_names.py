"""Lists of classes as people type them, and as spreadsheets save them."""

import pytest

from darkloom.darknet_files.names import read_class_list, read_class_map, read_names
from darkloom.datasets.formats import read_dataset
from darkloom.errors import FileError
from darkloom.inference.predictor import names_for
from support.labels import lay_out
from support.networks import architecture_of


@pytest.fixture
def file(tmp_path):
    def write(text, name="obj.names", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        '"cat"\n"sea lion"\n"dog"\n',
        "cat,\nsea lion,\ndog,\n",
        "cat;;\r\nsea lion;;\r\ndog;;\r\n",
        "'cat',\n'sea lion',\n'dog'\n",
        "cat\0\nsea lion\ndog\n",
    ],
)
def test_what_wraps_every_name_is_no_part_of_it(file, text):
    network = architecture_of("[avgpool]")
    assert read_class_list(file(text)) == ["cat", "sea lion", "dog"]
    assert names_for(network, file(text), 3) == ["cat", "sea lion", "dog"]


@pytest.mark.parametrize(
    "names", [["#1", "# 2"], ['"a"', '6"'], ["tench, Tinca", "a,"], [",", "a"]]
)
def test_odd_names_stay_as_they_are(file, names):
    assert read_class_list(file("\n".join(names))) == names


def test_a_runs_names_are_read_to_the_letter(file):
    names = file('"a"\n"b"\n', "model.names")
    assert names_for(architecture_of("[avgpool]"), names, 2) == ['"a"', '"b"']


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("# Exported today", ":1: '# Exported today' looks like a comment"),
        ("```text", ":1: '```text' looks like a comment"),
        ("sep=,", ":1: 'sep=,' looks like a comment"),
        ('Our classes\n""', ":2: is blank"),
    ],
)
def test_a_line_that_would_shift_the_ids_stops_an_import(tmp_path, start, message):
    files = {"classes.txt": f"{start}\ncat\ndog\n", "a.txt": "0 .5 .5 .2 .2\n"}
    with pytest.raises(FileError, match=message):
        read_dataset(lay_out(tmp_path, "a.jpg", files=files))


def test_a_table_is_not_taken_for_names(file):
    with pytest.raises(FileError, match=":1: 'cat,seen' has several columns"):
        read_class_list(file("cat,seen\ndog,new\n"))
    assert read_class_list(file("cat, tabby\ndog, pug\n")) == ["cat, tabby", "dog, pug"]


def test_a_data_file_confirms_that_every_line_is_a_class(tmp_path):
    data = "classes = 2\nnames = obj.names\n"
    files = {"obj.names": "# of cats\ndog\n", "obj.data": data, "a.txt": "1 .5 .5 .2 .2\n"}
    assert read_dataset(lay_out(tmp_path, "a.jpg", files=files)).dataset.classes[1] == "dog"


def test_utf_16_without_its_mark_is_not_taken_for_names(file):
    with pytest.raises(FileError, match=":1: is not UTF-8"):
        read_names(file("cat\ndog", encoding="utf-16-le"))


def test_an_empty_map_is_not_taken_for_none(file):
    with pytest.raises(FileError, match="is empty"):
        read_class_map(file("\n"))
