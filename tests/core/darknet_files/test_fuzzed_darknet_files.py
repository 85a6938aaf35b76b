"""Whatever a cfg, weights, names, tree or .data file holds: a clear error or a right result."""

import re
import struct
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_files.cfg import format_cfg, parse_cfg
from darkloom.darknet_files.names import read_names
from darkloom.darknet_files.trees import read_tree
from darkloom.errors import FileError
from darkloom.layers.architecture import KINDS, Architecture
from darkloom.layers.options import declared_options
from darkloom.models.summary import summarise
from darkloom.models.weights import read_parameters, write_parameters
from support.fuzzing import damaged, odd_words, resaved, tries, with_other_bytes
from support.networks import architecture_of, cfg_text

CFG = cfg_text(
    "[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky [maxpool] stride=2 "
    "[upsample] [shortcut] from=0 [route] layers=-1,0 [convolutional] filters=14 "
    "[yolo] mask=0,2 anchors=1,2,3,4,5,6 num=3 classes=2"
)
SMALL = architecture_of("[conv] filters=2 batch_normalize=1 [connected] output=2")
VALUES = np.arange(1, sum(it.size for it in SMALL.graph.parameters) + 1, dtype="<f4")
WEIGHTS = struct.pack("<3iQ", 0, 2, 5, 77) + VALUES.tobytes()
DATA = "classes = 2\ntrain = train.txt\nnames = obj.names\nbackup = out\n"
BESIDE = {"train.txt": b"a.jpg\n", "obj.names": b"cat\ndog\n", "a.jpg": b""}


@contextmanager
def saved(content, beside=None):
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in {"x": content, **(beside or {})}.items():
            Path(scratch, name).write_bytes(data)
        yield Path(scratch, "x")


def meaning(architecture):
    return [{**vars(it), "section": None} for it in (architecture.net, *architecture.layers)]


def check_cfg(content):
    """What is accepted has shapes, and means the same when it is written again for Darknet."""
    with saved(content) as path:
        try:
            architecture = Architecture.read(path)
        except FileError as error:
            assert error.path == path and (error.line or "is empty" in error.problem)
            return
    again = Architecture(parse_cfg(format_cfg(architecture.cfg.sections), path))
    assert meaning(again) == meaning(architecture)
    assert all(min(it.width, it.height, it.channels) > 0 for it in summarise(architecture))
    assert all(note.startswith(f"{path}:") for note in architecture.warnings())


@tries(150)
@given(damaged(CFG))
def test_a_damaged_cfg(content):
    check_cfg(content)


@tries(200)
@given(st.data())
def test_extreme_options_of_every_layer(data):
    numbers = st.sampled_from(["1", "2", "7", "64", "1024", "1000000", "2147483647", "-2", "0,0,1"])
    kind = data.draw(st.sampled_from(KINDS))
    keys = sorted(declared_options(kind).keys() - {"map", "tree"})
    given = data.draw(st.dictionaries(st.sampled_from(keys), numbers | odd_words, max_size=3))
    lines = "".join(f"{key}={value}\n" for key, value in given.items())
    check_cfg(f"{cfg_text('[conv] filters=4 [conv] filters=4')}[{kind.names[0]}]\n{lines}".encode())


@tries(100)
@given(with_other_bytes(WEIGHTS), st.booleans())
def test_damaged_weights_are_refused_or_loaded_value_for_value(content, whole):
    with saved(content) as path, suppress(FileError):
        arrays, seen = read_parameters(SMALL, path, whole)
        assert not whole or len(arrays) == len(SMALL.graph.parameters)
        assert all(np.isfinite(array).all() for array in arrays.values())
        write_parameters(SMALL, path, arrays, seen)
        values = path.read_bytes()[20:]
        assert len(content) - len(values) in (16, 20)
        if max(struct.unpack_from("<2i", content)) <= 1000:  # Or it is of the transposed kind.
            assert content.endswith(values)


names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\n\ufeff"))


@tries(40)
@given(
    st.lists(names.map(lambda it: it.replace("\0", "").strip()).filter(bool), min_size=1), st.data()
)
def test_names_keep_their_ids_however_they_are_saved(names, data):
    with saved(data.draw(resaved("\n".join(names)))) as path:
        assert read_names(path) == names


@tries(60)
@given(damaged("cat\nbig dog\n猫\n"))
def test_each_name_of_a_damaged_list_is_on_the_line_of_its_id(content):
    with saved(content) as path, suppress(FileError):
        found = read_names(path)
        if not content.startswith((b"\xff\xfe", b"\xfe\xff")):
            lines = re.split(r"\r\n?|\n", content.decode("utf-8-sig"))
            assert found == [line.strip() for line in lines if line.strip()]
            assert all(name in line for name, line in zip(found, lines, strict=False))


@tries(60)
@given(damaged("animal -1\nthing -1\ncat 0\ndog 0\npuppy 3\n"))
def test_a_damaged_tree_is_still_a_tree(content):
    with saved(content) as path, suppress(FileError):
        tree = read_tree(path)
        assert all(-1 <= parent < n for n, parent in enumerate(tree.parents))
        assert tree.absolute(np.full(len(tree.names), 0.5)).tolist() == [*0.5 ** (tree.depths + 1)]


def read_data(path):
    data = DataFile(path)
    pictures = [picture.path.name for picture in data.pictures("train")]
    return data.count("classes", 1), read_names(data.names_file()), pictures, data.folder("backup")


@tries(20)
@given(st.data())
def test_how_a_data_file_and_its_lists_are_saved_changes_nothing(data):
    beside = {name: data.draw(resaved(content.decode())) for name, content in BESIDE.items()}
    with saved(data.draw(resaved(DATA)), beside) as path:
        assert read_data(path) == (2, ["cat", "dog"], ["a.jpg"], Path("out"))


@tries(150)
@given(damaged(DATA), st.just(b"a.jpg\n") | damaged("a.jpg\nb.jpg\n"))
def test_a_damaged_data_file_or_list(content, listed):
    with saved(content, BESIDE | {"train.txt": listed}) as path, suppress(FileError):
        classes, _, pictures, backup = read_data(path)
        assert classes >= 1 and pictures
        assert "\0" not in str(backup)
