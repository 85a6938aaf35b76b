"""How a run was set up, in words."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from darkloom.project.onnx_evaluating import UNKNOWN_TRAINING
from darkloom_app.open_project.run_watch import RunView

_SAID_OTHERWISE = ("task", "model", "improve", "background", "tiles", "size")


def trained_s(view: RunView) -> float:
    series = view.history.progress, view.history.validations
    return max((points[-1].elapsed_s for points in series if points), default=0.0)


def facts(view: RunView) -> Iterator[str]:
    request, history = view.request, view.history
    if view.state.can_resume:
        yield view.message
    if request is None:
        return
    yield request.sentence or f"Model: {request.model_name}"
    if view.task:
        yield f"Learns: {view.task.learns}"
    if request.settings.improve:
        yield f"Improves: {Path(request.settings.improve).name}"
    if request.pretrained and request.pretrained.source:
        yield f"Converted from: {request.pretrained.source}"
    if request.tiling:
        yield f"Tiles across: {request.tiling.across}"
    unused = ("mosaic", "muon", "frozen_layers", "frozen_statistics", "probe_pictures")
    recipe = {name: it for name, it in _flat(request.recipe).items() if it or name not in unused}
    if not request.recipe.augmentation.mosaic:
        recipe = {name: it for name, it in recipe.items() if "mosaic" not in name}
    for name, value in (_flat(request.settings) | recipe).items():
        if value not in (None, ()) and name not in _SAID_OTHERWISE:
            yield f"{name.replace('_', ' ').capitalize()}: {_spelt(value)}"
    if history.progress:
        yield f"Steps taken: {history.progress[-1].step:,}"
    yield f"Folder: {view.run.name}"


def file_facts(path: Path) -> Iterator[str]:
    yield f"File: {path}"
    yield "It runs on the CPU. Its classes are matched to yours by name."
    yield UNKNOWN_TRAINING


def _flat(settings: msgspec.Struct) -> dict[str, object]:
    """By their fields, so that none is forgotten here. The stored names are the plain ones."""
    flat: dict[str, object] = {}
    for field in msgspec.structs.fields(settings):
        value = getattr(settings, field.name)
        flat |= _flat(value) if isinstance(value, msgspec.Struct) else {field.encode_name: value}
    return flat


def _spelt(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
