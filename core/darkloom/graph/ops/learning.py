"""The ops that have parameters."""

from dataclasses import dataclass
from math import prod

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op, gradient_of, values_of
from darkloom.graph.steps import Stored, View
from darkloom.graph.values import Parameter
from darkloom.kernels.portable import convolution, normalization
from darkloom.kernels.portable.convolution import convolve_backward, convolve_gradient
from darkloom.kernels.window import Window


@dataclass(frozen=True)
class Norm:
    """The parameters of a batch normalisation."""

    biases: Parameter
    scales: Parameter
    mean: Parameter
    variance: Parameter


@dataclass(frozen=True, eq=False)
class Convolve(Op):
    window: Window
    groups: int
    weights: Parameter
    biases: Parameter | None
    activation: str = "linear"
    folded: Norm | None = None
    """This and `activation` are set by passes, and only where no derivative is needed."""

    has_parameters = True

    @property
    def flops(self) -> int:
        return 2 * self.weights.size * prod(self.output.shape[:3])

    def forward(self, emit: Emitter) -> None:
        weights, biases = values_of(self.weights), self.biases and values_of(self.biases)
        if self.folded:
            folded_weights = Stored("folded", self.weights)
            folded_biases = Stored("folded", self.folded.biases)
            emit.prepare(
                normalization.fold_normalization,
                weights=weights,
                **{name: values_of(parameter) for name, parameter in vars(self.folded).items()},
                folded_weights=folded_weights,
                folded_biases=folded_biases,
            )
            weights, biases = folded_weights, folded_biases
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        how = {"window": self.window, "groups": self.groups, "activation": self.activation}
        emit.step(convolution.convolve, None, x=x, weights=weights, biases=biases, y=y, **how)

    def backward(self, emit: Emitter) -> None:
        (x,), dy = self.inputs, emit.delta(self.output)
        weights, gradient = values_of(self.weights), gradient_of(self.weights)
        how = {"window": self.window, "groups": self.groups}
        if self.biases:
            emit.step(convolution.bias_gradient, dy=dy, gradient=gradient_of(self.biases))
        emit.step(convolve_gradient, None, x=emit.value(x), dy=dy, gradient=gradient, **how)
        if emit.wants_delta(x):
            dx, add = emit.delta_target(x)
            emit.step(convolve_backward, None, dy=dy, weights=weights, dx=dx, **how, add=add)


@dataclass(frozen=True, eq=False)
class Normalize(Op):
    norm: Norm
    statistics_rate: float | None
    """None normalises by the rolling statistics, and leaves them alone."""
    activation: str = "linear"

    has_parameters = True

    def forward(self, emit: Emitter) -> None:
        operands = self._operands(emit)
        if self.statistics_rate is not None:
            batch = {name: operands[name] for name in ("x", "mean", "variance")}
            mean, variance = values_of(self.norm.mean), values_of(self.norm.variance)
            self._measure(emit, **batch, rolling_mean=mean, rolling_variance=variance)
        y = emit.value(self.output)
        emit.step(normalization.normalize, ("x", "y"), **operands, y=y, activation=self.activation)

    def backward(self, emit: Emitter) -> None:
        dy = emit.delta(self.output)
        dx, add = emit.delta_target(self.inputs[0])
        emit.step(
            normalization.normalize_backward,
            None if add else ("dy", "dx"),
            **self._operands(emit),
            dy=dy,
            dx=dx,
            scale_gradient=gradient_of(self.norm.scales),
            bias_gradient=gradient_of(self.norm.biases),
            activation=self.activation,
            measured=self.statistics_rate is not None,
            add=add,
        )

    def _measure(self, emit: Emitter, **operands: View | Stored) -> None:
        emit.step(normalization.measure_batch, None, **operands, rate=self.statistics_rate)

    def _operands(self, emit: Emitter) -> dict[str, View | Stored]:
        operands: dict[str, View | Stored] = {"x": emit.value(self.inputs[0])}
        operands |= {name: values_of(parameter) for name, parameter in vars(self.norm).items()}
        if self.statistics_rate is not None:
            for name in ("mean", "variance"):
                operands[name] = emit.note(self.output, name, self.norm.mean.shape)
        return operands
