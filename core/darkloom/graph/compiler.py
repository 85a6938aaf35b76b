"""From a graph to a schedule: a flat list of steps with a place for every buffer."""

from darkloom.graph import memory, passes
from darkloom.graph.builder import Graph
from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op
from darkloom.graph.recomputing import recompute
from darkloom.graph.recycling import recycle
from darkloom.graph.request import Training
from darkloom.graph.steps import Schedule

_MOST_STEPS_TO_PACK = 6000  # The time that tight packing takes grows with the square of this.


def compile_graph(graph: Graph) -> Schedule:
    request, switches = graph.request, graph.request.passes
    training = request.training or Training(truth_shape=())
    outputs = {layer: graph.outputs[layer] for layer in request.outputs}
    deltas = {layer: graph.outputs[layer] for layer in training.deltas}
    asked = set(deltas.values())
    kept = {*outputs.values(), *asked, *graph.costs}

    ops = passes.prune(graph.ops, kept)
    learning = (
        passes.find_learning(ops, asked, training.forward_only) if request.training else set()
    )
    ops = passes.fuse(ops, kept, learning, switches)
    homes = passes.find_homes(ops, asked, training.forward_only) if switches.views else {}

    emit = Emitter(homes, learning)
    emit.feeds["input"] = emit.value(graph.input)
    if graph.truth:
        emit.feeds["truth"] = emit.value(graph.truth)
    _emit_passes(emit, ops, training)
    emit.origin = graph.input.origin
    results = {
        **{("output", layer): emit.value(value) for layer, value in outputs.items()},
        **{("delta", layer): emit.delta(value) for layer, value in deltas.items()},
        **{("cost", cost.origin.layer): emit.value(cost) for cost in graph.costs},
    }
    if training.update:
        emit.phase = "update"
        training.update.emit(emit)

    schedule = Schedule(emit.steps, emit.feeds, results)
    if switches.recompute:
        schedule = recompute(schedule)
    if switches.in_place:
        schedule = memory.work_in_place(schedule)
    if switches.share_memory and len(schedule.steps) > _MOST_STEPS_TO_PACK:
        return recycle(schedule)
    return memory.place(schedule, switches.share_memory)


def _emit_passes(emit: Emitter, ops: list[Op], training: Training) -> None:
    for op in ops:
        emit.origin = op.output.origin
        op.forward(emit)
    emit.phase = "backward"
    for op in reversed(ops):
        emit.origin = op.output.origin
        reached = op.is_loss or emit.has_delta(op.output)
        useful = op.has_parameters or any(map(emit.wants_delta, op.inputs))
        if reached and useful and emit.origin.layer not in training.forward_only:
            op.backward(emit)
