"""From a graph to a schedule: a flat list of steps with a place for every buffer."""

from collections.abc import Mapping, Set

from darkloom.graph import memory, passes
from darkloom.graph.activation_checkpointing import recompute
from darkloom.graph.buffer_reuse import reuse_buffers
from darkloom.graph.builder import Graph
from darkloom.graph.emitter import Emitter
from darkloom.graph.mixed_precision import mix_precision
from darkloom.graph.ops.base import Op
from darkloom.graph.ops.pointwise import Activate, ClipGradient
from darkloom.graph.ops.updates import emit_loss_scaler
from darkloom.graph.request import Training
from darkloom.graph.steps import Schedule, Stored
from darkloom.kernels.portable.loss_scaler import spoil_gradient
from darkloom.kernels.portable.pictures import unpack_pictures

_MOST_STEPS_TO_PACK = 6000  # The time that tight packing takes grows with the square of this.


def compile_graph(graph: Graph, half_maps: Mapping[str, Set[str]] | None = None) -> Schedule:
    """`half_maps` is the device's."""
    request, switches = graph.request, graph.request.passes
    training = request.training or Training(truth_shape=())
    outputs = {layer: graph.outputs[layer] for layer in request.outputs}
    if request.before_activation:
        given = {op.output: op.inputs[0] for op in graph.ops if isinstance(op, Activate)}
        outputs = {layer: given.get(value, value) for layer, value in outputs.items()}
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
    if half_maps and switches.half:
        emit.first_scale = _first_scale(ops, training)
    _emit_feeds(emit, graph)
    _emit_passes(emit, ops, training)
    emit.origin = graph.input.origin
    results = {
        **{("output", layer): emit.value(value) for layer, value in outputs.items()},
        **{("delta", layer): emit.delta(value) for layer, value in deltas.items()},
        **{("cost", cost.origin.layer): emit.value(cost) for cost in graph.costs},
    }
    _emit_update(emit, graph, training)

    schedule = Schedule(emit.steps, emit.feeds, results)
    if switches.recompute:
        schedule = recompute(schedule)
    if switches.in_place:
        schedule = memory.work_in_place(schedule)
    if half_maps and switches.half and (emit.first_scale or not request.training):
        schedule = mix_precision(schedule, half_maps)
    if switches.share_memory and len(schedule.steps) > _MOST_STEPS_TO_PACK:
        return reuse_buffers(schedule)
    return memory.place(schedule, switches.share_memory)


def _first_scale(ops: list[Op], training: Training) -> float:
    """0 if derivatives cannot be scaled, because somebody reads them or cuts them to a limit."""
    is_clipped = any(isinstance(op, ClipGradient) for op in ops)
    if training.deltas or is_clipped or not training.loss_scaler:
        return 0.0
    return training.loss_scaler.first_scale or 0.0


def _emit_feeds(emit: Emitter, graph: Graph) -> None:
    if graph.request.pictures:
        emit.origin = graph.input.origin
        pictures = emit.feed("pictures", graph.input.shape, "uint8")
        emit.step(unpack_pictures, pictures=pictures, y=emit.value(graph.input))
    else:
        emit.feeds["input"] = emit.value(graph.input)
    if graph.truth:
        emit.feeds["truth"] = emit.value(graph.truth)


def _emit_update(emit: Emitter, graph: Graph, training: Training) -> None:
    if not training.update:
        return
    for cost in graph.costs if training.loss_scaler else ():
        emit.step(spoil_gradient, cost=emit.value(cost), gradient=Stored("gradient"))
    emit.phase = "update"
    if training.loss_scaler:
        emit_loss_scaler(emit)
    training.update.emit(emit)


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
