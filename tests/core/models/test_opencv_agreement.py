"""OpenCV's Darknet importer is a second engine that reads the same files."""

import cv2
import numpy as np
import pytest

from darkloom import Network, Trainer
from darkloom.inference.decoding import decode
from darkloom.kernels.portable import normalization
from support.networks import cfg_text
from support.shared import SHARED

MODELS = sorted((SHARED / "data" / "models").glob("*/*.cfg"))


@pytest.fixture(autouse=True)
def opencvs_epsilon(monkeypatch):
    """OpenCV normalises with another epsilon than Darknet. With that, only rounding is left."""
    monkeypatch.setattr(normalization, "EPSILON", 1e-6)


def compare(cfg, weights, batch):
    """Returns, for each picture, the probabilities or else the rows of the confident boxes."""
    ours, theirs = Network.load(cfg, weights), cv2.dnn.readNetFromDarknet(str(cfg), str(weights))
    net, found = ours.architecture.net, []
    heads = [head.head(net.width, net.height) for head in ours.architecture.heads.values()]
    for x in batch[:, None]:
        theirs.setInput(x)
        want = np.concatenate(theirs.forward(theirs.getUnconnectedOutLayersNames()))
        outputs = ours.infer(ours.channels_last(x), ours.architecture.final_layers)
        if not heads:
            np.testing.assert_allclose(outputs[0].ravel(), want.ravel(), atol=1e-4)
            found.append(want.ravel())
            continue
        got = decode(heads, [it[0] for it in outputs], threshold=-1)
        confident, listed = want[:, 4] > 0.25, want[:, 5:] > 0  # OpenCV zeroes low scores.
        np.testing.assert_allclose(got.objectness, want[:, 4], atol=1e-4)
        np.testing.assert_allclose(got.boxes[confident], want[confident, :4], atol=1e-4)
        np.testing.assert_allclose(got.scores[listed], want[:, 5:][listed], atol=1e-4)
        found.append(want[confident])
    return found


@pytest.mark.parametrize("cfg", MODELS, ids=lambda path: path.stem)
def test_published_models(real_data, cfg):
    net, digits = Network.load(cfg).architecture.net, sorted(cfg.parent.glob("samples/*"))
    pictures = [cv2.imread(str(path)) for path in digits or sorted(real_data.glob("images/*.jpg"))]
    if "face" in cfg.stem:  # The smallest of them sees only a face that fills the picture.
        pictures.append(cv2.imread(str(real_data / "images" / "person.jpg"))[85:165, 190:270])
    batch = cv2.dnn.blobFromImages(pictures, 1 / 255, (net.width, net.height), swapRB=True)
    found = compare(cfg, cfg.with_suffix(".weights"), batch)
    assert sum(map(len, found))
    right = [f"_c{it.argmax()}" in path.name for path, it in zip(digits, found, strict=False)]
    assert sum(right) >= 0.9 * len(digits)


@pytest.mark.parametrize(
    "head",
    [
        "[yolo] mask=0 num=1 anchors=10,10 classes=2",
        "[region] num=1 anchors=1.2,1.2 classes=2 softmax=1 coords=4 object_scale=5 coord_scale=2",
    ],
)
def test_a_model_trained_here_finds_its_boxes_in_opencv(tmp_path, head):
    block = "[convolutional] filters=16 size=3 pad=1 stride=2 batch_normalize=1 activation=leaky "
    layers = f"{block * 3} [convolutional] filters=7 size=3 pad=1 activation=linear {head}"
    cfg = tmp_path / "net.cfg"
    cfg.write_text(cfg_text(layers, "width=32 height=32 channels=3 batch=8 learning_rate=0.01"))
    network, random = Network.load(cfg), np.random.default_rng(0)
    trainer = Trainer(network)
    for _ in range(400):
        trainer.step(*squares(random))
    network.save(tmp_path / "net.weights")
    batch, truth = squares(random)
    for rows, (box,) in zip(compare(cfg, tmp_path / "net.weights", batch), truth, strict=True):
        best = rows[rows[:, 4].argmax()]
        np.testing.assert_allclose(best[:4], box[:4], atol=0.1)
        assert best[5:].argmax() == box[4]


def squares(random):
    """A red or a green square on each of eight pictures."""
    batch, truth = np.zeros((8, 3, 32, 32), np.float32), []
    for picture in batch:
        (left, top), colour = random.integers(0, 22, 2), random.integers(2)
        picture[colour, top : top + 10, left : left + 10] = 1
        truth.append([[(left + 5) / 32, (top + 5) / 32, 10 / 32, 10 / 32, colour]])
    return batch, truth
