"""What a plan is asked to do. Requests are hashable, and are the keys of the plan cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from darkloom.graph.emitter import Emitter
from darkloom.graph.values import Value

INPUT = -1
"""Where a layer's number is asked for, this names the network's input."""


@dataclass(frozen=True)
class Passes:
    """Optimisations. None changes a result by more than rounding."""

    fuse: bool = True
    """Join an activation to the normalisation or convolution before it."""
    fold: bool = True
    """Move a normalisation that does not learn into its convolution's weights."""
    views: bool = True
    """Let a concatenation's parts be written in place, and a slice be read in place."""
    in_place: bool = True
    share_memory: bool = True
    recompute: bool = True
    """Normalise again in the backward pass rather than keep the result."""
    half: bool = True
    """Keep maps and their derivatives as float16, on a device that gains by it."""


class Update(Protocol):
    def emit(self, emit: Emitter) -> None:
        """Add the steps that turn gradients into new weights."""


@dataclass(frozen=True)
class LossScaler:
    """Has the device itself drop an update whose cost or gradient is not finite."""

    first_scale: float | None
    """The loss scale that mixed precision begins with. None keeps the plan in float32."""


@dataclass(frozen=True)
class Training:
    truth_shape: tuple[int, ...]
    update: Update | None = None
    add_losses: Callable[..., Sequence[Value]] | None = None
    """Given the graph, adds a loss that replaces the cfg's own, and returns its costs."""
    statistics_rate: float = 0.01
    """How far rolling statistics move towards those of each batch."""
    frozen: frozenset[int] = frozenset()
    """Layers that normalise by their rolling statistics, as at inference."""
    forward_only: frozenset[int] = frozenset()
    """Layers that compute no gradient and pass no derivative back."""
    deltas: tuple[int, ...] = ()
    """Layers whose output's derivative is wanted as a result."""
    adversarial: bool = False
    """The pass looks for a change to the input that hides its objects."""
    loss_scaler: LossScaler | None = None


@dataclass(frozen=True)
class PlanRequest:
    batch: int
    height: int
    width: int
    outputs: tuple[int, ...] = ()
    training: Training | None = None
    passes: Passes = Passes()
    steps: int | None = None
    """Time steps in the batch. By default the cfg's, if they divide it, and otherwise one."""
    packed: bool = False
    """Let xnor layers work on bits, as they do when Darknet detects."""
    pictures: bool = False
    """In place of "input", feed "pictures": BGR or grey bytes."""
    before_activation: bool = False
    """The outputs are what their layers' activations are given."""
