"""Saying when there are too few pictures for the scores to mean much."""

from math import sqrt

from darkloom.evaluation.scores import Scores
from darkloom.wording import counted

ENOUGH_PICTURES = 30
ENOUGH_OBJECTS = 100
ENOUGH_OF_A_CLASS = 10
_Z_95 = 1.96
_NAMED = 3


def doubt(scores: Scores) -> str | None:
    objects = scores.found + scores.missed
    if objects and (scores.pictures < ENOUGH_PICTURES or objects < ENOUGH_OBJECTS):
        low, high = wilson_interval(scores.found, objects)
        amount = f"{counted(objects, 'object')} on {counted(scores.pictures, 'picture')}"
        return (
            f"Too few to trust: with only {amount}, the share found could as well be "
            f"{low:.0%} or {high:.0%}. Label more."
        )
    rare = [one.name for one in scores.classes if 0 < one.objects < ENOUGH_OF_A_CLASS]
    if not rare:
        return None
    return f"Too few to trust, with under {ENOUGH_OF_A_CLASS} objects: {some_of(rare)}."


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """At 95%. Objects on one picture are not independent, so the truth is wider still."""
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    return max(centre - spread, 0) / (trials + _Z_95**2), (centre + spread) / (trials + _Z_95**2)
