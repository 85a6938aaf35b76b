"""The backbones that are converted from the Hub's own files."""

from pathlib import Path

import cv2
import huggingface_hub
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from darkloom import Network
from darkloom.errors import Cancelled
from darkloom.inference.activation_maps import class_activation_map
from darkloom.models import zoo
from darkloom.models.backbones import classifier_cfg
from darkloom.models.files import find_starting_point
from darkloom.models.pooled_head import PooledHead
from support.networks import network_of
from support.zoo import fetch_or_skip, real_download

NAME = "resnet18-backbone.weights"
LAST_BACKBONE_LAYER = 32
# From timm 1.0.32's `forward_features`: for each cell, the sum of channel n times the cosine of n.
TIMMS_FEATURES = {
    "mobilenetv4-small": [0.2976, 0.0414, 0.3415, 0.3055, 0.1397, 0.2842],
    "resnet50": [-1.2248, 1.7317, 4.988, -0.6831, 2.6797, 15.7141],
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(zoo, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(zoo, "_download", real_download)


def windows(x, size, stride, fill=0):
    border = (size // 2, size // 2)
    padded = np.pad(x, [(0, 0), border, border], constant_values=fill)
    return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]


def resnet18(tensors, picture):
    """The network of He and others, as timm runs it, in float64."""

    def layer(x, convolution, norm, stride):
        filters = tensors[f"{convolution}.weight"]
        y = np.tensordot(filters, windows(x, filters.shape[-1], stride), ([1, 2, 3], [0, 3, 4]))
        mean, variance, scale, bias = (
            tensors[f"{norm}.{name}"][:, None, None]
            for name in ("running_mean", "running_var", "weight", "bias")
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * scale + bias

    mean, deviation = np.reshape([0.485, 0.456, 0.406, 0.229, 0.224, 0.225], (2, 3, 1, 1))
    x = layer((picture - mean) / deviation, "conv1", "bn1", 2).clip(0)
    x = windows(x, 3, 2, -np.inf).max(axis=(3, 4))
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
        shrinks = f"{block}.downsample.0.weight" in tensors
        y = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks).clip(0)
        x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = (x + layer(y, f"{block}.conv2", f"{block}.bn2", 1)).clip(0)
    return x


def test_the_converted_backbone_computes_what_the_original_does():
    fetch_or_skip(NAME)
    cfg, weights = find_starting_point("resnet18")
    assert zoo.download_bytes("resnet18") == 0  # So the conversion has the hash that is pinned.
    source = zoo.index().files[NAME].source
    original = huggingface_hub.hf_hub_download(
        source.repository, source.name, revision=source.revision
    )
    picture = np.random.default_rng(0).random((3, 64, 96))
    network = Network.load(cfg, weights)
    (ours,) = network.forward(picture[None], [LAST_BACKBONE_LAYER])
    expected = resnet18(load_file(original), picture)
    assert expected.shape == (512, 2, 3) and expected.max() > 0.5
    np.testing.assert_allclose(ours[0], expected, atol=1e-3)


@pytest.mark.parametrize("name", TIMMS_FEATURES)
def test_a_classifiers_backbone_agrees_with_timm_and_with_opencv(name, tmp_path):
    weights = fetch_or_skip(zoo.design(name).weights)
    assert zoo.download_bytes(name) == 0
    (cfg := tmp_path / "model.cfg").write_text(classifier_cfg(name, (96, 64), 5, hypercolumn=True))
    pictures = np.random.default_rng(0).random((1, 3, 64, 96)).astype(np.float32)
    network = Network.load(cfg, weights)
    last_map = PooledHead.of(network.architecture).maps[-1]
    features, scores = network.forward(pictures, [last_map, -1])
    sums = np.cos(np.arange(features.shape[1])) @ features.reshape(-1, 6)
    np.testing.assert_allclose(sums, TIMMS_FEATURES[name], atol=1e-3)

    network.save(tmp_path / "model.weights")
    opencv = cv2.dnn.readNetFromDarknet(str(cfg), str(tmp_path / "model.weights"))
    opencv.setInput(pictures)
    np.testing.assert_allclose(opencv.forward().ravel(), scores.ravel(), atol=1e-4)


def test_the_activation_map_is_where_the_evidence_for_a_class_lies(tmp_path):
    head = "[avgpool]\n[convolutional]\nfilters=2\nactivation=linear\n[softmax]\n"
    cfg = tmp_path / "model.cfg"
    cfg.write_text(f"[net]\nwidth=6\nheight=4\nchannels=3\n[maxpool]\nsize=2\nstride=2\n{head}")
    network = Network.load(cfg)
    _, weights = network.store.spans
    # Red speaks for the first class, green for the second, and blue for both alike.
    network.store.write(weights, np.array([[[[1, 0], [0, 1], [5, 5]]]], np.float32))
    x = np.zeros((4, 6, 3), np.float32)
    x[0, 5, 0], x[3, 0, 0], x[0, 0, 1], x[3, 3, 2] = 1, 0.5, 1, 1
    np.testing.assert_allclose(class_activation_map(network, x, 0), [[0, 0, 1], [0.5, 0, 0]])
    np.testing.assert_allclose(class_activation_map(network, x, 1), [[1, 0, 0], [0, 0, 0]])

    cfg.write_text(cfg.read_text().replace("linear", "leaky"))
    assert class_activation_map(Network.load(cfg), x, 0) is None


def test_with_a_hypercolumn_a_cell_shows_the_logit_that_it_alone_would_give():
    network = network_of(
        "[maxpool] size=2 stride=2 [conv] filters=5 activation=relu [local_avgpool] size=2 "
        "stride=2 [conv] filters=2 activation=relu [avgpool] [route] layers=1 [avgpool] [route] "
        "layers=-1,-3 [conv] filters=7 groups=7 activation=linear [conv] filters=3 "
        "activation=linear [softmax]",
        net="width=12 height=8 channels=3",
    )
    x = np.random.default_rng(0).normal(0, 2, (8, 12, 3))
    cells = x.reshape(2, 4, 3, 4, 3).swapaxes(1, 2).reshape(6, 4, 4, 3)
    biases = next(it for it in network.store.spans if it.layer == 9)
    logits = network.infer(cells, (9,))[0].reshape(2, 3, 3) - network.store.read(biases)
    evidence = (logits - logits.mean(axis=2, keepdims=True)).clip(0)
    assert (evidence > 0).any(axis=(0, 1)).sum() >= 2
    for n in range(3):
        expected = evidence[..., n] / (evidence[..., n].max() or 1)
        np.testing.assert_allclose(class_activation_map(network, x, n), expected, atol=1e-5)


def test_another_file_from_the_hub_is_refused(tmp_path, monkeypatch):
    def download(*_, tqdm_class, **__):
        with tqdm_class(total=5) as bar:
            bar.update(5)
        (tmp_path / "other").write_bytes(b"other")
        return str(tmp_path / "other")

    def cancel(activity, done, total):
        if done:
            raise Cancelled

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(zoo.DownloadError, match="not the expected file"):
        zoo.fetch(NAME)
    with pytest.raises(Cancelled):
        zoo.fetch(NAME, cancel)
    assert not Path(tmp_path, "cache", NAME).exists()
