"""The work that speed.py times. Each function sets its work up, and returns it as a function.

Each runs in a process of its own and imports only its own library, so that its peak memory and
its threads are its own.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BATCH = 8
CLASSES = 3
BOXES_A_PICTURE = 12


@dataclass(frozen=True)
class Model:
    name: str
    size: int
    cfg: Path
    weights: Path
    onnx: Path
    training_cfg: Path
    frozen_layers: int = 0
    muon: bool = False

    def picture(self):
        return np.random.default_rng(0).random((1, 3, self.size, self.size), np.float32)

    def batch(self):
        return random_batch(BATCH, self.size, self.size)


def random_batch(count, width, height):
    random = np.random.default_rng(0)
    pictures = random.integers(0, 256, (count, height, width, 3), np.uint8)
    low, high = [0.2, 0.2, 0.05, 0.05, 0], [0.8, 0.8, 0.4, 0.4, CLASSES]
    truth = random.uniform(low, high, (count, BOXES_A_PICTURE, 5)).astype(np.float32)
    truth[..., 4] //= 1
    return pictures, truth


def train_by_recipe(model, threads):
    from darkloom.layers.architecture import Architecture
    from darkloom.training.box_objective import BoxObjective
    from darkloom.training.recipe import RecipeTrainer
    from darkloom.training.recipe_options import Recipe

    architecture = Architecture.read(model.training_cfg)
    recipe = Recipe(frozen_layers=model.frozen_layers, muon=model.muon)
    trainer = RecipeTrainer(
        BoxObjective(architecture, [1] * CLASSES), 0, "cpu", threads, recipe=recipe
    )
    pictures, truth = model.batch()
    return lambda: trainer.step(pictures, truth, 0.5)


def train_as_darknet(model, threads):
    from darkloom import Network, Trainer

    trainer = Trainer(Network.load(model.training_cfg, threads=threads))
    pictures, truth = model.batch()
    x = (pictures / np.float32(255)).transpose(0, 3, 1, 2)
    return lambda: trainer.step(x, truth)


def train_in_pytorch(model, threads):
    """With a trivial loss and the cheapest update, which can only flatter it."""
    import torch
    from torch_twin import TorchTwin

    torch.set_num_threads(threads)
    network = TorchTwin(model.training_cfg).to(memory_format=torch.channels_last)
    for block in filter(None, network.blocks[: model.frozen_layers]):
        block.eval().requires_grad_(False)
    learning = [it for it in network.parameters() if it.requires_grad]
    optimiser = torch.optim.SGD(learning, 1e-4, momentum=0.9, fused=True)
    x = torch.from_numpy(model.batch()[0] / np.float32(255)).permute(0, 3, 1, 2)

    def step():
        optimiser.zero_grad()
        sum(head.square().mean() for head in network(x)).backward()
        optimiser.step()

    return step


def detect_in_darkloom(model, threads):
    from darkloom import Network

    network = Network.load(model.cfg, model.weights, threads=threads)
    x = np.ascontiguousarray(model.picture().transpose(0, 2, 3, 1))
    return lambda: network.infer(x, network.architecture.final_layers)


def detect_in_onnx_runtime(model, threads):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.onnx, options, ["CPUExecutionProvider"])
    feed = {"input": model.picture()}
    return lambda: session.run(None, feed)


def detect_in_openvino(model, threads):
    sys.modules["openvino_telemetry"] = None  # Importing OpenVINO would report it to Intel.
    import openvino

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(
        model.onnx, "CPU", options | {"PERFORMANCE_HINT": "LATENCY"}
    )
    request, x = compiled.create_infer_request(), model.picture()
    return lambda: request.infer([x], share_inputs=True)


def detect_in_opencv(model, threads):
    import cv2

    cv2.setNumThreads(threads)
    network = cv2.dnn.readNetFromDarknet(str(model.cfg), str(model.weights))
    x, heads = model.picture(), network.getUnconnectedOutLayersNames()

    def detect():
        network.setInput(x)
        return network.forward(heads)

    return detect
