import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom.darknet_commands.class_batches import ClassBatches, random_view
from darkloom.darknet_commands.class_labels import Classed
from darkloom.darknet_commands.faults import Faults
from darkloom.errors import DarkloomError
from support.darknet import read_weights, write_cfg, write_weights
from support.networks import architecture_of

MODEL = "rgb.data rgb.cfg rgb.weights"
COLOURS = ("red", "green", "blue")


def write_data(labels, train, valid, more=""):
    for name, lines in {"labels.txt": labels, "train.txt": train, "valid.txt": valid}.items():
        Path(name).write_text("\n".join(map(str, lines)))
    Path("rgb.data").write_text(f"labels=labels.txt\ntrain=train.txt\nvalid=valid.txt\n{more}")


def paint(name, rgb):
    cv2.imwrite(name, np.full((40, 60, 3), rgb[::-1], np.uint8))
    return name


@pytest.fixture(autouse=True)
def model(working_folder):
    """Its scores are the softmax of the mean red, green and blue."""
    write_cfg(
        "rgb.cfg",
        "[avgpool] [connected] output=3 activation=linear [softmax]",
        "batch=4 max_batches=101 learning_rate=.1",
    )
    write_weights("rgb.weights", np.zeros(3), np.eye(3))
    pictures = [
        paint(f"{name}.png", rgb) for name, rgb in zip(COLOURS, np.eye(3) * 255, strict=True)
    ]
    write_data(COLOURS, pictures, [*pictures, paint("red2.png", (100, 200, 0))], "top=2")


def test_predict_gives_the_top_classes_of_the_middle(darknet):
    picture = cv2.imread("green.png")
    picture[:, :8] = picture[:, -8:] = (0, 0, 255)
    cv2.imwrite("a.png", picture)
    lines = darknet(f"classifier predict {MODEL} a.png").out.splitlines()
    assert lines[1:] == [f"green: {np.e / (np.e + 2):f}", f"red: {1 / (np.e + 2):f}"]
    assert (
        darknet(f"classifier predict {MODEL} -t 1", stdin=b"a.png\nred.png").out.count(": 0.") == 2
    )


def test_classify_takes_the_names_of_imagenets_data_file(darknet):
    Path("cfg").mkdir()
    Path("rgb.data").rename("cfg/imagenet1k.data")
    lines = darknet("classify rgb.cfg rgb.weights red2.png").out.splitlines()
    assert [line.split(":")[0] for line in lines[1:]] == ["green", "red", "blue"]


def test_valid_counts_first_places_and_top_places(darknet):
    assert darknet(f"classifier valid {MODEL}").out.endswith(
        "3: top 1: 0.750000, top 2: 1.000000\n"
    )


def test_train_writes_darknets_lines_and_files(darknet):
    out = darknet("classifier train rgb.data rgb.cfg -topk -show_imgs").out
    line = r"\n3, 4.000: [\d.]+, [\d.]+ avg, 0.100000 rate, [\d.]+ seconds, 12 images, [\d.]+ hours"
    assert re.search(line, out) and out.count("accuracy top2 = 1.000000") == 2
    assert [read_weights(f"backup/rgb_{it}.weights")[0] for it in ("last", "final")] == [400, 404]
    assert Path("chart_rgb.png").exists() and Path("aug_1_3.jpg").exists()


@pytest.mark.parametrize(
    ("labels", "more", "message"),
    [
        (COLOURS, "classes=4", "rgb.data:4: classes=4, but rgb.cfg has 3"),
        (["red", "red", "blue"], "", "labels.txt: has 2 different labels, but the cfg has 3"),
        (["cat", "dog", "fox"], "", "labels.txt: fits no picture"),
    ],
)
def test_labels_that_do_not_fit_are_named(darknet, labels, more, message):
    write_data(labels, ["red.png"], ["red.png"], more)
    with pytest.raises(DarkloomError, match=message):
        darknet("classifier train rgb.data rgb.cfg")


def test_a_tree_of_classes_gives_absolute_scores_and_is_validated_on_its_leaves(darknet):
    Path("colours.tree").write_text("red -1\ngreen 0\nblue 0\n")
    Path("rgb.cfg").write_text(Path("rgb.cfg").read_text() + "tree=colours.tree\n")
    assert darknet(f"classifier predict {MODEL} blue.png").out.splitlines()[1:] == [
        "0, red: 1.000000, parent: Root ",
        f"2, blue: {np.e / (np.e + 1):f}, parent: red ",
    ]
    write_data(COLOURS, ["green.png", "blue.png"], ["green.png", "blue.png"])
    darknet("classifier train rgb.data rgb.cfg")
    out = darknet("classifier valid rgb.data rgb.cfg backup/rgb_final.weights").out
    assert "\n1: top 1: 1.000000" in out
    Path("leaves.txt").write_text("red\ngreen")
    write_data(COLOURS, [], ["red.png", "blue.png"], "leaves=leaves.txt\ntop=3")
    assert darknet(f"classifier valid {MODEL}").out.endswith("top 1: 0.500000, top 3: 0.500000\n")


def test_a_detector_is_no_classifier(darknet):
    with pytest.raises(DarkloomError, match=r"cells\.cfg: is not a classifier"):
        darknet("classifier valid rgb.data cells.cfg cells.weights")


def net_of(options):
    return architecture_of("[avgpool]", net=f"{options} width=32 height=32 channels=3 batch=60").net


@pytest.mark.parametrize("mixing", ["mixup=1", "cutmix=1", "mosaic=1", "cutmix=1 mosaic=1"])
def test_a_mixed_target_is_the_share_of_each_picture_in_the_pixels(mixing):
    pictures = [Classed(Path(f"{name}.png"), n) for n, name in enumerate(COLOURS)]
    batches = ClassBatches(
        pictures, net_of(f"{mixing} max_crop=32"), np.eye(3).__getitem__, Faults()
    )
    samples = [job() for job in batches.jobs(1)]
    assert 12 <= sum(target.max() < 1 for _, target in samples) <= 40
    for pixels, target in samples:
        assert np.allclose(pixels.mean(axis=(0, 1)) / 255, target, atol=0.004)


def test_views_cover_the_range_of_zoom_aspect_and_angle():
    ramps = np.dstack([*np.meshgrid(np.arange(200), np.arange(200)), np.zeros((200, 200))])
    random, ramps = np.random.default_rng(0), ramps.astype(np.uint8)

    def steps(options):
        """How far apart in the source two neighbours of a view are: across, and down."""
        views = [
            random_view(ramps, net_of(options), random)[..., :2].astype(float) for _ in range(80)
        ]
        return np.array([[v[16, 24] - v[16, 8], v[24, 16] - v[8, 16]] for v in views]) / 16

    across = steps("min_crop=50 max_crop=100")[:, 0, 0]
    assert np.allclose([abs(across).min(), abs(across).max()], [2, 4], rtol=0.06)
    assert 25 < np.sum(across < 0) < 55
    stretched = steps("min_crop=50 max_crop=50 aspect=2 flip=0")
    ratios = stretched[:, 0, 0] / stretched[:, 1, 1]
    assert np.allclose([ratios.min(), ratios.max()], [0.5, 2], rtol=0.06)
    turned = steps("max_crop=32 angle=30 flip=0")[:, 0]
    angles = np.degrees(np.arctan2(turned[:, 1], turned[:, 0]))
    assert np.allclose([angles.min(), angles.max()], [-30, 30], atol=2)


def test_the_real_lenet_reads_its_digits(darknet, real_data):
    folder = real_data / "models/mnist-lenet"
    write_data([f"c{n}" for n in range(10)], [], sorted((folder / "samples").iterdir()))
    files = folder / "mnist_lenet.cfg", folder / "mnist_lenet.weights"
    # OpenCV's importer also gets 28 of the 30 right.
    assert "\n29: top 1: 0.933333," in darknet("classifier valid rgb.data", *files).out


def test_a_classifier_trained_on_cifar_beats_chance_on_its_test_pictures(darknet, real_data):
    folder = real_data / "datasets/cifar10-mini"
    labels = sorted(path.name for path in (folder / "train").iterdir())
    write_data(labels, *(sorted(folder.glob(f"{split}/*/*.jpg")) for split in ("train", "test")))
    block = "[convolutional] filters={} size=3 pad=1 batch_normalize=1 activation=leaky"
    layers = " ".join(
        f"{block.format(filters)} [maxpool] size=2 stride=2" for filters in (16, 32, 64)
    )
    write_cfg(
        "cifar.cfg",
        f"{layers} [avgpool] [connected] output=10 activation=linear [softmax]",
        "batch=32 max_batches=250 learning_rate=.05 policy=poly power=1 decay=.001 max_crop=38",
    )
    darknet("classifier train rgb.data cifar.cfg")
    last = darknet("classifier valid rgb.data cifar.cfg backup/cifar_final.weights").out.split()
    # Of 100 pictures guessing gets 10, and 25 less than once in 50,000 tries.
    assert last[-7] == "99:" and float(last[-1]) >= 0.25
