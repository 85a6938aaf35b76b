import pytest

from darkloom.errors import DarkloomError
from darkloom.models import zoo
from darkloom.models.files import find_model, find_starting_point


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names.split():
        (folder / name).write_text('{"format": 1}')


def found(*arguments):
    return [path and path.name for path in find_model(*arguments)]


@pytest.mark.parametrize(
    ("beside", "weights", "names"),
    [
        ("a.weights b.weights a.names b.names", "a.weights", "a.names"),
        ("A.WEIGHTS coco.names ._coco.names", "A.WEIGHTS", "coco.names"),
        (
            "a_last.weights a_best.weights a_1000.weights classes.txt",
            "a_best.weights",
            "classes.txt",
        ),
        ("a.weights", "a.weights", None),
    ],
)
def test_a_cfg_finds_its_neighbours(tmp_path, beside, weights, names):
    make(tmp_path, f"a.cfg {beside}")
    assert found("a.cfg") == ["a.cfg", weights, names]


def test_given_files_replace_the_neighbours(tmp_path):
    make(tmp_path, "a.cfg a.weights b.weights x.names y.names")
    assert found("a.cfg", "b.weights", "y.names") == ["a.cfg", "b.weights", "y.names"]


def test_a_run_gives_its_best_weights(tmp_path):
    make(tmp_path / "run", "run.json model.cfg model.names best.weights last.weights")
    assert found("run") == found("run/model.cfg") == ["model.cfg", "best.weights", "model.names"]


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ("a.cfg b.weights", ["m/a.cfg"], r"no a\.weights beside it"),
        ("a.cfg a.weights x.names y.names", ["m/a.cfg"], r"x\.names, y\.names"),
        ("a.cfg", ["m/a.cfg", "gone.weights"], r"gone\.weights: does not exist"),
        ("a.cfg a.weights", ["m/a.weights"], "Give its cfg"),
        ("run.json model.cfg", ["m"], "no weights yet"),
        ("a.jpg", ["m"], "not a run folder"),
        ("", ["yolo-fastets"], r"no model yolo-fastets.*yolo-fastest-1\.1-xl"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(tmp_path, files, arguments, message):
    make(tmp_path / "m", files)
    with pytest.raises(DarkloomError, match=message):
        find_model(*arguments)


def test_a_run_from_a_newer_version_is_refused(tmp_path):
    make(tmp_path / "run", "model.cfg best.weights")
    (tmp_path / "run/run.json").write_text('{"format": 99}')
    with pytest.raises(DarkloomError, match="newer Darkloom"):
        find_model("run")


def test_a_zoo_name_gives_all_three_files(real_data, monkeypatch):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    expected = ["yolo-fastest-1.1.cfg", "yolo-fastest-1.1.weights", "coco.names"]
    assert found("Yolo-Fastest-1.1") == expected


def test_training_uses_only_the_weights_asked_for(tmp_path):
    make(tmp_path, "a.cfg a.weights")
    assert find_starting_point("a.cfg")[1] is None
    assert find_starting_point("a.cfg", "a.weights")[1].name == "a.weights"
    assert find_starting_point("scratch") == (zoo.SCRATCH_CFG, None)
    with pytest.raises(zoo.DownloadError):
        find_starting_point("yolo-fastest-1.1")
