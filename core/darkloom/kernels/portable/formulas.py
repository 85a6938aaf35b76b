"""Functions of one map that are too rare to earn an op or a tuned kernel of their own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from darkloom.darknet_files.trees import Tree
from darkloom.kernels.arrays import Array, namespace, put
from darkloom.kernels.portable.activations import logistic
from darkloom.kernels.portable.pooling import max_pool
from darkloom.kernels.window import Window


class Formula(ABC):
    @abstractmethod
    def forward(self, x: Array) -> Any: ...

    def backward(self, x: Array, dy: Array) -> Any:
        """Unchanged, as suits an output whose loss gives its delta as if for the logits."""
        return dy


def apply(x: Array, y: Array, formula: Formula) -> None:
    y[...] = formula.forward(x)


def apply_backward(x: Array, dy: Array, dx: Array, formula: Formula, add: bool) -> None:
    put(dx, formula.backward(x, dy), add)


def softmax(x: Array, tree: Tree | None = None) -> Any:
    """Along the last axis; with a tree, within each of its groups."""
    xp = namespace(x)
    lowered = x - x.max(axis=-1, keepdims=True)
    if tree is None:
        powers = xp.exp(lowered)
        return powers / powers.sum(axis=-1, keepdims=True)
    # A whole group may lie far below the peak, hence the wider numbers.
    powers = xp.exp(xp.maximum(lowered, -700).astype("float64"))
    # Not add.reduceat: CuPy's subtracts running sums, in which such a group vanishes.
    firsts = xp.arange(x.size // x.shape[-1]) * len(tree.group_starts)
    groups = (firsts[:, None] + xp.asarray(tree.groups)).ravel()
    return powers / xp.bincount(groups, powers.ravel())[groups].reshape(x.shape)


@dataclass(frozen=True)
class SoftmaxFormula(Formula):
    groups: int
    temperature: float
    tree: Tree | None

    def forward(self, x: Array) -> Any:
        grouped = x.reshape(*x.shape[:-1], self.groups, -1)
        return softmax(grouped / self.temperature, self.tree).reshape(x.shape)


class Probability(Formula):
    def forward(self, x: Array) -> Any:
        return logistic(x)


@dataclass(frozen=True)
class Clamp(Formula):
    low: float
    high: float

    def forward(self, x: Array) -> Any:
        return x.clip(self.low, self.high)

    def backward(self, x: Array, dy: Array) -> Any:
        return dy * ((x > self.low) & (x < self.high))


class Sign(Formula):
    """Has no slope, so it learns as if it were a clamp to the same limits."""

    def forward(self, x: Array) -> Any:
        return namespace(x).where(x > 0, 1, -1)

    def backward(self, x: Array, dy: Array) -> Any:
        return dy * (abs(x) < 1)


class ChannelMean(Formula):
    def forward(self, x: Array) -> Any:
        return x.mean(axis=-1, keepdims=True)

    def backward(self, x: Array, dy: Array) -> Any:
        return self.forward(dy)


class UnitLength(Formula):
    def forward(self, x: Array) -> Any:
        return x / self._length(x)

    def backward(self, x: Array, dy: Array) -> Any:
        y = self.forward(x)
        return (dy - y * (dy * y).sum(axis=-1, keepdims=True)) / self._length(x)

    def _length(self, x: Array) -> Any:
        return ((x**2).sum(axis=-1, keepdims=True) + 1e-20) ** 0.5


@dataclass(frozen=True)
class LocalResponse(Formula):
    size: int
    alpha: float
    beta: float
    kappa: float

    def forward(self, x: Array) -> Any:
        return x * self._energy(x) ** -self.beta

    def backward(self, x: Array, dy: Array) -> Any:
        energy = self._energy(x)
        spread = (dy * x * energy ** (-self.beta - 1)) @ self._band(x).T
        return dy * energy**-self.beta - 2 * self.alpha * self.beta * x * spread

    def _energy(self, x: Array) -> Any:
        return self.kappa + self.alpha * (x**2 @ self._band(x))

    def _band(self, x: Array) -> Any:
        """How much each channel (row) counts towards the energy of each channel (column)."""
        channel = namespace(x).arange(x.shape[-1])
        gap = channel[:, None] - channel
        band = ((gap >= -((self.size - 1) // 2)) & (gap <= self.size // 2)).astype(x.dtype)
        # Darknet's running sum misses one channel, and trained weights expect that.
        return band - (channel == self.size // 2).astype(x.dtype)[:, None]


@dataclass(frozen=True)
class Peaks(Formula):
    """Zero wherever a value is not the largest in its window."""

    window: Window

    def forward(self, x: Array) -> Any:
        return self.backward(x, x)

    def backward(self, x: Array, dy: Array) -> Any:
        largest = namespace(x).empty_like(x)
        max_pool(x, largest, None, self.window)
        return dy * (x == largest)


@dataclass(frozen=True)
class Shares(Formula):
    """Weights along the second axis, made positive and then made to add up to about 1."""

    exponential: bool

    def forward(self, x: Array) -> Any:
        return self._parts(x) / self._total(x)

    def backward(self, x: Array, dy: Array) -> Any:
        neg_grad = (dy - (dy * self.forward(x)).sum(axis=1, keepdims=True)) / self._total(x)
        if not self.exponential:
            return neg_grad * (x > 0.001)
        neg_grad *= self._parts(x)
        is_peak = namespace(x).arange(x.shape[1])[:, None, None] == x.argmax(axis=1)[:, None]
        return neg_grad - is_peak * neg_grad.sum(axis=1, keepdims=True)

    def _parts(self, x: Array) -> Any:
        xp = namespace(x)
        peak = x.max(axis=1, keepdims=True)
        return xp.exp(x - peak) if self.exponential else xp.maximum(x, 0.001)

    def _total(self, x: Array) -> Any:
        return 1e-4 + self._parts(x).sum(axis=1, keepdims=True)
