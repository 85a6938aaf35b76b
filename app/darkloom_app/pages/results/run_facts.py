"""How a run was set up, in words."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from darkloom_app.run_watch import RunView


def trained_s(view: RunView) -> float:
    series = view.history.progress, view.history.validations
    return max((points[-1].elapsed_s for points in series if points), default=0.0)


def facts(view: RunView) -> Iterator[str]:
    request, history = view.request, view.history
    if view.state.can_resume:
        yield view.message
    if request is None:
        return
    start = "pretrained weights" if request.pretrained else "scratch"
    if request.settings.improve:
        start = Path(request.settings.improve).name
    yield f"Model: {request.model_name}, from {start}"
    yield f"Tiles across: {request.tiling.across}" if request.tiling else "Tiling: no"
    yield from _settings(request.settings)
    if history.progress:
        yield f"Steps taken: {history.progress[-1].step:,}"
    yield f"Folder: {view.run.name}"


def _settings(settings: msgspec.Struct) -> Iterator[str]:
    """By their fields, so that none can be forgotten here."""
    for name, value in msgspec.structs.asdict(settings).items():
        if isinstance(value, msgspec.Struct):
            yield from _settings(value)
        elif value is not None and name not in ("model", "improve", "background"):
            yield f"{name.replace('_', ' ').capitalize()}: {_spelt(value)}"


def _spelt(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)
