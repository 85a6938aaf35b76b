import re

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from darkloom.darknet_files.cfg import parse_cfg
from darkloom.errors import FileError
from darkloom.inference.decoding import decode
from darkloom.kernels.base import Device
from darkloom.kernels.portable.activations import ACTIVATIONS
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.models.onnx_export import assemble, detector_to_onnx, translate_network
from darkloom.models.onnx_export.tensors import Nodes
from support.networks import network_of

CONV = "[conv] filters=6 size=3 pad=1 batch_normalize=1 activation=leaky"
HEAD = "[conv] filters=14 activation={} [yolo] classes=2 num=3 mask=2,0 anchors=1,2,3,4,5,7 {}"


def run_onnx(model, x):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"image": x})


def random_input(network):
    net = network.architecture.net
    return np.random.default_rng(0).random((1, net.channels, net.height, net.width), np.float32)


def assert_same_predictions(network):
    """Our side is the engine that the conformance tests hold equal to Darknet."""
    x, net = random_input(network), network.architecture.net
    boxes, scores = run_onnx(model := detector_to_onnx(network), x)
    heads = [head.head(net.width, net.height) for head in network.architecture.heads.values()]
    maps = network.infer(network.channels_last(x), (*network.architecture.heads,))
    ours = decode(heads, [y[0] for y in maps], -np.inf)
    centres, sizes = np.hsplit(ours.boxes * ([net.width, net.height] * 2), 2)
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    np.testing.assert_allclose(boxes[0], corners, rtol=1e-3, atol=0.01)
    np.testing.assert_allclose(scores[0], ours.scores, atol=1e-4)
    assert ours.scores.std() > 0.01  # Or the layers before the last would hardly count.
    return model


@pytest.mark.parametrize(
    "layers",
    [
        *(f"[conv] filters=5 size=3 activation={name}" for name in ACTIVATIONS),
        f"{CONV} [conv] filters=4 groups=2 size=3 stride_x=2 dilation=2 pad=1",
        "[conv] filters=2 size=2 padding=1 stride=3",
        "[maxpool] size=2 stride=1",
        "[maxpool] size=5 stride=2",
        "[maxpool] size=3 stride=2 padding=0",
        "[upsample] stride=3 scale=0.5",
        "[upsample] stride=-2",
        f"{CONV} [avgpool] [conv] filters=6 [scale_channels] from=0",
        f"{CONV} [conv] filters=4 [shortcut] from=0 activation=mish",
        f"{CONV} [conv] filters=9 [shortcut] from=0",
        f"{CONV} [conv] filters=4 [route] layers=0,1 groups=2 group_id=1 [dropout]",
        f"{CONV} [conv] filters=6 [sam] from=0 [batchnorm]",
        f"{CONV} [conv] filters=6 [shortcut] from=0 weights_type=per_channel",
        f"{CONV} {CONV} [shortcut] from=0 weights_type=per_feature weights_normalization=softmax",
        f"{CONV} {CONV} [shortcut] from=0 weights_type=per_feature weights_normalization=relu",
        f"{CONV} [conv] filters=4 stride=2 [shortcut] from=0 alpha=0.5 beta=2",
        f"{CONV} [maxpool] stride=2 [upsample] stride=4 [shortcut] from=1",
        "[conv] filters=8 [reorg] stride=2",
        "[reorg3d] stride=2",
        "[local_avgpool] size=2 stride=2",
        "[conv] filters=4 [maxpool] maxpool_depth=1 out_channels=2",
        "[conv] filters=4 size=3 stride=2 pad=1 antialiasing=1",
        "[conv] filters=4 size=3 binary=1",
        "[conv] filters=4 size=3 stride=2 pad_mode=same activation=tanh activation_min=-0.5",
        "[deconvolutional] filters=4 size=3 stride=2 padding=1 output_padding=1",
        "[local] filters=2 size=3 stride=2 pad=1",
        "[connected] output=7 batch_normalize=1 [logistic]",
    ],
)
def test_a_layer_gives_the_same_map(layers):
    network, nodes = network_of(layers), Nodes()
    x = 12 * random_input(network) - 6  # Wide enough to reach every bend of an activation.
    [wanted] = network.forward(x)
    last = network.architecture.graph.outputs[len(network.architecture.layers) - 1]
    nodes.add("Identity", *translate_network(network, [last], nodes), name="y")
    [found] = run_onnx(assemble(nodes, x.shape, {"y": wanted.shape}), x)
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "head",
    [
        HEAD.format("linear", ""),
        HEAD.format("linear", "scale_x_y=1.2"),
        *(
            f"[conv] filters=16 activation=linear [region] classes=3 num=2 anchors=1,2,3,1 {o}"
            for o in ("softmax=1", "softmax=0", "softmax=1 background=1", "classfix=-1")
        ),
        *(
            f"[conv] filters=11 activation=linear [Gaussian_yolo] classes=2 anchors=2,3 {o}"
            for o in ("scale_x_y=1.1", "yolo_point=left_top")
        ),
        *(
            f"[connected] output=117 activation=linear [detection] classes=3 side=3 num=2 {o}"
            for o in ("sqrt=1", "softmax=1")
        ),
        HEAD.format("logistic", "scale_x_y=2 new_coords=1"),
        HEAD.format("linear", "[route] layers=0 [maxpool] stride=2 " + HEAD.format("linear", "")),
    ],
)
def test_boxes_are_decoded_inside_the_model(head):
    assert_same_predictions(network_of(f"{CONV} {head}"))


def test_batch_normalisation_is_folded_and_every_shape_is_fixed():
    model = detector_to_onnx(network_of(f"{CONV} {HEAD.format('linear', '')}"))
    assert [node.op_type for node in model.graph.node[:3]] == ["Conv", "LeakyRelu", "Conv"]
    ends = (*model.graph.input, *model.graph.output)
    shapes = {end.name: [d.dim_value for d in end.type.tensor_type.shape.dim] for end in ends}
    assert shapes == {"image": [1, 3, 6, 8], "boxes": [1, 96, 4], "scores": [1, 96, 2]}


def stock_network(cfg, thinning):
    """With every layer, but a small input and a share of the filters."""
    text = re.sub(r"(?m)^width *=.*", "width=96", cfg.read_text())
    text = re.sub(r"(?m)^height *=.*", "height=64", text)
    text = re.sub(
        r"filters=(32|64|128|256|512|1024)\b", lambda m: f"filters={int(m[1]) // thinning}", text
    )
    network = Network(Architecture(parse_cfg(text, cfg)), Device())
    # Random weights fade or swell with depth, until no fault in an early layer would show.
    low, high, features = 1, 4, [head - 2 for head in network.architecture.heads]
    while high - low > 0.02:
        gain = (low + high) / 2
        for parameter in network.store.spans:
            if parameter.name == "scales":
                network.store.write(parameter, np.full(parameter.shape, gain))
        spread = max(y.std() for y in network.forward(random_input(network), features))
        if 0.3 < spread < 2:
            break
        low, high = (gain, high) if spread < 2 else (low, gain)
    return network


@pytest.mark.parametrize(
    "name",
    [
        "yolov3",
        "yolov4",
        "yolov4-tiny",
        "yolov7",
        "yolov7-tiny",
    ],
)
def test_stock_networks_give_the_same_boxes(real_data, name):
    assert_same_predictions(stock_network(real_data / "cfg" / f"{name}.cfg", thinning=4))


@pytest.mark.parametrize(
    ("layer", "refusal"),
    [
        ("[crnn] output=4 hidden=4 pad=1", r"\[crnn\], .* because of its memory of earlier frames"),
        ("[conv] filters=4 xnor=1", r"\[convolutional\], .* because of its one-bit inputs"),
        ("[maxpool] size=3 maxpool_zero_nonmax=1", r"\[maxpool\], cannot be exported to ONNX\."),
    ],
)
def test_a_layer_that_cannot_be_exported_is_refused_by_name(layer, refusal):
    with pytest.raises(FileError, match=f"net.cfg:11: layer 1, {refusal}"):
        detector_to_onnx(network_of(f"{CONV} {layer} {HEAD.format('linear', '')}"))


def test_opencv_runs_the_model_too():
    network = network_of(f"{CONV} [maxpool] stride=2 [upsample] {HEAD.format('linear', '')}")
    model, x = detector_to_onnx(network), random_input(network)
    theirs = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))
    theirs.setInput(x)
    for found, wanted in zip(theirs.forward(["boxes", "scores"]), run_onnx(model, x), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
