"""Normalising a map again for the backward pass, rather than keeping the result until then.

The normalisation's own backward step needs its input anyway. Dropping the output nearly halves
a training plan's memory, for about 4% of its speed.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from darkloom.graph.memory import lifetimes
from darkloom.graph.steps import Buffer, Schedule, Step, View, replace_views
from darkloom.kernels.portable import normalization


def recompute(schedule: Schedule) -> Schedule:
    makers, spans = _repeatable_steps(schedule), lifetimes(schedule)
    twins: dict[Buffer, Buffer] = {}

    def renamed(view: Any) -> Any:
        if isinstance(view, View) and view.buffer in twins:
            return replace(view, buffer=twins[view.buffer])
        return view

    def redirected(step: Step) -> Step:
        arguments = {name: replace_views(it, renamed) for name, it in step.arguments.items()}
        return replace(step, arguments=arguments)

    steps = []
    for index, step in enumerate(schedule.steps):
        for view in step.views() if step.phase == "backward" else ():
            maker = makers.pop(view.buffer, None)
            if maker and spans[maker.arguments["x"].buffer][1] >= index:
                twins[view.buffer] = replace(view.buffer, name=f"{view.buffer.name}'")
                steps.append(replace(redirected(maker), phase="backward"))
        steps.append(redirected(step) if twins else step)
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
