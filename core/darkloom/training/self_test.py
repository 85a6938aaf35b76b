"""A few steps of training on a GPU, held against the same steps on the CPU."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from darkloom.darknet_files.cfg import parse_cfg
from darkloom.errors import DarkloomError
from darkloom.kernels.arrays import Array
from darkloom.layers.architecture import Architecture
from darkloom.training.box_objective import BoxObjective
from darkloom.training.fitting import convolution_text
from darkloom.training.recipe import RecipeTrainer

_SIDE, _BATCH = 32, 4
_STEPS = 12  # Enough for a step to be replayed, and for the loss scale to settle.
_PATIENCE_S = 600  # The first time, every kernel is compiled for both devices.
_TOLERANCES = {"float32": (":float32", 0.01), "mixed precision": ("", 0.1)}
"""With the suffix of the device's name. A wrong kernel gives errors of about 1."""


def check_apart(gpu: int) -> None:
    """As `check`, in a child process, since a fault on a GPU leaves its process unusable."""
    command = [sys.executable, "-P", "-m", __name__, str(gpu)]
    try:
        child = subprocess.run(command, capture_output=True, timeout=_PATIENCE_S)
    except subprocess.TimeoutExpired as error:
        raise DarkloomError(f"It did not end within {_PATIENCE_S // 60} minutes.") from error
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise DarkloomError("".join(last_words) or f"It crashed with status {child.returncode}.")


def check(gpu: int) -> None:
    """Raises `DarkloomError` if the GPU's results are not the CPU's."""
    found = {name: _train(f"cuda:{gpu}{suffix}") for name, (suffix, _) in _TOLERANCES.items()}
    expected = _train("cpu")
    for name, (_, tolerance) in _TOLERANCES.items():
        for field, ours in expected.items():
            error = np.linalg.norm(found[name][field] - ours) / np.linalg.norm(ours)
            if not error <= tolerance:
                raise DarkloomError(f"In {name}, the {field} is {error:.1%} from the CPU's.")


def _train(device: str) -> dict[str, Array]:
    trainer = RecipeTrainer(BoxObjective(_network(), [1, 1]), 0, device)
    trainer.rate = 0.0  # Every step then has the same gradient, however many were skipped.
    pictures = np.random.default_rng(0).integers(0, 256, (_BATCH, _SIDE, _SIDE, 3), np.uint8)
    truth = [np.array([[0.3, 0.4, 0.3, 0.4, 0], [0.7, 0.6, 0.4, 0.3, 1]], np.float32)] * _BATCH
    losses = [float(trainer.step(pictures, truth, 0)) for _ in range(_STEPS)]
    first_moment, network = trainer.state()["velocity"], trainer.network
    # The head's own output would show little: its biases outweigh all else at first.
    before_head = (len(network.architecture.layers) - 3,)
    (output,) = network.infer(np.divide(pictures, 255, dtype=np.float32), before_head)
    gradients = {
        f"gradient of layer {parameter.layer}": first_moment[span] / np.linalg.norm(first_moment)
        for parameter, span in network.store.spans.items()
        if parameter.role == "weight"
    }
    return {"output": output, "loss": np.array(losses[-1]), **gradients}


def _network() -> Architecture:
    """It has a layer of each kind that the zoo's detectors are made of."""
    sections = (
        f"[net]\nwidth={_SIDE}\nheight={_SIDE}\nchannels=3\n",
        convolution_text(16, 3, stride=2),
        convolution_text(16, 3, groups=16),
        "[shortcut]\nfrom=-2\nactivation=linear\n[maxpool]\nsize=2\nstride=2\n",
        convolution_text(8, 3),
        "[upsample]\nstride=2\n[route]\nlayers=-1,0\n",
        "[convolutional]\nfilters=7\nactivation=linear\n[yolo]\nclasses=2\nanchors=12,12\n",
    )
    return Architecture(parse_cfg("".join(sections), Path("self-test.cfg")))


if __name__ == "__main__":
    try:
        check(int(sys.argv[1]))
    except DarkloomError as failure:
        sys.exit(str(failure))
