"""What a command writes over is kept."""

import signal
from pathlib import Path

import pytest

from darkloom.datasets.predictions import PredictionRecords
from darkloom.datasets.records import Status
from darkloom.errors import FileError
from darkloom.training.trainer import Trainer
from support.darknet import GREEN, MODEL, RED, add_picture, read_weights, write_cfg
from support.labels import project_of

LABEL = f"detector test {MODEL} a.png -save_labels -dont_show"


def kept():
    return {path.name: path.read_bytes() for path in Path().rglob("*.bak")}


def test_saved_labels_keep_a_persons_file_through_any_number_of_runs(darknet):
    add_picture("a.png", [(0, 0, RED), (1, 1, GREEN, 140)], labelled=[(3, 3, GREEN)])
    own = Path("a.txt").read_bytes()
    assert darknet(LABEL).err == "The earlier a.txt is kept as a.txt.bak.\n"
    assert darknet(LABEL).err == darknet(f"{LABEL} -thresh .9").err == ""
    assert kept() == {"a.txt.bak": own}
    assert Path("a.txt").read_text() == "0 0.1250 0.1250 0.2500 0.2500\n"
    Path("a.txt").write_bytes(own)
    assert "as a.txt.bak" in darknet(LABEL).err
    Path("a.txt").write_bytes(corrected := Path("a.txt").read_bytes() + own)
    assert "as a.txt.2.bak" in darknet(LABEL).err
    assert kept() == {"a.txt.bak": own, "a.txt.2.bak": corrected}


def test_saved_labels_are_recorded_as_a_models(darknet):
    add_picture("a.png", [(1, 1, GREEN, 140)], labelled=[])
    darknet(LABEL)
    entry, is_unchanged = PredictionRecords().find(Path("a.txt"))
    ((name, *numbers),) = entry.boxes
    assert is_unchanged and (entry.model, name) == ("cells.weights", "green")
    assert numbers == pytest.approx([0.375, 0.375, 0.25, 0.25, 0.727], abs=1e-3)
    assert kept() == {"a.txt.bak": b""}


def test_an_import_takes_saved_labels_as_suggestions(darknet):
    add_picture("set/a.png", [(1, 1, GREEN, 140)], labelled=[(0, 0, RED)])
    darknet(LABEL.replace("a.png", "set/a.png"))
    with project_of(Path("project"), Path("set")) as project:
        summary = project.summary()
    assert (summary.boxes, summary.statuses[Status.DONE]) == (0, 0)


def test_a_persons_empty_file_stays_theirs_if_the_model_agrees(darknet):
    add_picture("a.png", [])
    darknet(LABEL)
    assert not kept() and PredictionRecords().find(Path("a.txt")) is None


def test_a_file_that_cannot_be_kept_is_not_replaced(darknet, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    add_picture("a.png", [(0, 0, RED)], labelled=[])
    monkeypatch.setattr("shutil.copyfile", fail)
    with pytest.raises(FileError, match="No space"):
        darknet(LABEL)
    assert Path("a.txt").read_text() == "" and not kept()


def test_a_picture_in_the_place_of_a_result_is_kept_but_an_earlier_result_is_not(darknet):
    add_picture("a.png", [(0, 0, RED)])
    picture = Path("a.png").read_bytes()
    Path("predictions.jpg").write_bytes(picture)
    darknet(f"detector test {MODEL} predictions.jpg -out a.png")
    darknet(f"detector test {MODEL} a.png.bak -out a.png")
    assert kept() == {"predictions.jpg.bak": picture, "a.png.bak": picture}


def test_a_video_is_not_replaced_by_its_own_result(darknet):
    Path("in.avi").write_bytes(b"film")
    with pytest.raises(FileError, match="replaced by its own result"):
        darknet(f"detector demo {MODEL} in.avi -out_filename ./in.avi")


@pytest.mark.parametrize(
    "command", ["average cells.cfg {} cells.weights", "partial cells.cfg cells.weights {} 1"]
)
def test_weights_named_as_the_output_are_kept(darknet, command):
    Path("best.weights").write_bytes(b"weeks of work")
    darknet(command.format("best.weights"))
    assert kept() == {"best.weights.bak": b"weeks of work"}


def test_a_training_keeps_the_checkpoints_of_another_but_not_its_own(darknet):
    def train(steps, weights=""):
        write_cfg("cells.cfg", net=f"batch=2 max_batches={steps}")
        darknet(f"detector train obj.data cells.cfg {weights}")
        return {path.name: read_weights(path)[0] // 2 for path in Path("backup").glob("*.bak")}

    add_picture("a.png", [(0, 0, RED)])
    with Path("obj.data").open("a") as file:
        file.write("savelast=1\n")
    assert train(2) == {}
    assert train(4, "backup/cells_last.weights") == {"cells_final.weights.bak": 2}
    again = {"cells_last.weights.bak": 4, "cells_final.weights.2.bak": 4}
    assert train(3) == {"cells_final.weights.bak": 2} | again


def test_ctrl_c_ends_the_step_and_saves_it_but_not_over_another_training(darknet, monkeypatch):
    def step(trainer, *batch):
        for _ in range(presses * (trainer.iteration in (2, 6))):
            signal.raise_signal(signal.SIGINT)
        return usual(trainer, *batch)

    def train(weights=""):
        with pytest.raises(KeyboardInterrupt):
            darknet(f"detector train obj.data cells.cfg {weights}")
        return {path.name: read_weights(path)[0] // 2 for path in Path("backup").iterdir()}

    add_picture("a.png", [(0, 0, RED)])
    write_cfg("cells.cfg", net="batch=2 max_batches=50")
    usual, handler = Trainer.step, signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(Trainer, "step", step)
    try:
        presses = 2
        assert train() == {}
        presses = 1
        assert train() == {"cells_last.weights": 3}
        assert train("backup/cells_last.weights") == {"cells_last.weights": 7}
        assert train() == {"cells_last.weights": 7, "cells_3.weights": 3}
    finally:
        signal.signal(signal.SIGINT, handler)
