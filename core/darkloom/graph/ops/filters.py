"""The rarer relatives of `Convolve` and `Normalize`."""

from dataclasses import dataclass
from math import prod

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op, gradient_of, values_of
from darkloom.graph.ops.learning import Normalize
from darkloom.graph.steps import CLOCK, Carried, Constant, Stored, View
from darkloom.graph.values import Parameter
from darkloom.kernels.portable import binary, convolution, cross_batch
from darkloom.kernels.window import Window


@dataclass(frozen=True, eq=False)
class FixedFilter(Op):
    """A convolution without biases, by weights that do not learn."""

    window: Window
    groups: int
    weights: Constant | Parameter
    transposed: bool = False
    """Runs the adjoint, so `window` and `weights` are those that lead from output to input."""

    @property
    def flops(self) -> int:
        small = self.inputs[0] if self.transposed else self.output
        return 2 * prod(self.weights.shape) * prod(small.shape[:3])

    def forward(self, emit: Emitter) -> None:
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        self._run(emit, x, y, self.transposed, add=False)

    def backward(self, emit: Emitter) -> None:
        (x,), dy = self.inputs, emit.delta(self.output)
        if not emit.wants_delta(x):
            return
        if self.transposed:  # The kernel for this direction cannot add to what is there.
            neg_grad = emit.note(self.output, "neg_grad", x.shape)
            self._run(emit, dy, neg_grad, adjoint=False, add=False)
            emit.pass_back(neg_grad, x)
        else:
            dx, add = emit.delta_target(x)
            self._run(emit, dy, dx, adjoint=True, add=add)

    def _run(self, emit: Emitter, x: View, y: View, adjoint: bool, add: bool) -> None:
        how = {"weights": self._source(), "window": self.window, "groups": self.groups}
        if adjoint:
            emit.step(convolution.convolve_backward, None, dy=x, dx=y, add=add, **how)
        else:
            emit.step(convolution.convolve, None, x=x, y=y, biases=None, activation="linear", **how)

    def _source(self) -> Constant | Stored:
        return self.weights if isinstance(self.weights, Constant) else values_of(self.weights)


@dataclass(frozen=True, eq=False)
class LearningFilter(FixedFilter):
    weights: Parameter
    binary: bool = False
    """Only the signs of the weights count. The gradient passes straight through to them."""

    has_parameters = True

    def forward(self, emit: Emitter) -> None:
        if self.binary:
            emit.prepare(binary.binarize, weights=values_of(self.weights), binary=self._source())
        super().forward(emit)

    def backward(self, emit: Emitter) -> None:
        x, dy = emit.value(self.inputs[0]), emit.delta(self.output)
        maps = {"x": dy, "dy": x} if self.transposed else {"x": x, "dy": dy}
        how = {"gradient": gradient_of(self.weights), "window": self.window, "groups": self.groups}
        emit.step(convolution.convolve_gradient, None, **maps, **how)
        super().backward(emit)

    def _source(self) -> Stored:
        return Stored("binary" if self.binary else "values", self.weights)


@dataclass(frozen=True, eq=False)
class PackedFilter(Op):
    """The signs of the input, filtered by the signs of the weights, 64 at a time."""

    window: Window
    weights: Parameter

    @property
    def flops(self) -> int:
        return 2 * self.weights.size * prod(self.output.shape[:3]) // 32

    def forward(self, emit: Emitter) -> None:
        *_, channels, filters = self.weights.shape
        words = -(-channels // binary.WORD_BITS)
        bits = Carried("bits", self.weights, (self.window.taps, words, filters), "uint64")
        packed = {"bits": bits, "magnitudes": Carried("magnitudes", self.weights, (filters,))}
        emit.prepare(binary.pack_weights, weights=values_of(self.weights), **packed)
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        emit.step(binary.convolve_bits, None, x=x, y=y, window=self.window, **packed)

    def backward(self, emit: Emitter) -> None:
        raise NotImplementedError("Only inference is packed.")


@dataclass(frozen=True, eq=False)
class NormalizeAcrossBatches(Normalize):
    """Measures over the iteration's subdivisions so far. The backward step is the ordinary one."""

    def _measure(self, emit: Emitter, **operands: View | Stored) -> None:
        moments = Carried("moments", self.output.origin.layer, (2, self.output.channels))
        how = {"rate": self.statistics_rate, "moments": moments, "clock": CLOCK}
        emit.step(cross_batch.measure_across_batches, None, **operands, **how)
