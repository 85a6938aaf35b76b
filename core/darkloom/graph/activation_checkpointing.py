"""Normalising a map again for the backward pass, rather than keeping the result until then.

The normalisation's own backward step needs its input anyway. Dropping the output nearly halves
a training plan's memory, for about 4% of its speed.
"""

from collections import Counter
from dataclasses import replace

from darkloom.graph.memory import lifetimes
from darkloom.graph.steps import Buffer, Schedule, Step, View
from darkloom.kernels.portable import normalization


def recompute(schedule: Schedule) -> Schedule:
    makers, spans = _repeatable_steps(schedule), lifetimes(schedule)
    twins: dict[Buffer, Buffer] = {}
    steps = []
    for index, step in enumerate(schedule.steps):
        for view in step.views() if step.phase == "backward" else ():
            maker = makers.pop(view.buffer, None)
            if maker and spans[maker.arguments["x"].buffer][1] >= index:
                twins[view.buffer] = replace(view.buffer, name=f"{view.buffer.name}'")
                steps.append(replace(maker.renamed(twins), phase="backward"))
        steps.append(step.renamed(twins) if twins else step)
    return replace(schedule, steps=steps)


def _repeatable_steps(schedule: Schedule) -> dict[Buffer, Step]:
    """Normalisations by the buffer that each fills alone, unless that must be kept anyway."""
    kept = {view.buffer for view in schedule.results.values()}
    steps = [step for step in schedule.steps if step.kernel is normalization.normalize]
    writers = Counter(step.arguments["y"].buffer for step in steps)
    # Rolling statistics may have moved by the time of the backward pass.
    measured = (step for step in steps if isinstance(step.arguments["mean"], View))
    outputs = ((step.arguments["y"], step) for step in measured)
    return {
        y.buffer: step
        for y, step in outputs
        if y.is_whole and writers[y.buffer] == 1 and y.buffer not in kept
    }
