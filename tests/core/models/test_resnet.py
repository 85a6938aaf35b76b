"""The ResNet-18 backbone, from the Hub's own file."""

from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from darkloom import Network
from darkloom.errors import Cancelled
from darkloom.models import zoo
from darkloom.models.files import find_starting_point
from support.zoo import real_download

NAME = "resnet18-backbone.weights"
LAST_BACKBONE_LAYER = 32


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
    try:
        cfg, weights = find_starting_point("resnet18")
    except zoo.DownloadError as error:
        if isinstance(error.__cause__, ValueError):
            raise
        pytest.skip(f"needs timm/resnet18.a1_in1k from the Hugging Face Hub: {error}")
    assert zoo.download_bytes("resnet18") == 0  # So the conversion has the hash that is pinned.
    source = zoo.index().files[NAME].resnet18
    original = huggingface_hub.hf_hub_download(
        source.repository, source.name, revision=source.revision
    )
    picture = np.random.default_rng(0).random((3, 64, 96))
    network = Network.load(cfg, weights)
    (ours,) = network.forward(picture[None], [LAST_BACKBONE_LAYER])
    expected = resnet18(load_file(original), picture)
    assert expected.shape == (512, 2, 3) and expected.max() > 0.5
    np.testing.assert_allclose(ours[0], expected, atol=1e-3)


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
