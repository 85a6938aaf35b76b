"""`partial` and `average`, which work on .weights files alone."""

from pathlib import Path

import numpy as np

from darkloom.darknet_commands.arguments import AtLeastOne
from darkloom.darknet_commands.host import Host, tell
from darkloom.darknet_commands.replacing import back_up_file
from darkloom.errors import FileError
from darkloom.layers.architecture import Architecture
from darkloom.models.weights import read_parameters, write_parameters
from darkloom.wording import counted


def partial(host: Host, cfg: Path, weights: Path, out: Path, layers: AtLeastOne) -> None:
    """Keep the first layers, as a starting point for training."""
    architecture = Architecture.read(cfg)
    if layers > len(architecture.layers):
        has = counted(len(architecture.layers), "layer")
        raise FileError(cfg, f"has only {has}, not {layers}.")
    arrays, _ = read_parameters(architecture, weights, whole=False)
    kept = [it for it in architecture.graph.parameters if it.layer < layers]
    if missing := [it for it in kept if it not in arrays]:
        problem = f"has nothing for layer {missing[0].layer}, so not {counted(layers, 'layer')}."
        raise FileError(weights, problem)
    back_up_file(out)
    tell(f"Saving weights to {out}")
    write_parameters(architecture, out, {it: arrays[it] for it in kept}, seen=0)


def average(host: Host, cfg: Path, out: Path, *weights: Path) -> None:
    architecture = Architecture.read(cfg)
    first, seen = read_parameters(architecture, weights[0], whole=True)
    sums = {it: array.astype(np.float64) for it, array in first.items()}
    for file in weights[1:]:
        for it, array in read_parameters(architecture, file, whole=True)[0].items():
            sums[it] += array
    back_up_file(out)
    tell(f"Saving weights to {out}")
    write_parameters(architecture, out, {it: sums[it] / len(weights) for it in sums}, seen)
