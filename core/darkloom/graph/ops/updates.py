"""Updates: the ops that end a training step. Each reads `Controls` from the feed "controls"."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from darkloom.graph.emitter import Emitter
from darkloom.graph.request import Update
from darkloom.graph.steps import SCALER, Stored, View
from darkloom.kernels.portable import loss_scaler, updates
from darkloom.kernels.portable.muon import Matrix, muon
from darkloom.kernels.portable.updates import AdamSettings, Controls, Segment

_MOMENTS = "first_moment", "second_moment"


@dataclass(frozen=True)
class Sgd:
    segments: tuple[Segment, ...]
    momentum: float
    gradient_scale: float

    def emit(self, emit: Emitter) -> None:
        emit.step(updates.sgd, **_operands(emit, "gradient", "first_moment"), **vars(self))


@dataclass(frozen=True)
class Adam:
    segments: tuple[Segment, ...]
    settings: AdamSettings
    gradient_scale: float

    def emit(self, emit: Emitter) -> None:
        emit.step(updates.adam, **_operands(emit, "gradient", *_MOMENTS), **vars(self))


@dataclass(frozen=True)
class AdamWWithEma:
    """AdamW and perhaps Muon, after which the stored array "ema" follows the new values."""

    segments: tuple[Segment, ...]
    settings: AdamSettings
    norm_limit: float
    matrices: tuple[Matrix, ...] = ()
    """Those that Muon moves. Each needs a segment with a rate of 0, which keeps its momentum."""

    def emit(self, emit: Emitter) -> None:
        how: dict[str, Any] = {
            "segments": self.segments,
            "settings": self.settings,
            "norm_limit": self.norm_limit,
        }
        emit.step(updates.adamw, **_operands(emit, "gradient", *_MOMENTS), **how)
        if self.matrices:
            emit.step(muon, **_operands(emit, "first_moment"), matrices=self.matrices)
        emit.step(updates.update_ema, **_operands(emit, "ema"))


@dataclass(frozen=True)
class Constrain:
    """A kernel that changes one parameter's share of some stored arrays."""

    kernel: Callable[..., None]
    arguments: tuple[tuple[str, Any], ...]

    def emit(self, emit: Emitter) -> None:
        emit.step(self.kernel, **dict(self.arguments))


@dataclass(frozen=True)
class InTurn:
    updates: tuple[Update, ...]

    def emit(self, emit: Emitter) -> None:
        for update in self.updates:
            update.emit(emit)


def emit_loss_scaler(emit: Emitter) -> None:
    """Comes before any update."""
    operands = {"gradient": Stored("gradient"), "controls": _controls(emit), "scaler": SCALER}
    emit.step(loss_scaler.unscale_and_check, None, **operands, first=emit.first_scale)


def _operands(emit: Emitter, *arrays: str) -> dict[str, Any]:
    stored = {name: Stored(name) for name in ("values", *arrays)}
    return {**stored, "controls": _controls(emit)}


def _controls(emit: Emitter) -> View:
    return emit.feed("controls", (len(Controls._fields),))
