"""Moving parameters between a .weights file's layout and ours."""

from itertools import accumulate
from pathlib import Path

import numpy as np

from darkloom.darknet_files.weights import WeightsFile, open_weights, write_weights
from darkloom.errors import FileError
from darkloom.graph.values import Parameter
from darkloom.kernels.arrays import Array
from darkloom.layers.architecture import Architecture
from darkloom.layers.convolutional import Convolutional

# Filters are (filter, channel, row, column) in a file, and (row, column, channel, filter) here.
_TO_FILE, _FROM_FILE = (3, 2, 0, 1), (2, 3, 1, 0)


def read_parameters(
    architecture: Architecture, path: Path, whole: bool
) -> tuple[dict[Parameter, Array], int]:
    """The parameters in the file, and how many pictures they have been trained on.

    Unless the file must be `whole`, it may end after any layer, as a backbone's does.
    """
    file = open_weights(path)
    parameters = _parameters_in(file, architecture, whole)
    values, start, arrays = file.read_values(), 0, {}
    for parameter in parameters:
        flat, start = values[start : start + parameter.size], start + parameter.size
        if not np.isfinite(flat).all():
            raise FileError(
                path,
                f"the {parameter.name} of layer {parameter.layer} are not all finite numbers: the "
                "file is damaged, or its training diverged. Use an earlier checkpoint.",
            )
        arrays[parameter] = _from_file(flat, parameter, architecture)
    return arrays, file.seen


def write_parameters(
    architecture: Architecture, path: Path, arrays: dict[Parameter, Array], seen: int
) -> None:
    write_weights(path, seen, (_to_file(array, it, architecture) for it, array in arrays.items()))


def _parameters_in(file: WeightsFile, architecture: Architecture, whole: bool) -> list[Parameter]:
    parameters = architecture.graph.parameters
    sizes = [file.bytes_for(count) for count in accumulate(it.size for it in parameters)]
    expected = sizes[-1] if sizes else file.bytes_for(0)
    if file.total_bytes == expected:
        return parameters
    cause = "It is cut short, or belongs" if file.total_bytes < expected else "It belongs"
    cause += " to another cfg."
    if file.total_bytes in sizes:
        count = sizes.index(file.total_bytes) + 1
        last = parameters[count - 1].layer
        if parameters[count].layer != last:
            if not whole:
                return parameters[:count]
            cause = f"It ends after layer {last}, so it can only be a starting point for training."
    raise FileError(
        file.path,
        f"has {file.total_bytes:,} bytes, but {architecture.cfg.path.name} needs {expected:,}. "
        + cause,
    )


def _is_flipped(parameter: Parameter, architecture: Architecture) -> bool:
    layer = architecture.layers[parameter.layer]
    return isinstance(layer, Convolutional) and layer.flipped


def _from_file(flat: Array, parameter: Parameter, architecture: Architecture) -> Array:
    if len(parameter.shape) != 4:
        return flat
    if _is_flipped(parameter, architecture):
        flat = flat.reshape(-1, parameter.shape[3]).T
    return flat.reshape([parameter.shape[axis] for axis in _TO_FILE]).transpose(_FROM_FILE)


def _to_file(array: Array, parameter: Parameter, architecture: Architecture) -> Array:
    if len(parameter.shape) != 4:
        return array
    array = array.transpose(_TO_FILE)
    return array.reshape(len(array), -1).T if _is_flipped(parameter, architecture) else array
