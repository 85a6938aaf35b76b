"""Saying that a score rests on too little."""

from collections.abc import Sequence
from math import sqrt

from darkloom.evaluation.scores import ClassScores
from darkloom.wording import some_of

ENOUGH_OF_A_CLASS = 10
_Z_95 = 1.96


def few_trials_warning(amount: str, quantity: str, share: float, trials: int) -> str:
    low, high = wilson_interval(share * trials, trials)
    return (
        f"Too few to trust: with only {amount}, {quantity} could be anywhere from "
        f"{low:.0%} to {high:.0%}. Label more."
    )


def rare_classes_warning(classes: Sequence[ClassScores], unit: str) -> str | None:
    rare = some_of([one.name for one in classes if 0 < one.labels < ENOUGH_OF_A_CLASS])
    return f"Too few to trust, with under {ENOUGH_OF_A_CLASS} {unit}: {rare}." if rare else None


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """At 95%."""
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    return max(centre - spread, 0) / (trials + _Z_95**2), (centre + spread) / (trials + _Z_95**2)
