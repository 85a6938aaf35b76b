"""Saying what a whole picture shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from darkloom.darknet_files.names import read_names
from darkloom.errors import DarkloomError, FileError
from darkloom.kernels.devices import open_device
from darkloom.layers.architecture import Architecture
from darkloom.models.files import PathLike, find_model
from darkloom.models.network import Network
from darkloom.vision.bilinear import Floats, centre_crop, network_colours
from darkloom.vision.pictures import Pixels, read_picture


@dataclass(frozen=True)
class Guess:
    label: str
    class_id: int
    score: float


class Classifier:
    """`classify` may be called from several threads."""

    def __init__(self, network: Network, names: Sequence[str]) -> None:
        self.network, self.names = network, list(names)

    @classmethod
    def load(
        cls,
        cfg: PathLike,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        device: str = "auto",
    ) -> "Classifier":
        """Weights and names that are not given are looked for beside the cfg."""
        files = find_model(cfg, weights, names)
        architecture = Architecture.read(files.cfg)
        labels = names_for(architecture, files.names, require_classifier(architecture))
        network = Network(architecture, open_device(device))
        network.load_weights(files.weights, whole=True)
        network.log_notes()
        return cls(network, labels)

    def classify(self, picture: PathLike | Pixels, top: int = 5) -> list[Guess]:
        """The likeliest classes, best first. As in Darknet, only the middle is looked at."""
        if top < 1:
            raise DarkloomError(f"The number of classes to give must be at least 1, not {top}.")
        scores = self.scores(picture)
        best = np.argsort(-scores, kind="stable")[:top].tolist()
        return [Guess(self.names[index], index, float(scores[index])) for index in best]

    def scores(self, picture: PathLike | Pixels) -> Floats:
        """In a tree of classes, each includes the probability of its ancestors."""
        architecture = self.network.architecture
        net = architecture.net
        pixels = picture if isinstance(picture, np.ndarray) else read_picture(Path(picture))
        x = centre_crop(network_colours(pixels, net.channels), net.width, net.height)
        (output,) = self.network.infer(x[None], architecture.final_layers)
        tree = architecture.tree
        return tree.absolute(output.ravel()) if tree else output.ravel()


def is_classifier(architecture: Architecture) -> bool:
    """Whether it turns a picture into one score for each class."""
    output = architecture.graph.outputs[architecture.final_layers[-1]]
    takes_pictures = architecture.net.channels in (1, 3)
    return takes_pictures and not architecture.heads and output.shape[1:3] == (1, 1)


def require_classifier(architecture: Architecture) -> int:
    """Returns its number of classes."""
    if not is_classifier(architecture):
        problem = "is not a classifier, which turns a picture into one score for each class."
        raise FileError(architecture.cfg.path, problem)
    return architecture.graph.outputs[architecture.final_layers[-1]].channels


def names_for(architecture: Architecture, file: Path | None, classes: int) -> list[str]:
    """Without a file, the classes are numbered."""
    names = read_names(file) if file else [str(number) for number in range(classes)]
    if file and len(names) != classes:
        problem = f"has {len(names)} names, but {architecture.cfg.path.name} has {classes} classes."
        raise FileError(file, f"{problem} Give the names that it was trained with.")
    return names
