from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from darkloom.graph.emitter import Emitter
from darkloom.graph.steps import Stored
from darkloom.graph.values import Parameter, Value


@dataclass(frozen=True, eq=False)
class Op(ABC):
    inputs: tuple[Value, ...]
    output: Value

    has_parameters: ClassVar[bool] = False
    is_loss: ClassVar[bool] = False
    """A loss starts derivatives off, so its backward steps need none from its own output."""

    @abstractmethod
    def forward(self, emit: Emitter) -> None: ...

    @abstractmethod
    def backward(self, emit: Emitter) -> None:
        """Called only if something before this op, or in it, has a use for the result."""

    @property
    def flops(self) -> int:
        """As Darknet counts them."""
        return 0


def values_of(parameter: Parameter) -> Stored:
    return Stored("values", parameter)


def gradient_of(parameter: Parameter) -> Stored:
    return Stored("gradient", parameter)
