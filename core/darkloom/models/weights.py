"""Moving parameters between a .weights file's layout and ours."""

from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, product
from pathlib import Path

import numpy as np

from darkloom.darknet_files.weights import WeightsFile, open_weights, write_weights
from darkloom.errors import FileError
from darkloom.graph.values import Parameter
from darkloom.kernels.arrays import Array
from darkloom.layers.architecture import Architecture
from darkloom.layers.base import Layer
from darkloom.layers.connected import Dense
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.lstm import Lstm
from darkloom.layers.recurrent import Gru
from darkloom.layers.simple import Batchnorm
from darkloom.wording import counted

# Filters are (filter, channel, row, column) in a file, and (row, column, channel, filter) here.
_TO_FILE, _FROM_FILE = (3, 2, 0, 1), (2, 3, 1, 0)
_PJREDDIES_LSTM = "wi", "wf", "wo", "wg", "ui", "uf", "uo", "ug"
_PJREDDIES_GRU = "sz", "sr", "sh", "iz", "ir", "ih"


def read_parameters(
    architecture: Architecture, path: Path, whole: bool
) -> tuple[dict[Parameter, Array], int]:
    """The parameters in the file, and how many pictures they have been trained on.

    Unless the file must be `whole`, it may end after any layer, as a backbone's does.
    Under `numload`, an array has only the first filters.
    """
    file = open_weights(path)
    records = _fitting_records(file, architecture, whole)
    values, start, arrays = file.read_values(sum(it.size for it in records.values())), 0, {}
    for parameter, record in records.items():
        flat, start = values[start : start + record.size], start + record.size
        if not np.isfinite(flat).all():
            raise FileError(
                path,
                f"the {parameter.name} of layer {parameter.layer} are not all finite numbers: the "
                "file is damaged, or its training diverged. Use an earlier checkpoint.",
            )
        layer = architecture.layers[parameter.layer]
        if whole or not _is_skipped(parameter, layer):
            arrays[parameter] = _from_file(flat, record, _is_flipped(layer, file.transposed))
    for it in _batchnorm_biases(architecture):
        if it not in records and any(other.layer == it.layer for other in arrays):
            arrays[it] = np.zeros(it.shape, np.float32)
    return {it: arrays[it] for it in architecture.graph.parameters if it in arrays}, file.seen


def write_parameters(
    architecture: Architecture, path: Path, arrays: dict[Parameter, Array], seen: int
) -> None:
    layers = architecture.layers
    saved = (
        _to_file(array, _is_flipped(layers[it.layer]))
        for it, array in arrays.items()
        if not layers[it.layer].dontsave
    )
    write_weights(path, seen, saved)


def _fitting_records(
    file: WeightsFile, architecture: Architecture, whole: bool
) -> dict[Parameter, Parameter]:
    """A [batchnorm] has no biases in pjreddie's files, nor in AlexeyAB's until December 2019."""
    full, biases = _in_file_order(file, architecture), _batchnorm_biases(architecture)
    if not biases:
        return _records_in(file, architecture, full, whole)
    layouts = [full, [it for it in full if it not in biases]]
    if file.version[2] == 0:
        layouts.reverse()
    for must_be_whole, layout in product((True, whole), layouts):
        with suppress(FileError):
            return _records_in(file, architecture, layout, must_be_whole)
    return _records_in(file, architecture, layouts[0], whole)


def _batchnorm_biases(architecture: Architecture) -> set[Parameter]:
    biases = (it for it in architecture.graph.parameters if it.name == "biases")
    return {it for it in biases if isinstance(architecture.layers[it.layer], Batchnorm)}


def _in_file_order(file: WeightsFile, architecture: Architecture) -> list[Parameter]:
    """Ours is AlexeyAB's. pjreddie's Darknet stores the parts of two layers in another."""

    def place(parameter: Parameter) -> tuple[int, int]:
        layer, part = architecture.layers[parameter.layer], parameter.name.partition("_")[0]
        # AlexeyAB's got its [lstm] in 2019, when it wrote 0.2.5 or, if built by CMake, 1.0.0.
        if isinstance(layer, Lstm) and file.version in ((0, 1, 0), (0, 2, 0)):
            return parameter.layer, _PJREDDIES_LSTM.index(part)
        # Its [gru] is older, but it never wrote 0.2.0, and both had one order under 0.1.0.
        if isinstance(layer, Gru) and file.version == (0, 2, 0):
            return parameter.layer, _PJREDDIES_GRU.index(part)
        return parameter.layer, 0

    return sorted(architecture.graph.parameters, key=place)


def _records_in(
    file: WeightsFile, architecture: Architecture, parameters: list[Parameter], whole: bool
) -> dict[Parameter, Parameter]:
    """Each of the parameters that the file holds, with the shape that it has there."""
    layers = architecture.layers
    whole_bytes = file.bytes_for(sum(it.size for it in parameters))
    if file.is_text:
        cause = "It is text, such as an error page or a Git LFS pointer. Download it again."
        raise _misfit(file, architecture, whole_bytes, cause)
    if file.total_bytes == whole_bytes:
        return {it: it for it in parameters}  # As this very cfg saves it, whatever dontload says.
    held = [it for it in parameters if not _is_skipped(it, layers[it.layer])]
    records = [(it, _cut(it, layers[it.layer])) for it in held]
    sizes = [file.bytes_for(n) for n in accumulate((it.size for _, it in records), initial=0)]
    # A last layer that is not loaded may be in the file in any size, as when classes are changed.
    open_ended = bool(parameters) and layers[parameters[-1].layer].dontload
    if file.total_bytes == sizes[-1] or (open_ended and file.total_bytes > sizes[-1]):
        return dict(records)
    cause = "It is cut short, or belongs" if file.total_bytes < sizes[-1] else "It belongs"
    cause += " to another cfg."
    if file.total_bytes in sizes[1:]:
        count = sizes.index(file.total_bytes)
        last = held[count - 1].layer
        if held[count].layer != last:
            if not whole:
                return dict(records[:count])
            cause = f"It ends after layer {last}, so it can only be a starting point for training."
    raise _misfit(file, architecture, sizes[-1], cause)


def _misfit(file: WeightsFile, architecture: Architecture, needed: int, cause: str) -> FileError:
    has = counted(file.total_bytes, "byte")
    sizes = f"has {has}, but {architecture.cfg.path.name} needs {needed:,}."
    return FileError(file.path, f"{sizes} {cause}")


def _is_skipped(parameter: Parameter, layer: Layer) -> bool:
    normalises = parameter.role == "statistic" or parameter.name.endswith("scales")
    return layer.dontload or (layer.dontloadscales and normalises)


def _cut(parameter: Parameter, layer: Layer) -> Parameter:
    if not (layer.numload and isinstance(layer, Convolutional)):
        return parameter
    if layer.numload > parameter.shape[-1]:
        filters = counted(parameter.shape[-1], "filter")
        raise layer.error("numload", f"numload is more than the {filters}.")
    return replace(parameter, shape=(*parameter.shape[:-1], layer.numload))


def _is_flipped(layer: Layer, transposed_file: bool = False) -> bool:
    if isinstance(layer, Convolutional):
        return layer.flipped
    return transposed_file and isinstance(layer, Dense)


def _from_file(flat: Array, record: Parameter, flipped: bool) -> Array:
    if len(record.shape) != 4:
        return flat.reshape(record.shape)
    if flipped:
        flat = flat.reshape(-1, record.shape[3]).T
    return flat.reshape([record.shape[axis] for axis in _TO_FILE]).transpose(_FROM_FILE)


def _to_file(array: Array, flipped: bool) -> Array:
    if array.ndim != 4:
        return array
    array = array.transpose(_TO_FILE)
    return array.reshape(len(array), -1).T if flipped else array
