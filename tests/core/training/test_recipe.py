import numpy as np
import pytest

from darkloom import DarkloomError, Detector, Network
from darkloom.datasets.records import Annotation, Picture
from darkloom.layers.architecture import Architecture
from darkloom.training.box_objective import BoxObjective, repeat_factor_epoch
from darkloom.training.fitting import with_classes
from darkloom.training.recipe import RecipeTrainer
from darkloom.training.recipe_options import Recipe
from darkloom.vision.boxes import Box, pairwise_iou
from support.networks import cfg_text, network_of

BATCH = 8
NET = "width=32 height=32 channels=3"
BODY = "[conv] filters=16 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky " * 2
OLD = f"{BODY} [dropout] [conv] filters=20 size=3 pad=1 activation=linear [yolo]"
NEW = f"{BODY} [conv] filters=20 size=3 pad=1 activation=logistic [yolo] new_coords=1"
ANCHORS = "classes=5 num=2 anchors=8,8,14,14 nms_kind=greedynms"


def trainer_for(folder, layers=OLD, classes=2):
    (folder / "original.cfg").write_text(cfg_text(f"{layers} {ANCHORS}", NET))
    (folder / "model.cfg").write_text(
        with_classes(Architecture.read(folder / "original.cfg"), classes).text
    )
    return RecipeTrainer(
        BoxObjective(Architecture.read(folder / "model.cfg"), [10] * classes), seed=0
    )


def squares(seed):
    """A batch with one square in each picture: class 0 is blue and class 1 is red."""
    random = np.random.default_rng(seed)
    pictures, truth = random.integers(0, 60, (BATCH, 32, 32, 3), np.uint8), []
    for picture in pictures:
        (x, y), side, label = random.integers(0, 20, 2), random.integers(8, 13), random.integers(2)
        picture[y : y + side, x : x + side, 2 * label] = 255
        truth.append(np.array([[x + side / 2, y + side / 2, side, side, 32 * label]], "f") / 32)
    return pictures, truth


@pytest.mark.parametrize("layers", [OLD, NEW], ids=["exponential sizes", "new_coords"])
def test_it_learns_a_detector_that_loads_from_plain_files(tmp_path, layers):
    trainer = trainer_for(tmp_path, layers)
    for step in range(600):
        trainer.step(*squares(step), progress=step / 600)
    trainer.ema().save(tmp_path / "model.weights")
    detector = Detector.load(tmp_path / "model.cfg")
    for picture, (box,) in zip(*squares(seed=1000), strict=True):
        best = detector.detect(picture)[0]
        corners = 32 * np.hstack([box[:2] - box[2:4] / 2, box[:2] + box[2:4] / 2])
        assert best.class_id == box[4]
        assert pairwise_iou(np.array([best.xyxy]), corners[None]) > 0.5


def test_muon_learns_faster_than_adamw_alone(tmp_path):
    architecture, losses = trainer_for(tmp_path).network.architecture, {}
    for muon in (False, True):
        trainer = RecipeTrainer(BoxObjective(architecture, [9, 9]), 0, recipe=Recipe(muon=muon))
        losses[muon] = [trainer.step(*squares(step), step / 200) for step in range(200)][-20:]
    assert np.mean(losses[True]) < np.mean(losses[False])


def test_only_pictures_of_a_rare_class_are_repeated_in_an_epoch():
    def showing(*classes):
        return Picture(
            "a.jpg", 9, 9, annotations=tuple(Annotation(Box(0, 0, 5, 5), n) for n in classes)
        )

    pictures = [showing(0, 2), showing(), *[showing(1)] * 20, *[showing(0, 0)] * 79]
    assert np.bincount(repeat_factor_epoch(pictures)).tolist() == [4] + [1] * 100


def test_pretrained_heads_keep_their_boxes_and_objectness(tmp_path):
    original = network_of(f"{OLD} {ANCHORS}", net=NET)
    original.save(tmp_path / "original.weights")
    trainer = trainer_for(tmp_path)
    trainer.load_pretrained(tmp_path / "original.cfg", tmp_path / "original.weights")
    x = np.random.default_rng(0).random((1, 3, 32, 32))
    (before,), (after,) = original.forward(x, [3]), trainer.ema().forward(x, [3])
    before, after = before.reshape(2, 10, -1), after.reshape(2, 7, -1)
    np.testing.assert_allclose(after[:, 2:5], before[:, 2:5], atol=1e-5)
    np.testing.assert_allclose(after[:, :2], before[:, :2] / 4, atol=1e-5)


def test_weights_that_already_fit_are_taken_whole(tmp_path):
    trainer = trainer_for(tmp_path)
    Network.load(tmp_path / "model.cfg").save(tmp_path / "earlier.weights")
    trainer.load_pretrained(tmp_path / "original.cfg", tmp_path / "earlier.weights")
    trainer.ema().save(tmp_path / "now.weights")
    assert (tmp_path / "now.weights").read_bytes() == (tmp_path / "earlier.weights").read_bytes()


def test_a_batch_without_boxes_teaches_background(tmp_path):
    trainer, (pictures, _) = trainer_for(tmp_path), squares(0)
    losses = [trainer.step(pictures, [np.zeros((0, 5), "f")] * BATCH, 0.5) for _ in range(30)]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("layers", "message"),
    [(BODY, "not a detector"), (f"[conv] filters=20 [yolo] {ANCHORS}", "activation=linear")],
)
def test_a_cfg_that_cannot_be_adapted_is_explained(tmp_path, layers, message):
    (tmp_path / "net.cfg").write_text(cfg_text(layers, NET))
    with pytest.raises(DarkloomError, match=message):
        with_classes(Architecture.read(tmp_path / "net.cfg"), 2)
