"""Analyses and rewrites of the list of ops, before it becomes steps."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from darkloom.graph.ops.base import Op
from darkloom.graph.ops.learning import Convolve, Normalize
from darkloom.graph.ops.pointwise import Activate
from darkloom.graph.ops.shaping import Concatenate, Slice
from darkloom.graph.request import Passes
from darkloom.graph.values import Value


def prune(ops: Sequence[Op], wanted: Iterable[Value]) -> list[Op]:
    """Only the ops that the wanted values depend on."""
    needed, kept = set(wanted), []
    for op in reversed(ops):
        if op.output in needed:
            needed.update(op.inputs)
            kept.append(op)
    return kept[::-1]


def find_learning(ops: Sequence[Op], asked: Set[Value], forward_only: Set[int]) -> set[Value]:
    """The values whose derivative reaches a parameter, or a derivative that was asked for."""
    learning = set(asked)
    for op in ops:
        passes_back = op.output.origin.layer not in forward_only
        if passes_back and (op.has_parameters or not learning.isdisjoint(op.inputs)):
            learning.add(op.output)
    return learning


def fuse(ops: Sequence[Op], kept: Set[Value], learning: Set[Value], passes: Passes) -> list[Op]:
    """Join neighbouring ops of a layer wherever nobody else needs the value between them."""
    readers = Counter(x for op in ops for x in op.inputs)
    fused: list[Op] = []
    for op in ops:
        between = fused[-1].output if fused else None
        private = between and op.inputs == (between,) and readers[between] == 1
        if between and private and between not in kept and between.origin == op.output.origin:
            joined = _join(fused[-1], op, op.output in learning, passes)
            if joined:
                fused[-1] = joined
                continue
        fused.append(op)
    return fused


def _join(first: Op, second: Op, learns: bool, passes: Passes) -> Op | None:
    match first, second:
        case Normalize(activation="linear") as norm, Activate(activation=name) if passes.fuse:
            return replace(norm, output=second.output, activation=name)
        case Convolve(activation="linear") as convolve, Activate(activation=name):
            if passes.fuse and not learns:
                return replace(convolve, output=second.output, activation=name)
        case Convolve(biases=None) as convolve, Normalize(statistics_rate=None, norm=folded):
            if passes.fold and not learns:
                return replace(convolve, output=second.output, folded=folded)
    return None


def find_homes(
    ops: Sequence[Op], own_delta: Set[Value], forward_only: Set[int]
) -> dict[Value, tuple[Value, int]]:
    """Values that can live inside another, each with that other and its first channel there.

    Derivatives share memory in the same way, and then only the sum that reaches the producer is
    right. So a route keeps its own memory if its derivative is asked for, or must not flow on.
    """
    homes: dict[Value, tuple[Value, int]] = {}
    computed = {op.output for op in ops}
    for op in ops:
        if op.output in own_delta or op.output.origin.layer in forward_only:
            continue
        if isinstance(op, Slice):
            homes[op.output] = op.inputs[0], op.start
        elif isinstance(op, Concatenate):
            for x, start in op.parts():
                while x in homes and homes[x][0].channels == x.channels:
                    x = homes[x][0]  # A route from one layer is only another name for it.
                if x in computed:
                    homes.setdefault(x, (op.output, start))
    return homes
