"""Pretrained vision transformers that help with labelling, as graphs for ONNX Runtime.

Their makers publish only weights, so the graphs are built here, once, on the user's machine.
"""

from pathlib import Path

from darkloom.files import make_folder, write_bytes
from darkloom.models import zoo
from darkloom.progress import OnProgress, unwatched

SAM, DINO = "sam2.1-hiera-tiny", "dinov2-small"
GRAPHS = {SAM: ("encoder", "decoder", "places"), DINO: ("encoder",)}
_VERSION = 1
"""Raise it when a graph changes, so that those made before are not used."""


def _is_at_hand(model: str) -> bool:
    return _is_converted(model) or zoo.own_hub_file(zoo.index().transformers[model]) is not None


def download_bytes() -> int:
    """Of those that are not on this machine."""
    return sum(zoo.index().transformers[it].bytes for it in GRAPHS if not _is_at_hand(it))


def graph_files(model: str, on_progress: OnProgress = unwatched) -> list[Path]:
    """In the order of `GRAPHS`. The weights are downloaded and converted if need be."""
    if not _is_converted(model):
        weights = zoo.fetch_hub_file(zoo.index().transformers[model], on_progress)
        on_progress(f"Converting {model}", 0, 0)
        from safetensors.numpy import load_file

        from darkloom.models.transformers import dinov2, hiera, mask_decoder

        sam = hiera.build, mask_decoder.build, mask_decoder.build_places
        builders, tensors = sam if model == SAM else (dinov2.build,), load_file(weights)
        for path, build in zip(_paths(model), builders, strict=True):
            make_folder(path.parent)
            write_bytes(path, build(tensors))
    return _paths(model)


def _paths(model: str) -> list[Path]:
    return [zoo.download_folder() / f"{model}-{it}-{_VERSION}.onnx" for it in GRAPHS[model]]


def _is_converted(model: str) -> bool:
    return all(path.is_file() for path in _paths(model))
