import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom.darknet_commands.chart import LOSS_COLOUR, SCORE_COLOUR
from darkloom.errors import DarkloomError
from darkloom.kernels.cpu.device import Cpu
from support.darknet import LAYERS, MODEL, add_picture, read_weights, write_cfg, write_weights

TRAIN = "detector train obj.data cells.cfg"
STEP = re.compile(
    r"^ (\d+): ([\d.]+), ([\d.]+) avg loss, ([\d.]+) rate, [\d.]+ seconds, (\d+) images, "
    r"[\d.]+ hours left$",
    re.MULTILINE,
)


@pytest.fixture(autouse=True)
def pictures(working_folder):
    for n in range(8):
        add_picture(f"{n}.png", [(n % 4, n // 2, n % 2), (3 - n % 4, n // 3, n // 4)])


def prepare(net, head="jitter=0", data=""):
    write_cfg("cells.cfg", f"{LAYERS} {head}", f"{net} batch=4 learning_rate=.01")
    with Path("obj.data").open("a") as file:
        file.write("\n".join(data.split()))


def saved():
    return sorted(path.name for path in Path("backup").iterdir())


def test_a_training_learns_and_leaves_darknets_files_and_lines(darknet):
    prepare("max_batches=120 subdivisions=2 burn_in=10 power=1", data="saveweights=50")
    result = darknet(f"{TRAIN} -map -dont_show -show_imgs")
    steps = np.array(STEP.findall(result.out), float)
    assert steps[:, [0, 4]].tolist() == [[n, 4 * n] for n in range(1, 121)]
    assert steps[[0, 4, 50], 3].tolist() == [0.001, 0.005, 0.01]
    assert np.allclose(steps[1:, 2], 0.9 * steps[:-1, 2] + 0.1 * steps[1:, 1], atol=2e-6)
    assert len(re.findall(r"mean_average_precision \(mAP@0.50\) = ", result.out)) == 2
    endings = ["100", "50", "best", "final", "last"]
    assert saved() == [f"cells_{ending}.weights" for ending in endings]
    assert [read_weights(f"backup/{name}")[0] for name in saved()] == [400, 200, 480, 480, 400]
    scores = darknet("detector map obj.data cells.cfg backup/cells_final.weights").out
    assert "(mAP@0.50) = 1.000000" in scores
    assert len(list(Path().glob("aug_1_*.jpg"))) == 4
    chart = cv2.imread("chart_cells.png")
    assert Path("chart.png").read_bytes() == Path("chart_cells.png").read_bytes()
    assert tuple(chart[0, 60 + 940 * 100 // 120]) == SCORE_COLOUR
    blue = np.abs(chart[:940, 60 + 940 // 2 + 47].astype(int) - LOSS_COLOUR).sum(axis=1).argmin()
    assert blue == pytest.approx(940 * (1 - steps[65, 2] / 20), abs=3)


def test_going_on_keeps_the_count_the_chart_and_better_best_weights(darknet):
    prepare("max_batches=2 learning_rate=0")
    darknet(TRAIN)
    with pytest.raises(DarkloomError, match=r"at iteration 2, and max_batches=2\. Add -clear"):
        darknet(f"{TRAIN} backup/cells_final.weights")
    perfect = Path("cells.weights").read_bytes()
    Path("backup/cells_best.weights").write_bytes(perfect)
    cv2.imwrite("old.png", np.zeros((1000, 1000, 3), np.uint8))
    prepare("max_batches=3 learning_rate=0")
    out = darknet(f"{TRAIN} backup/cells_final.weights -map -chart old.png").out
    assert [step[0] for step in STEP.findall(out)] == ["3"] and "New best" not in out
    assert Path("backup/cells_best.weights").read_bytes() == perfect
    assert not cv2.imread("chart.png")[300:600, :900].any()
    assert len(STEP.findall(darknet(f"{TRAIN} backup/cells_final.weights -clear").out)) == 3


def test_a_backbone_is_a_starting_point_and_says_what_it_holds(darknet, caplog):
    write_cfg("cells.cfg", f"[convolutional] filters=3 {LAYERS}", "batch=2 max_batches=1")
    darknet(TRAIN)
    darknet("partial cells.cfg backup/cells_final.weights cells.conv.1 1")
    darknet(f"{TRAIN} cells.conv.1")
    assert "cells.conv.1: holds layers 0 to 0" in caplog.text
    with pytest.raises(DarkloomError, match=r"has 5,424 bytes, but cells\.cfg needs 5,472"):
        darknet(f"detector train {MODEL}")


def test_filters_that_do_not_fit_the_classes_are_named_with_the_right_value(darknet):
    write_cfg("cells.cfg", LAYERS.replace("filters=7", "filters=35"))
    with pytest.raises(DarkloomError, match=r"cells\.cfg:6: filters=35, .* Set filters=7\."):
        darknet(TRAIN)


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_training_that_diverges_stops_and_keeps_its_last_good_weights(darknet, capsys):
    prepare("batch=1 max_batches=500 learning_rate=1e6 decay=1", data="savelast=1")
    with pytest.raises(DarkloomError, match=r"learning_rate .*checkpoint is backup.cells_last"):
        darknet(TRAIN)
    assert "cells.cfg:2: batch=1 is a setting for testing" in capsys.readouterr().err
    assert saved() == ["cells_last.weights"]
    assert np.isfinite(read_weights("backup/cells_last.weights")[1]).all()


def test_random_sizes_begin_with_the_largest(darknet):
    prepare("max_batches=140 resize_step=8 dynamic_minibatch=1 mosaic=1", "random=1")
    sizes = re.findall(r"^ (\d+) x \1 $", darknet(TRAIN).out, re.MULTILINE)
    assert len(sizes) == 14 and sizes[0] == "56" and min(sizes) < "56"
    assert read_weights("backup/cells_final.weights")[0] == 140 * 4


def limit_memory(monkeypatch, most_floats):
    def scarce(self, floats):
        if floats > most_floats:
            raise MemoryError
        return allocate(self, floats)

    allocate = Cpu.empty
    monkeypatch.setattr(Cpu, "empty", scarce)


def test_a_lack_of_memory_trains_as_more_subdivisions_would(darknet, monkeypatch, caplog):
    prepare("max_batches=3 subdivisions=2", "random=1")
    darknet(TRAIN)
    expected = Path("backup/cells_final.weights").read_bytes()
    limit_memory(monkeypatch, 4 * 3 * 64 * 64)
    prepare("max_batches=3", "random=1")
    darknet(TRAIN)
    assert caplog.text.count("training goes on with subdivisions=2") == 1
    assert Path("backup/cells_final.weights").read_bytes() == expected


def test_a_lack_of_memory_shows_at_the_first_step_with_what_to_change(darknet, monkeypatch):
    limit_memory(monkeypatch, 3 * 64 * 64)
    prepare("max_batches=1000", "random=1")
    advice = r"a mini-batch of 1 at 64x64\. Set a smaller .* random=0, .* from 32x32\.$"
    with pytest.raises(DarkloomError, match=advice):
        darknet(TRAIN)


def test_a_backup_folder_that_cannot_be_made_is_found_before_the_first_step(darknet, capsys):
    prepare("max_batches=5", data="backup=obj.names/backup")
    with pytest.raises(DarkloomError, match="backup: cannot be made"):
        darknet(TRAIN)
    assert not capsys.readouterr().out


STEM = "[convolutional] filters=4 size=8 stride=8 activation=leaky"


@pytest.mark.parametrize(
    ("layers", "net"),
    [
        ("[convolutional] filters=7 [region] classes=2 softmax=1 random=1", "resize_step=8"),
        ("[convolutional] filters=11 [Gaussian_yolo] classes=2 anchors=8,8", "letter_box=1"),
        ("[connected] output=112 [detection] classes=2 side=4 coords=4 random=1", ""),
        (
            "[crnn] output=4 hidden=4 size=3 pad=1 [convolutional] filters=7 [yolo] classes=2",
            "track=1 time_steps=2 subdivisions=2 sequential_subdivisions=1",
        ),
        (
            "[convolutional] filters=7 [yolo] classes=2 embedding_layer=0 "
            "[route] layers=0 [contrastive] classes=2 yolo_layer=-2",
            "contrastive=1",
        ),
    ],
    ids=["region", "gaussian", "detection", "recurrent", "contrastive"],
)
def test_other_kinds_of_detector_train_and_are_scored(darknet, layers, net):
    write_cfg("cells.cfg", f"{STEM} {layers}", f"{net} batch=4 max_batches=10 learning_rate=.01")
    out = darknet(f"{TRAIN} -map").out
    losses = [float(step[1]) for step in STEP.findall(out)]
    assert len(losses) == 10 and sum(losses[-3:]) < sum(losses[:3])
    assert saved() == ["cells_best.weights", "cells_final.weights"]


def test_the_moving_average_is_saved_beside_the_last_weights(darknet):
    prepare("max_batches=2010 ema_alpha=.9")
    values = read_weights("cells.weights")[1]
    write_weights("cells.weights", values, seen=4 * 1004)
    Path("obj.data").write_text("train=list.txt\nsavelast=1006\nsaveweights=1007")
    Path("backup/cells_1007.weights").mkdir(parents=True)  # Ends the training there.
    with pytest.raises(DarkloomError, match="cells_1007"):
        darknet(f"detector train {MODEL}")
    averaged, last = (read_weights(f"backup/cells_{it}.weights")[1] for it in ("ema", "last"))
    assert 0 < np.abs(averaged - values).sum() < np.abs(last - values).sum()


def test_an_absurd_batch_is_refused_before_anything_is_loaded(darknet):
    prepare("batch=1000000 max_batches=1")
    with pytest.raises(DarkloomError, match=r"cells\.cfg:2: .* the limit is 651,041"):
        darknet(TRAIN)
